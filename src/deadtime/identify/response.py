"""The exact response of a chain of equal lags to a recorded input, at any times.

A fit needs hundreds of these, so they are closed forms and not runs of the engine. On a straight
piece of input u + mτ, the output of lag j is u + m(τ − jT) plus a deviation that decays with
Poisson weights. The deviations from corner to corner form a bidiagonal system.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

from deadtime.arrays import Array

_ONE = np.ones(1)
_DECAYED = 100.0  # lags; any later, and the arithmetic slows on numbers that underflow


@dataclass(frozen=True)
class Input:
    """Straight pieces from `starts`. The first piece is 0, and stands for all earlier time."""

    starts: Array
    values: Array
    slopes: Array

    @classmethod
    def from_samples(cls, t: Array, u: Array, between: str) -> Input:
        spans = np.diff(t)
        slopes = np.zeros(len(t))
        if between == "linear":  # rows a millionth of a step apart are a jump
            np.divide(np.diff(u), spans, out=slopes[:-1], where=spans > 1e-6)
        corners = (np.diff(u, prepend=0) != 0) | (np.diff(slopes, prepend=0) != 0)
        return cls(np.r_[t[0], t[corners]], np.r_[0, u[corners]], np.r_[0, slopes[corners]])

    @cached_property
    def corners(self) -> tuple[Array, Array, Array]:
        """The times between the starts, and the change of value and of slope at each."""
        spans = np.diff(self.starts)
        jumps = np.r_[0, np.diff(self.values) - self.slopes[:-1] * spans]
        return spans, jumps, np.diff(self.slopes, prepend=0)

    @cached_property
    def backwards(self) -> Input:
        """u(−t), less the last value of u so that it too starts from 0."""
        ends = self.values[:-1] + self.slopes[:-1] * self.corners[0] - self.values[-1]
        starts = -np.r_[self.starts[-1], self.starts[:0:-1]]
        return Input(starts, np.r_[0, ends[::-1]], np.r_[0, -self.slopes[-2::-1]])

    def locate(self, times: Array) -> tuple[NDArray, Array]:
        """The piece that holds each time, and the time since it started."""
        piece = np.maximum(np.searchsorted(self.starts, times, "right") - 1, 0)
        return piece, np.maximum(times - self.starts[piece], 0)

    def integral(self, times: Array) -> Array:
        spans = self.corners[0]
        areas = np.r_[0, np.cumsum((self.values[:-1] + self.slopes[:-1] * spans / 2) * spans)]
        piece, elapsed = self.locate(times)
        return areas[piece] + (self.values[piece] + self.slopes[piece] * elapsed / 2) * elapsed


def poisson_weights(elapsed: Array, lag: complex, count: int) -> list[NDArray]:
    """z^k e^−z / k! for k below `count`, z = elapsed/lag: how a state spreads down the chain."""
    rate = 1 / lag
    z = np.minimum(elapsed, _DECAYED / rate.real) * rate
    weights = [np.exp(-z)]
    for k in range(1, count):
        weights.append(weights[-1] * z / k)
    return weights


def lag_response(source: Input, lag: complex, times: Array) -> NDArray:
    """u/(lag s + 1) at `times`.

    A negative lag is an unstable pole. Its response from rest would multiply every error by
    e^(t/|lag|), so this is the one that stays bounded: the lag is run backwards from the end.
    """
    if lag.real > 0:
        return chain_response(source, lag, _ONE, times)
    return source.values[-1] + chain_response(source.backwards, -lag, _ONE, -times)


def chain_response(source: Input, lag: complex, mix: NDArray, times: Array) -> NDArray:
    """Σ_j mix[j] u/(lag s + 1)^(j+1) at `times`, from rest. The lag may be complex."""
    spans, jumps, kinks = source.corners
    spread = poisson_weights(spans, lag, len(mix))
    bands = np.ones((2, len(jumps)), spread[0].dtype, order="F")
    bands[1, :-1] = -spread[0]
    (solve,) = get_lapack_funcs(("tbtrs",), (bands,))
    deviations: list[NDArray] = []
    for j in range(len(mix)):
        drive = (j + 1) * lag * kinks - jumps
        for i, upstream in enumerate(deviations):
            drive[1:] += spread[j - i] * upstream[:-1]
        deviations.append(solve(bands, drive, uplo="L", diag="U")[0])

    piece, elapsed = source.locate(times)
    z = np.minimum(elapsed, _DECAYED / (1 / lag).real) * (1 / lag)
    stacked = np.array(deviations)
    total = np.zeros_like(z)
    for k in reversed(range(len(mix))):  # the Poisson weights, by Horner's rule and in place
        total *= z
        total += (mix[k:] @ stacked[: len(mix) - k] / math.factorial(k))[piece]
    total *= np.exp(-z)
    behind = lag * (mix @ np.arange(1, len(mix) + 1))
    total += (mix.sum() * source.values - behind * source.slopes)[piece]
    total += (mix.sum() * source.slopes)[piece] * elapsed
    return total
