"""Rewriting a subsystem's memories, so that they stand still or start again on a condition."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from deadtime.arrays import Array
from deadtime.errors import DiagramError
from deadtime.model import events
from deadtime.model import primitives as p
from deadtime.model.logic import at_least, both, choose, either
from deadtime.model.netlist import Netlist
from deadtime.model.system import Channel, State
from deadtime.model.wire import Bus, Wire, as_wire

_NEEDS_TIME = p.Delay | p.Convey | p.Odometer | p.Slew | p.PythonStepper


@dataclass
class Conditions:
    """Memories move only while `active` is true, and start again on each pulse of `reset`.

    If `triggered`, `active` is a pulse too, which takes the place of every clock.
    """

    net: Netlist
    active: Wire | None
    reset: Wire | None
    triggered: bool

    def impose(self, states: list[State], channels: list[Channel]) -> None:
        """Put back what `Netlist.taken_since` took out, under the conditions."""
        net, owner = self.net, self.net.owner
        for state in states:
            net.owner = state.owner
            net.bind(Wire({state.variable: 1.0}), self._state(state))
        for channel in channels:
            net.owner = channel.owner
            for variable, wire in zip(channel.outputs, self._outputs(channel), strict=True):
                net.bind(Wire({variable: 1.0}), wire)
        net.owner = owner

    def _if_active(self, a: Wire, b: Wire | float) -> Wire:
        return a if self.active is None else choose(self.net, self.active, a, b)

    def _if_reset(self, a: Wire | float, b: Wire) -> Wire:
        return b if self.reset is None else choose(self.net, self.reset, a, b)

    def _shift(self, at_reset: Wire) -> Wire:
        """A state cannot jump, so this is added to it: 0, and after a reset what it was then."""
        return Wire({}) if self.reset is None else events.held(self.net, self.reset, at_reset).now

    def _refuse_trigger(self) -> None:
        if self.triggered:
            raise DiagramError(
                f"{self.net.owner} moves between triggers, so it cannot be triggered. Move it out "
                "of the subsystem, or give enable= in place of trigger=."
            )

    def _state(self, state: State) -> Wire:
        self._refuse_trigger()
        x = self.net.state(state.initial)
        self.net.drive(x, self._if_active(state.rate, 0.0))
        return x + self._shift(state.initial - x)

    def _outputs(self, channel: Channel) -> Bus:
        primitive, arguments, outputs, _ = channel
        if isinstance(primitive, _NEEDS_TIME):
            self._refuse_trigger()
        if isinstance(primitive, p.PythonStepper):
            make = partial(ConditionalStepper, primitive.make, primitive.initial)
            resets = 0.0 if self.reset is None else events.count(self.net, self.reset)
            wires = [*arguments, self.active or 1.0, resets]
            return self.net.channels(replace(primitive, make=make), wires, len(outputs))
        if len(outputs) == 1 and (wire := self._rewritten(primitive, *arguments)):
            return (wire,)
        if not isinstance(primitive, p.Static):
            raise DiagramError(
                f"{self.net.owner} cannot be held or reset. Move it out of the subsystem."
            )
        return self.net.channels(primitive, arguments, len(outputs))

    def _rewritten(self, primitive: p.Primitive, u: Any = None, *others: Wire) -> Wire | None:
        net = self.net
        match primitive:
            case p.Before(initial, rest):
                return self._memory(lambda _: u, initial, rest, *others).before
            case p.Latch(initial):
                rises = both(net, u, 1 - self._memory(lambda _: u, 0.0, float, u).before)
                return self._memory(partial(choose, net, rises, others[0]), initial).before
            case p.Hysteresis():
                return self._relay(primitive, u)
            case p.Sample() if self.triggered:
                return u
            case p.Sample():
                return self._sample(primitive, u)
            case p.Previous(_, initial) if self.triggered:
                return self._memory(lambda _: u, initial).before
            case p.Previous():
                return self._previous(primitive, u)
            case p.Slew() | p.Play():
                return self._follower(primitive, u)
            case p.Delay():
                return self._delay(primitive, u)
            case p.Convey(_, initial):
                return self._flushed(net.channel(primitive, u, *others), initial, *others)
            case p.Odometer() | p.Clamp() | p.Require():
                return net.channel(primitive, self._if_active(u, 0.0), *others)
            case p.Time(pauses=True) if self.active and not self.triggered:
                return self._paused_time(self.active)
        return None

    def _memory(
        self,
        update: Callable[[Wire], Wire],
        initial: float,
        rest: Callable[..., float] | None = None,
        *steady: Wire,
    ) -> events.Stored:
        """As `events.stored`, under the conditions."""
        kept = self.net.placeholder()
        before = self._if_reset(initial, kept)
        now = self._if_active(update(before), before)
        if rest and self.active:
            rest, steady = partial(_rest_if_active, rest, initial), (self.active, *steady)
        self.net.bind(kept, self.net.channel(p.Before(initial, rest), now, *steady))
        return events.Stored(now, before)

    def _relay(self, relay: p.Hysteresis, u: Wire) -> Wire:
        net = self.net
        closes, opens = at_least(net, u, relay.on), at_least(net, -u, -relay.off)

        def closed(was: Wire) -> Wire:
            return either(net, closes, both(net, was, 1 - opens))

        return self._memory(closed, float(relay.initially_on), partial(_rest_of, relay), u).now

    def _sample(self, sample: p.Sample, u: Wire) -> Wire:
        def read(last: Wire) -> Wire:
            return self.net.channel(sample, self._if_active(u, last))

        return events.stored(self.net, read, sample.initial).now

    def _previous(self, previous: p.Previous, u: Wire) -> Wire:
        net, clock, initial = self.net, previous.clock, previous.initial
        pending = self.reset and events.until_seen(net, self.reset, clock, self.active)

        def restarted(wire: Wire) -> Wire:
            return choose(net, pending, initial, wire) if pending else wire

        kept = net.placeholder()
        net.bind(kept, net.channel(previous, self._if_active(u, kept)))
        return restarted(self._sample(p.Sample(clock, initial), restarted(kept)))

    def _follower(self, follower: p.Slew | p.Play, u: Wire) -> Wire:
        """It stands still when its input is its own output, and takes a shift as a state does."""
        last = self.net.placeholder()
        shift = self._shift(follower.initial - last)
        y = self.net.channel(follower, self._if_active(u - shift, last))
        self.net.bind(last, self.net.channel(p.Before(follower.initial), y))
        return y + shift

    def _delay(self, delay: p.Delay, u: Wire) -> Wire:
        net, time, history = self.net, as_wire(delay.time), delay.history
        if callable(history):
            raise DiagramError(
                f"{net.owner} has a function as its history, so it cannot be held or reset. Give "
                "it a number."
            )
        if self.active is None:
            return self._flushed(net.channel(delay, u), history, events.stopwatch(net), time)
        position = net.channel(p.Odometer(), self.active)  # a belt that stops while disabled
        carried = net.channel(p.Convey(delay.time, history), u, position, time)
        return self._flushed(carried, history, position, time)

    def _flushed(self, y: Wire, initial: float, position: Wire, length: Wire) -> Wire:
        """After a reset, a line gives `initial` until what it held has passed."""
        if self.reset is None:
            return y
        passed = events.lasted(self.net, 1 - self.reset, length, position, initially=True)
        return choose(self.net, passed.now, y, initial)

    def _paused_time(self, active: Wire) -> Wire:
        net, time, lost = self.net, events.stopwatch(self.net), self.net.placeholder()
        own = events.held(net, active, time - lost).now
        net.bind(lost, events.held(net, 1 - active, time - own).before)
        return own


def _rest_if_active(rest: Callable[..., float], initial: float, active: float, *at: float) -> float:
    return rest(*at) if active > 0.5 else initial


def _rest_of(primitive: p.Primitive, *at: float) -> float:
    return primitive.at_rest(at)[0].value


class ConditionalStepper:
    """A stepper whose last two inputs say whether it is active, and count the resets."""

    def __init__(self, make: Callable[[], Any], initial: ArrayLike) -> None:
        self._make, self.stepper, self._outputs, self._resets = make, make(), initial, 0.0
        if hasattr(self.stepper, "equilibrium"):
            self.equilibrium = self._equilibrium

    @property
    def state(self) -> Any:
        """All that it remembers, if the stepper inside keeps that in `state` too."""
        return self.stepper.state, self._outputs, self._resets

    @state.setter
    def state(self, state: Any) -> None:
        self.stepper.state, self._outputs, self._resets = state

    def step(self, t: float, inputs: Array) -> ArrayLike:
        if inputs[-1] != self._resets:
            self.stepper, self._resets = self._make(), inputs[-1]
        if inputs[-2] > 0.5:
            self._outputs = self.stepper.step(t, inputs[:-2])
        return self._outputs

    def take_over(self, old: Any) -> None:
        if isinstance(old, ConditionalStepper) and hasattr(self.stepper, "take_over"):
            self.stepper.take_over(old.stepper)
            self._outputs, self._resets = old._outputs, old._resets

    def end_run(self) -> None:
        if hasattr(self.stepper, "end_run"):
            self.stepper.end_run()

    def _equilibrium(self, inputs: Array) -> ArrayLike:
        if inputs[-2] > 0.5:
            self._outputs = self.stepper.equilibrium(inputs[:-2])
        return self._outputs
