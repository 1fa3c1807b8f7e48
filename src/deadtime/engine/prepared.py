"""From a diagram to an image that is ready to run. Every run takes this route."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.engine.batching import run_batches
from deadtime.engine.execution import Execution, Results
from deadtime.engine.failures import Chatter
from deadtime.engine.image import Image
from deadtime.engine.lifting import lifted_results, may_lift
from deadtime.engine.program import STOP, Program
from deadtime.engine.replay import with_replay
from deadtime.engine.run import Run
from deadtime.engine.settings import Settings, check_size, checked_start, output_names
from deadtime.engine.sliding import MOST_THRESHOLDS, with_sliding
from deadtime.errors import SimulationError
from deadtime.model import (
    Bus,
    Diagram,
    Disagreement,
    Netlist,
    System,
    Tape,
    Wire,
    compile_diagram,
    equilibrium,
    sources_before,
)
from deadtime.model.primitives import PythonStepper


class Prepared:
    """One run, or as many `cases` as the diagram's `Varied` parameters have values."""

    def __init__(
        self,
        diagram: Diagram,
        times: Array,
        inputs: Mapping[str, Any] | None,
        outputs: Iterable[str] | None,
        settings: Settings,
        cases: int = 1,
    ) -> None:
        start, start_time, tolerance, max_step, dense, stop = settings
        begin = checked_start(times, start_time, start, tolerance, max_step)
        system = compile_diagram(diagram, {} if inputs is None else inputs)
        signals = {name: system.signal(name) for name in output_names(outputs, system.signals)}
        self.widths = {name: len(bus) for name, bus in signals.items()}
        check_size(len(times) * sum(self.widths.values()), "Ask for fewer times or outputs=.")
        if start == "steady":
            system = system.started(steady_values(system, begin))
        self._name, self._times, self._span = diagram.name, times, (begin, float(times[-1]))

        def solve(part: System, at: Array) -> Array:
            return _solved(part, (begin, float(at[-1])), at, settings._replace(dense=False)).values

        if stop is not None:
            system, signals = _with_stop(system, signals, stop)
        else:  # a batch would run on past the stop
            system = run_batches(system, self._span, solve)
        system = (
            replace(system, signals=signals) if outputs is None else _needed_part(system, signals)
        )
        self._system, self._settings = system, settings
        program = Program(system, *self._span)
        self.together = cases > 1 and not (dense or stop or may_lift(program))
        """Whether to run the cases by `execution` rather than one by one."""
        if cases > 1 and program.python:  # each run needs its own steppers and closures
            raise Disagreement(np.arange(cases))
        if self.together:
            program = with_replay(system, self._span, times, settings, cases) or program
        self._image = Image(program, times, tolerance, max_step, cases)

    def execution(self, cases: range) -> Execution:
        return Execution(self._image, cases)

    def on_tape(self, tape: Tape, rows: Array) -> tuple[Prepared, np.ndarray]:
        """For those rows of the tape's parameters that compile alike, and which those are."""
        patch_values, alike = tape.replay(rows, self._image.patch_steps)
        other = copy(self)
        other._image = self._image.with_cases(patch_values[alike])
        return other, alike

    def results(self, case: int = 0) -> Results:
        """One of several cases raises `Chatter` if it would slide: it must be prepared alone."""
        if self._image.cases > 1:
            return _results(self._image.case(case), self._settings.dense)
        return _solved(self._system, self._span, self._times, self._settings, self._image)

    def run(self, results: Results) -> Run:
        times, span = self._times, self._span
        if results.stopped is not None:
            times = np.append(times[: results.values.shape[1] - 1], results.stopped)
            span = span[0], results.stopped
        return Run(self._name, times, self.widths, results, span)


def _solved(
    system: System,
    span: tuple[float, float],
    times: Array,
    settings: Settings,
    image: Image | None = None,
) -> Results:
    """A run begins again, able to slide there, for each threshold at which it chatters."""
    thresholds = 0
    while True:
        image = image or Image(Program(system, *span), times, settings.tolerance, settings.max_step)
        try:
            return _results(image, settings.dense)
        except Chatter as chatter:
            if (thresholds := thresholds + 1) > MOST_THRESHOLDS:
                raise
            system, image = with_sliding(system, chatter.variable), None


def _results(image: Image, dense: bool) -> Results:
    lifted = not dense and may_lift(image.program) and lifted_results(image)
    try:
        return lifted or Execution(image, dense=dense).results()
    finally:
        for stepper in image.program.python.values():
            if hasattr(stepper, "end_run"):
                stepper.end_run()


def _with_stop(system: System, signals: dict[str, Bus], name: str) -> tuple[System, dict[str, Bus]]:
    """With a last signal that is 1 once any element of the named one is."""
    if not isinstance(name, str):
        raise SimulationError(f"stop is {name!r:.60}. Give the name of a logical signal.")
    net = Netlist(system.size)
    net.owner = f"stop={name!r}"
    net.include(system.states, system.channels)
    stop = sum((net.select(wire - 0.5, 1.0, 0.0) for wire in system.signal(name)), Wire({}))
    stopping = net.finish({**signals, STOP: (stop,)})
    return stopping, stopping.signals


def _needed_part(system: System, signals: dict[str, tuple[Wire, ...]]) -> System:
    """What the signals depend on, and every sampled Python block, since it may act by itself."""
    acting = tuple(
        Wire({channel.outputs[0]: 1.0})
        for channel in system.channels
        if type(channel.primitive) is PythonStepper
    )
    part = system.only({"": sum(signals.values(), acting)})
    return System(part.size, part.states, part.channels, signals)


def steady_values(system: System, time: float) -> Array:
    return equilibrium(system, sources_before(system, time))
