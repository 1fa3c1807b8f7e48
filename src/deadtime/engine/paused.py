"""A compiled run that pauses, and that can hand over to one compiled anew."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from deadtime.checks import as_number
from deadtime.engine import layout
from deadtime.engine.execution import Execution
from deadtime.engine.failures import Chatter
from deadtime.engine.image import Image
from deadtime.engine.prepared import steady_values
from deadtime.engine.program import Program
from deadtime.engine.run import rows_of
from deadtime.engine.settings import Settings
from deadtime.engine.sliding import MOST_THRESHOLDS, with_sliding
from deadtime.engine.snapshot import Snapshot
from deadtime.model import Block, Diagram, Nested, PiecewiseSource, System, compile_diagram
from deadtime.model.primitives import Delay, Pieces
from deadtime.names import locate

_END = layout.word_in(layout.RUN, "end")
_EMITTED = layout.word_in(layout.RUN, "emitted")


@dataclass(frozen=True)
class Setting(PiecewiseSource):
    """y = value, as a table's number that can be changed without compiling."""

    value: float

    def __post_init__(self) -> None:
        self.check_numbers("value")

    def pieces(self, start: float, end: float) -> Pieces:
        return Pieces(self.value, [], [])


class Threshold(NamedTuple):
    """One at which a run slides: that of the block's channel with that count."""

    owner: str
    count_in_block: int


