"""Export random controllers to C: python benchmarks/export_trials.py [COUNT [FIRST_SEED]]

Each is compiled with every warning as an error and with the address and undefined-behaviour
sanitisers, and run on synthetic inputs. Every signal must equal `simulate` of the diagram to 1e-10
of its range, also after the gains have been changed at run time, and must stay finite when inputs
are NaN or infinite. With --continuous, the controllers have continuous blocks too, and the
reference is the sampled diagram that the export gives.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from deadtime import Diagram, s, simulate
from deadtime import blocks as b
from deadtime.export import CCode, generate_c
from deadtime.export.native import compiler

BOUND = 1e-10
TICKS = 240
STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITISERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

# Each job on standard input: a value for each parameter, and then the inputs of every tick.
MAIN = """
#include <stdio.h>
#include "ctl.h"

int main(void)
{
    REAL values[CTL_PARAMETERS + TICKS * CTL_INPUTS + 1], outputs[CTL_OUTPUTS];
    const size_t count = CTL_PARAMETERS + TICKS * CTL_INPUTS;
    while (fread(values, sizeof(REAL), count, stdin) == count) {
        ctl_state state;
        ctl_init(&state);
        for (int k = 0; k < CTL_PARAMETERS; k++)
            if (!ctl_set(&state, k, values[k]) || ctl_get(&state, k) != values[k])
                return 1;
        for (int tick = 0; tick < TICKS; tick++) {
            ctl_step(&state, values + CTL_PARAMETERS + tick * CTL_INPUTS, outputs);
            fwrite(outputs, sizeof(REAL), CTL_OUTPUTS, stdout);
        }
    }
    return 0;
}
"""


def run_strictly(code: CCode, jobs: list[tuple[dict[str, float], np.ndarray]]) -> np.ndarray:
    """The outputs (job, tick, output) of the C under the sanitisers, for parameters and inputs."""
    ticks, real = len(jobs[0][1]), {"double": "double", "single": "float"}[code.precision]
    given = np.concatenate([[*values.values(), *rows.flat] for values, rows in jobs])
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {**code.files, "main.c": MAIN}.items():
            Path(folder, name).write_text(text)
        options = [*STRICT, *SANITISERS, f"-DTICKS={ticks}", f"-DREAL={real}"]
        for command in [*compiler(), *options, "ctl.c", "main.c", "-lm"], ["./a.out"]:
            data = given.astype(code.precision).tobytes()
            done = subprocess.run(command, cwd=folder, input=data, capture_output=True)
            if done.returncode or done.stderr:
                raise AssertionError(f"{command[0]} failed: {done.stderr.decode()[:3000]}")
    return np.frombuffer(done.stdout, code.precision).reshape(len(jobs), ticks, -1)


def _smoother(state, u, gain):
    """A user's own sampled block, with a branch."""
    change = u - state["level"]
    step = gain * change if abs(change) < 0.6 else 0.2 * np.sign(change)
    state["level"] += step
    state["past"] = np.array([step, state["past"][0]])
    return state, state["level"] + state["past"].sum()


