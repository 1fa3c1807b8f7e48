"""Running one diagram again and again with other parameters, as a search does.

A sweep knows all its cases when it compiles. A search does not, so the compilation is recorded on
a `Tape`, which turns later values straight into the numbers of the compiled image.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.engine.cases import Cases, changed
from deadtime.engine.execution import step_limit
from deadtime.engine.failures import Exhausted
from deadtime.engine.prepared import Prepared
from deadtime.engine.settings import Settings
from deadtime.engine.sweep_tasks import Job, Outcome
from deadtime.engine.sweeping import thread_pool
from deadtime.model import Diagram, Disagreement, Tape

_MOST_TAPES = 8  # one for each kind of case, such as real or complex poles
_MOST_FAILED_TAPES = 4  # in a row; after that the diagram is taken not to record
_STEPS_PER_TIME, _FEWEST_STEPS = 10, 10_000  # that any trial may take
_MORE_STEPS = 30  # times those of a middling trial
_WORTH_A_THREAD = 2e-3  # seconds for each trial

type Task = Callable[[], list[Outcome]]


class Trials:
    """`trials(rows)` gives the outputs for each row of values of the parameters `names`.

    A trial that is refused, fails or crawls gives NaN. `error` is why a recent one did.
    """

    def __init__(
        self,
        diagram: Diagram,
        names: Sequence[str],
        times: Array,
        inputs: Mapping[str, Any],
        outputs: Sequence[str],
        settings: Settings,
    ) -> None:
        """Each of the outputs must be a scalar."""
        self._job = Job(diagram, times, dict(inputs), list(outputs), True, None, settings, 256)
        self._names = names
        self._tapes: list[tuple[Tape, Prepared]] = []
        """The newest is tried first: it takes what the others could not."""
        self._failed_tapes, self._has_run, self._seconds_per_trial = 0, False, 0.0
        self._most_steps = max(_STEPS_PER_TIME * len(times), _FEWEST_STEPS)
        self.error: Exception | None = None

    def __call__(self, rows: Array) -> Array:
        """By row, by output and by time."""
        values = np.full((len(rows), len(self._job.outputs), len(self._job.t)), np.nan)
        if self._tapes and len(rows) > 1 and self._seconds_per_trial > _WORTH_A_THREAD:
            with thread_pool() as pool:
                finished = list(
                    pool.map(self._run, self._tasks(rows, replace(self._job, runs_per_task=1)))
                )
        else:
            finished = [*map(self._run, self._tasks(rows, self._job))]
        outcomes = [outcome for some in finished for outcome in some]
        errors = [error for outcome in outcomes for error in outcome.errors.values()]
        self.error = errors[0] if errors else self.error
        for outcome in outcomes:
            if outcome.values is not None:
                values[outcome.numbers] = outcome.values
        if not self._has_run and np.isfinite(values).any():
            self._has_run = True
            steps = np.median([outcome.steps for outcome in outcomes if outcome.steps] or [0])
            self._most_steps = max(self._most_steps, _MORE_STEPS * int(steps))
        elif not self._has_run and any(isinstance(error, Exhausted) for error in errors):
            self._most_steps *= _MORE_STEPS  # the diagram itself needs more
            return self(rows)
        return values

    def _run(self, task: Task) -> list[Outcome]:
        began = time.thread_time()
        with step_limit(self._most_steps):
            outcomes = task()
        self._seconds_per_trial = (time.thread_time() - began) / len(outcomes[0].numbers)
        return outcomes

    def _tasks(self, rows: Array, job: Job) -> Iterator[Task]:
        pending = cases = Cases(np.arange(len(rows)), dict(zip(self._names, rows.T, strict=True)))
        untried, untaped = list(self._tapes), []
        while len(pending) and (untried or self._failed_tapes < _MOST_FAILED_TAPES):
            if not untried:
                untried = self._record(rows[pending.numbers[0]])
            if not untried:
                untaped.append(pending.numbers[0])
                pending = pending[1:]
                continue
            tape, recorded = untried.pop()
            prepared, alike = recorded.on_tape(tape, rows[pending.numbers])
            yield from job.tasks_of(pending[alike], prepared)
            pending = pending[~alike]
        if rest := [*untaped, *pending.numbers]:
            yield from job.tasks(cases[rest])

    def _record(self, row: Array) -> list[tuple[Tape, Prepared]]:
        """A new tape that suits the row, if one can be made."""
        job, tape = self._job, Tape(row)
        values = dict(zip(self._names, tape.parameters, strict=True))
        try:
            with np.errstate(all="raise", under="ignore"):
                diagram, inputs = changed(job.diagram, job.inputs, values)
                prepared = Prepared(diagram, job.t, inputs, job.outputs, job.settings, cases=2)
        except Disagreement, Exception:  # the trial will meet the error by itself, if it is real
            self._failed_tapes += 1
            return []
        if not prepared.on_tape(tape, row[None])[1][0]:  # it holds a number that is not finite
            return []
        self._failed_tapes, self._tapes = 0, [*self._tapes, (tape, prepared)][-_MOST_TAPES:]
        return self._tapes[-1:]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tapes": [], "error": None}  # an image holds addresses
