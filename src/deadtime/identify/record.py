"""A test's samples, checked, and scaled so that the step and the output's spread are 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array, column, rising_times
from deadtime.checks import finite_number
from deadtime.errors import AnalysisError
from deadtime.identify.response import Input

MAX_ROWS = 2_000_000
_FEWEST_ROWS = 12
_BUSY_SWINGS = 8


@dataclass(frozen=True)
class Record:
    """`t`, `u` and `y` are in the user's units, with NaN for readings that are not to be used.

    `rested_at` is the value of u before the record, if the user gave it.
    """

    t: Array
    u: Array
    y: Array
    rested_at: float | None

    @cached_property
    def u_before(self) -> float:
        return float(self.u[np.isfinite(self.u)][0]) if self.rested_at is None else self.rested_at

    @cached_property
    def step(self) -> float:
        steps = np.diff(self.t)
        return float(np.median(steps[steps > 0]))

    @cached_property
    def u_scale(self) -> float:
        return float(np.ptp(np.r_[self.u_before, self.u[np.isfinite(self.u)]]))

    @cached_property
    def y_scale(self) -> float:
        return float(np.nanstd(self.y))

    @cached_property
    def times(self) -> Array:
        """The times of the rows that have a y, in steps."""
        return (self.t[np.isfinite(self.y)] - self.t[0]) / self.step

    @cached_property
    def readings(self) -> Array:
        return (self.y[np.isfinite(self.y)] - np.nanmean(self.y)) / self.y_scale

    @cached_property
    def rounding_variance(self) -> float:
        """That of the error in `readings` from the logger's last digit."""
        return resolution(self.readings) ** 2 / 12

    @property
    def span(self) -> float:
        return float(self.times[-1])

    def without(self, wild_u: np.ndarray, wild_y: np.ndarray) -> Record:
        u, y = np.where(wild_u, np.nan, self.u), np.where(wild_y, np.nan, self.y)
        return make_record(self.t, u, y, self.rested_at)

    def input(self, between: str, less: Array | float = 0.0) -> Input:
        known = np.isfinite(self.u)
        u = ((self.u - self.u_before) / self.u_scale - less)[known]
        return Input.from_samples((self.t[known] - self.t[0]) / self.step, u, between)

    def input_is_busy(self) -> bool:
        """Whether u swings so often that its effect cannot pass for an initial state."""
        u = self.u[np.isfinite(self.u)]
        off_middle = u - (u.max() + u.min()) / 2
        high = off_middle[np.abs(off_middle) > np.ptp(u) / 8] > 0
        return bool(np.diff(high).sum() >= _BUSY_SWINGS)

    def input_is_stepwise(self) -> bool:
        """Whether u is a command that jumps between levels, and not a sampled curve.

        It is if it has five levels or fewer, or if most of its movement, in squares, is in lone
        jumps. A jump under a twentieth of its range may be a curve's last digit.
        """
        u = self.u[np.isfinite(self.u)]
        changes = np.r_[0, np.diff(u, prepend=self.u_before), 0]
        lone = changes[1:-1][(changes[:-2] == 0) & (changes[2:] == 0)]
        large = lone[np.abs(lone) > 0.05 * self.u_scale]
        return len(np.unique(u)) <= 5 or bool(large @ large > 0.5 * (changes @ changes))


def resolution(readings: Array) -> float:
    """The least difference between two readings that differ."""
    return float(np.diff(np.unique(readings)).min(initial=np.ptp(readings)))


def make_record(t: ArrayLike, u: ArrayLike, y: ArrayLike, u_before: float | None) -> Record:
    t = rising_times(t)
    u, y = column("u", u, len(t)), column("y", y, len(t))
    if len(t) > MAX_ROWS:
        raise AnalysisError(
            f"The record has {len(t):,} rows, and the limit is {MAX_ROWS:,}. Fit a part of it."
        )
    has_u, has_y = np.isfinite(u), np.isfinite(y)
    if (rows := len(np.unique(t[has_u & has_y]))) < _FEWEST_ROWS:
        raise AnalysisError(
            f"The record has readings at {rows} times. A fit needs at least {_FEWEST_ROWS}."
        )
    before = float(u[has_u][0]) if u_before is None else finite_number("u_before", u_before)
    if (u[has_u & (t < t[has_y][-1])] == before).all():
        raise AnalysisError(
            f"u stays at {before:g} up to the last reading, so the record shows no response. If "
            "it starts just after a step, pass the input's earlier value as u_before."
        )
    if np.ptp(y[has_y]) == 0:
        raise AnalysisError(
            f"y stays at {y[has_y][0]:g}, so the record shows no response. Check the column, or "
            "test for longer or with a larger change of input."
        )
    u, y = np.where(has_u, u, np.nan), np.where(has_y, y, np.nan)
    return Record(t, u, y, None if u_before is None else before)