class Draw:
    """One random controller, in which every signal changes at ticks alone unless `continuous`."""

    def __init__(self, seed: int, continuous: bool = False) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.period = float(rng.choice([0.001, 0.05, 0.1, 0.25, 0.3, 1.0, 7.0]))
        self.diagram = d = Diagram(f"seed {seed}", [f"in{k}" for k in range(rng.integers(1, 4))])
        self.signals, self.families = [d[name] for name in d.inputs], []
        self.makers = SAMPLED | CONTINUOUS if continuous else SAMPLED
        self.count = int(rng.integers(4, 13))
        d["clock"] = b.ZeroOrderHold(self.period)(self.signals[0])
        for number in range(self.count):
            self.number = number
            self.families.append(self.pick(*self.makers))
            d[f"s{self.number}"] = self.makers[self.families[-1]](self)
            self.signals.append(d[f"s{self.number}"])

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def within(self, low: float = -1.0, high: float = 1.0) -> float:
        return float(self.rng.uniform(low, high))

    def ticks(self, most: int = 12) -> float:
        return int(self.rng.integers(1, most + 1)) * self.period

    def clock(self) -> dict[str, float]:
        period = self.pick(1, 1, 2, 3, 5) * self.period
        return {"period": period, "offset": self.pick(0, 0, 0, 1, 4) * self.period}

    @property
    def name(self) -> str:
        return f"block{self.number}"

    @property
    def u(self) -> Any:
        """An earlier signal, a mix with an input, or a later one fed back."""
        earlier, mix = self.pick(*self.signals), self.within() * self.signals[0]
        later = self.diagram[f"s{self.rng.integers(self.number, self.count)}"]
        back = 0.2 * np.tanh(b.UnitDelay(**self.clock())(later) / 5)
        return self.pick(earlier, earlier, self.within() * earlier + mix, earlier + back)

    @property
    def flag(self) -> Any:
        return self.pick(*self.signals) + self.within() * self.signals[0] > self.within(-0.3, 0.3)

    def held(self, signal: Any) -> Any:
        return b.ZeroOrderHold(self.period)(signal)

    def limits(self) -> tuple[float, float]:
        return self.within(-1, -0.1), self.within(0.1, 1)

    def axis(self, count: int) -> np.ndarray:
        return np.cumsum(self.rng.uniform(0.1, 0.6, count)) - 0.8

    def stable(self, order: int) -> np.ndarray:
        return np.poly(self.rng.uniform(-0.8, 0.9, order))


def _pid(g: Draw, sampled: bool = True) -> Any:
    pace = 1 / g.period
    options: dict[str, Any] = {"filter_pole": g.within(0.05, 0.3) * pace, "initial": g.within()}
    options |= {"tracking_gain": 0.1 * pace, "setpoint_weight": g.pick(1, 0.6)}
    options |= {"limits": g.pick(None, g.limits(), g.limits()), "name": g.name}
    options |= {"back_calculation": g.pick(None, None, 0, 0.15 * pace)}
    for method in ("integral_method", "derivative_method"):
        options[method] = g.pick("forward", "backward", "trapezoidal")
    gains = g.within(0.2, 1), g.pick(0, 1, 1) * g.within(0, 0.1) * pace, g.pick(0, 0.5) / pace
    ports = [
        {"feedforward": g.u},
        {"track": g.u},
        {"kp": np.tanh(g.u), "ki": 0.05 * pace * np.cos(g.u)},
        {"low": -1 - np.tanh(g.u) ** 2, "high": 1 + np.sin(g.u) / 2},
        {"reset": g.flag},
        {"manual": g.flag, "adjust": g.u},
    ]
    given = {k: v for port in ports if g.rng.random() < 0.25 for k, v in port.items()}
    return b.PID(*gains, **options, **(g.clock() if sampled else {}))(g.u, g.u, **given)


def _machine(g: Draw) -> Any:
    transitions = [
        b.Transition("idle", "fill", when="start"),
        b.Transition("fill", "hold", after=g.ticks()),
        b.Transition("fill", "idle", when="stop", after=g.ticks(3)),
        b.Transition("hold", "drain", when="stop"),
        b.Transition("drain", "idle", after=g.ticks()),
    ]
    return b.StateMachine(["idle", "fill", "hold", "drain"], transitions)(start=g.flag, stop=g.flag)


