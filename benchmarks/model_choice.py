"""Score `fit_model` on synthetic tests of plants of every form, near their crossover.

python benchmarks/model_choice.py [--trials 300] [--seed 0] [--noise 1] [--mid-run] [--list]
python benchmarks/model_choice.py --unstable [--trials 300] [--seed 0] [--noise 1]

Half of the plants have up to three small lags that no form holds, and half have a valve whose
slope changes by up to 10 % across the test. The noise is white plus an autoregression. A test is
one step (a pulse, for an integrator) or a PRBS. Every unstable plant, and a fifth of the others,
runs under a sampled PI controller, and the test then moves the setpoint. SciPy makes the records.
With --mid-run, a square wave takes the step's place, and the first third is not logged.

The error is the largest |fitted/true − 1| from a third of the plant's phase crossover frequency,
where a loop's gain typically crosses 1, up to that frequency.

--unstable fits e^(−2s)/(10s − 1) under PI control instead, and scores its parameters.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import signal
from step_tests import log_uniform

from deadtime import AnalysisError
from deadtime.blocks import PID
from deadtime.identify import fit_model

KINDS = (
    "first order",
    "second order",
    "oscillating",
    "inverse response",
    "lead",
    "integrating",
    "integrating, lag",
    "integrating, inverse",
    "unstable",
    "unstable, lag",
)
FAR_OFF = 0.1
FINE = 10  # points of the simulation to a sample


@dataclass(frozen=True)
class Plant:
    num: np.ndarray
    den: np.ndarray
    delay: float

    def __call__(self, w: np.ndarray) -> np.ndarray:
        s = 1j * w
        return np.polyval(self.num, s) / np.polyval(self.den, s) * np.exp(-self.delay * s)

    def crossover(self) -> float:
        """Where the phase falls through −180°. The gain is positive."""
        w = np.geomspace(1e-3, 1e2, 5000) / self.delay
        response = self(w)
        falls = (response.imag[:-1] < 0) & (response.imag[1:] >= 0) & (response.real[1:] < 0)
        return w[falls.argmax()]


@dataclass(frozen=True)
class Trial:
    kind: str
    test: str
    plant: Plant
    gain: float
    time_unit: float
    arguments: dict


def random_plant(rng: np.random.Generator, kind: str) -> tuple[Plant, float]:
    """A plant in units of its main lag, and the time that it takes to respond."""
    delay, second = log_uniform(rng, 0.1, 1.5), log_uniform(rng, 0.15, 1)
    num, factors = [1.0], [[1, 1], [second, 1]]
    match kind:
        case "first order":
            factors, second = [[1, 1]], 0
        case "oscillating":
            damping = rng.uniform(0.2, 0.7)
            factors, second = [[1, 2 * damping, 1]], 1 / damping - 1
        case "inverse response":
            num = [-log_uniform(rng, 0.2, 1.5), 1]
        case "lead":
            second /= 3
            num, factors = [rng.choice([0.6, 1.5, 2.5]), 1], [[1, 1], [second, 1]]
        case "integrating":
            factors, second = [[1, 0]], 0
        case "integrating, lag":
            factors = [[1, 0], [second, 1]]
        case "integrating, inverse":
            num, factors = [-log_uniform(rng, 0.3, 1.5), 1], [[1, 0], [second, 1]]
        case "unstable":
            delay, factors, second = rng.uniform(0.1, 0.35), [[1, -1]], 0
        case "unstable, lag":
            delay, second = rng.uniform(0.1, 0.2), rng.uniform(0.05, 0.15)
            factors = [[1, -1], [second, 1]]
    if rng.random() < 0.5:
        factors += [[delay * rng.uniform(0.03, 0.2), 1] for _ in range(rng.integers(1, 4))]
    return Plant(np.array(num), reduce(np.polymul, factors, [1.0]), delay), 1 + second + delay


def cautious_controller(plant: Plant, kind: str, dt: float) -> PID:
    """A gain margin near 3, or the middle of an unstable plant's range of stable gains."""
    sampled = Plant(plant.num, plant.den, plant.delay + dt / 2)
    w = sampled.crossover()
    ultimate = 1 / abs(sampled(w))
    if kind.startswith("unstable"):
        return PID(np.sqrt(ultimate), np.sqrt(ultimate) * w / 80, period=dt)
    kp = 1 / 3 / np.abs(sampled(w * np.geomspace(0.6, 1, 20))).max()
    return PID(kp, kp * w / (25 if kind.startswith("integrating") else 6), period=dt)


