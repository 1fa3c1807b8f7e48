"""The ranges within which named parameters are searched."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.checks import as_number
from deadtime.engine import changed
from deadtime.errors import AnalysisError, DiagramError
from deadtime.model import Diagram

MAX_PARAMETERS = 100
_JUST_INSIDE = 1e-6  # of the range
_SMALLEST = 1e-4  # of the range: sizes below this are not told apart from 0


class Bounds:
    """From {"block.parameter": (low, high)}. An end that the block refuses is moved just inside."""

    def __init__(self, diagram: Diagram, ranges: Mapping[str, Any]) -> None:
        if not isinstance(ranges, Mapping) or not 0 < len(ranges) <= MAX_PARAMETERS:
            raise AnalysisError(
                f"The parameters are {ranges!r:.60}. Give a dict of up to {MAX_PARAMETERS} ranges, "
                "such as {'pid.kp': (0, 50)}."
            )
        self.names = list(ranges)
        ends = [_accepted(diagram, name, _pair(name, given)) for name, given in ranges.items()]
        self.low, self.high = np.array(ends).T
        self.widths = self.high - self.low
        nearest = np.abs(np.clip(0, self.low, self.high))
        self.least_sizes = np.where(
            nearest > 2 * _JUST_INSIDE * self.widths, nearest, _SMALLEST * self.widths
        )
        self._warped_ends = np.arcsinh([self.low, self.high] / self.least_sizes)

    def named(self, values: Array) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def spread(self, count: int, seed: int = 0) -> Array:
        """Rows of values, each as likely to be even over its range as over its decades."""
        from scipy.stats import qmc

        shares, kinds = np.split(qmc.Halton(2 * len(self.names), rng=seed).random(count), 2, axis=1)
        return np.where(kinds < 0.5, self.low + shares * self.widths, self.from_shares(shares))

    def from_shares(self, shares: Array) -> Array:
        """From 0 to 1 across each range, in even steps of the size's logarithm."""
        first, last = self._warped_ends
        values = self.least_sizes * np.sinh(first + shares * (last - first))
        return np.clip(values, self.low, self.high)

    def to_shares(self, values: Array) -> Array:
        first, last = self._warped_ends
        return np.clip((np.arcsinh(values / self.least_sizes) - first) / (last - first), 0, 1)


def _pair(name: str, given: Any) -> tuple[float, float]:
    ends = [*map(as_number, given)] if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not -math.inf < ends[0] < ends[1] < math.inf:
        raise AnalysisError(
            f"The range of {name!r} is {given!r:.60}. Give two finite numbers, the lower first."
        )
    return ends[0], ends[1]


def _accepted(diagram: Diagram, name: str, ends: tuple[float, float]) -> list[float]:
    accepted, refused = list(ends), 0
    for k, (end, other) in enumerate((ends, ends[::-1])):
        try:
            changed(diagram, {}, {name: end})
        except DiagramError:
            accepted[k] += _JUST_INSIDE * (other - end)
            refused += 1
    if refused == 2:  # a wrong name, unless the middle will do
        changed(diagram, {}, {name: sum(ends) / 2})
    return accepted