def _subsystem(g: Draw, continuous: bool = False) -> Any:
    ports = g.pick([], ["enable"], ["reset"], ["enable", "reset"], ["trigger"][: not continuous])
    inner = Diagram("inner", ["u"])
    parts = [
        b.PID(0.5, 0.05 / g.period, limits=g.limits(), name="pid", **g.clock()),
        b.DiscreteTransferFunction([0.3, 0.2], g.stable(1), **g.clock()),
        b.UnitDelay(**g.clock(), samples=3, initial=g.within()),
        b.Relay(0.2, -0.1),
        b.Backlash(0.3),
    ]
    if ports != ["trigger"]:
        parts.append(b.Sampled(lambda x, u: (0.5 * x + u, x), state=0.25, **g.clock()))
        parts.append(lambda u: b.OnDelay(g.ticks(4))(u > 0.1))
        parts.append(b.Delay(g.ticks(), history=g.within()))
    if continuous:
        parts = [b.FOPDT(1, g.ticks(), g.ticks()), b.RateLimit(0.1 / g.period), b.Integrator(0.01)]
    inner["y"] = g.pick(*parts)(inner["u"])
    options = {"states": g.pick("held", "reset"), "output": g.pick("held", "reset")}
    block = b.Subsystem(inner, "y", initial=g.within(), name=g.name, **options)
    return block(g.u, **{port: g.flag for port in ports})  # noqa: C420  # a new flag for each


def _math(g: Draw) -> Any:
    one = g.pick("sin", "cos", "arctan", "tanh", "absolute", "sign", "floor", "ceil")
    small = g.pick("tan", "arcsin", "arccos", "sinh", "cosh", "exp", "square")
    large, two = g.pick("sqrt", "log", "log10"), g.pick("multiply", "divide", "hypot", "arctan2")
    return g.pick(
        b.Math(one)(g.u + g.within()),
        b.Math(small)(0.9 * np.sin(g.u)),
        b.Math(large)(2 + np.sin(g.u)),
        b.Math(g.pick(two, "power"))(2 + np.sin(g.u), 2 + np.cos(g.u)),
    )


def _source(g: Draw) -> Any:
    span, pace = TICKS * g.period, 1 / g.period
    sources = [
        b.Step(g.pick(g.ticks(99), g.within(0, span)), g.within(), g.within()),
        b.Ramp(3 / span, g.ticks(99), g.within()),
        b.Pulse(g.ticks(99), g.ticks(50)),
        b.Series(np.linspace(0, span, 8), g.rng.uniform(-1, 1, 8), g.pick("linear", "hold")),
        b.Sine(frequency=g.within(0.1, 1) * pace, phase=0.3),
        b.Chirp(0.01 * pace, 0.1 * pace, span / 2),
        b.Time() / span,
    ]
    return g.held(g.pick(*sources) + b.Constant(g.within()))


def _state_space(g: Draw, **clock: float) -> Any:
    a, inputs, outputs, direct = g.rng.uniform(-0.3, 0.3, (4, 3, 3))
    kind, pace = (b.DiscreteStateSpace, 1) if clock else (b.StateSpace, 1 / g.period)
    a = a if clock else (a - np.eye(3)) * pace
    block = kind(a, inputs * pace, outputs, direct, initial=g.rng.uniform(-1, 1, 3), **clock)
    return block(g.u, g.u, g.u)[g.pick(0, 1, 2)]


