"""Which trials to run: a spread over the ranges, evolution if need be, and then a descent."""

from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from deadtime.arrays import Array
from deadtime.tuning.optimisation.trials import FAILED, Trial, Trials

_SPREAD = 3  # trials for each parameter
_LONGEST_SPREAD = 256  # for each parameter, while every trial fails
_SHRUNK = 1e-1, 1e-2, 1e-3, 1e-4
_POPULATION, _FEWEST = 10, 24  # for each parameter, and in all
_GENERATIONS = 60
_ALIKE = 1e-2  # a population whose costs differ by this share has converged


def spread(trials: Trials, present: Array | None) -> list[Trial]:
    """The present values, and then others until one meets the constraints or enough have run."""
    found = [] if present is None else trials.run([present])
    if not trials.best.excess:
        return found
    bounds = trials.bounds
    first = _SPREAD * len(bounds.names) + 1
    rows = bounds.spread(_LONGEST_SPREAD * len(bounds.names))
    # Most loops are stable if all their gains are small, so every other further row is shrunk.
    least, further = np.clip(0, bounds.low, bounds.high), rows[first::2]
    further[:] = least + (further - least) * np.resize(_SHRUNK, (len(further), 1))
    found = found or trials.run(rows[:1])
    while trials.best.excess and len(found) < (len(rows) if trials.best.error else first):
        found += trials.run(rows[len(found) : 2 * len(found)])
    return found


def evolve(trials: Trials, found: list[Trial]) -> None:
    """Differential evolution, which needs no slopes and looks over the whole of the ranges."""
    bounds = trials.bounds
    size = max(_POPULATION * len(bounds.names), _FEWEST)
    found = sorted(found + trials.run(bounds.spread(2 * size, seed=1)), key=lambda each: each.rank)
    scale = abs(found[0].cost) or 1.0

    def fitness(shares: Array) -> Array:
        """Any trial that meets the constraints beats any that does not."""
        rows = bounds.from_shares(shares.T)
        tried = trials.run_like(trials.best, rows, [()] * len(rows), near=False)
        trials.confirmed(min(tried, key=lambda trial: trial.rank))
        excess, cost = np.transpose([trial.rank for trial in tried])
        return np.where(excess > 0, FAILED + np.minimum(excess, FAILED), np.arcsinh(cost / scale))

    def converged(intermediate_result: Any) -> bool:
        better = np.sort(intermediate_result.population_energies)[: size // 2]
        return bool(np.ptp(better) < _ALIKE and better[0] < FAILED)

    differential_evolution(
        fitness,
        [(0, 1)] * len(bounds.names),
        init=bounds.to_shares(np.array([trial.values for trial in found[:size]])),
        strategy="randtobest1bin",
        recombination=0.9,
        maxiter=_GENERATIONS,
        tol=0,
        callback=converged,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=0,
    )
