"""The primitives of the compiled form, evaluated one instant at a time for bdsim's solver.

Times are bdsim's, which start at 0. A *span* is a stretch between two events, in which every
channel is smooth; `settle` opens one.
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import brentq

from deadtime.bridges.history import Held, Trace
from deadtime.model import primitives as p


@dataclass
class Timing:
    """What all the channels of one run share."""

    end: float = 0.0
    origin: float = 0.0
    """The diagram's time when bdsim's is 0."""
    rtol: float = 1e-3
    atol: float = 1e-6
    settling: float | None = None
    """The start of the span that is being opened, during that one evaluation."""
    smoothness: int = 0
    """How many delays the break that opens the span has come through since it was a jump."""
    unsettled: bool = False
    """Whether an output has changed too late in that evaluation, so that it must be repeated."""

    def __post_init__(self) -> None:
        # Times this close are one instant. The solver reads a span this far inside its ends.
        self.instant = 1e-11 * (self.end + abs(self.origin))

    def error_of(self, value: float) -> float:
        """What the solver may leave in a signal. `atol` alone would swamp one in small units."""
        return min(self.atol, self.rtol * abs(value)) + 1e-12 * abs(value)


class Evaluator:
    """A channel without memory, and the base of those with it."""

    traced = False
    """Whether the past of the arguments is recorded in `traces`."""
    frozen = True
    """Whether the output stays smooth past a cut. If not, the step is taken again up to it."""
    longest_step = math.inf
    smoothness = 0
    """That of the next event: see `Timing`."""

    def __init__(self, primitive: Any, owner: str, arguments: int, timing: Timing) -> None:
        self.primitive, self.owner, self.timing = primitive, owner, timing
        self.traces = [Trace() for _ in range(arguments if self.traced else 0)]
        self.held = Held(getattr(primitive, "initial", 0.0))
        self.prepare()

    def prepare(self) -> None:
        """Set up whatever else the channel needs."""

    def value(self, t: float, *arguments: float) -> Any:
        return _FORMULAS[type(self.primitive)](self.primitive, t + self.timing.origin, *arguments)

    def settle(self, t: float, *arguments: float) -> None:
        """Open a span at t. Only the arguments that reach the output at once are up to date."""

    def settled(self, t: float, *arguments: float) -> None:
        """The span is open, and every argument is up to date."""

    def next_event(self, after: float) -> float:
        return math.inf

    def valid_until(self, times: Sequence[float]) -> float:
        """The time at which the step through `times` must be cut short, if any."""
        return math.inf

    def accept(self, t: float) -> None:
        """A step has ended at t."""

    def recall(self, t: float) -> Any:
        return self.held(t + self.timing.instant / 2)

    def jumps(self, t: float, u: float, argument: int = 0) -> bool:
        """Whether an argument, now u, jumps where a span opens at t."""
        trace = self.traces[argument]
        if not trace.starts:
            return True
        # Both were read just inside their spans, so the drift over a few instants is no jump.
        drift = abs(trace(t) - trace(t - 10 * self.timing.instant))
        return abs(u - trace(t)) > max(drift, self.timing.error_of(u))

    def traced_at(self, t: float) -> list[float]:
        return [trace(t) for trace in self.traces]


_FORMULAS: dict[type, Callable[..., Any]] = {
    p.Time: lambda _, t: t,
    p.Fixed: lambda _, t, u: u,
    p.Tracking: lambda _, t, gap: gap,
    p.Smooth: lambda smooth, t, *u: getattr(np, smooth.function)(*u),
    p.PythonFunction: lambda python, t, *u: python.function(*u),
}


class Waveform(Evaluator):
    def prepare(self) -> None:
        origin = self.timing.origin
        self.pieces = self.primitive.pieces(origin, origin + self.timing.end)
        self.starts = (np.asarray(self.pieces.starts) - origin).tolist()

    def value(self, t: float, *_: float) -> float:
        k = bisect_right(self.starts, t + self.timing.instant / 2) - 1
        if k < 0:
            return self.pieces.before
        slope = 0.0 if self.pieces.slopes is None else self.pieces.slopes[k]
        return self.pieces.values[k] + slope * (t - self.starts[k])

    def next_event(self, after: float) -> float:
        k = bisect_right(self.starts, after)
        return self.starts[k] if k < len(self.starts) else math.inf


class Delay(Evaluator):
    traced = True
    _SMOOTH = 3  # after so many passes, the solver's error control copes with a break

    def prepare(self) -> None:
        self.longest_step = self.primitive.time
        self.arrivals: list[tuple[float, int]] = []

    def value(self, t: float, *_: float) -> float:
        then, history = t - self.primitive.time + self.timing.instant / 2, self.primitive.history
        if then >= 0 and self.traces[0].starts:
            return self.traces[0](then)
        return history(min(then, 0.0) + self.timing.origin) if callable(history) else history

    def settled(self, t: float, *arguments: float) -> None:
        smoothness = 1 if self.jumps(t, arguments[0]) else self.timing.smoothness + 1
        if smoothness <= self._SMOOTH:
            heapq.heappush(self.arrivals, (t + self.primitive.time, smoothness))

    def next_event(self, after: float) -> float:
        while self.arrivals and self.arrivals[0][0] <= after:
            heapq.heappop(self.arrivals)
        time, self.smoothness = self.arrivals[0] if self.arrivals else (math.inf, 0)
        return time


class Watching(Evaluator):
    """A channel whose memory is frozen over a span, which ends where it would change."""

    traced = True

    def decide(self, mode: Any, u: float) -> Any:
        """The mode that the watched value u calls for."""
        raise NotImplementedError

    def watched(self, t: float) -> float:
        return self.traces[0](t)

    def value(self, t: float, *arguments: float) -> float:
        return self.recall(t)

    def settle(self, t: float, *arguments: float) -> None:
        self.held.set(t, self.decide(self.recall(t), arguments[0]))

    def valid_until(self, times: Sequence[float]) -> float:
        mode = self.recall(times[0])

        def keeps(t: float) -> float:
            return 1.0 if self.decide(mode, self.watched(t)) == mode else -1.0

        for before, t in pairwise(times):
            if keeps(t) < 0:
                instant = self.timing.instant
                root = brentq(keeps, before, t, xtol=instant / 4) if keeps(before) > 0 else t
                return root + instant
        return math.inf


class Convey(Watching):
    """The mode is the number of the input's jumps that have come out, the start among them."""

    frozen = False
    _SHORTEST_STEP = 1e-4  # of the run; a shorter delay is extrapolated

    def prepare(self) -> None:
        self.held = Held(0)
        self.jump_times: list[float] = []
        self.jump_positions: list[float] = []

    def decide(self, mode: Any, u: float) -> int:
        return bisect_right(self.jump_positions, u)

    def watched(self, t: float) -> float:
        return self.traces[1](t) - self.traces[2](t)

    def settle(self, t: float, *arguments: float) -> None:
        super().settle(t, arguments[1] - arguments[2])

    def settled(self, t: float, *arguments: float) -> None:
        if self.jumps(t, arguments[0]) and t not in self.jump_times[-1:]:
            self.jump_times.append(t)
            self.jump_positions.append(arguments[1])

    def value(self, t: float, *arguments: float) -> float:
        mode, (carried, position, _) = self.recall(t), self.traces
        if not (mode and carried.starts):
            return self.primitive.initial
        goal = arguments[1] - arguments[2]
        k = max(bisect_right(position.starts, goal, key=position) - 1, 0)
        start = position.starts[k]
        then = position.starts[k + 1] if k + 1 < len(position.starts) else max(t, start)
        if position(start) >= goal:
            then = start
        elif position(then) > goal:
            then = brentq(lambda time: position(time) - goal, start, then)
        first, last, *_ = *self.jump_times[mode - 1 : mode + 1], math.inf
        return carried(max(min(then, last - self.timing.instant), first))

    def valid_until(self, times: Sequence[float]) -> float:
        known = self.traces[1](times[0])
        earliest = times[0] + self._SHORTEST_STEP * self.timing.end
        ahead = (t for t in times if t > earliest and self.watched(t) > known)
        return min(next(ahead, math.inf), super().valid_until(times))


