"""Finding wild readings: dropouts, spikes, error codes and a stale first row."""

import numpy as np
from scipy.ndimage import median_filter

from deadtime.arrays import Array
from deadtime.identify.problem import Problem
from deadtime.identify.record import resolution
from deadtime.identify.regression import Solution
from deadtime.identify.search import best_fit

LONGEST_BURST = 7  # rows that the running median passes over
_USUAL_CHANGES = 8.0  # for white noise, about as many standard deviations
_LEAST_SHARE = 0.05  # of the signal's range; a few smaller errors cannot move a fit
_CLEARLY_LESS = 0.8  # a ratio of costs
_ROUNDS = 3


def without_outliers(problem: Problem) -> list[Solution[Problem]]:
    """Rough fits, best first, to the record less the spikes that the model cannot explain.

    A spike alone is no proof, since a pulse of u makes one too. So it is judged against a fit, and
    again against the next, because a very wild reading spoils the first.
    """
    record = problem.record
    wild_u, wild_y = np.zeros((2, len(record.t)), bool)
    fits = best_fit(problem)
    for _ in range(_ROUNDS):
        best = fits[0]
        scaled = best.problem.record
        forced = best.problem.forced(best.values, problem.all_times)
        beside = best.weights[2 : 2 + len(problem.beside)]
        expected = np.r_[best.weights[0], beside] @ np.array([forced, *problem.beside])
        found = spikes(record.y, scaled.y_scale * expected)
        if (found == wild_y).all():
            break
        wild_y = found
        fits = best_fit(problem.on(record.without(wild_u, wild_y)))

    wild_u = spikes(record.u, np.zeros(len(record.u)))
    # A known controller's kicks are real.
    if (
        wild_u.any()
        and not problem.feedback
        and np.nanmax(record.u[~wild_u]) > np.nanmin(record.u[~wild_u])
    ):
        others = best_fit(problem.on(record.without(wild_u, wild_y)))
        if others[0].cost < _CLEARLY_LESS * fits[0].cost:  # y did not answer to those spikes
            return others
    return fits


def spikes(readings: Array, expected: Array) -> np.ndarray:
    """Rows at which both the readings and their residuals leave their running median (Hampel)."""
    known = np.isfinite(readings)
    series, residuals = readings[known], (readings - expected)[known]
    window = 2 * min(LONGEST_BURST, len(series) // 8) + 1

    def running_median(values: Array) -> Array:
        return median_filter(values, window, mode="mirror")

    def usual_change(values: Array) -> Array:
        changes = np.abs(np.diff(values))
        return np.maximum(running_median(np.r_[changes, changes[-1]]), np.median(changes))

    smooth = running_median(series)
    noise = _USUAL_CHANGES * np.minimum(usual_change(series), usual_change(residuals))
    limit = np.maximum(noise, max(_LEAST_SHARE * np.ptp(smooth), 2 * resolution(series)))
    height, unexplained = np.abs(series - smooth), np.abs(residuals - running_median(residuals))
    spikes = np.zeros(len(readings), bool)
    spikes[known] = (height > limit) & (unexplained > np.maximum(limit, height / 2))
    return spikes
