"""Primitives with no arguments."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.model.primitives.base import NO_CHANGE, Point, Rest, Static, Tangent


class Clock(NamedTuple):
    """Ticks at offset + k × period for k = 0, 1, 2, ..., in seconds."""

    period: float
    offset: float = 0.0

    def first_tick(self, start: float) -> int:
        """The count of the first tick in a run from `start`."""
        count = (start - self.offset) / self.period
        first = math.ceil(count - 4 * math.ulp(count))
        return first if start < 0 else max(first, 0)


class Pieces(NamedTuple):
    """values[k] + slopes[k] × (t − starts[k]) from starts[k] on, and `before` until starts[0]."""

    before: float
    starts: Sequence[float] | Array
    values: Sequence[float] | Array
    slopes: Sequence[float] | Array | None = None


class Generator(Static):
    """An equilibrium holds it at what it gives just before a time: `at_rest` takes that time."""

    linear = True

    def tangent(self, point: Point | None) -> Tangent:
        return NO_CHANGE


@dataclass(frozen=True)
class Input(Generator):
    """() → element `index` of a diagram input that has been left open. It is 0 unless given."""

    name: str
    index: int = 0

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(0.0)]


@dataclass(frozen=True)
class Time(Generator):
    """() → t. A timer's time `pauses` while its subsystem is disabled."""

    pauses: bool = False

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(at[0])]


@dataclass(frozen=True)
class Phase(Generator):
    """() → the share of the clock's period that has gone since its latest tick, or the start.

    What reads it varies within each period however still its inputs are, so has no linear model.
    """

    clock: Clock

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        return [Rest(0.0)]


@dataclass(frozen=True)
class Waveform(Generator):
    """() → a piecewise linear function of time. `pieces(start, end)` covers at least that span."""

    pieces: Callable[[float, float], Pieces]

    def at_rest(self, at: Sequence[float]) -> list[Rest]:
        (time,) = at
        before, starts, values, slopes = self.pieces(time, time)
        k = int(np.searchsorted(starts, time)) - 1
        rise = 0.0 if slopes is None or k < 0 else slopes[k] * (time - starts[k])
        return [Rest(float(before if k < 0 else values[k] + rise))]
