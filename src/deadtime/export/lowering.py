"""The last changes to a sampled controller's equations, which leave its outputs as they are."""

from collections import Counter
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from deadtime.errors import DiagramError
from deadtime.export.controller import Equations
from deadtime.export.rewriting import in_passes, needed_for, refusal, rewritten
from deadtime.export.symbols import formula_of, present, present_primitive
from deadtime.export.updates import is_update, traced_update
from deadtime.graph import dependencies_first
from deadtime.model import ONE, Bus, Channel, Clock, Netlist, System, Wire, value_of
from deadtime.model import primitives as p

_FAR = 1e5  # ticks; a source whose corners are the same there as at the start has no others
_EARLY = 1e-6  # of a period, so that a corner on a tick is not missed by rounding


@dataclass(frozen=True)
class Ring(p.Previous):
    """(u) → u as it was `length` ticks ago.

    With (u, running), ticks count only while that is 1. With (u, running, back), it gives u as it
    was `back` ticks ago, from 1 to `length`.
    """

    instant = slice(2, None)
    length: int = 1
    settled: bool = False
    """Whether it reads u after an instant's last pass, as a delay does, or in its first."""


@dataclass(frozen=True)
class Schedule(p.Polyline):
    """(t) → a source's straight pieces, each given in `x` as its start, gain and level."""

    @property
    def numbers(self) -> p.Numbers:
        return *self.x, inf


def lowered(equations: Equations, deviations: bool) -> System:
    """With only the channels that C is written for. Every memory of ticks is a `Ring`."""
    system, clock = equations.system, Clock(equations.period)
    system = _simplified(_simplified(system, clock), clock)  # again, for what tracing has added
    system = _joined(_shared(system))
    if deviations:
        system = _in_deviations(system, equations)
    return _by_block(needed_for(system, list(equations.outputs)))


def _simplified(system: System, clock: Clock) -> System:
    net, unsettled = Netlist(system.size), in_passes(system)
    speeds = {
        c.outputs[0]: c.arguments[0] for c in system.channels if type(c.primitive) is p.Odometer
    }

    def rewrite(channel: Channel) -> Bus | None:
        match channel.primitive, channel.arguments:
            case p.Tracking() | p.Fixed(), [u]:
                return (u,)
            case p.Sample(own), [u] if own == clock and _is_plain(u, unsettled):
                return (u,)
            case p.Before(initial), [u, *_]:
                return (net.channel(p.Before(initial), u),)
            case p.Previous(own, initial) as previous, [u] if type(previous) is not Ring:
                return (net.channel(Ring(own, initial), u),)
            case p.Delay(time, history), [u] if not callable(history):
                return (net.channel(Ring(clock, history, round(time / clock.period), True), u),)
            case p.Convey(longest, initial), [u, position, distance]:
                length, back = round(longest / clock.period), distance / clock.period + 0.5
                given = u, speeds[next(iter(position.terms))], back
                ring = Ring(clock, initial, length, True)
                return net.channels(ring, given[: 3 if back.constant is None else 2], 1)
            case p.Waveform() as source, []:
                return (net.channel(_schedule(source, clock.period, net.owner), net.time()),)
            case p.PythonStepper() as stepper, inputs if is_update(stepper.make()):
                return traced_update(net, stepper, inputs)
        return None

    return rewritten(net, system, rewrite)


def _is_plain(wire: Wire, unsettled: set[int]) -> bool:
    """Whether the wire is a constant, or one variable that has its value in the first pass."""
    if wire.constant is not None:
        return True
    return list(wire.terms.values()) == [1.0] and unsettled.isdisjoint(wire.terms)


def _schedule(source: p.Waveform, period: float, owner: str) -> Schedule:
    before, starts, values, slopes = source.pieces(0.0, 0.0)
    last = max([_FAR * period, *(2 * abs(start) for start in starts[-1:])])
    try:
        ends = np.array_equal(starts, source.pieces(last, last).starts)
    except DiagramError:
        ends = False
    if not ends:
        raise refusal(owner, "its corners go on without end. Make it an input of the controller.")
    numbers = [-inf, 0.0, before]
    for k, (start, value) in enumerate(zip(starts, values, strict=True)):
        gain = 0.0 if slopes is None else slopes[k]
        numbers += start - _EARLY * period, gain, value - gain * start
    return Schedule(tuple(numbers), ())