Maker = Callable[[Draw], Any]
SAMPLED: dict[str, Maker] = {
    "PID": _pid,
    "PID again": _pid,
    "Gain": lambda g: b.Sum("+-")(b.Gain(g.within(), name=g.name)(g.u), g.u),
    "MatrixGain": lambda g: b.MatrixGain(g.rng.uniform(-1, 1, (2, 2)))(b.Stack()(g.u, g.u))[1],
    "ZeroOrderHold": lambda g: b.ZeroOrderHold(**g.clock(), initial=g.within())(g.u),
    "FirstOrderHold": lambda g: g.held(
        b.FirstOrderHold(**g.clock(), interpolate=g.pick(False, True))(g.u)
    ),
    "UnitDelay": lambda g: b.UnitDelay(**g.clock(), initial=0.5, samples=g.pick(1, 2, 9))(g.u),
    "Delay": lambda g: b.Delay(g.ticks(30), history=g.within())(g.u),
    "Delay between ticks": lambda g: g.held(
        b.Delay(g.within(0, 9) * g.period, history=g.within())(g.held(g.u))
    ),
    "DiscreteTransferFunction": lambda g: b.DiscreteTransferFunction(
        g.rng.uniform(-0.3, 0.3, 3), g.stable(g.pick(2, 3)), **g.clock()
    )(g.u),
    "DiscreteStateSpace": lambda g: _state_space(g, **g.clock()),
    "Saturation": lambda g: b.Saturation(*g.pick(g.limits(), (None, 0.3)))(g.u),
    "DeadZone": lambda g: b.DeadZone(*g.limits())(g.u),
    "Backlash": lambda g: g.pick(b.Backlash, b.Stiction)(g.within(0.1, 1), initial=0.1)(g.u),
    "Quantizer": lambda g: b.Quantizer(g.within(0.05, 0.5))(g.u),
    "Relay": lambda g: b.Relay(0.23, g.within(-0.5, 0), 1.5, -0.5, g.pick(False, True))(g.u),
    "PWM": lambda g: g.held(b.PWM(g.pick(10, 16) * g.period, offset=g.ticks(3))(g.u + 0.513)),
    "Math": _math,
    "Min and Max": lambda g: g.pick(b.Min, b.Max)()(g.u, g.u, g.within()),
    "Switch": lambda g: b.Switch(g.pick(0, g.within()))(g.u, g.pick(g.u, g.flag), g.u),
    "MultiportSwitch": lambda g: b.MultiportSwitch()(1 + 1.3 * np.sin(3 * g.u), g.u, g.u, g.u),
    "Lookup": lambda g: b.Lookup(g.axis(5), g.rng.uniform(-1, 1, 5), g.pick(False, True))(g.u),
    "Lookup2D": lambda g: b.Lookup2D(g.axis(3), g.axis(4), g.rng.uniform(-1, 1, (3, 4)))(g.u, g.u),
    "Compare": lambda g: b.Compare(g.pick(">", ">=", "<", "<=", "==", "!="), 0.3)(
        b.Quantizer(0.1)(g.u + 0.013)
    ),
    "Logic": lambda g: np.where(b.Logic(g.pick("and", "or", "xor"))(g.flag, ~g.flag), g.u, g.u),
    "Latch": lambda g: b.Latch(g.pick("set", "reset"), g.pick(False, True))(g.flag, g.flag),
    "Edge": lambda g: b.Edge(g.pick("rising", "falling", "either"), g.pick(0, g.ticks()))(g.flag),
    "SampleHold": lambda g: b.SampleHold()(g.u, *g.pick([], [g.flag], [g.flag])),
    "Timers": lambda g: g.pick(b.OnDelay, b.OffDelay)(g.ticks(5))(g.flag),
    "StateMachine": _machine,
    "Subsystem": _subsystem,
    "Function": lambda g: b.Function(lambda x, y: np.sqrt(x) if x > 0.1 else x * np.tanh(y))(
        g.u, g.u
    ),
    "Sampled": lambda g: b.Sampled(
        _smoother,
        state={"level": g.within(), "past": np.zeros(2)},
        parameters={"gain": 0.3},
        name=g.name,
        **g.clock(),
    )(g.u),
    "Sources": _source,
}
CONTINUOUS: dict[str, Maker] = {
    "continuous PID": lambda g: _pid(g, sampled=False),
    "FOPDT": lambda g: b.FOPDT(1, g.ticks(), g.within(0, 5) * g.period, initial=0.2, name=g.name)(
        g.u
    ),
    "TransferFunction": lambda g: b.TransferFunction(
        [g.period, 1], [g.ticks(4) ** 2, g.ticks(), 1], g.ticks()
    )(g.u),
    "Algebra": lambda g: (np.exp(-g.ticks() * s) / (g.ticks() * s + 1) ** 3)(g.u),
    "Derivative": lambda g: b.Derivative(g.within(0.01, 3) * g.period, g.period)(g.u),
    "StateSpace": _state_space,
    "Integrator": lambda g: b.Integrator(0.1 / g.period, 0.05, g.pick(None, g.limits()))(
        g.u, reset=g.pick(None, g.flag)
    ),
    "VariableDelay": lambda g: b.VariableDelay(0.3, 9 * g.period)(
        g.u, (4 + 3.9 * np.sin(g.u)) * g.period
    ),
    "RateLimit": lambda g: b.RateLimit(0.1 / g.period, -0.3 / g.period, g.within())(g.u),
    "ODE": lambda g: b.ODE(lambda x, u, T=g.period: (np.sin(u) - x - x**3) / (9 * T), 0.3)(g.u),
    "continuous Subsystem": lambda g: _subsystem(g, continuous=True),
}


