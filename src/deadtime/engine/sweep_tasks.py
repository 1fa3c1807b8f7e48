"""Dividing a sweep's runs into tasks, which share one compiled image wherever they can."""

import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from functools import partial
from itertools import batched
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.engine.cases import Cases, changed
from deadtime.engine.execution import Results
from deadtime.engine.failures import Chatter
from deadtime.engine.prepared import Prepared
from deadtime.engine.run import Run
from deadtime.engine.settings import Settings
from deadtime.errors import DiagramError, SimulationError
from deadtime.model import Diagram

_MOST_LONE_RUNS_PER_TASK = 16


class Outcome(NamedTuple):
    """What some runs gave. `figures` and `errors` go by run number."""

    numbers: np.ndarray
    values: Array | None
    """By run, by element of a signal, and by time; None if no signal is kept."""
    figures: dict[int, dict[str, Array]]
    errors: dict[int, Exception]
    steps: int = 0
    """How many steps a middling run took."""


@dataclass(frozen=True)
class Job:
    """What every run shares. It pickles, so that it can go to other processes."""

    diagram: Diagram
    t: Array
    inputs: dict[str, Any]
    outputs: list[str]
    keeps_signals: bool
    metrics: Callable[[Run], Any] | None
    settings: Settings
    runs_per_task: int

    def check(self, cases: Cases) -> None:
        """A bad value is found before any run, not after hours of them."""
        for group, accepted in cases.groups(
            lambda group: changed(self.diagram, self.inputs, group.values())
        ):
            for case in () if accepted else group:
                try:
                    changed(self.diagram, self.inputs, case.values())
                except DiagramError as error:
                    raise DiagramError(f"Run {case.numbers[0]} of the sweep: {error}") from None

    def tasks(self, cases: Cases) -> Iterator[Callable[[], list[Outcome]]]:
        for group, prepared in cases.groups(self._prepare):
            yield from self.tasks_of(group, prepared)

    def tasks_of(
        self, group: Cases, prepared: Prepared | None
    ) -> Iterator[Callable[[], list[Outcome]]]:
        """For cases that were prepared together, or else must be one by one."""
        if prepared and prepared.together:
            # Threads that measure at once would pass the interpreter's lock to and fro.
            turn = threading.Lock()
            for first in range(0, len(group), self.runs_per_task):
                places = range(first, min(first + self.runs_per_task, len(group)))
                yield partial(
                    self._run_together, prepared, places, group[first : places.stop], turn
                )
        else:
            most = min(self.runs_per_task, _MOST_LONE_RUNS_PER_TASK)
            for some in batched(enumerate(group), most, strict=False):
                yield partial(self._run_each, prepared, some)

    def __call__(self, cases: Cases) -> list[Outcome]:
        return [outcome for task in self.tasks(cases) for outcome in task()]

    def _prepare(self, cases: Cases) -> Prepared:
        diagram, inputs = changed(self.diagram, self.inputs, cases.values())
        return Prepared(diagram, self.t, inputs, self.outputs, self.settings, len(cases))

    def _run_together(
        self, prepared: Prepared, places: range, cases: Cases, turn: threading.Lock
    ) -> list[Outcome]:
        execution, numbers = prepared.execution(places), cases.numbers
        errors = {int(numbers[j]): error for j, error in execution.failures().items()}
        values, steps = execution.values if self.keeps_signals else None, execution.step_counts
        outcome = Outcome(numbers, values, {}, errors, sorted(steps.tolist())[len(steps) // 2])
        with turn:
            for j, k in enumerate(numbers.tolist() if self.metrics else ()):
                if k not in errors:
                    results = Results(execution.values[j], None, int(execution.step_counts[j]))
                    self._measure(prepared.run(results), k, outcome)
        sliding = [k for k, error in errors.items() if isinstance(error, Chatter)]
        for k in sliding:
            del errors[k]
        return [outcome, *[self._run_one(None, 0, cases[cases.numbers == k]) for k in sliding]]

    def _run_each(self, shared: Prepared | None, some: Any) -> list[Outcome]:
        return [self._run_one(shared, place, case) for place, case in some]

    def _run_one(self, shared: Prepared | None, place: int, case: Cases) -> Outcome:
        k = int(case.numbers[0])
        try:
            prepared = shared or self._prepare(case)
            results = prepared.results(place)
        except Exception as error:  # a diverging run can break the user's own code in any way
            if shared and isinstance(error, Chatter):
                return self._run_one(None, 0, case)
            return Outcome(case.numbers, None, {}, {k: _without_frames(error)})
        values = results.values
        if results.stopped is not None:  # its signals are NaN from then on
            missing = len(self.t) - values.shape[1] + 1
            values = np.pad(values[:, :-1], ((0, 0), (0, missing)), constant_values=np.nan)
        kept = values[None] if self.keeps_signals else None
        outcome = Outcome(case.numbers, kept, {}, {}, results.step_count)
        self._measure(prepared.run(results), k, outcome)
        return outcome

    def _measure(self, run: Run, k: int, outcome: Outcome) -> None:
        try:
            outcome.figures[k] = _figures(self.metrics(run)) if self.metrics else {}
        except Exception as error:
            del run  # this frame is still in use, and so cannot be cleared
            outcome.errors[k] = _without_frames(error)


def _without_frames(error: Exception) -> Exception:
    """Its frames hold the run's buffers."""
    cause: BaseException | None = error
    while cause:
        traceback.clear_frames(cause.__traceback__)
        cause = cause.__cause__ or cause.__context__
    return error


def _figures(measured: Any) -> dict[str, Array]:
    """Copies, since a slice of a signal would keep the whole run."""
    if is_dataclass(measured) and not isinstance(measured, type):
        fields = vars(measured).items()
        measured = {name: value for name, value in fields if isinstance(value, Real | np.ndarray)}
    named = measured if isinstance(measured, Mapping) else {"value": measured}
    figures = {}
    for name, value in named.items():
        try:
            figures[str(name)] = np.array(value, dtype=float)
        except TypeError, ValueError:
            raise SimulationError(
                f"The metric {name!r} is {value!r:.60}. Return numbers, or arrays of them."
            ) from None
    return figures