class Latch(Watching):
    """The mode is (trigger, latched value)."""

    def prepare(self) -> None:
        self.held = Held((self.primitive.was_high, self.primitive.initial))

    def decide(self, mode: Any, u: float) -> tuple[bool, float]:
        return u > 0.5, mode[1]

    def value(self, t: float, *arguments: float) -> float:
        return self.recall(t)[1]

    def settle(self, t: float, *arguments: float) -> None:
        """The trigger is not up to date yet."""

    def settled(self, t: float, *arguments: float) -> None:
        (was_on, value), on = self.recall(t), arguments[0] > 0.5
        if on != was_on:
            self.held.set(t, (on, arguments[1] if on else value))
            self.timing.unsettled = True


class Before(Evaluator):
    traced = True

    def prepare(self) -> None:
        self.instant = -math.inf

    def value(self, t: float, *arguments: float) -> float:
        return self.recall(t)

    def settle(self, t: float, *arguments: float) -> None:
        if t != self.instant and self.traces[0].starts:
            self.held.set(t, self.traces[0](t))
        self.instant = t

    def settled(self, t: float, *arguments: float) -> None:
        if arguments[0] != self.recall(t):
            self.held.set(t, arguments[0])
            self.timing.unsettled = True


class Clocked(Evaluator):
    """A channel that acts once at each tick, and holds its output."""

    def prepare(self) -> None:
        self.count = self.primitive.clock.first_tick(self.timing.origin)
        self.longest_step = self.primitive.clock.period

    def tick(self, *arguments: float) -> Any:
        return arguments[0]

    def value(self, t: float, *arguments: float) -> Any:
        return self.recall(t)

    def next_event(self, after: float) -> float:
        clock = self.primitive.clock
        return clock.offset + self.count * clock.period - self.timing.origin

    def settle(self, t: float, *arguments: float) -> None:
        self.ticked = self.next_event(t) <= t + self.timing.instant
        if self.ticked:
            self.held.set(t, self.tick(*arguments))
            self.count += 1


