"""Fit diagrams to synthetic logs: python benchmarks/diagram_trials.py TRIALS [--seed N] [CASE ...]

For each right diagram, it counts how often the 95 % intervals hold the truth, under white and
coloured noise. For each wrong one, it counts how often the fit says so. Every fit starts from
its bounds alone: the diagram that it gets holds the middle of each range.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.signal import lfilter

from deadtime import Diagram, Experiment, Series, fit_diagram, simulate
from deadtime.blocks import FOPDT, ODE, PID, PRBS, Delay, Sine, Step, TransferFunction
from deadtime.identify import DiagramFit

ROWS, POLES = 600, {"white": 0.0, "coloured": 0.8}


@dataclass(frozen=True)
class Case:
    """`plant` makes the logs, and `model` is fitted to them. `own` has each log's true values."""

    plant: Diagram
    ranges: dict[str, tuple[float, float]]
    inputs: dict[str, Any]
    noise: dict[str, float]
    model: Diagram | None = None
    own: tuple[dict[str, float], ...] = ({},)
    in_loop: bool = False
    """The noise enters at the input "noise", and so reaches every signal."""

    @property
    def truth(self) -> dict[str, float]:
        values = {p: self.plant.parameter(p) for p in self.ranges if p not in self.own[0]}
        return values | {
            f"{path} (log {k})": value
            for k, own in enumerate(self.own, 1)
            for path, value in own.items()
        }

    def log(self, own: dict[str, float], pole: float, random: np.random.Generator) -> Experiment:
        """Rows are a second apart give or take 0.3, and 3 % of the readings fail."""
        t = np.arange(ROWS) + random.uniform(0, 0.3, ROWS)
        white = random.standard_normal((len(self.noise), ROWS + 200))
        noises = lfilter([np.sqrt(1 - pole**2)], [1, -pole], white)[:, -ROWS:]
        noises *= np.array([*self.noise.values()])[:, None]
        inputs = self.inputs | ({"noise": Series(t, noises[0], "hold")} if self.in_loop else {})
        run = simulate(self.plant.with_parameters(own), t, inputs)
        measured = {
            signal: run[signal] + (0 if self.in_loop and not k else noises[k])
            for k, signal in enumerate(self.noise)
        }
        for readings in measured.values():
            readings[random.random(ROWS) < 0.03] = np.nan
        return Experiment(t, self.inputs, measured, {path: self.ranges[path] for path in own})

    def fit(self, pole: float, seed: Any) -> DiagramFit:
        random = np.random.default_rng(seed)
        logs = [self.log(own, pole, random) for own in self.own]
        model = (self.model or self.plant).with_parameters(
            {path: sum(ends) / 2 for path, ends in self.ranges.items()}
        )
        shared = {path: ends for path, ends in self.ranges.items() if path not in self.own[0]}
        return fit_diagram(model, shared, logs)


def wired(block: Callable[..., Any]) -> Diagram:
    d = Diagram(inputs=["u"])
    d["y"] = block(d["u"])
    return d


def tank(power: float = 0.5, delay: float = 12.3) -> Diagram:
    def rate(level: Any, inflow: Any, outlet: float, area: float) -> Any:
        return (inflow - outlet * level**power) / area

    vessel = ODE(rate, 1.0, parameters={"outlet": 0.02, "area": 0.4}, name="tank")
    return wired(lambda u: vessel(Delay(delay, 0.02, name="pipe")(0.02 + 0.01 * u)))


def reactor() -> Diagram:
    def rate(x: Any, jacket: Any, k: float, energy: float, ua: float, heat: float) -> Any:
        concentration, temperature = x
        reaction = k * np.exp(energy * (1 / 330 - 1 / temperature)) * concentration
        cooling = ua * (temperature - 320 - 10 * jacket)
        return [(1 - concentration) / 60 - reaction, heat * reaction - cooling]

    named = {"k": 0.01, "energy": 5000, "ua": 0.04, "heat": 40}
    d = Diagram(inputs=["u"])
    d["c"], d["T"] = ODE(rate, [0.5, 330], parameters=named, name="reactor")(d["u"])
    return d


def unstable_loop() -> Diagram:
    d = Diagram(inputs=["r", "noise"])
    d["u"] = PID(kp=2.5, ki=0.08, limits=(-3, 3))(d["r"] - d["y"])
    d["y"] = TransferFunction([1], [10, -1], 2, name="plant")(d["u"]) + d["noise"]
    return d


