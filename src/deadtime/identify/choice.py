"""Choosing the simplest form that a record supports.

Every form is fitted to the same rows, behind a noise filter of the same length. Without that
filter, slow noise would pass for a richer form.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from deadtime.identify.crossover import band, difference
from deadtime.identify.estimate import NOISE_TAPS, Minima, predicting, under_feedback, with_start
from deadtime.identify.outliers import without_outliers
from deadtime.identify.problem import Problem
from deadtime.identify.regression import Solution
from deadtime.identify.search import best_fit
from deadtime.identify.shapes import FirstOrder, Integrating, SecondOrder, Shape, Unstable
from deadtime.identify.uncertainty import ROUNDING, autoregression, whitened

FORMS: tuple[Shape, ...] = (  # from the simplest
    Integrating(),
    FirstOrder(),
    Integrating(lag=True),
    Unstable(),
    SecondOrder(),
    Integrating(lag=True, zero=True),
    Unstable(second_lag=True),
    SecondOrder(zero=True),
)
_ALIKE = 0.02  # a share of the response that no design would notice
_LONGEST_STABILISED = 2.0  # lags: no PID holds an unstable plant with more delay than this


def candidates(problem: Problem, start: str | None, between_is_known: bool) -> list[Minima]:
    """The rough minima of each form. The best at first settles the conditions for them all."""
    first = without_outliers(problem)
    rough = _searched(first[0].problem, [first])
    pilot = with_start(min(rough, key=_rough_score), start)
    settled = pilot[0].problem
    if problem.feedback or under_feedback(pilot[0]):
        between = problem.between if between_is_known else "hold"
        # Under a controller, u follows the noise and is never at rest.
        settled = replace(settled, feedback=True, between=between, free_start=start != "steady")
    if pilot[0].problem.free_start:
        rough = _searched(settled, [])
    taps = _taps(replace(min(rough, key=_rough_score)[0], problem=settled))
    found = [
        predicting(replace(settled, shape=fits[0].problem.shape), _distinct(fits), taps)
        for fits in rough
    ]
    return [fits for fits in found if _is_possible(fits[0])]


def _searched(problem: Problem, known: list[Minima]) -> list[Minima]:
    by_name = {fits[0].problem.shape.name: fits for fits in known}
    found = [by_name.get(s.name) or best_fit(replace(problem, shape=s)) for s in FORMS]
    return [kept for fits in found if (kept := [fit for fit in fits if _is_possible(fit)])]


def _distinct(fits: Minima) -> Minima:
    """Without the minima that were reached twice, or that are far worse than the best."""
    return [fits[0], *(b for a, b in pairwise(fits) if 1.01 * a.cost < b.cost < 3 * fits[0].cost)]


def _is_possible(fit: Solution[Problem]) -> bool:
    """An unstable plant that no controller could hold would have left no bounded record."""
    lag, *rest = fit.values
    return fit.problem.shape.kind != "unstable" or sum(rest) < _LONGEST_STABILISED * lag


def _rough_score(fits: Minima) -> float:
    errors = fits[0].errors
    surprises = whitened(errors, min(2, len(errors) // 10))
    return _criterion(fits[0], float(np.var(surprises)))


def _taps(best: Solution[Problem]) -> int:
    """As many as the noise needs. They use up rows, which must not be all that show one step."""
    problem = best.problem
    taps = autoregression(best.residuals)[0].shape[1] - 1
    taps = min(NOISE_TAPS if problem.feedback else taps, NOISE_TAPS, len(best.residuals) // 10)
    if len(problem.source.starts) == 2:
        return min(taps, int(problem.before_input + best.values[-1]) // 2)
    return taps


def _criterion(fit: Solution[Problem], variance: float) -> float:
    rows, unknowns = len(fit.errors), len(fit.x) + len(fit.weights)
    return float(rows * np.log(variance + ROUNDING**2) + unknowns * np.log(rows))


def score(fit: Solution[Problem]) -> float:
    """The Bayesian information criterion."""
    return _criterion(fit, fit.cost / len(fit.errors))


def chosen(found: list[Minima]) -> Minima:
    """The form with the best score, or a simpler one that acts alike up to crossover."""
    best = min((fits[0] for fits in found), key=score)
    record = best.problem.record
    w = np.geomspace(1 / (record.span * record.step), band(best)[-1], 30)
    return next(fits for fits in found if difference(fits[0], best, w) < _ALIKE)