def _shared(system: System) -> System:
    """A limit or a comparison that is made twice is made once."""
    net, made = Netlist(system.size), dict[Any, Bus]()

    def rewrite(channel: Channel) -> Bus | None:
        primitive, arguments, outputs, _ = channel
        if not isinstance(primitive, p.Saturate | p.Select):
            return None
        weights = [dict(enumerate(primitive.numbers)), *(wire.terms for wire in arguments)]
        key = tuple(
            frozenset((v, *formula_of(weight).terms.items()) for v, weight in terms.items())
            for terms in weights
        )
        if key in made:
            return made[key]
        made[key] = (Wire({outputs[0]: 1.0}),)
        return None

    return rewritten(net, system, rewrite)


def _joined(system: System) -> System:
    """Equal rings in a row become one, unless something else reads between them."""
    buses = [*(channel.arguments for channel in system.channels), *system.signals.values()]
    reads = Counter(variable for bus in buses for wire in bus for variable in wire.terms)
    channels = {channel.outputs[0]: channel for channel in system.channels}
    for output in list(channels):
        while output in channels and (before := _ring_before(channels[output], channels, reads)):
            ring: Any = channels[output].primitive
            longer = replace(ring, length=ring.length + vars(before.primitive)["length"])
            channels[output] = Channel(longer, before.arguments, (output,), before.owner)
            del channels[before.outputs[0]]
    return replace(system, channels=list(channels.values()))


def _ring_before(
    channel: Channel, channels: dict[int, Channel], reads: Counter[int]
) -> Channel | None:
    ring, arguments, (output, *_), owner = channel
    if not isinstance(ring, Ring) or [[*wire.terms.values()] for wire in arguments] != [[1.0]]:
        return None
    (source,) = arguments[0].terms
    if source in (ONE, output) or reads[source] > 1:
        return None
    before = channels[source]
    alike = type(before.primitive) is Ring and replace(before.primitive, length=ring.length) == ring
    return before if alike and before.owner == owner and len(before.arguments) == 1 else None


def _by_block(system: System) -> System:
    """The channels in an order that finishes one block before the next, where it can."""
    channels = system.channels
    producer = {v: k for k, channel in enumerate(channels) for v in channel.outputs}
    needs = {
        k: {producer[v] for wire in arguments[primitive.instant] for v in wire.terms if v != ONE}
        for k, (primitive, arguments, _, _) in enumerate(channels)
    }
    owned: dict[str, list[int]] = {}
    for k, channel in enumerate(channels):
        owned.setdefault(channel.owner, []).append(k)
    inputs = [k for k, channel in enumerate(channels) if type(channel.primitive) is p.Input]
    # Blocks in the order of their needs, which a loop of blocks can only be close to.
    blocks = {
        own[0]: [owned[channels[need].owner][0] for k in own for need in needs[k]]
        for own in owned.values()
    }
    wanted = [k for first in dependencies_first(blocks) for k in owned[channels[first].owner]]
    ordered = [channels[k] for k in dependencies_first(needs, inputs + wanted)]
    return replace(system, channels=ordered)


def _in_deviations(system: System, equations: Equations) -> System:
    """Inputs, outputs and all that only passes values on, less their values at the start."""
    net, starts = Netlist(system.size), [*equations.inputs.values()]
    values = {ONE: 1.0}

    def rewrite(channel: Channel) -> Bus | None:
        primitive, arguments, outputs, _ = channel
        match primitive:
            case p.Input():
                levels = [starts[primitive.index]]
            case p.PythonStepper():
                levels = list(primitive.initial)
            case _ if primitive.memory:
                levels = [present(primitive.memory.initial)]
            case _:
                at = [present(value_of(wire, values)) for wire in arguments] or [0.0]
                levels = [present_primitive(primitive).at_rest(at)[0].value]
        values.update(zip(outputs, levels, strict=True))
        level = levels[0] if abs(levels[0]) < inf else 0.0
        match primitive, arguments:
            case p.Input(), []:
                shifted = net.channel(primitive)
            case (p.Sample() | Ring() | p.Before()) as memory, [u, *others]:
                started = replace(memory, initial=memory.initial - level)
                shifted = net.channel(started, u - level, *others)
            case p.Saturate(low, high), [u]:
                shifted = net.channel(p.Saturate(low - level, high - level), u - level)
            case p.Select(), [condition, a, b] if a.constant is None or b.constant is None:
                shifted = net.channel(primitive, condition, a - level, b - level)
            case _:
                return None
        return (shifted + level,)

    shifted = rewritten(net, system, rewrite)
    # A signal keeps its name for its deviation.
    signals = {
        name: tuple(wire - wire.terms.get(ONE, 0.0) for wire in bus)
        for name, bus in shifted.signals.items()
    }
    outputs = {name: (shifted.signal(name)[0] - at,) for name, at in equations.outputs.items()}
    return replace(shifted, signals=signals | outputs)
