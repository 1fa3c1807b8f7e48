"""A piecewise polynomial, and the exact extremes, crossings and integrals of it."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PPoly
from scipy.optimize import brentq

from deadtime.arrays import Array

Indices = NDArray[np.intp]

_NEGLIGIBLE = 1e-13
"""A piece that moves by less than this share of the liveliest one is rounding error."""
_SPANS_AT_ONCE = 4096
"""So many stay in the processor's cache."""


class Knots(NamedTuple):
    """Points in order of time. From each to the next, a curve is monotone and keeps its sign."""

    piece: Indices
    fraction: Array
    t: Array
    value: Array


@dataclass(frozen=True, eq=False)
class Curve:
    """Piece k is the polynomial `coefficients[:, k]`, highest power first, in the fraction of the
    way from `breaks[k]` to `breaks[k + 1]`. The curve may jump between pieces.
    """

    breaks: Array
    coefficients: Array

    @classmethod
    def from_ppoly(cls, ppoly: PPoly) -> Curve:
        powers = np.arange(len(ppoly.c))[::-1, None]
        return cls(ppoly.x, ppoly.c * np.diff(ppoly.x) ** powers)

    @classmethod
    def through(cls, t: Array, y: Array) -> Curve:
        """Straight lines through the samples. A time given twice is a jump."""
        return cls(t, np.array([np.diff(y), y[:-1]]))

    @property
    def start(self) -> float:
        return float(self.breaks[0])

    @property
    def end(self) -> float:
        return float(self.breaks[-1])

    @property
    def ends(self) -> tuple[float, float]:
        """The first value and the last."""
        return float(self.coefficients[-1, 0]), float(self.coefficients[:, -1].sum())

    def __sub__(self, level: float) -> Curve:
        coefficients = self.coefficients.copy()
        coefficients[-1] -= level
        return Curve(self.breaks, coefficients)

    def first(self, pieces: int) -> Curve:
        return Curve(self.breaks[: pieces + 1], self.coefficients[:, :pieces])

    def after(self, time: float) -> Curve:
        """The part from `time` on, which must lie before the end."""
        first = int(np.searchsorted(self.breaks, time, side="right")) - 1
        breaks, coefficients = self.breaks[first:].copy(), self.coefficients[:, first:].copy()
        cut = (time - breaks[0]) / (breaks[1] - breaks[0])
        if cut:
            stretched = np.zeros(len(coefficients))
            for coefficient in coefficients[:, 0]:
                stretched = np.convolve(stretched, [1 - cut, cut])[1:]
                stretched[-1] += coefficient
            breaks[0], coefficients[:, 0] = time, stretched
        return Curve(breaks, coefficients)

    def level_before(self, time: float) -> float:
        """The mean over the pieces that end before `time`, or the first value if there are none.

        A piece that ends at `time` is left out: a reading there may have jumped already.
        """
        count = int(np.searchsorted(self.breaks, time)) - 1
        if count < 1 or self.breaks[count] == self.start:
            return float(self.coefficients[-1, 0])
        return self.first(count).mean()

    def samples(self, per_piece: int) -> tuple[Array, Array]:
        """Times and values, evenly spaced within each piece, both its ends included."""
        pieces, fractions = np.arange(len(self.breaks) - 1), np.linspace(0, 1, per_piece)[:, None]
        return self._times(pieces, fractions).T.ravel(), self._values(pieces, fractions).T.ravel()

    def rough_range(self) -> tuple[float, float]:
        """The least and greatest of a few values on each piece."""
        values = np.vander(np.linspace(0, 1, len(self.coefficients))) @ self.coefficients
        return float(values.min()), float(values.max())

    def mean(self) -> float:
        level = self.coefficients[-1, -1]
        means = 1 / np.arange(len(self.coefficients), 0, -1) @ (self - level).coefficients
        return float(level + np.average(means, weights=np.diff(self.breaks)))

    @cached_property
    def knots(self) -> Knots:
        degree, count = len(self.coefficients) - 1, len(self.breaks) - 1
        slopes = self.coefficients[:-1] * np.arange(degree, 0, -1)[:, None]
        ends = Knots(
            np.repeat(np.arange(count), 2),
            np.tile([0.0, 1.0], count),
            np.repeat(self.breaks, 2)[1:-1],
            np.column_stack([self.coefficients[-1], self.coefficients.sum(axis=0)]).ravel(),
        )
        zeros, turns = _roots(self.coefficients), _roots(slopes)
        piece, fraction = np.append(zeros[0], turns[0]), np.append(zeros[1], turns[1])
        order = np.lexsort((fraction, piece))
        piece, fraction = piece[order], fraction[order]
        inner = piece, fraction, self._times(piece, fraction), self._values(piece, fraction)
        pairs = zip(ends, inner, strict=True)
        return Knots._make(np.insert(end, 2 * piece + 1, more) for end, more in pairs)

    def crossing(self, knot: int, level: float) -> float:
        """The time at which the curve passes `level` on its way to `knot` from the one before."""
        piece, fraction, t, _ = self.knots
        if knot == 0 or piece[knot - 1] != piece[knot]:
            return float(t[knot])
        k = piece[knot]
        root = brentq(lambda x: self._values(k, x) - level, *fraction[knot - 1 : knot + 1])
        return float(self._times(k, root))

    def first_reaching(self, level: float, direction: float) -> float:
        """The first time at or past `level`, going up (direction 1) or down (−1); inf if never."""
        reached = np.flatnonzero(direction * (self.knots.value - level) >= 0)
        return self.crossing(int(reached[0]), level) if reached.size else math.inf

    def last_outside(self, band: float) -> float:
        """The time from which the curve stays within ±band; inf if it ends outside."""
        value = self.knots.value
        outside = np.flatnonzero(abs(value) > band)
        if not outside.size:
            return self.start
        last = int(outside[-1])
        if last == len(value) - 1:
            return math.inf
        return self.crossing(last + 1, math.copysign(band, value[last]))

    def integrals(self) -> tuple[float, float, float]:
        """∫|e| dt, ∫e² dt and ∫(t − start)|e| dt of the curve e."""
        piece, fraction, t, _ = self.knots
        every = np.flatnonzero(piece[:-1] == piece[1:])
        nodes, weights = _gauss(len(self.coefficients))
        totals = np.zeros(3)
        for spans in np.array_split(every, len(every) // _SPANS_AT_ONCE + 1):
            begin, length = t[spans], t[spans + 1] - t[spans]
            fractions = fraction[spans] + nodes[:, None] * (fraction[spans + 1] - fraction[spans])
            size = abs(self._values(piece[spans], fractions))
            areas = weights[:, None] * length * size
            elapsed = begin - self.start + nodes[:, None] * length
            totals += areas.sum(), np.vdot(areas, size), np.vdot(areas, elapsed)
        iae, ise, itae = totals.tolist()
        return iae, ise, itae

    def _values(self, piece: Indices | int, fraction: Array | float) -> Array:
        total = self.coefficients[0][piece] * np.ones_like(fraction)
        for row in self.coefficients[1:]:
            total *= fraction
            total += row[piece]
        return total

    def _times(self, piece: Indices | int, fraction: Array | float) -> Array:
        return self.breaks[piece] + fraction * (self.breaks[piece + 1] - self.breaks[piece])


@cache
def _gauss(count: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@cache
def _to_bernstein(degree: int) -> Array:
    powers = range(degree, -1, -1)
    return np.array(
        [[math.comb(i, j) / math.comb(degree, j) for j in powers] for i in range(degree + 1)]
    )


def _roots(coefficients: Array) -> tuple[Indices, Array]:
    """The piece and the fraction of each root."""
    if len(coefficients) < 2:
        return np.empty(0, np.intp), np.empty(0)
    # A polynomial stays between its Bernstein coefficients, which rules out most pieces.
    bounds = _to_bernstein(len(coefficients) - 1) @ coefficients
    low, high = bounds.min(axis=0), bounds.max(axis=0)
    size = high - low
    pieces = np.flatnonzero((low < 0) & (high > 0) & (size > _NEGLIGIBLE * size.max()))
    if not pieces.size:
        return pieces, np.empty(0)
    if len(coefficients) == 2:
        return pieces, -coefficients[1, pieces] / coefficients[0, pieces]
    # Each piece as a column of its own polynomial on [0, 1].
    columns = np.ascontiguousarray(coefficients[:, None, pieces])
    roots = PPoly.construct_fast(columns, np.array([0.0, 1.0]), False).roots(discontinuity=False)
    return np.repeat(pieces, [len(each) for each in roots]), np.concatenate(roots)
