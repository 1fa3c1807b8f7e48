"""Descending to a local optimum, by SciPy's sequential quadratic programming."""

import cmath
from collections.abc import Collection
from contextlib import suppress

import numpy as np
from scipy.optimize import minimize

from deadtime.arrays import Array
from deadtime.tuning.optimisation.trials import FAILED, Trial, Trials

_TOLERANCE = 2e-4
"""A round ends when the cost falls by less than this share. It aims as far inside each bound."""
_ROUGH = 2e-3  # the tolerance of a restart, which a further round refines
_DIFFERENCE = 1e-4  # of a parameter's size
_UNMOVED = 1e-8  # of a reading's mark, by that difference
_MOST_ROUNDS, _MOST_STEPS = 8, 50
_WORTH_A_ROUND = 1e-2
_RESTARTS = 0.25, 0.03  # of the way up each range


def descend(trials: Trials, start: Trial) -> None:
    """Rounds, each scaled to where the last one ended, until one gains little."""
    for count in range(_MOST_ROUNDS):
        whole = _Round(trials, start)
        end = whole.run()
        if count == 0:
            end = _restarted(trials, end, whole.unmoved)
        if not _is_better(end, start):
            return
        start = end


def _is_better(new: Trial, old: Trial) -> bool:
    if new.excess or old.excess:
        return new.excess < (1 - _WORTH_A_ROUND) * old.excess
    return new.cost < old.cost - _WORTH_A_ROUND * abs(old.cost)


def _restarted(trials: Trials, best: Trial, unmoved: list[set[int]]) -> Trial:
    """Search again, from elsewhere, the parameters that some experiment does not feel.

    Those of a feedforward or a setpoint filter are such. Their trials are quick and stable, and
    they have the most local minima.
    """
    free = np.flatnonzero([*map(bool, unmoved)])
    kept = set.intersection(*[unmoved[k] for k in free] or [set()])
    if not kept or best.error:
        return best
    bounds, values = trials.bounds, best.values.copy()
    for share in _RESTARTS:
        values[free] = (bounds.low + share * bounds.widths)[free]
        (start,) = trials.run_like(best, [values.copy()], [kept], near=False)
        if not start.error:
            end = _Round(trials, start, free, kept, _ROUGH).run()
            best = min(best, end, key=lambda trial: trial.rank)
    return best


class _Round:
    """One call of SLSQP, on the `free` parameters. The readings `kept` do not depend on them.

    The cost is 1 at the start. A parameter moves evenly while it is too small to matter, and by
    ratios beyond that, since gains and times act by ratios.
    """

    def __init__(
        self,
        trials: Trials,
        start: Trial,
        free: np.ndarray | None = None,
        kept: Collection[int] = (),
        tolerance: float = _TOLERANCE,
    ) -> None:
        self._trials, self._kept, self._tolerance = trials, kept, tolerance
        self._free = free = np.arange(len(start.values)) if free is None else free
        self._low, self._high = trials.bounds.low[free], trials.bounds.high[free]
        self._start = self._latest = self._best = start
        self._scale = abs(start.cost) or 1.0
        self.unmoved: list[set[int]] = []
        """For each parameter, the readings that it did not move at the start."""
        self._sloped, self._slopes = start, self._slopes_at(start)
        # What changes the cost or a slack by a half, or a sixth of the range if that is less.
        self._sizes = 0.5 / (np.abs(self._slopes).max(axis=0) + 3 / (self._high - self._low))
        self._x = np.arcsinh(start.values[free] / self._sizes)

    def run(self) -> Trial:
        """The best trial of the round, run again in full."""
        slacks = {
            "type": "ineq",
            "fun": lambda x: self._row(self._trial(x))[1:] - _TOLERANCE,
            "jac": lambda x: self._jacobian(x)[1:],
        }
        try:
            with suppress(_Stuck):
                minimize(
                    lambda x: self._row(self._trial(x))[0],
                    self._x,
                    jac=lambda x: self._jacobian(x)[0].copy(),
                    method="SLSQP",
                    bounds=np.arcsinh([self._low, self._high] / self._sizes).T,
                    constraints=slacks if self._start.slacks.size else (),
                    options={"ftol": self._tolerance, "maxiter": _MOST_STEPS},
                )
        finally:  # also when the trials run out
            self._best = self._trials.confirmed(self._best)
        return self._best

    def _trial(self, x: Array) -> Trial:
        if not np.array_equal(x, self._x):
            self._x, values = x.copy(), self._start.values.copy()
            values[self._free] = np.clip(np.sinh(x) * self._sizes, self._low, self._high)
            (self._latest,) = self._trials.run_like(self._sloped, [values], [self._kept], False)
            self._best = min(self._best, self._latest, key=lambda trial: trial.rank)
        return self._latest

    def _row(self, trial: Trial) -> Array:
        """The cost, and then the slacks."""
        if trial.error:
            return np.r_[FAILED, np.full(self._start.slacks.size, -1.0)]
        return np.r_[trial.cost / self._scale, trial.slacks.ravel()]

    def _jacobian(self, x: Array) -> Array:
        centre = self._trial(x)
        if centre.error:
            raise _Stuck
        if centre is not self._sloped:
            self._sloped, self._slopes = centre, self._slopes_at(centre)
        return self._slopes * self._sizes * np.cosh(x)

    def _slopes_at(self, centre: Trial) -> Array:
        bounds, free = self._trials.bounds, self._free
        steps = _DIFFERENCE * np.clip(abs(centre.values), 30 * bounds.least_sizes, bounds.widths)
        steps[centre.values + steps > bounds.high] *= -1
        rows = centre.values + np.diag(steps)[free]
        near = self._trials.run_like(centre, rows, self.unmoved or [self._kept] * len(free), True)
        self.unmoved = self.unmoved or [_unmoved(centre, trial) for trial in near]
        moved = np.array([self._row(centre if trial.error else trial) for trial in near])
        return (moved - self._row(centre)).T / steps[free]


class _Stuck(Exception):
    """SLSQP has settled on a trial that failed."""


def _unmoved(centre: Trial, near: Trial) -> set[int]:
    pairs = enumerate(zip(centre.readings, near.readings, strict=False))
    return {k for k, (old, new) in pairs if cmath.isclose(old.mark, new.mark, rel_tol=_UNMOVED)}
