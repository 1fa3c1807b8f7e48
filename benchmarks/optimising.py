"""`optimise` on synthetic loops: its time, and its cost against a long search of another kind.

`python benchmarks/optimising.py` times a PI with lead-lag feedforward. With `--against N`, it also
runs N seeded problems, and polishes each result and the best of a random search by Nelder-Mead.
"""

import argparse
import time
import timeit
from functools import partial

import numpy as np
from scipy.optimize import minimize

from deadtime import DeadtimeError, Diagram, margins, optimise, step_metrics
from deadtime.blocks import FOPDT, PID, LeadLag, TransferFunction
from deadtime.tuning import margins_of, step_of

RANGES = {
    "pid.kp": (0, 10),
    "pid.ki": (0, 2),
    "ff.gain": (0, 3),
    "ff.lead": (0, 40),
    "ff.lag": (0.5, 40),
}
NO_GAINS = {"pid.kp": 0, "pid.ki": 0}


def with_feedforward(plant, disturbance):
    d = Diagram("PI with feedforward", inputs=["r", "d"])
    push = LeadLag(0.0, 1.0, 1.0, name="ff")(d["d"])
    d["u"] = PID(0.1, 0.01, name="pid")(d["r"] - d["y"]) - push
    d["y"] = plant(d["u"]) + disturbance(d["d"])
    return d


def solve(d, ms, overshoot, figure="iae"):
    setpoint, load = step_of("r", "y"), step_of("d", "y")
    bounds = [margins_of("u").ms <= ms, setpoint.overshoot <= overshoot]
    return optimise(d, RANGES, load.iae + getattr(setpoint, figure), bounds, progress=False)


def seeded(seed):
    rng = np.random.default_rng(seed)
    lag, second, delay = rng.uniform(4, 20), rng.uniform(0, 4), rng.uniform(1, 8)
    plant = TransferFunction([rng.uniform(0.7, 3)], [lag * second, lag + second, 1], delay)
    disturbance = FOPDT(rng.uniform(0.5, 1.5), rng.uniform(3, 20), rng.uniform(0, 1) * delay)
    figure = "settling_time" if seed % 4 == 3 else "iae"
    return with_feedforward(plant, disturbance), rng.uniform(1.3, 2), rng.uniform(1, 15), figure


def searched(d, ms, overshoot, figure, found):
    """The least cost by way of the public calls alone."""

    def cost(x):
        if x[1] < 1e-6:  # such a ki takes weeks to settle
            return np.inf
        trial = d.with_parameters(dict(zip(RANGES, x, strict=True)))
        try:
            loop = margins(trial, "u")
            if not loop.stable or loop.ms > ms:
                return np.inf
            setpoint = step_metrics(trial, "r", "y")
            if not setpoint.overshoot <= overshoot:
                return np.inf
            return step_metrics(trial, "d", "y").iae + getattr(setpoint, figure)
        except DeadtimeError:
            return np.inf

    low, high = np.transpose([*RANGES.values()])
    draws = low + (high - low) * np.random.default_rng(0).random((400, len(RANGES))) ** 3
    settings = {"method": "Nelder-Mead", "bounds": [*RANGES.values()], "options": {"maxfev": 600}}
    starts = min(draws, key=cost), [*found.parameters.values()]
    with np.errstate(invalid="ignore"):
        return min(minimize(cost, start, **settings).fun for start in starts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=int, default=0)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    d = with_feedforward(FOPDT(2, 10, 3), FOPDT(1, 5, 2))
    print(solve(d, 1.6, 5))
    for label, start in ("a timid PI", d), ("gains of 0", d.with_parameters(NO_GAINS)):
        times = timeit.repeat(partial(solve, start, 1.6, 5), number=1, repeat=5)
        print(f"from {label}: {np.median(times):.2f} s")
    for seed in range(args.first_seed, args.first_seed + args.against):
        problem = seeded(seed)
        start = time.perf_counter()
        best = solve(*problem)
        took = time.perf_counter() - start
        above = 100 * (best.cost / searched(*problem, best) - 1)
        print(f"seed {seed}, {problem[-1]}: {took:.2f} s, cost {above:.2f} % above")


if __name__ == "__main__":
    main()
