"""Running an image: its buffers, the calls to the kernel, and what went wrong."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.engine import kernel, layout
from deadtime.engine.callbacks import Callbacks
from deadtime.engine.failures import Exhausted, failure
from deadtime.engine.image import Image
from deadtime.engine.program import Program
from deadtime.errors import SimulationError

MAX_BUFFER_BYTES = 4e9
_FIRST_FIELDS = Struct(f"{len(layout.ADDRESSES) + 2}q")
_thread = threading.local()


def stop_when(event: threading.Event) -> None:
    """End this thread's runs once the event is set. Ctrl-C reaches the main thread alone."""
    _thread.stop = event


def check_stop() -> None:
    if hasattr(_thread, "stop") and _thread.stop.is_set():
        raise CancelledError


@contextmanager
def step_limit(steps: float) -> Iterator[None]:
    """Make this thread's runs fail once they are seen to have taken more steps than that."""
    before, _thread.most_steps = getattr(_thread, "most_steps", math.inf), steps
    try:
        yield
    finally:
        _thread.most_steps = before


class Results(NamedTuple):
    values: Array
    """A row per output, a column per time."""
    steps: Array | None
    """For a dense run, a row per step: its start, its width, and each output's coefficients."""
    step_count: int
    stopped: float | None = None
    """The time at which a condition ended the run. It has the last column of `values`."""


class Execution:
    """Runs some of an image's cases, one after another, without the interpreter's lock.

    An image of one case is used up. `values[j]` and `step_counts[j]` are for the j-th of `cases`.
    """

    def __init__(self, image: Image, cases: range = range(1), dense: bool = False) -> None:
        self._image, program = image, image.program
        self.memory = image.memory if image.cases == 1 else image.memory.copy()
        self.address = self.memory.ctypes.data
        self.run = run = np.frombuffer(self.memory, layout.RUN, 1)[0]
        runs, outputs, times = len(cases), len(program.outputs), len(image.times)
        remedy = "for its result. Ask for fewer times or outputs=."
        self.values = _allocate(runs * outputs, times, program.origin, remedy)
        self.values = self.values.reshape(runs, outputs, times)
        self.step_counts = np.zeros(runs, np.int64)
        tears = image.lists["groups"][layout.GROUP_TEAR_COUNT :: layout.GROUP_SIZE]
        unknowns = layout.P * max(tears, default=0)
        solved = min(unknowns, layout.P * layout.MOST_NEWTON_TEARS)
        words = unknowns + (solved + 3) * solved
        if program.implicit:  # room for a copy of the nodes, and a Jacobian
            words += image.sections[1] + layout.MOST_NEWTON_TEARS**2
        work, matrices = np.empty(words), np.zeros(image.matrix_words)
        self._buffers = image.times, self.values, self.step_counts, work, matrices
        self._advance, one_pass = kernel.load()
        _FIRST_FIELDS.pack_into(
            self.memory.data,
            0,
            *[self.address + 8 * word for word in image.sections],
            *(self.address, one_pass),
            *[buffer.ctypes.data for buffer in self._buffers],
            *(times, runs),
        )
        run["stops"] = program.stops
        if program.implicit:
            run["loop_solver"] = kernel.load_loop_solver()
        if image.cases > 1:
            nodes, _, sources, *_ = image.sections
            run["original"] = image.memory[nodes:].ctypes.data
            run["original_words"] = sources - nodes
            run["patches"], run["patch_count"] = image.patches.ctypes.data, len(image.patches)
            run["patch_values"] = image.patch_values[cases.start :].ctypes.data
        self.history = _grow_history(run, np.empty((0, program.line_end)), program)
        width = 2 + layout.P * len(program.outputs)
        self._record = _grow_record(run, np.empty((0, width))) if dense else None
        self._callbacks = Callbacks(program, run, self.address) if program.python else None
        if self._callbacks and self._callbacks.probes:  # a step that is too long tries wild values
            self._advance = np.errstate(all="ignore")(self._advance)

    def finish(self) -> None:
        """Run to the end of the last case, or raise the present case's failure."""
        while (status := self._advance(self.address)) != layout.FINISHED:
            if status == layout.HISTORY_FULL:
                self.history = _grow_history(self.run, self.history, self._image.program)
            elif status == layout.RECORD_FULL and self._record is not None:
                self._record = _grow_record(self.run, self._record)
            elif status != layout.GOING:
                raise failure(status, self.run, self._image, self._callbacks)
            if self.run["begun"] and self.run["steps"] > getattr(_thread, "most_steps", math.inf):
                raise Exhausted(f"The run takes more than {_thread.most_steps:.0f} steps.")
            check_stop()

    def pause_at_ends(self) -> None:
        """Let the run go on after each `finish`, from `paused_nodes`."""
        self.paused_nodes = self._image.nodes.copy()
        self.run["original"] = self.paused_nodes.ctypes.data
        self.run["original_words"], self.run["pauses"] = self.paused_nodes.nbytes // 8, 1

    def pause_here(self) -> None:
        """After a failure or an interruption."""
        if not self.run["paused"]:
            self.paused_nodes[:], self.run["paused"], self.run["flips"] = self._image.nodes, 1, 0
        if self._callbacks:  # they end with their first error
            self._callbacks = Callbacks(self._image.program, self.run, self.address)

    def resume_from(self, fields: dict[str, float], history: Array) -> None:
        """Take over a paused run's place, in place of beginning."""
        self.history = history
        fields = fields | {"history": history.ctypes.data, "mask": len(history) - 1}
        fields |= {"begun": 1, "paused": 1, "at_break": 1, "jacobian_group": -1}
        for name, value in (fields | {"checkpoint": fields["t"]}).items():
            self.run[name] = value

    def failures(self) -> dict[int, Exception]:
        """Run every case, and give the errors of those that fail. Their values are NaN."""
        errors: dict[int, Exception] = {}
        while self.run["case"] < len(self.values):
            try:
                self.finish()
            except SimulationError as error:
                case = int(self.run["case"])
                errors[case], self.values[case] = error.with_traceback(None), np.nan
                self.run["case"], self.run["begun"] = case + 1, 0
        return errors

    def results(self) -> Results:
        """Run a single case."""
        self.finish()
        steps = None if self._record is None else self._record[: self.run["recorded"]]
        if steps is not None:
            steps[:, layout.START] += self._image.program.origin
        results = Results(self.values[0], steps, int(self.step_counts[0]))
        if self._image.program.stops:
            return self._until_stop(results)
        return results

    def _until_stop(self, results: Results) -> Results:
        """The last output is the condition. Once it holds, the values there follow the others."""
        *values, stop = self._image.nodes["value"][self._image.program.outputs]
        if not stop:
            return results._replace(values=results.values[:-1])
        time = float(self.run["t"])
        before = np.searchsorted(self._image.times, time - self.run["resolution"])
        joined = np.column_stack([results.values[:-1, :before], values])
        return results._replace(values=joined, stopped=self._image.program.origin + time)


