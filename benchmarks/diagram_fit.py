"""Fit diagrams to two measured logs: python benchmarks/diagram_fit.py [FOLDER]

A two-heater energy balance is fitted by `fit_diagram` and by SciPy's `least_squares` over
`solve_ivp`, and timed. Then district heating pipes are fitted with plug flow and a fixed delay.
The folder holds apm_tclab_mimo.txt and PipeDataAIT151218.mos; it is ../shared/data by default.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from deadtime import Diagram, Series, fit_diagram
from deadtime.blocks import ODE, Delay, TransportDelay
from deadtime.identify import DiagramFit
from deadtime.tables import table
from deadtime.threads import one_thread

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CAPACITY, AREA, GAP, RADIATION = 2.0, 1e-3, 2e-4, 0.9 * 5.67e-8  # J/K, m², m², W/m²K⁴
RANGES = {
    "film": (0.1, 100),  # W/m²K, to the room
    "between": (0.1, 300),  # W/m²K
    "watts1": (1e-4, 0.1),  # for each per cent
    "watts2": (1e-4, 0.1),
    "lag": (1, 200),  # s, of the sensors
    "room": (10, 35),  # °C
}
GUESS = {"film": 10, "between": 10, "watts1": 0.01, "watts2": 0.0075, "lag": 10, "room": 23}
SAME_ERROR, MOST_RESTARTS = 1.001, 20


def balance(
    x: Any, q1: Any, q2: Any, film: Any, between: Any, watts1: Any, watts2: Any, lag: Any, room: Any
) -> Any:
    """Two heaters lose heat to the room and to each other. A sensor follows each."""
    first, second, sensor1, sensor2 = x
    glow1, glow2, glow = (first + 273.15) ** 4, (second + 273.15) ** 4, (room + 273.15) ** 4
    passed = GAP * (between * (second - first) + RADIATION * (glow2 - glow1))
    lost1 = AREA * (film * (first - room) + RADIATION * (glow1 - glow))
    lost2 = AREA * (film * (second - room) + RADIATION * (glow2 - glow))
    return [
        (watts1 * q1 + passed - lost1) / CAPACITY,
        (watts2 * q2 - passed - lost2) / CAPACITY,
        (first - sensor1) / lag,
        (second - sensor2) / lag,
    ]


def heaters(folder: Path) -> np.ndarray:
    """The time, two commands and two temperatures."""
    return np.loadtxt(folder / "apm_tclab_mimo.txt", delimiter=",", skiprows=1).T[:5].copy()


def fit_heaters(log: np.ndarray, guess: dict[str, float] = GUESS, **options: Any) -> DiagramFit:
    t, q1, q2, t1, t2 = log
    d = Diagram("two heaters", inputs=["q1", "q2"])
    board = ODE(balance, [t1[0], t2[0]] * 2, parameters=guess, name="board")
    _, _, d["T1"], d["T2"] = board(d["q1"], d["q2"])
    ranges = {f"board.{name}": ends for name, ends in RANGES.items()}
    noise = {"T1": 1, "T2": 1}  # one kind of sensor, so plain least squares
    return fit_diagram(
        d, ranges, t, {"q1": q1, "q2": q2}, {"T1": t1, "T2": t2}, noise=noise, **options
    )


def in_one_call(log: np.ndarray, values: list[float], method: str, rtol: float) -> np.ndarray:
    """As for any log: the commands are looked up, and no step may pass over a row."""
    t, q1, q2, t1, t2 = log
    commands = np.c_[q1, q2].tolist()

    def rate(now: float, x: np.ndarray) -> Any:
        return balance(x.tolist(), *commands[t.searchsorted(now, "right") - 1], *values)

    start = [t1[0], t2[0]] * 2
    return solve_ivp(rate, t[[0, -1]], start, method, t, rtol=rtol, max_step=1).y[2:]


def in_stretches(log: np.ndarray, values: list[float], method: str, rtol: float) -> np.ndarray:
    """For this log, whose commands change six times: the solver starts anew at each change."""
    t, q1, q2, t1, t2 = log
    changes = np.flatnonzero((np.diff(q1) != 0) | (np.diff(q2) != 0)) + 1
    states = np.empty((4, len(t)))
    states[:, 0] = [t1[0], t2[0]] * 2
    for first, last in pairwise([0, *changes, len(t) - 1]):
        rows, held = slice(first, last + 1), (q1.item(first), q2.item(first), *values)
        states[:, rows] = solve_ivp(
            lambda _, x, *held: balance(x.tolist(), *held),
            *(t[[first, last]], states[:, first], method, t[rows]),
            args=held,
            rtol=rtol,
        ).y
    return states[2:]


def fit_by_scipy(log: np.ndarray, guess: dict[str, float], *solver: Any) -> list[float]:
    """On the parameters' logarithms, with differences that suit the solver."""
    run, method, rtol = solver

    def residuals(x: np.ndarray) -> np.ndarray:
        return (run(log, np.exp(x).tolist(), method, rtol) - log[3:]).ravel()

    start, bounds = np.log([*guess.values()]), np.log([*RANGES.values()]).T
    return np.exp(
        least_squares(residuals, start, bounds=bounds, ftol=1e-4, diff_step=1e-4).x
    ).tolist()