def run(plant: Plant, dt: float, drive: np.ndarray, noise: np.ndarray, valve, pid: PID | None):
    """u and the measured y. `drive` is u, or the setpoint if there is a controller."""
    a, b, c, *_ = signal.cont2discrete(signal.tf2ss(plant.num, plant.den), dt / FINE)
    # One sample's worth of fine steps, each with its own delayed input.
    steps = np.hstack([np.linalg.matrix_power(a, FINE - 1 - k) @ b for k in range(FINE)])
    a, late = np.linalg.matrix_power(a, FINE), round(plant.delay / dt * FINE)
    flow = np.zeros(late + FINE * len(drive))
    u, y, state, integral = drive.copy(), noise.copy(), np.zeros(len(a)), 0.0
    for k in range(len(drive)):
        y[k] += c[0] @ state
        if pid:
            u[k] = pid.kp * (drive[k] - y[k]) + integral
            integral += pid.ki * dt * (drive[k] - y[k])
        flow[late + FINE * k :][:FINE] = valve(u[k])
        state = a @ state + steps @ flow[FINE * k :][:FINE]
    return u, y


def trial(seed: int, noisiness: float = 1.0, mid_run: bool = False) -> Trial:
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    plant, response_time = random_plant(rng, kind)
    closed = kind.startswith("unstable") or rng.random() < 0.2
    rows, is_step = int(rng.integers(500, 1500)), rng.random() < 0.5
    is_square, is_step = is_step and mid_run, is_step and not mid_run
    dt = response_time * (rng.uniform(5, 10) if is_step else rng.uniform(15, 30)) / rows
    plant = Plant(plant.num, plant.den, round(plant.delay / dt * FINE) * dt / FINE)
    rest = int(rows * rng.uniform(0.03, 0.15))
    drive = 1.0 * (np.arange(rows) >= rest)
    if is_square:
        period = 2 * np.pi / plant.crossover() * rng.uniform(1, 3)
        drive *= signal.square(2 * np.pi * (np.arange(rows) - rest) * dt / period)
    elif not is_step:
        bit = max(round(response_time * rng.uniform(0.2, 0.6) / dt), 1)
        bits = signal.max_len_seq(9)[0][rng.integers(20, 200) :]
        drive *= np.roll(np.repeat(2.0 * bits - 1, bit)[:rows], rest)
    elif kind.startswith("integrating") and not closed:
        drive[rest + rows // 3 :] = 0
    pid = cautious_controller(plant, kind, dt) if closed else None
    u, y = run(plant, dt, drive, np.zeros(rows), lambda u: u, pid)

    middle, reach = (u.max() + u.min()) / 2, np.ptp(u)
    bend = rng.uniform(-0.05, 0.05) * (rng.random() < 0.5) / reach
    pole = rng.choice([0.5, 0.8, 0.95])
    slow = signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=rows + 200))[200:]
    size = log_uniform(rng, 0.001, 0.01) * (1 if is_step else 2) * noisiness * np.ptp(y)
    noise = size * (0.9 * slow + 0.44 * rng.normal(size=rows))
    u, y = run(plant, dt, drive, noise, lambda u: u + bend * u * (u - 2 * middle), pid)

    # Into a user's units.
    gain, unit = log_uniform(rng, 0.01, 100) * rng.choice([-1, 1]), log_uniform(rng, 1, 1000)
    arguments = {"t": np.arange(rows) * dt * unit, "u": 40 + u, "y": gain * (y + 7)}
    if pid:
        arguments["controller"] = PID(pid.kp / gain, pid.ki / gain / unit, period=dt * unit)
        arguments["setpoint"] = gain * (drive + 7)
    for key in arguments.keys() - {"controller"}:
        arguments[key] = arguments[key][rows // 3 * mid_run :]
    signal_name = "step" if is_step else "square" if is_square else "PRBS"
    test = f"{signal_name}, {'closed' if closed else 'open'} loop"
    return Trial(kind, test, plant, gain, unit, arguments)


def error(case: Trial, fit) -> float:
    w = case.plant.crossover() * np.geomspace(1 / 3, 1, 12)
    ((num, den),) = fit.factors()
    fitted = Plant(num, den, fit.delay)(w / case.time_unit) / case.gain
    return float(np.abs(fitted / case.plant(w) - 1).max())


def score(seeds: range, noisiness: float, mid_run: bool, listed: bool) -> None:
    errors, flags, seconds, forms = [], [], [], {kind: Counter() for kind in KINDS}
    for seed in seeds:
        case = trial(seed, noisiness, mid_run)
        began = time.process_time()
        try:
            fit = fit_model(**case.arguments)
            miss, flag, form = error(case, fit), "crossover" in fit.undetermined, fit.form
        except AnalysisError:
            miss, flag, form = np.inf, True, "refused"
        seconds.append(time.process_time() - began)
        errors.append(miss)
        flags.append(flag)
        forms[case.kind][form] += 1
        if listed and (flag or miss > FAR_OFF):
            print(f"{seed}: {case.kind}; {case.test}; as {form}; {miss:.1%}{' flagged' * flag}")
    good, flagged = np.array(errors) <= FAR_OFF, np.array(flags)
    print(f"fit_model on {len(seeds)} synthetic tests, from seed {seeds[0]}, noise × {noisiness:g}")
    print(f"  within {FAR_OFF:.0%} near crossover: {good.sum()} ({good.mean():.1%})")
    print(f"  of those, flagged: {(good & flagged).sum()}")
    unflagged = {seeds[k]: f"{errors[k]:.1%}" for k in np.flatnonzero(~good & ~flagged)}
    print(f"  further off: {(~good).sum()}, of which not flagged: {len(unflagged)} {unflagged}")
    print("  error: median {:.1%}, 90th centile {:.1%}".format(*np.percentile(errors, [50, 90])))
    print(f"  CPU seconds: median {np.median(seconds):.2f}, longest {max(seconds):.2f}")
    for kind, counts in forms.items():
        print(f"  {kind}: " + "; ".join(f"{n} {form}" for form, n in counts.most_common()))


def unstable_loop(seed: int, noisiness: float = 1.0) -> dict:
    """1000 rows of a setpoint at ±1, with coloured noise of 0.02 on y and a slow load of 0.03."""
    rng, rows, pid = np.random.default_rng(seed), 1000, PID(2.5, 0.1, period=0.5)
    setpoint = np.r_[np.zeros(20), np.repeat(rng.choice([-1.0, 1.0], 25), 40)][:rows]
    noise, load = (
        noisiness * size * signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=rows))
        for size, pole in ((0.02, 0.8), (0.03, 0.97))
    )
    loads, plant = iter(load), Plant(np.ones(1), np.array([10.0, -1]), 2.0)
    u, y = run(plant, 0.5, setpoint, noise, lambda u: u + next(loads), pid)
    return {"t": np.arange(rows) / 2, "u": u, "y": y, "controller": pid, "setpoint": setpoint}