def reference(d: Diagram, code: CCode, rows: np.ndarray) -> np.ndarray:
    """Each signal at each tick, under inputs that are held between ticks."""
    t = np.arange(len(rows) + 1) * code.period
    inputs = {name: b.Series(t[:-1], u, "hold") for name, u in zip(d.inputs, rows.T, strict=True)}
    run = simulate(d, t, inputs)
    return np.column_stack([run[name][:-1] for name in code.outputs])


def trial(seed: int, continuous: bool = False) -> tuple[float, list[str]]:
    """The largest error as a share of its signal's range, and the families of blocks."""
    g = Draw(seed, continuous)
    d, rng = g.diagram, g.rng
    code = generate_c(d, period=g.pick(None, g.period))
    assert code.period == g.period
    size = TICKS, len(d.inputs)
    steps = rng.uniform(-1, 1, size)[np.cumsum(rng.random(TICKS) < 0.15)]
    rows = steps + g.pick(0, 0.1) * rng.normal(size=size)
    spoilt = np.where(rng.random(size) < 0.2, rng.choice([np.nan, np.inf, -np.inf], size), rows)
    changed = {path: value * g.within(0.7, 1.2) for path, value in code.parameters.items()}
    jobs = [(code.parameters, rows), (changed, rows), (code.parameters, spoilt)]
    *found, after_faults = run_strictly(code, jobs)
    assert np.isfinite(after_faults).all()
    errors = []
    for parameters, outputs in zip(({}, changed), found, strict=True):
        model = code.loop(code.sampled.with_parameters(parameters)) if continuous else None
        expected = reference(model or d.with_parameters(parameters), code, rows)
        span, level = np.ptp(expected, axis=0), np.maximum(abs(expected).max(0), 1)
        # A signal that only its rounding moves is judged by its size.
        errors.append(abs(outputs - expected) / np.where(span > 1e-12 * level, span, level))
    return float(np.max(errors)), g.families


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("first_seed", nargs="?", type=int, default=10_000)
    parser.add_argument("--continuous", action="store_true")
    options = parser.parse_args()
    errors, families = [], Counter[str]()
    for seed in range(options.first_seed, options.first_seed + options.count):
        try:
            error, used = trial(seed, options.continuous)
        except Exception as fault:
            error, used = np.inf, [f"{type(fault).__name__}: {fault}"]
        if not error <= BOUND:
            print(f"seed {seed}: error {error:.3g}, with {', '.join(used)}", flush=True)
        errors.append(error)
        families.update(set(used) & (SAMPLED.keys() | CONTINUOUS.keys()))
    passed = [error for error in errors if error <= BOUND]
    print(f"{len(passed)} of {len(errors)} are within {BOUND:g}, the worst at {max(passed):.2g}.")
    print(f"Each of {len(families)} families is in at least {min(families.values())} controllers.")
    return len(passed) < len(errors)


if __name__ == "__main__":
    raise SystemExit(main())