def true_error(log: np.ndarray, values: list[float]) -> float:
    """The RMSE by one accurate solver for all."""
    return float(np.sqrt(np.mean((in_stretches(log, values, "LSODA", 1e-8) - log[3:]) ** 2)))


def timed(log: np.ndarray, work: Callable[[], list[float]], repeats: int) -> tuple[float, float]:
    """The least CPU time, and the RMSE of the values found."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        values = work()
        seconds.append(time.process_time() - began)
    return min(seconds), true_error(log, values)


def restarted(log: np.ndarray, guess: dict[str, float], goal: float, *solver: Any) -> list[float]:
    """Starts again from random points until it has the error `goal`, which it is simply told."""
    random = np.random.default_rng(0)
    for _ in range(MOST_RESTARTS):
        values = fit_by_scipy(log, guess, *solver)
        if true_error(log, values) <= goal:
            break
        start = np.exp(random.uniform(*np.log([*RANGES.values()]).T))
        guess = dict(zip(RANGES, start, strict=True))
    return values


def race(log: np.ndarray) -> None:
    """SciPy gets the quickest of six solver settings that reaches the same error from the guess."""

    def ours(guess: dict[str, float], starts: int | None) -> list[float]:
        return [*fit_heaters(log, guess, starts=starts).parameters.values()]

    middles = {name: sum(ends) / 2 for name, ends in RANGES.items()}
    local = {"fit_diagram": timed(log, partial(ours, GUESS, 1), 10)}
    searched = {"fit_diagram": timed(log, partial(ours, middles, None), 5)}
    goal = SAME_ERROR * local["fit_diagram"][1]
    for run in in_one_call, in_stretches:
        solvers = [(run, m, rtol) for m in ("RK45", "LSODA") for rtol in (1e-3, 1e-4, 1e-6)]
        tried = {s: timed(log, partial(fit_by_scipy, log, GUESS, *s), 1) for s in solvers}
        best = min(solvers, key=lambda s: (tried[s][1] > goal, tried[s][0]))
        name = f"SciPy {run.__name__.replace('_', ' ')} ({best[1]}, {best[2]:g})"
        local[name] = timed(log, partial(fit_by_scipy, log, GUESS, *best), 3)
        searched[name] = timed(log, partial(restarted, log, middles, goal, *best), 1)
    rows = [
        [task, name, f"{1e3 * seconds:.0f}", f"{seconds / times['fit_diagram'][0]:.1f}", f"{e:.4f}"]
        for task, times in [("a guess", local), ("the bounds", searched)]
        for name, (seconds, e) in times.items()
    ]
    print(table(["From", "Two heaters", "CPU ms", "Ratio", "RMSE K"], rows, text_columns=2))


def fit_pipe(
    folder: Path, building: int, plug_flow: bool, delays: Any = (0, 50_000), **options: Any
) -> DiagramFit:
    """From the plant along the main, which carries all their flow, to building 2, 3 or 4.

    Both forms have as many parameters, and the same flow-driven heat loss and thermal mass.
    """
    log = np.loadtxt(folder / "PipeDataAIT151218.mos", delimiter=",", skiprows=2).T
    t, supply, outlet, flow, outdoors = log[[0, 1, building, 4 + building, 9]]

    def wall(x: Any, inlet: Any, flow: Any, outdoors: Any, mass: Any, loss: Any, rise: Any) -> Any:
        return (flow * (inlet - x) - loss * (x - outdoors - rise)) / mass

    inputs = {"supply": supply, "total": log[6:9].sum(axis=0), "flow": flow, "outdoors": outdoors}
    d = Diagram(f"building {building}", inputs=list(inputs))
    ranges = {"end.mass": (1, 10_000), "end.loss": (1e-6, 0.1), "end.rise": (-50, 100)}
    if plug_flow:
        arrived = TransportDelay(500, supply[0], name="pipe")(d["supply"], d["total"])
        ranges |= {"pipe.volume": (1, 10_000)}
    else:
        arrived = Delay(1, supply[0], name="pipe")(d["supply"])
        ranges |= {"pipe.time": delays}
    end = ODE(wall, outlet[0], parameters={"mass": 100, "loss": 0.01, "rise": 0}, name="end")
    d["outlet"] = end(arrived, d["flow"], d["outdoors"])
    sources = {name: Series(t, values) for name, values in inputs.items()}
    return fit_diagram(d, ranges, t, sources, {"outlet": outlet}, drop_wild=False, **options)


if __name__ == "__main__":
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else DATA
    print(fit_heaters(heaters(data)))
    with one_thread():
        race(heaters(data))
    errors = [
        [str(k), *(f"{fit_pipe(data, k, plug).rmse['outlet']:.3f}" for plug in (True, False))]
        for k in (2, 3, 4)
    ]
    print(table(["Building", "Plug flow, RMSE K", "Fixed delay, RMSE K"], errors))
