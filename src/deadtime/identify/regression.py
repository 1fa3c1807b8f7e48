"""Separable least squares: target ≈ weights · columns(x). It knows no model and no record.

The weights are solved for directly, so the optimiser sees only x (variable projection). The first
weight is an estimate of interest, like the parameters in x; the others are nuisances.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import svd
from scipy.optimize import least_squares

from deadtime.arrays import Array
from deadtime.identify.uncertainty import ROUNDING, half_widths

_DIFFERENCE = 1e-6  # the change of an unknown that gives a slope
_AT_BOUND = 1e-4  # the optimiser stays strictly inside the bounds, so this near counts as on one


@dataclass(frozen=True)
class Parameter:
    """A `logarithmic` parameter is searched as its logarithm. A scale is judged by ratios."""

    name: str
    low: float
    high: float
    is_time: bool = False
    is_scale: bool = False
    logarithmic: bool = False


@dataclass(frozen=True, kw_only=True)
class Regression(ABC):
    """Its unknowns `x` are the `parameters`, and then the `taps` of a noise filter.

    With taps, the errors of a one-step prediction are minimised, which keeps the fit right when
    the columns depend on earlier noise. A `gain` holds the first weight at that value.
    """

    gain: float | None = None
    taps: int = 0

    @property
    @abstractmethod
    def parameters(self) -> list[Parameter]: ...

    @property
    @abstractmethod
    def target(self) -> Array: ...

    @abstractmethod
    def columns(self, x: Array) -> Array:
        """The signals to be weighted, one to a row."""

    @abstractmethod
    def scales(self, x: Array) -> Array:
        """Changes of the unknowns that matter about equally."""

    def models(self, points: Array, weights: Array) -> Array:
        """The weighted columns at each of several values of x."""
        return np.array([weights @ self.columns(x) for x in points])

    def differences(self, x: Array) -> Array:
        """The changes of the unknowns that give slopes."""
        return np.full(len(x), _DIFFERENCE)

    @property
    def masks(self) -> list[np.ndarray] | None:
        """If the target is several series in a row, their layout as `half_widths` takes it."""
        return None

    @cached_property
    def logarithmic(self) -> np.ndarray:
        return np.array([parameter.logarithmic for parameter in self.parameters], bool)

    def encode(self, values: Array) -> Array:
        return np.log(values, where=self.logarithmic, out=np.array(values, float))

    def decode(self, x: Array) -> Array:
        x = x[: len(self.parameters)]
        return np.exp(x, where=self.logarithmic, out=x.copy())

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        low, high = np.reshape([(p.low, p.high) for p in self.parameters], (-1, 2)).T
        unbounded = np.full(self.taps, np.inf)
        return np.r_[self.encode(low), -unbounded], np.r_[self.encode(high), unbounded]

    def filtered(self, x: Array, signals: Array) -> Array:
        """Signals along the last axis, less what the noise filter predicts of them."""
        result = signals[..., self.taps :]
        for back, tap in enumerate(x[len(self.parameters) :], 1):
            result = result - tap * signals[..., self.taps - back : -back]
        return result

    def project[P: Regression](self: P, x: Array) -> Solution[P]:
        """The best weights of the columns at `x`."""
        raw = self.columns(x)
        columns = self.filtered(x, raw)
        held = [] if self.gain is None else [self.gain]
        rest = self.filtered(x, self.target) - np.dot(held, columns[: len(held)])
        left, singular, right = svd(columns[len(held) :].T, full_matrices=False, check_finite=False)
        rank = np.count_nonzero(singular > 1e-10 * singular.max(initial=0))
        basis = left[:, :rank]
        weights = np.concatenate([held, (rest @ basis / singular[:rank]) @ right[:rank]])
        residuals = self.target - weights @ raw
        return Solution(self, x, weights, residuals, self.filtered(x, residuals), columns, basis)

    def solve[P: Regression](
        self: P, x: Array, tolerance: float = 1e-10, held: int | None = None
    ) -> Solution[P]:
        """The nearest minimum to `x`, with the unknown numbered `held` left as it is."""
        low, high = self.bounds
        start = np.clip(x, low, high)
        moving = np.flatnonzero((low < high) & (np.arange(len(x)) != held))

        @lru_cache(maxsize=1)
        def at(*part: float) -> Solution[P]:
            whole = start.copy()
            whole[moving] = part
            return self.project(whole)

        def jacobian(part: Array) -> Array:
            """Kaufman's form: the slopes at fixed weights, less what new weights would absorb."""
            here = at(*part)
            slopes = here.slopes(moving, 1).T
            return slopes - here.basis @ (here.basis.T @ slopes)

        if not len(moving):
            return at()
        found = least_squares(
            lambda part: at(*part).errors,
            start[moving],
            jacobian,
            bounds=(low[moving], high[moving]),
            x_scale=self.scales(start)[moving],
            ftol=tolerance,
            xtol=1e-10,
            gtol=1e-14,
            max_nfev=60,
        ).x
        for bound in (low[moving], high[moving]):
            found = np.where(np.abs(found - bound) < _AT_BOUND, bound, found)
        return at(*found)