def score_unstable(seeds: range, noisiness: float) -> None:
    truth = {"gain": 1.0, "lag": 10.0, "delay": 2.0}
    fits = [fit_model(**unstable_loop(seed, noisiness)) for seed in seeds]
    print(f"e^(−2s)/(10s − 1) from {len(seeds)} synthetic loops, from seed {seeds[0]}")
    print(f"  forms: {dict(Counter(fit.form for fit in fits))}")
    for name, value in truth.items():
        errors = np.array([fit.parameters.get(name, np.nan) / value - 1 for fit in fits])
        ends = [fit.intervals.get(name, (0, 0)) for fit in fits]
        print(
            f"  {name}: mean error {errors.mean():+.2%}, worst {np.abs(errors).max():.2%}, within "
            f"2% in {np.sum(np.abs(errors) < 0.02)}, in its interval in "
            f"{sum(low <= value <= high for low, high in ends)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the first trial's")
    parser.add_argument("--noise", type=float, default=1.0, help="a factor on the noise")
    parser.add_argument("--mid-run", action="store_true", help="start each record in motion")
    parser.add_argument("--unstable", action="store_true", help="score one unstable loop")
    parser.add_argument("--list", action="store_true", help="show each miss and each flag")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    if options.unstable:
        score_unstable(seeds, options.noise)
    else:
        score(seeds, options.noise, options.mid_run, options.list)
