"""Primitives that change only at ticks or on a trigger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import nan
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array
from deadtime.model.primitives.base import (
    NEEDS_POINT,
    NO_CHANGE,
    ON_CORNER,
    REPLACE,
    Memory,
    NoRest,
    Point,
    Primitive,
    Rest,
    Tangent,
)
from deadtime.model.primitives.functions import PythonFunction
from deadtime.model.primitives.sources import Clock


class Stepper(Protocol):
    """One run of a Python block on a clock.

    Further methods are used if present. `batch(times, inputs)` maps all ticks' inputs
    (n, k) to their outputs (n, m), and replaces `step` when the block is outside every loop.
    `equilibrium(inputs)` puts the block at rest under constant inputs and returns its outputs;
    it may be called many times before the first tick. `end_run()` frees what it holds once
    `simulate` has finished.
    """

    def step(self, t: float, inputs: Array, /) -> ArrayLike:
        """The outputs to hold from the tick at time t."""


@dataclass(frozen=True)
class _Register(Primitive):
    clock: Clock
    initial: float = 0.0
    linear = True

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(at[0], [1.0])]

    def tangent(self, point: Point | None) -> Tangent:
        return Tangent([[1.0]], self)

    def started(self, at: Sequence[float], outputs: Sequence[float]) -> Self:
        return replace(self, initial=outputs[0])


@dataclass(frozen=True)
class Sample(_Register):
    """(u) → u at the latest tick; `initial` before the first."""

    instant = slice(None)
    memory = None


@dataclass(frozen=True)
class Previous(_Register):
    """(u) → u at the tick before the latest; `initial` until the second tick."""

    instant = slice(0)

    @property
    def memory(self) -> Memory:
        return Memory(self.initial, self.clock.period)


@dataclass(frozen=True)
class Latch(Primitive):
    """(trigger, u) → u as it was when trigger last stepped from 0 to 1; `initial` before that."""

    initial: float = 0.0
    was_high: bool = False
    """The trigger before the run."""
    instant = slice(0)

    @property
    def memory(self) -> Memory:
        return Memory(self.initial, 1.0)

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(self.initial)]

    def tangent(self, point: Point | None) -> Tangent:
        return Tangent([[nan]], None, ON_CORNER if point else NEEDS_POINT)

    def started(self, at: Sequence[float], outputs: Sequence[float]) -> Self:
        return replace(self, initial=outputs[0], was_high=at[0] > 0.5)


@dataclass(frozen=True)
class Before(Primitive):
    """(u, ...) → u just before now, and `initial` before the run. It is the memory of logic.

    An instant is gone through in passes, until no such memory changes. In the first pass it gives
    u's limit from the left, and in each later one u of the pass before. It stands still between
    instants, so while u moves nothing may depend on it.

    At rest it gives `rest` of the further arguments, or with none `initial`.
    """

    initial: float = 0.0
    rest: Callable[..., float] | None = None
    instant = slice(0)

    @property
    def memory(self) -> Memory:
        return Memory(self.initial, 1.0)

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(self.rest(*at[1:]) if self.rest else self.initial)]

    def tangent(self, point: Point | None) -> Tangent:
        return NO_CHANGE

    def started(self, at: Sequence[float], outputs: Sequence[float]) -> Self:
        return replace(self, initial=at[0])


@dataclass(frozen=True)
class PythonStepper(Primitive):
    """(u1, u2, ...) → the held outputs of a `Stepper`, which `make` creates anew for each run.

    The outputs are `initial` before the first tick.
    """

    make: Callable[[], Stepper]
    clock: Clock
    initial: Sequence[float] = (0.0,)
    instant = slice(None)
    memory = None

    @cached_property
    def _resting(self) -> PythonFunction:
        stepper = self.make()
        if not hasattr(stepper, "equilibrium"):
            raise NoRest(
                "does not say where it comes to rest, so no equilibrium can be found. Give it "
                "at_rest=, or start from rest."
            )
        return PythonFunction(lambda *at: stepper.equilibrium(np.array(at)), len(self.initial))

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return self._resting.at_rest(at)

    def tangent(self, point: Point | None) -> Tangent:
        return Tangent.refused(f"runs Python on a clock, so it has no linear model. {REPLACE}")

    def started(self, at: Sequence[float], outputs: Sequence[float]) -> Self:
        return replace(self, make=partial(_brought_to_rest, self.make, at), initial=outputs)


def _brought_to_rest(make: Callable[[], Any], at: Sequence[float]) -> Stepper:
    stepper = make()
    stepper.equilibrium(np.array(at, dtype=float))
    return stepper