def lag(extra: Callable[[Any], Any] = lambda u: u) -> Diagram:
    return wired(lambda u: FOPDT(2, 20, 7.3, name="plant")(extra(u)))


STEPS, LEVELS = {"u": PRBS(1, 20, 5)}, {"u": PRBS(0.5, 20, 5) + PRBS(0.5, 47, 4)}
TANK = {
    "pipe.time": (0, 100),
    "tank.outlet": (1e-4, 1),
    "tank.area": (0.01, 100),
    "tank.initial": (0, 10),
}
LAG = {"plant.gain": (-20, 20), "plant.lag": (0.1, 1000), "plant.delay": (0, 100)}
REACTOR = {
    "reactor.k": (1e-4, 1),
    "reactor.energy": (0, 20_000),
    "reactor.ua": (1e-3, 1),
    "reactor.heat": (0, 200),
    "reactor.initial[0]": (0, 1),
}
LOOP = {"plant.num[0]": (0.1, 10), "plant.den[0]": (1, 100), "plant.delay": (0, 10)}
FILLS = ({"reactor.initial[0]": 0.2}, {"reactor.initial[0]": 0.9})
RIGHT = {
    "step": Case(lag(), LAG, {"u": Step(at=50)}, {"y": 0.05}),
    "tank": Case(tank(), TANK, STEPS, {"y": 0.02}),
    "reactor": Case(reactor(), REACTOR, STEPS, {"c": 0.01, "T": 0.5}, own=FILLS),
    "loop": Case(
        unstable_loop(), LOOP, {"r": PRBS(0.3, 30, 5)}, {"y": 0.02, "u": 0.01}, in_loop=True
    ),
    "waves": Case(lag(), LAG, {"u": Sine(1, 0.2) + Sine(1, 0.331)}, {"y": 0.02}),
}
NO_PIPE = {path: ends for path, ends in TANK.items() if path != "pipe.time"}
WRONG = {
    "missing lag": Case(lag(FOPDT(1, 8)), LAG, STEPS, {"y": 0.03}, lag()),
    "missing lag, one step": Case(lag(FOPDT(1, 15)), LAG, {"u": Step(at=50)}, {"y": 0.01}, lag()),
    "curved valve": Case(lag(lambda u: u + 0.15 * u * u), LAG, LEVELS, {"y": 0.03}, lag()),
    "offset": Case(lag(lambda u: u + 0.05), LAG, STEPS, {"y": 0.05}, lag()),
    "outlet law": Case(tank(1), TANK, STEPS, {"y": 0.01}, tank()),
    "missing delay": Case(tank(delay=2), NO_PIPE, STEPS, {"y": 0.02}, tank(delay=0)),
}


def trial(name: str, colour: str, trials: int, seed: int) -> tuple[int, int]:
    """Prints a line, and gives how many intervals held the truth, of how many."""
    case, began = (RIGHT | WRONG)[name], time.process_time()
    truth, held, flagged = case.truth, [], []
    for k in range(trials):
        fit = case.fit(POLES[colour], [seed, k, *name.encode(), *colour.encode()])
        held.append([fit.intervals[p][0] <= v <= fit.intervals[p][1] for p, v in truth.items()])
        flagged.append(bool(fit.misfit))
    shares, misled = np.mean(held, axis=0), ~np.all(held, axis=1) & ~np.array(flagged)
    finding = (
        f"covers {shares.mean():.1%} (by parameter {shares.min():.1%} to {shares.max():.1%})"
        if name in RIGHT
        else f"unflagged and missing the truth {misled.mean():.1%}"
    )
    seconds = (time.process_time() - began) / trials
    print(
        f"{name}, {colour}: {finding}; flagged {np.mean(flagged):.1%}; {seconds:.2f} s", flush=True
    )
    return (int(np.sum(held)), np.size(held)) if name in RIGHT else (0, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int)
    parser.add_argument("cases", nargs="*", choices=[*RIGHT, *WRONG])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args()
    names = options.cases or [*RIGHT, *WRONG]
    counts = [trial(name, c, options.trials, options.seed) for name in names for c in POLES]
    held, count = np.sum(counts, axis=0)
    if count:
        print(f"In all, {held / count:.1%} of {count} intervals hold the truth.")


if __name__ == "__main__":
    main()
