"""A system with other equations in place of some of its channels."""

from collections.abc import Callable, Sequence

from deadtime.errors import DiagramError
from deadtime.model import ONE, Channel, Netlist, System, Wire
from deadtime.model.primitives import Before, Latch

Rewrite = Callable[[Channel], Sequence[Wire] | None]
"""The wires that take the place of a channel's outputs, or None if it stays."""


def rewritten(net: Netlist, system: System, rewrite: Rewrite) -> System:
    """`net` was given the system's size, so the old variables are its placeholders."""
    for channel in system.channels:
        primitive, arguments, outputs, net.owner = channel
        wires = rewrite(channel) or net.channels(primitive, arguments, len(outputs))
        for variable, wire in zip(outputs, wires, strict=True):
            net.bind(Wire({variable: 1.0}), wire)
    return net.finish(system.signals)


def needed_for(system: System, outputs: Sequence[str]) -> System:
    """The part that the outputs depend on, with every signal that it still computes."""
    part = system.only({name: system.signal(name) for name in outputs})
    known = {ONE, *(state.variable for state in part.states)}
    known.update(*(channel.outputs for channel in part.channels))
    signals = {
        name: bus
        for name, bus in system.signals.items()
        if all(wire.terms.keys() <= known for wire in bus)
    }
    return System(part.size, part.states, part.channels, signals | part.signals)


def in_passes(system: System) -> set[int]:
    """The variables that may change from one pass through an instant to the next."""
    return system.downstream(system.outputs_of(Before, Latch), lambda each: each.instant)


def refusal(owner: str, problem: str) -> DiagramError:
    return DiagramError(f"{owner} cannot be exported: {problem}")
