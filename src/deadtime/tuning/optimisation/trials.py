"""Running trials, and keeping the best."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.bounds import Bounds
from deadtime.errors import AnalysisError
from deadtime.model import Diagram
from deadtime.tuning.optimisation.criteria import Constraint, Criterion, Figure
from deadtime.tuning.optimisation.experiments import Experiment, Levels, Meter, Reading

FAILED = 1e3
"""The cost of a failed trial, to a search that has scaled its costs to about 1."""


class Case(NamedTuple):
    """One plant at one operating point."""

    label: str
    diagram: Diagram
    at: Levels


@dataclass(frozen=True, eq=False)
class Trial:
    """`slacks` go by constraint and then by case. A failed trial has an `error` and no readings."""

    values: Array
    readings: Sequence[Reading] = ()
    cost: float = math.inf
    slacks: Array = field(default_factory=lambda: np.empty((0, 0)))
    error: Exception | None = None

    @property
    def excess(self) -> float:
        """By how much the constraints are broken, in shares of their bounds."""
        return math.inf if self.error else float(-np.minimum(self.slacks, 0).sum())

    @property
    def rank(self) -> tuple[float, float]:
        return self.excess, self.cost


class OutOfTrials(Exception):
    """The search has used all that it may."""


class Trials:
    """The cost and the constraints as functions of the parameters' values."""

    def __init__(
        self,
        bounds: Bounds,
        cases: Sequence[Case],
        cost: Criterion,
        constraints: Sequence[Constraint],
        most: int,
        mapper: Callable[..., Iterable[Any]],
        report: Callable[[], Any],
    ) -> None:
        self.bounds, self.cases, self.cost, self.constraints = bounds, cases, cost, constraints
        self._most, self._map, self._report = most, mapper, report
        self.figures = [*cost.figures(), *(f for each in constraints for f in each.figures())]
        by_key = {figure.experiment.key: figure.experiment for figure in self.figures}
        self.experiments: list[Experiment] = sorted(by_key.values(), key=lambda each: each.rank)
        self._places = {each.key: k for k, each in enumerate(self.experiments)}
        self._meters = [
            each.meter(case.diagram, case.at, self._names_read(each), bounds)
            for each in self.experiments
            for case in cases
        ]
        self.count = self.failed = 0
        self.best = Trial(bounds.low, error=OutOfTrials())

    def _names_read(self, experiment: Experiment) -> set[str]:
        return {name for each, name in self.figures if each.key == experiment.key}

    def run(self, rows: Iterable[Array]) -> list[Trial]:
        """Full trials, one for each row of values. Only these can become the `best`."""
        every = [(meter, None) for meter in self._meters]
        trials = [self._judged(*each) for each in self._read([(row, every) for row in rows])]
        earlier = [self.best] * (self.count > len(trials))
        self.best = min(earlier + trials, key=lambda trial: trial.rank)
        return trials

    def run_like(
        self, other: Trial, rows: Iterable[Array], kept: Sequence[Collection[int]], near: bool
    ) -> list[Trial]:
        """Quicker trials, on another's hints. Each takes over those of its readings in `kept`."""
        hinted = [*zip(self._meters, (each.hint for each in other.readings), strict=True)]
        tasks = [
            (row, [each for k, each in enumerate(hinted) if k not in same])
            for row, same in zip(rows, kept, strict=True)
        ]
        trials = []
        # The last trial is saved for checking the best of these in full.
        for (row, new), same in zip(self._read(tasks, near, spare=1), kept, strict=True):
            if not isinstance(new, Exception):
                new = [old if k in same else new.pop(0) for k, old in enumerate(other.readings)]
            trials.append(self._judged(row, new))
        return trials

    def confirmed(self, trial: Trial) -> Trial:
        """A quick trial, run again in full if it would be the best."""
        return self.run([trial.values])[0] if trial.rank < self.best.rank else trial

    def reader(self, readings: Sequence[Reading], case: int) -> Callable[[Figure], float]:
        def read(figure: Figure) -> float:
            place = self._places[figure.experiment.key] * len(self.cases) + case
            return readings[place].figures[figure.name]

        return read

    def _read(
        self, tasks: list[tuple[Array, Any]], near: bool = False, spare: int = 0
    ) -> Iterable[tuple[Array, Any]]:
        if self.count + len(tasks) + spare > self._most and self.count:
            raise OutOfTrials
        rows, meters = zip(*tasks, strict=True)
        outcomes = self._map(partial(_readings, near), map(self.bounds.named, rows), meters)
        for row, outcome in zip(rows, outcomes, strict=True):
            self.count += 1
            self._report()
            yield row, outcome

    def _judged(self, values: Array, readings: list[Reading] | Exception) -> Trial:
        if not isinstance(readings, Exception):
            readers = [*map(partial(self.reader, readings), range(len(self.cases)))]
            cost = float(np.mean([*map(self.cost.value, readers)]))
            slacks = np.array([[*map(each.slack, readers)] for each in self.constraints])
            if math.isfinite(cost) and not np.isnan(slacks).any():
                return Trial(values, readings, cost, slacks.reshape(-1, len(self.cases)))
            unknown = [*np.flatnonzero(np.isnan(slacks).any(axis=-1))] if slacks.size else []
            readings = AnalysisError(
                f"{self.constraints[unknown[0]].criterion} does not apply to this response."
                if unknown
                else f"The cost, {self.cost}, is {cost}. If noise or a ripple keeps a response "
                "from coming to rest, give duration=."
            )
        self.failed += 1
        return Trial(values, error=readings)


def _readings(near: bool, values: dict[str, float], meters: list[tuple[Meter, Any]]) -> Any:
    try:
        return [meter(values, hint, near) for meter, hint in meters]
    except Exception as error:  # a bad trial can break the user's own code in any way
        return error
