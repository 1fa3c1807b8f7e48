"""Translating a compiled system into the kernel's nodes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deadtime.engine import kernel, layout
from deadtime.engine.triangular import triangular
from deadtime.errors import SimulationError
from deadtime.model import ONE, Channel, System, Wire, substitute
from deadtime.model import primitives as op
from deadtime.model.primitives import FUNCTIONS, Clock, Pieces

# A step may let an unstable mode grow by e to this power; far past it the method would damp it.
_MOST_GROWTH = 4.0
_ROUND_NUMBERS = 1000.0  # a time is tidied to decimals this much coarser than its rounding error
# Of either sign and unrelated sizes, so that the roundings of different nodes do not cancel.
_DITHERS = [layout.ROUNDING * (-1) ** n * (0.5 + n * math.e % 1) for n in range(101)]
STOP = ""
"""The name of a system's last signal, if the run is to end once that is not 0."""
_SINE = op.Smooth("sin")


class Node:
    """One signal in the kernel. `layout` says what the fields mean for each kind."""

    a = b = d = first = count = mode = cursor = line = held = pointwise = inner = tear = 0
    p = q = value = stored = dither = 0.0
    kind = layout.FIXED
    owner = ""
    terms: Sequence[int] = ()
    outputs = 1
    """How many nodes, from this one on, are computed together."""
    flat = False
    """A table with no slopes."""
    switch: op.Switching | None = None


class Replay(NamedTuple):
    """Variables of a system that a finished run has recorded."""

    address: int
    lines: dict[int, int]
    """For each variable, its place in that run's history."""
    owner: object
    """What keeps that run's memory."""