def _allocate(rows: int, columns: int, time: float, remedy: str) -> Array:
    size, obstacle = rows * columns * 8, f"the limit of {MAX_BUFFER_BYTES / 1e9:g} GB"
    if size <= MAX_BUFFER_BYTES:
        try:
            return np.empty((rows, columns))
        except MemoryError:
            obstacle = "is free"
    raise SimulationError(
        f"At t = {time:g} s the run needs {size / 1e9:.2g} GB, more than {obstacle}, {remedy}"
    )


def _grow_history(run: Any, old: Array, program: Program) -> Array:
    """A ring of twice the size, with each segment in its new place."""
    remedy = "for its delay lines. Shorten the longest delay, or give a VariableDelay longest=."
    new = _allocate(max(2 * len(old), 64), program.line_end, run["t"], remedy)
    new[:, layout.START] = np.inf  # for a segment that is not yet written
    if len(old):
        segments = np.arange(max(run["head"] - len(old), 0), run["head"])
        new[segments % len(new)] = old[segments % len(old)]
    run["history"], run["mask"] = new.ctypes.data, len(new) - 1
    return new


def _grow_record(run: Any, old: Array) -> Array:
    remedy = "for its dense result. Ask for fewer outputs, or leave dense off."
    new = _allocate(max(2 * len(old), 256), old.shape[1], run["t"], remedy)
    new[: len(old)] = old
    run["record"], run["record_size"] = new.ctypes.data, len(new)
    return new
