"""A controller's continuous parts as sampled ones.

The states that feed each other within one block obey x' = A x + w. Over a period T that is solved
exactly, with the part r of w that moves taken as a straight line between ticks, and the rest as
held:

    x[k] = z[k] + Γ1 r[k]           Γ0 = ∫ e^(A s) ds, from 0 to T
    z[k+1] = z[k] + Γ0 x'[k]        Γ1 = ∫ e^(A s) (1 − s/T) ds

So a pole p becomes e^(p T), and an integrator follows the trapezoidal rule. Where r[k] would
close an algebraic loop through anything but states, it is held too.

For a held r, the same x[k] is the state's mean over the coming period. States that are faster than
the period take all of w as r, since a value at the tick would hold a brief spike for all of T.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deadtime.export.notation import stem_of
from deadtime.export.rewriting import in_passes, refusal, rewritten
from deadtime.export.symbols import present
from deadtime.graph import components, dependencies_first, is_loop
from deadtime.model import (
    ONE,
    Bus,
    Channel,
    Clock,
    Netlist,
    Rows,
    State,
    System,
    Wire,
    as_wire,
    combine,
    substitute,
    value_of,
)
from deadtime.model import primitives as p
from deadtime.sampling import split_samples

_FAST = 1.001  # pole × period; the last digit keeps a lag of just one period on one side
_JUST_AFTER = 1e-6  # of a period; a timer that is due at a tick must not miss it by rounding


class Group(NamedTuple):
    """States that feed each other within one block."""

    states: list[State]
    own: Rows
    """A."""
    speed: float
    """The size of its fastest pole."""
    ramps: list[Wire]
    """r, for each state."""
    whole: Rows
    """Γ0."""
    early: Rows
    """Γ1."""


class Discretization:
    """`rest` has each variable's value, if the system starts from an equilibrium."""

    def __init__(self, system: System, period: float, rest: Sequence[float] | None) -> None:
        self._source, self._period, self._rest = system, period, rest
        self._net, self._clock = Netlist(system.size), Clock(period)
        movers = system.outputs_of(p.Generator, p.Slew, p.Convey)
        self._moving = system.downstream(movers + [s.variable for s in system.states], _moved_by)
        self._times = set(system.outputs_of(p.Time, p.Odometer))
        self._timed = system.downstream(self._times, _timed_by)
        self._unsettled = in_passes(system)
        self._means: dict[int, Wire] = {}
        """Over the coming period, of held signals whose delay ends between two ticks."""
        self._positions: dict[int, Wire] = {}
        self._names: dict[str, Bus] = {}
        """Signals that name the states' variables in C. What follows a NUL keeps them apart."""
        self.groups = self._grouped()
        self._held: set[int] = set()
        self._hold_in_loops()
        self._write_states()
        named = replace(system, signals=system.signals | self._names)
        self.system = rewritten(self._net, named, self._channel)

    def _sample(self, wire: Wire) -> Wire:
        return self._net.channel(p.Sample(self._clock), wire)

    def _previous(self, wire: Wire, initial: float, settling: bool) -> Wire:
        """The wire a tick ago. A delay sees logic once it has settled, and a register before."""
        memory = p.Delay(self._period, initial) if settling else p.Previous(self._clock, initial)
        return self._net.channel(memory, wire)

    def _grouped(self) -> list[Group]:
        states = {state.variable: state for state in self._source.states}
        graph = {
            x: [v for v in state.rate.terms if v in states and states[v].owner == state.owner]
            for x, state in states.items()
        }
        groups = []
        for members in map(sorted, components(graph)):
            rates = [states[x].rate.terms for x in members]
            own = [[rate.get(x, 0.0) for x in members] for rate in rates]
            speed = float(abs(np.linalg.eigvals([[*map(present, row)] for row in own])).max())
            moving = set[int]().union(*rates).difference(members, [ONE])
            if speed * self._period <= _FAST:
                moving &= self._moving
            if moving:
                moving.add(ONE)  # an offset goes with the signal that it is taken from
            ramps = [Wire({v: rate[v] for v in rate if v in moving}) for rate in rates]
            weights = _weights(own, self._period)
            groups.append(Group([states[x] for x in members], own, speed, ramps, *weights))
        return groups

    def _hold_in_loops(self) -> None:
        """The fastest parts lose most by a hold, so they are the first to be let through."""
        graph: dict[int, list[int]] = {state.variable: [] for state in self._source.states}
        states, candidates = set(graph), []
        for primitive, arguments, outputs, _ in self._source.channels:
            at_once = (
                arguments if isinstance(primitive, p.Implicit) else arguments[primitive.instant]
            )
            graph |= dict.fromkeys(outputs, _variables(at_once))
            if isinstance(primitive, p.Delay) and not self._samples(primitive)[0]:
                candidates.append((1 / primitive.time, outputs, _variables(arguments)))
        for group in self.groups:
            members = tuple(state.variable for state in group.states)
            candidates.append((group.speed, members, _variables(group.ramps)))
        for _, members, reads in sorted(candidates, key=lambda candidate: -candidate[0]):
            graph |= dict.fromkeys(members, reads)
            upstream = {v: graph[v] for v in dependencies_first(graph, members)}
            for loop in components(upstream):
                touched = is_loop(loop, upstream) and not set(members).isdisjoint(loop)
                if touched and not states.issuperset(loop):
                    self._held.update(members)
            graph |= {v: [] for v in members if v in self._held}
        for group in self.groups:
            if group.states[0].variable in self._held:
                group.ramps[:] = [Wire({})] * len(group.ramps)

    def _write_states(self) -> None:
        net, now = self._net, {}
        delays = [c for c in self._source.channels if isinstance(c.primitive, p.Delay)]
        self._means = {c.outputs[0]: net.placeholder() for c in delays}
        for group in self.groups:
            net.owner = owner = group.states[0].owner
            settling = any(self._unsettled.intersection(x.rate.terms) for x in group.states)
            rates = [substitute(state.rate, self._means) for state in group.states]
            rates = rates if settling else [*map(self._sample, rates)]
            ramps = self._ramps_at_start(group)
            for k, (x, _, initial, _) in enumerate(group.states):
                start = initial - sum(a * b for a, b in zip(group.early[k], ramps, strict=True))
                z = net.placeholder()
                following = z + combine(zip(group.whole[k], rates, strict=True))
                net.bind(z, self._previous(following, start, settling))
                now[x] = z + combine(zip(group.early[k], group.ramps, strict=True))
                roles = {"x": Wire({x: 1.0}), "rate": rates[k], "z": z}
                for role, wire in roles.items():
                    self._names[f"{stem_of(owner)}_{role}\0{x}"] = (wire,)
        _solve_loops(now)
        for x, _, _, net.owner in self._source.states:
            net.bind(Wire({x: 1.0}), self._sample(now[x]))

    def _ramps_at_start(self, group: Group) -> list[float]:
        """r before the run. With no equilibrium to go by, it is what keeps the states still."""
        if self._rest is not None or not _variables(group.ramps):
            return [value_of(ramp, self._rest) for ramp in group.ramps]
        initial = [state.initial for state in group.states]
        return [-sum(a * x for a, x in zip(row, initial, strict=True)) for row in group.own]

    def _channel(self, channel: Channel) -> Bus | None:
        net, period, (primitive, arguments, outputs, _) = self._net, self._period, channel
        match primitive, arguments:
            case p.Generator(), []:
                return (self._sample(net.channel(primitive)),)
            case p.Implicit(), [u]:
                return (u,)
            case p.Delay() as delay, [u]:
                return (self._delay(delay, u, outputs[0]),)
            case p.Odometer(), [speed]:
                if not self._values(speed) <= {0.0, 1.0}:
                    raise refusal(
                        net.owner,
                        "at a low flow it would store samples without bound. Use a VariableDelay "
                        "of volume/flow, with longest=.",
                    )
                self._positions[outputs[0]] = position = net.channel(primitive, speed)
                return (self._sample(position),)
            case p.Convey() as line, [u, position, distance]:
                return (self._convey(line, u, substitute(position, self._positions), distance),)
            case p.Slew(falling, rising, initial), [u]:
                last = net.placeholder()
                y = last + net.saturate(u - last, falling * period, rising * period)
                net.bind(last, self._previous(y, initial, outputs[0] in self._unsettled))
                return (y,)
            case p.Clamp(low, high), [rate, total, _] if self._drives_a_state(outputs):
                now = net.saturate(total, low, high)  # a period's step stops at a limit
                return ((net.saturate(now + rate * period, low, high) - now) / period,)
            case p.Select(), [condition, a, b] if pace := self._pace(condition):
                return (net.channel(primitive, condition + pace * _JUST_AFTER * period, a, b),)
        return None

    def _drives_a_state(self, outputs: tuple[int, ...]) -> bool:
        reached = self._source.downstream(outputs, lambda primitive: primitive.instant)
        return any(reached.intersection(state.rate.terms) for state in self._source.states)

    def _pace(self, condition: Wire) -> float:
        """How fast time moves a condition. A timer's is a running time less a noted one."""
        weights = [w for variable, w in condition.terms.items() if variable in self._times]
        if not weights:  # a time that pauses is chosen from others, as a noted one is
            weights = [w for variable, w in condition.terms.items() if variable in self._timed]
            return sum(weights) or max(weights, default=0.0)
        return sum(weights)

    def _samples(self, delay: p.Delay) -> tuple[int, float]:
        return split_samples(float(delay.time), self._period)

    def _delay(self, delay: p.Delay, u: Wire, output: int) -> Wire:
        """Between two ticks a moving signal is taken on a line, and a held one as it was."""
        net, (whole, fraction) = self._net, self._samples(delay)
        if callable(history := delay.history):
            raise refusal(net.owner, "its history is a function. Give it a number.")
        y = mean = newer = net.delay(u, whole * self._period, history)
        if fraction:
            older = net.delay(newer, self._period, history)
            mean = newer * (1 - fraction) + older * fraction
            y = mean if output in self._moving and output not in self._held else older
        net.bind(self._means[output], mean)
        return y

    def _convey(self, line: p.Convey, u: Wire, position: Wire, distance: Wire) -> Wire:
        """To the nearest whole number of periods from 1. It reads the middle of that period."""
        net, period = self._net, self._period
        if line.longest == math.inf:
            raise refusal(net.owner, "its memory has no bound. Give it longest=.")
        most = max(round(float(line.longest) / period), 1)
        back = as_wire(most)
        if distance.constant is None:
            back = net.saturate(net.channel(p.Round(), distance / period), 1.0, most)
        whole = replace(line, longest=most * period)
        return self._sample(net.channel(whole, u, position, (back - 0.5) * period))

    def _values(self, wire: Wire) -> set[float]:
        """Those that a wire can have, if it only chooses among constants, or else NaN."""
        values = {wire.terms.get(ONE, 0.0)}
        for variable in wire.terms.keys() - {ONE}:
            channel = next((c for c in self._source.channels if variable in c.outputs), None)
            if channel is None or not isinstance(channel.primitive, p.Select):
                return {math.nan}
            own = set[float]().union(*map(self._values, channel.arguments[1:]))
            values = {value + wire.terms[variable] * each for value in values for each in own}
        return values


