"""The one compiled form: a linear state-space core whose outputs return through channels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from deadtime.arrays import Array
from deadtime.graph import dependencies_first
from deadtime.model.primitives import Primitive
from deadtime.model.wire import Bus, Wire, value_of
from deadtime.names import pick


class State(NamedTuple):
    """d variable/dt = rate. `owner` names the block, for messages."""

    variable: int
    rate: Wire
    initial: float
    owner: str


class Channel(NamedTuple):
    """The variables `outputs` = primitive(arguments). `owner` names the block, for messages."""

    primitive: Primitive
    arguments: Bus
    outputs: tuple[int, ...]
    owner: str


@dataclass(frozen=True)
class System:
    """A diagram as equations. Every wire is a sum over `ONE`, states and channel outputs.

    Variables are numbered below `size`, with gaps. Channels come in an order in which each
    follows those that reach it at once.
    """

    size: int
    states: list[State]
    channels: list[Channel]
    signals: dict[str, Bus]

    def signal(self, name: str) -> Bus:
        """The wires of a signal, or of one element."""
        return tuple(pick(name, self.signals))

    def upstream(self, wires: Bus) -> set[int]:
        """Every variable that can affect `wires`, now or later."""
        reads: dict[int, Bus] = {state.variable: (state.rate,) for state in self.states}
        for channel in self.channels:
            siblings = Wire(dict.fromkeys(channel.outputs, 1.0))
            reads.update(dict.fromkeys(channel.outputs, (*channel.arguments, siblings)))
        found: set[int] = set()
        pending = list(wires)
        while pending:
            for variable in pending.pop().terms:
                if variable not in found:
                    found.add(variable)
                    pending.extend(reads.get(variable, ()))
        return found

    def downstream(
        self, variables: Iterable[int], passes: Callable[[Primitive], slice]
    ) -> set[int]:
        """The variables, and all that they reach through arguments that a channel `passes`."""
        readers: dict[int, list[int]] = {variable: [] for variable in range(self.size)}
        for primitive, arguments, outputs, _ in self.channels:
            for wire in arguments[passes(primitive)]:
                for variable in wire.terms:
                    readers[variable].extend(outputs)
        return set(dependencies_first(readers, variables))

    def outputs_of(self, *kinds: type) -> list[int]:
        """The variables that channels of those kinds put out."""
        return [v for c in self.channels if isinstance(c.primitive, kinds) for v in c.outputs]

    def only(self, signals: dict[str, Bus]) -> System:
        """The part of the system that `signals` depend on, with those as its signals."""
        needed = self.upstream(tuple(wire for bus in signals.values() for wire in bus))
        return System(
            self.size,
            [state for state in self.states if state.variable in needed],
            [channel for channel in self.channels if channel.outputs[0] in needed],
            signals,
        )

    def started(self, equilibrium: Array) -> System:
        """The system with its initial values and histories taken from an equilibrium."""
        values = equilibrium.tolist()
        states = [state._replace(initial=values[state.variable]) for state in self.states]
        channels = []
        for primitive, arguments, outputs, owner in self.channels:
            at = [value_of(wire, values) for wire in arguments]
            started = primitive.started(at, [values[variable] for variable in outputs])
            channels.append(Channel(started, arguments, outputs, owner))
        return System(self.size, states, channels, self.signals)