@dataclass(frozen=True)
class Solution[P: Regression]:
    """`residuals` are the target less the model; `errors` and `columns` have been filtered.

    `basis` is orthonormal, and spans what other weights could fit.
    """

    problem: P
    x: Array
    weights: Array
    residuals: Array
    errors: Array
    columns: Array
    basis: Array

    @property
    def cost(self) -> float:
        return float(self.errors @ self.errors)

    @property
    def variance(self) -> float:
        """Of the errors, allowing for the unknowns that were fitted."""
        freedom = len(self.errors) - len(self.x) - len(self.weights)
        return self.cost / max(freedom, 1) + ROUNDING**2

    @property
    def values(self) -> Array:
        return self.problem.decode(self.x)

    @property
    def estimates(self) -> Array:
        """The gain, and the parameters as the optimiser has them."""
        return np.r_[self.weights[0], self.x[: len(self.problem.parameters)]]

    @property
    def moving(self) -> np.ndarray:
        """Which of `estimates` were not held by the user."""
        problem = self.problem
        return np.array([problem.gain is None, *(p.low < p.high for p in problem.parameters)])

    def slopes(self, unknowns: np.ndarray, stride: float) -> Array:
        """How the errors change with each of those unknowns, at the same weights.

        `stride` multiplies the problem's differences. Where the model fails on that side, the
        other is taken, and where it fails on both, the slope is 0.
        """
        slopes = self._one_sided(unknowns, stride)
        if (failed := ~np.isfinite(slopes.sum(axis=1))).any():
            slopes[failed] = np.nan_to_num(self._one_sided(unknowns[failed], -stride))
        return slopes

    def _one_sided(self, unknowns: np.ndarray, stride: float) -> Array:
        problem = self.problem
        changes = stride * problem.differences(self.x)[unknowns, None]
        points = self.x + changes * np.eye(len(self.x))[unknowns]
        count = np.count_nonzero(unknowns < len(problem.parameters))  # taps leave the model alone
        models = problem.models(points[:count], self.weights)
        residuals = [problem.target - model for model in models]
        residuals += [self.residuals] * (len(points) - count)
        return (
            np.array([*map(problem.filtered, points, residuals, strict=True)]) - self.errors
        ) / changes

    @cached_property
    def sensitivities(self) -> tuple[Array, Array]:
        """How the model changes with each of `estimates`, and with the other unknowns."""
        count, unknowns = len(self.problem.parameters), np.arange(len(self.x))
        slopes = -(self.slopes(unknowns, 10) + self.slopes(unknowns, -10)) / 2
        return np.r_[self.columns[:1], slopes[:count]], np.r_[self.columns[1:], slopes[count:]]

    @cached_property
    def _spreads(self) -> Array:
        wanted, others = self.sensitivities
        spreads = np.zeros((2, len(wanted)))
        spreads[:, self.moving] = half_widths(
            wanted[self.moving], others, self.errors, self.problem.masks
        )
        return spreads

    @property
    def widths(self) -> Array:
        """Half the linearised interval of each of `estimates`; 0 for one that was held."""
        return self._spreads[0]

    @property
    def allowed_rises(self) -> Array:
        """How far the cost has risen at the ends of each of those intervals."""
        return self._spreads[1]

    @cached_property
    def significance(self) -> float:
        """The gain in half-widths of its interval, were the parameters known."""
        width = half_widths(self.columns[:1], self.columns[1:], self.errors)[0][0]
        return float(abs(self.weights[0]) / width)