class Previous(Clocked):
    def prepare(self) -> None:
        super().prepare()
        self.stored = self.primitive.initial

    def tick(self, *arguments: float) -> float:
        return self.stored

    def settled(self, t: float, *arguments: float) -> None:
        if self.ticked:
            self.stored = arguments[0]


class PythonStepper(Clocked):
    def prepare(self) -> None:
        super().prepare()
        self.stepper = self.primitive.make()

    def tick(self, *arguments: float) -> Any:
        now = self.next_event(0.0) + self.timing.origin
        return np.array(self.stepper.step(now, np.array(arguments)), dtype=float)


class Phase(Clocked):
    def tick(self, *arguments: float) -> float:
        return self.next_event(0.0)

    def value(self, t: float, *arguments: float) -> float:
        return (t - self.recall(t)) / self.primitive.clock.period


EVALUATORS: dict[type, type[Evaluator]] = {
    **dict.fromkeys(_FORMULAS, Evaluator),
    p.Waveform: Waveform,
    p.Phase: Phase,
    p.Delay: Delay,
    p.Convey: Convey,
    p.Latch: Latch,
    p.Before: Before,
    p.Sample: Clocked,
    p.Previous: Previous,
    p.PythonStepper: PythonStepper,
}
"""For every primitive but the switching ones, which share one evaluator."""
