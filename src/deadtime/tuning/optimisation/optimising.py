"""`optimise`: checking what is asked, and searching."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from deadtime.bounds import Bounds
from deadtime.checks import as_number, check_choice, whole_number
from deadtime.errors import AnalysisError
from deadtime.model import Diagram
from deadtime.threads import one_thread
from deadtime.tuning.optimisation import search
from deadtime.tuning.optimisation.criteria import Constraint, Criterion
from deadtime.tuning.optimisation.descent import descend
from deadtime.tuning.optimisation.experiments import criterion
from deadtime.tuning.optimisation.result import Optimum, optimum
from deadtime.tuning.optimisation.trials import Case, OutOfTrials, Trials
from deadtime.tuning.variations import MAX_VARIATIONS, Variations, varied

_JUMPING = {"settling_time", "rise_time", "peak_time", "value"}
"""Figures that may jump, so that slopes would mislead. A user's function is one."""


def optimise(
    diagram: Diagram,
    parameters: Mapping[str, tuple[float, float]],
    cost: Criterion | Callable[..., float],
    constraints: Constraint | Iterable[Constraint] = (),
    *,
    at: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    variations: Variations = (),
    method: str | None = None,
    trials: int = 10_000,
    executor: Executor | None = None,
    progress: bool = True,
) -> Optimum:
    """The parameter values with the least cost among those that meet the constraints.

    It needs no starting guess. A trial that is unstable or raises an error is passed over. If no
    trial meets the constraints, an `AnalysisError` gives the nearest.

    Parameters
    ----------
    diagram
        The diagram.
    parameters
        The range (low, high) of each "block.parameter".
    cost
        A formula in the figures of `step_of`, `margins_of` and `criterion`, or a function from a
        trial's diagram to a number.
    constraints
        Such formulas with bounds, as `margins_of("u").ms <= 1.6`.
    at, variations
        One operating point or a list of them, and changes to the plant as for `tune_pid`. The
        constraints hold for every plant at every point, and the mean cost is minimised.
    method
        "local" descends from the best of a few trials. "global" runs differential evolution first,
        with ten or more times the trials. By default it is global if a time such as the settling
        time or a function of yours is used, or if the descent does not meet the constraints.
    trials
        The most to run.
    executor
        Any `concurrent.futures` executor, for trials that are slow. By default they run in turn.
    progress
        Show a bar on a terminal once the search has taken a second.

    Returns
    -------
    Optimum
        The `parameters`, the `diagram` with them in place, the `cost`, and the `binding`
        constraints.

    Examples
    --------
    >>> from deadtime import optimise
    >>> from deadtime.blocks import FOPDT, PID
    >>> from deadtime.tuning import feedback_loop, margins_of, step_of
    >>> loop = feedback_loop(FOPDT(gain=2, lag=10, delay=3), PID(1, 0.1))
    >>> ranges = {"pid.kp": (0, 5), "pid.ki": (0, 1)}
    >>> best = optimise(loop, ranges, step_of("d", "y").iae, [margins_of("u").ms <= 1.4])
    >>> round(best.cost), best.binding
    (14, ("ms at 'u' ≤ 1.4",))
    """
    from tqdm import tqdm  # slow to load

    if not isinstance(diagram, Diagram):
        raise AnalysisError(f"{diagram!r:.60} is no Diagram. Put a plant in a feedback_loop.")
    check_choice("method", method, "local", "global", None)
    bounds = Bounds(diagram, parameters)
    problem = (
        bounds,
        _cases(diagram, bounds, at, variations),
        _cost(cost),
        _constraints(constraints),
    )
    # Not `executor.map`, since Dask's gives futures.
    mapper = partial(Executor.map, executor) if executor else map
    bar = tqdm(unit=" trials", delay=1, disable=None if progress else True)
    runner = Trials(*problem, whole_number("trials", trials, 1), mapper, bar.update)
    finished = False
    with bar, one_thread(), suppress(OutOfTrials):
        _search(runner, _present(diagram, bounds), method)
        finished = True
    return optimum(runner, finished)


def _search(trials: Trials, present: np.ndarray | None, method: str | None) -> None:
    found = search.spread(trials, present)
    if trials.best.error:
        return
    if method == "local" or not (method or _JUMPING & {name for _, name in trials.figures}):
        descend(trials, trials.best)
        if method or not trials.best.excess:
            return
    search.evolve(trials, [*found, trials.best])
    descend(trials, trials.best)


def _present(diagram: Diagram, bounds: Bounds) -> np.ndarray | None:
    values = np.array(
        [as_number(getattr(diagram.blocks[n.split(".")[0]], n.split(".")[1])) for n in bounds.names]
    )
    return None if np.isnan(values).any() else np.clip(values, bounds.low, bounds.high)


def _cases(diagram: Diagram, bounds: Bounds, at: Any, variations: Variations) -> list[Case]:
    points = list(at) if isinstance(at, list | tuple) and at else [at]
    if at is not None and not all(isinstance(point, Mapping) for point in points):
        raise AnalysisError(
            f"at is {at!r:.60}. Give the inputs' values, as {{'r': 22.2}}, or a list of such."
        )
    plants = varied(diagram, variations)
    if len(plants) * len(points) > MAX_VARIATIONS + 1:
        raise AnalysisError(
            f"{len(plants)} plant(s) at {len(points):,} operating points pass the limit of "
            f"{MAX_VARIATIONS} cases. Give the corners of the range."
        )
    for name in bounds.names:
        if any(plant.parameter(name) != diagram.parameter(name) for plant in plants):
            raise AnalysisError(f"{name!r} is both optimised and varied. Leave it out of one.")
    cases = []
    for k, plant in enumerate(plants):
        for point in points:
            which = [f"variations[{k - 1}]" if k else "the diagram as given"] * (len(plants) > 1)
            cases.append(Case(" ".join(which + [f"at {point}"] * (len(points) > 1)), plant, point))
    return cases


def _cost(cost: Any) -> Criterion:
    if isinstance(cost, Criterion):
        return cost
    if not callable(cost):
        raise AnalysisError(
            f"cost is {cost!r:.60}. Give a figure such as step_of('r', 'y').iae, or a function of "
            "the diagram."
        )
    return criterion(cost)


def _constraints(given: Any) -> list[Constraint]:
    listed = list(given) if isinstance(given, Iterable) else [given]
    for each in listed:
        if not isinstance(each, Constraint):
            raise AnalysisError(
                f"A constraint is {each!r:.60}. Give a list such as [margins_of('u').ms <= 1.6, "
                "criterion(function) >= 0], with those names from deadtime.tuning."
            )
    return listed