class Program:
    """The nodes for one run. The kernel's times count from its start, which is `origin`.

    Sources are tabled from the start, or from `since`. `numbers_of` gives each variable's node, but
    for the states that `mixed` gives in terms of other variables.
    """

    def __init__(
        self,
        system: System,
        start: float,
        end: float,
        replay: Replay | None = None,
        since: float | None = None,
    ):
        self.origin, self._span = start, (start if since is None else since, end)
        self.end = float(self.elapsed(end))
        self.nodes: list[Node] = []
        self.sources: list[int] = []
        self.weights: list[float] = []
        self.numbers: list[Any] = []
        self._number_count = 0
        self.line_end = layout.HEADER
        self.python: dict[int, Any] = {}
        """The function or the stepper behind each node that calls Python."""
        self.max_step = math.inf
        self.most_breaks = 0.0
        """The most ticks or corners that any one clock or table has."""
        self.implicit: list[int] = []
        """The unknowns of algebraic loops."""
        self.state_count = len(system.states)
        self.stops = STOP in system.signals
        self.replay = replay
        self._clocks: dict[Clock, int] = {}
        # Weights and limits are compared and not hashed, since they may vary over a sweep.
        self._sums: dict[tuple[int, ...], list[tuple[Wire, int]]] = {}
        self._saturations: dict[int, list[int]] = {}
        self.numbers_of = {ONE: self._add(layout.FIXED, "a constant")}
        self.nodes[0].value = 1.0
        if replay:
            for variable, line in replay.lines.items():
                self.numbers_of[variable] = self._add(layout.REPLAY, "a replayed signal")
                self.nodes[-1].first, self.nodes[-1].line = replay.address, line
        self._translate(system)
        self.outputs = [
            self._node_for(wire, f"signal {name!r}")
            for name, bus in system.signals.items()
            for wire in bus
        ]

    def elapsed(self, times: Any) -> Any:
        """Times since the start. Late ones, such as Unix times, get back their lost decimals."""
        if not self.origin:
            return times
        rounding = 2 * math.ulp(max(abs(self.origin), abs(self._span[1])))
        since = np.subtract(times, self.origin)
        tidy = np.round(since, -math.ceil(math.log10(_ROUND_NUMBERS * rounding)))
        return np.where(np.abs(tidy - since) <= rounding, tidy, since)

    def _translate(self, system: System) -> None:
        modes, self.mixed = triangular(system.states, system.size)
        for mode in modes:
            self.numbers_of[mode.variable] = self._add(layout.STATE, mode.owner)
        self._time = 0
        for channel in system.channels:
            if type(channel.primitive) is op.Time:
                self._time = self._time or self._add(layout.TIME, "the time")
                self.numbers_of[channel.outputs[0]] = self._time
                self.nodes[self._time].p = self.origin
            else:
                for variable in channel.outputs:
                    self.numbers_of[variable] = self._add(layout.FIXED, channel.owner)
        imaginary_part = False
        for mode in modes:
            node = self.nodes[self.numbers_of[mode.variable]]
            node.p, node.q, node.value = mode.pole, mode.frequency, mode.initial
            self._set_terms(node, substitute(mode.drive, self.mixed))
            if node.q:
                node.kind, node.outputs = (layout.FIXED, 1) if imaginary_part else (layout.PAIR, 2)
                imaginary_part = not imaginary_part
            if node.p > 0:
                self.max_step = min(self.max_step, _MOST_GROWTH / node.p)
        for channel in system.channels:
            if type(channel.primitive) is not op.Time:
                self._set_channel(channel)
        for node in self.nodes if self._saturations else ():
            if isinstance(node.switch, op.Clamp):  # for `switching.pin_to_limit`
                same = op.Saturate(node.switch.low, node.switch.high)
                twins = self._saturations.get(node.b, ())
                node.cursor = next((n for n in twins if self.nodes[n].switch == same), 0)

    def _add(self, kind: int, owner: str) -> int:
        node = Node()
        node.kind, node.owner, node.dither = kind, owner, _DITHERS[len(self.nodes) % len(_DITHERS)]
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _set_terms(self, node: Node, wire: Wire) -> None:
        self._set_sources(node, [self.numbers_of[v] for v in wire.terms], wire.terms.values())

    def _set_sources(self, node: Node, sources: list[int], weights: Any = None) -> None:
        node.first, node.count, node.terms = len(self.sources), len(sources), sources
        self.sources.extend(sources)
        self.weights.extend([1.0] * len(sources) if weights is None else weights)

    def _set_numbers(self, node: Node, *columns: Any) -> None:
        node.first, node.count = self._number_count, len(columns[0])
        self.numbers.extend(columns)
        self._number_count += sum(map(len, columns))

    def _node_for(self, wire: Wire, owner: str) -> int:
        wire = substitute(wire, self.mixed)
        variables = tuple(wire.terms)
        if (
            len(variables) == 1
            and type(weight := wire.terms[variables[0]]) is float
            and weight == 1
        ):
            return self.numbers_of[variables[0]]
        alike = self._sums.setdefault(variables, [])
        for other, number in alike:
            if other.terms == wire.terms:
                return number
        alike.append((wire, self._add(layout.SUM, owner)))
        self._set_terms(self.nodes[-1], wire)
        return alike[-1][1]

    def _clock(self, clock: Clock, owner: str) -> int:
        if clock not in self._clocks:
            length = self._span[1] - self._span[0]
            ticks = length / clock.period
            if ticks > layout.MAX_STEPS / 10:
                raise SimulationError(
                    f"{owner} would tick {ticks:.3g} times, every {clock.period:g} s for "
                    f"{length:g} s; the limit is {layout.MAX_STEPS / 10:.0e} ticks. Lengthen "
                    "its period or shorten the run."
                )
            self.most_breaks = max(self.most_breaks, ticks)
            self._clocks[clock] = self._add(layout.CLOCK, owner)
            node = self.nodes[-1]
            first = clock.offset + clock.first_tick(self.origin) * clock.period
            node.p, node.q = clock.period, max(float(self.elapsed(first)), 0.0)
        return self._clocks[clock]

    def _set_table(self, node: Node, pieces: Pieces) -> None:
        node.kind, node.p, node.flat = layout.TABLE, pieces.before, pieces.slopes is None
        node.cursor = -1
        slopes = np.zeros(len(pieces.starts)) if pieces.slopes is None else pieces.slopes
        self._set_numbers(node, pieces.starts, pieces.values, slopes)
        self.most_breaks = max(self.most_breaks, node.count)

    def _take_lines(self, node: Node, count: int) -> None:
        node.line = self.line_end
        self.line_end += count * layout.LINE_SIZE

    def _set_sine(self, node: Node, angle: Wire) -> bool:
        """A sine of steady frequency is common enough to have a quick node of its own."""
        rates = {v: weight for v, weight in angle.terms.items() if v != ONE}
        if not all(self.numbers_of.get(v) == self._time for v in rates):
            return False
        node.kind, node.p, node.q = layout.SINE, sum(rates.values()), angle.terms.get(ONE, 0.0)
        # The angle at the start, less whole turns, and what rounding took from it.
        if self.origin:
            turned = node.p * self.origin
            node.q += math.atan2(math.sin(turned), math.cos(turned))
            node.q += math.fma(node.p, self.origin, -turned)
        return True

    def _set_channel(self, channel: Channel) -> None:
        primitive, wires, outputs, owner = channel
        number = self.numbers_of[outputs[0]]
        node = self.nodes[number]
        if primitive == _SINE and self._set_sine(node, wires[0]):
            return
        arguments = [self._node_for(wire, owner) for wire in wires]
        node.a, node.b, node.d = (*arguments, 0, 0, 0)[:3]
        match primitive:
            case op.Delay(time, history):
                node.kind, node.p = layout.DELAY, time
                self._take_lines(node, 1)
                if callable(history):
                    self._add_history(number, history)
                else:
                    node.q = node.value = history
            case op.Waveform(pieces):
                given = pieces(*self._span)
                self._set_table(node, given._replace(starts=self.elapsed(given.starts)))
            case op.Smooth(function):
                node.kind, node.mode = layout.SMOOTH, FUNCTIONS.index(function)
            case op.Sample(clock, initial) | op.Previous(clock, initial):
                node.kind = layout.SAMPLE if type(primitive) is op.Sample else layout.PREVIOUS
                node.b, node.value, node.stored = self._clock(clock, owner), initial, initial
            case op.Switching():
                self._set_switch(number, primitive)
            case op.Latch(initial, was_high):
                node.kind, node.mode = layout.LATCH, int(was_high)
                node.value = node.stored = initial
            case op.Before(initial):
                node.kind, node.cursor, node.b, node.d = layout.LATCH, 1, 0, 0
                node.value = node.stored = initial
            case op.Tracking() | op.Fixed() | op.Odometer():
                node.kind = layout.STATE if type(primitive) is op.Odometer else layout.SUM
                self._set_sources(node, arguments)
            case op.Implicit(guess, unique):
                node.kind, node.value, node.a, node.p = layout.IMPLICIT, guess, 0, float(unique)
                self._set_sources(node, arguments)
                self.implicit.append(number)
            case op.Phase(clock):
                time, tick = self._add(layout.TIME, owner), self._add(layout.SAMPLE, owner)
                self.nodes[tick].a, self.nodes[tick].b = time, self._clock(clock, owner)
                node.kind = layout.SUM
                self._set_sources(node, [time, tick], [1 / clock.period, -1 / clock.period])
            case op.Convey(longest, initial):
                node.kind, node.p, node.q, node.value = layout.CONVEY, longest, initial, initial
                self._take_lines(node, 2)
            case op.PythonFunction(function):
                self._set_python(number, layout.CALL, function, arguments, len(outputs))
            case op.PythonStepper(make, clock, initial):
                self._set_python(number, layout.STEPPER, make(), arguments, len(outputs))
                node.b = self._clock(clock, owner)
                for k, value in enumerate(initial):
                    self.nodes[number + k].value = value
            case _:
                raise SimulationError(f"{owner} uses {primitive}, which the engine cannot run.")

    def _set_switch(self, number: int, primitive: op.Switching) -> None:
        node = self.nodes[number]
        node.kind, node.switch, node.line = layout.SWITCH, primitive, kernel.rules_of(primitive)
        node.mode, node.value = primitive.start
        self._set_numbers(node, primitive.numbers)
        node.count = primitive.deciding
        node.p = float(isinstance(primitive, op.Select) and primitive.ties)
        if isinstance(primitive, op.Saturate):
            self._saturations.setdefault(node.a, []).append(number)

    def _set_python(self, number: int, kind: int, what: Any, inputs: list[int], count: int) -> None:
        node = self.nodes[number]
        node.kind, node.d, node.outputs, self.python[number] = kind, count, count, what
        self._set_sources(node, inputs)

    def _add_history(self, number: int, history: Callable[[float], float]) -> None:
        """Make the node the sum of an empty delay and of `history` until that has come out."""
        delay, total = self.nodes[number], Node()
        total.kind, total.owner = layout.SUM, delay.owner
        self.nodes[number] = total
        self.nodes.append(delay)
        last = len(self.nodes) - 1
        gate, time, call = (self._add(layout.FIXED, delay.owner) for _ in range(3))
        edges = [0.0, delay.p]
        self._set_table(self.nodes[gate], Pieces(1.0, edges[1:], [0.0]))
        self._set_table(self.nodes[time], Pieces(0.0, edges, [self.origin - delay.p, 0], [1, 0]))
        self._set_python(call, layout.CALL, lambda on, t: history(t) if on else 0, [gate, time], 1)
        self._set_sources(total, [last, call])