def _moved_by(primitive: p.Primitive) -> slice:
    """The arguments whose motion between ticks moves the output."""
    if isinstance(primitive, p.Switching):
        return primitive.follows or slice(None)
    return slice(None if isinstance(primitive, p.Static | p.Delay) else 0)


def _timed_by(primitive: p.Primitive) -> slice:
    return slice(1, None) if isinstance(primitive, p.Select) else slice(0)


def _variables(wires: Sequence[Wire]) -> list[int]:
    return [variable for wire in wires for variable in wire.terms]


def _weights(own: Rows, period: float) -> tuple[Rows, Rows]:
    """Γ0 and Γ1. One state's are written out, so that its pole may be a parameter."""
    from scipy.linalg import expm

    if (n := len(own)) == 1:
        pole: Any = own[0][0]
        if not pole:
            return [[period]], [[period / 2]]
        whole = np.expm1(pole * period) / pole
        return [[whole]], [[(whole / period - 1) / pole]]
    chain = np.eye(3 * n, k=n)
    chain[:n, :n] = np.array(own, dtype=float) * period
    top = expm(chain)[:n] * period
    return top[:, n : 2 * n].tolist(), top[:, 2 * n :].tolist()


def _solve_loops(wires: dict[int, Wire]) -> None:
    """Each variable equals its wire. Plain elimination, since the weights may be symbols."""
    graph = {variable: wire.terms for variable, wire in wires.items()}
    for loop in components(graph):
        for x in loop:
            solved = substitute(wires[x], {x: Wire({})}) / (1 - wires[x].terms.get(x, 0.0))
            wires.update({other: substitute(wires[other], {x: solved}) for other in loop})
            wires[x] = solved