class PausedRun:
    """Its sources are tabled up to the time `horizon`."""

    def __init__(
        self,
        diagram: Diagram,
        inputs: Mapping[str, Any],
        settings: Settings,
        horizon: float,
        thresholds: tuple[Threshold, ...],
        snapshot: Snapshot | None,
    ) -> None:
        self.diagram, self.horizon, self.origin = diagram, horizon, settings.start_time or 0.0
        self._settings, self._thresholds = settings, thresholds
        self._system = system = self._compiled(inputs, snapshot)
        self.integrators = sum(state.variable not in state.rate.terms for state in system.states)
        since = self.origin + (snapshot.run["t"] if snapshot else 0.0)
        self._program = program = Program(system, self.origin, max(horizon, since), since=since)
        if snapshot:
            snapshot.hand_over_steppers(program)
        image = Image(program, np.array([self.origin]), settings.tolerance, settings.max_step)
        self._execution = execution = Execution(image)
        execution.pause_at_ends()
        if snapshot:
            snapshot.restore(program, execution)
        self.rows = rows_of({name: len(bus) for name, bus in system.signals.items()})
        # For a few numbers, a memoryview is several times as fast as NumPy.
        arrays = (
            execution.values.ravel(),
            image.times,
            execution.memory,
            execution.paused_nodes["p"],
        )
        views: list[Any] = [array.data for array in arrays]
        self.shown, self._times, self._words, self._levels = views
        self._settable = {
            name: [n for n, node in enumerate(program.nodes) if node.owner == owner]
            for name in diagram.inputs
            if (owner := f"Setting in input {name!r}")
        }
        self._chatter: Chatter | None = None

    @classmethod
    def begun(cls, diagram: Diagram, inputs: Mapping[str, Any], settings: Settings) -> PausedRun:
        compile_diagram(diagram, inputs)  # for its messages
        run = cls(diagram, inputs, settings, settings.start_time or 0.0, (), None)
        run.show()
        return run

    def _compiled(self, inputs: Mapping[str, Any], snapshot: Snapshot | None) -> System:
        self._inputs = dict.fromkeys(self.diagram.inputs, 0.0) | dict(inputs)
        for name in [name for name in inputs if name not in self.diagram.inputs]:
            # An element goes into its vector, so that a later value for the whole replaces it.
            signal, part = locate(name, self.diagram.inputs, "input")
            whole = np.full(self.diagram.inputs[signal], self._inputs[signal], object).tolist()
            whole[part] = [self._inputs.pop(name)]
            self._inputs[signal] = whole
        sources = dict(self._inputs)
        for name, width in self.diagram.inputs.items():
            if numbers := _as_numbers(sources[name], width):
                sources[name] = [*map(Setting, numbers)]
        system = compile_diagram(self.diagram, sources)
        if self._settings.start == "steady" and snapshot:  # which has replaced every history
            channels = [
                c._replace(primitive=Delay(c.primitive.time)) if type(c.primitive) is Delay else c
                for c in system.channels
            ]
            system = replace(system, channels=channels)
        elif self._settings.start == "steady":
            system = system.started(steady_values(system, self.origin))
        for owner, count in self._thresholds:
            for variable in _outputs_of(system, owner)[count : count + 1]:
                system = with_sliding(system, variable)
        return snapshot.started(system) if snapshot else system

    @property
    def time(self) -> float:
        return self.origin + float(self._execution.run["t"])

    @property
    def steps(self) -> int:
        return int(self._execution.run["steps"])

    def set_numbers(self, inputs: Mapping[str, Any]) -> bool:
        """Change inputs from one number to another. False if that is not all, with none changed."""
        changes: list[tuple[int, float]] = []
        for name, value in inputs.items() if isinstance(inputs, Mapping) else ():
            nodes = self._settable.get(name, ())
            numbers = (
                [value]
                if type(value) is float and len(nodes) == 1
                else _as_numbers(value, len(nodes))
            )
            if not (numbers and math.isfinite(sum(numbers))):
                return False
            changes += zip(nodes, numbers, strict=True)
        for node, number in changes:
            self._levels[node] = number
        return bool(changes)

    def reach(self, time: float) -> bool:
        """Run to that time. False if it must first be made `able_to_slide`."""
        self._words[_END] = self._times[0] = self._program.elapsed(time) if self.origin else time
        self._words[_EMITTED] = 0.0
        try:
            self._execution.finish()
        except BaseException as error:
            self._execution.pause_here()
            if not isinstance(error, Chatter) or len(self._thresholds) == MOST_THRESHOLDS:
                raise
            self._chatter = error
            return False
        return True

    def show(self) -> None:
        """Bring `shown` up to date."""
        self.reach(self.time)

    def able_to_slide(self) -> PausedRun:
        assert self._chatter is not None
        variable = self._chatter.variable
        owner = self._program.nodes[self._program.numbers_of[variable]].owner
        found = Threshold(owner, _outputs_of(self._system, owner).index(variable))
        diagram, inputs, settings, horizon, thresholds, snapshot = self.__getstate__()
        thresholds, snapshot = (*thresholds, found), snapshot.changed(())
        return PausedRun(diagram, inputs, settings, horizon, thresholds, snapshot)

    def recompiled(self, diagram: Diagram, inputs: Mapping[str, Any], horizon: float) -> PausedRun:
        if inputs:
            compile_diagram(diagram, inputs)  # for its messages
        _, present, settings, _, thresholds, snapshot = self.__getstate__()
        if diagram is not self.diagram:
            before, after = _named_blocks(self.diagram), _named_blocks(diagram)
            snapshot = snapshot.changed(
                [b.label for name, blocks in before.items() for b in blocks if b not in after[name]]
            )
        return PausedRun(diagram, present | dict(inputs), settings, horizon, thresholds, snapshot)

    def __getstate__(self) -> Any:
        inputs = self._inputs | {
            name: [self._levels[node] for node in nodes]
            for name, nodes in self._settable.items()
            if nodes
        }
        snapshot = Snapshot.of(self._system, self._program, self._execution)
        return self.diagram, inputs, self._settings, self.horizon, self._thresholds, snapshot

    def __setstate__(self, state: Any) -> None:
        PausedRun.__init__(self, *state)
        self.show()


def _named_blocks(diagram: Diagram) -> dict[str, list[Block]]:
    """Those inside subsystems too, since a subsystem may have no name of its own."""
    found = defaultdict(list, {name: [block] for name, block in diagram.blocks.items()})
    for subsystem in diagram.uses(Nested).values():
        for name, blocks in _named_blocks(subsystem.diagram).items():
            found[name] += blocks
    return found


def _as_numbers(value: Any, width: int) -> list[float] | None:
    """An input as a number for each element, if that is what it is."""
    listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    numbers = [*map(as_number, value)] if listed else [as_number(value)]
    if len(numbers) not in (1, width) or any(map(math.isnan, numbers)):
        return None
    return numbers * (width // len(numbers))


def _outputs_of(system: System, owner: str) -> list[int]:
    return sorted(channel.outputs[0] for channel in system.channels if channel.owner == owner)
