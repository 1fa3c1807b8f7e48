"""Choosing the simplest form that a record supports.

Every form is fitted to the same rows, behind a noise filter of the same length. Without that
filter, slow noise would pass for a richer form.
"""

import math
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import numpy as np

from deadtime.arrays import Array
from deadtime.identify.crossover import band, difference, is_unexcited, misfit, spread
from deadtime.identify.diagnosis import unsettled_share
from deadtime.identify.estimate import (
    NOISE_TAPS,
    Minima,
    noise_filter,
    predicting,
    under_feedback,
    with_start,
)
from deadtime.identify.outliers import without_outliers
from deadtime.identify.problem import Problem
from deadtime.identify.record import Record
from deadtime.identify.regression import Solution
from deadtime.identify.report import Report, Rival, report_on
from deadtime.identify.search import ROUGH, minima, starting_points
from deadtime.identify.shapes import FirstOrder, Integrating, SecondOrder, Shape, Unstable
from deadtime.identify.uncertainty import NORMAL_QUANTILE, ROUNDING, autoregression, whitened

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
_RICHER: dict[Shape, Shape] = {  # by a lag or a zero that could hide in the delay
    FirstOrder(): SecondOrder(),
    SecondOrder(): SecondOrder(zero=True),
    Integrating(): Integrating(lag=True),
    Integrating(lag=True): Integrating(lag=True, zero=True),
    Unstable(): Unstable(second_lag=True),
}
_GLANCE = 0.003  # a relative change of the cost that is enough to rank forms
_CLOSE = 6.0  # a gap in score up to which a rival may well be right: odds of 20 to 1
_SETTLED = 0.15  # of a step response, still to come at the end of the record
_SHORTER_DELAYS = 0.6, 0.0  # shares of the fitted delay
_TRUSTED = 0.1  # the uncertainty near crossover from which a fit is flagged
_FAR_CLOSER = 0.5  # a ratio of two fits' RMSEs that noise does not explain
_ALIKE = 0.02  # a share of the response that no design would notice
_CONTROLLER_DELAY = 2.0  # steps, for sampling and for a little margin
_LONGEST_STABILISED = 2.0  # lags: no PID holds an unstable plant with more delay than this


def candidates(problem: Problem, start: str | None, between_is_known: bool) -> list[Minima]:
    """The rough minima of each form's simulation error, under the conditions that suit the best."""
    start = start or ("free" if problem.record.input_is_busy() else None)
    problem = replace(problem, free_start=start == "free")
    first = without_outliers(problem)
    rough = _searched(first[0].problem, first)
    pilot = with_start(_leaders(rough)[0], start, any_form=True)
    settled = pilot[0].problem
    if not settled.feedback and under_feedback(pilot[0], despite_jumps=True):
        between = settled.between if between_is_known else "hold"
        settled = replace(settled, feedback=True, between=between)
    conditions = attrgetter("free_start", "skip", "feedback")
    if conditions(settled) != conditions(problem):
        return _searched(settled, minima(settled, [fit.x for fit in pilot]))
    return rough


def _searched(problem: Problem, known: Minima) -> list[Minima]:
    """Each form from its most promising start, and the leading ones from their others too."""
    found, untried = {known[0].problem.shape: known}, {}
    for shape in FORMS:
        if shape not in found:
            posed = replace(problem, shape=shape)
            point, *untried[shape] = starting_points(posed)
            found[shape] = [posed.solve(point, _GLANCE)]
    leaders = [fits[0].problem.shape for fits in _leaders([*found.values()])[:2]]
    for shape in untried.keys() & {*leaders, FORMS[-1]}:
        (fit,) = found[shape]
        found[shape] = minima(fit.problem, [fit.x, *untried[shape]])
    return possible([found[shape] for shape in FORMS])


def whitened_fits(rough: list[Minima], problem: Problem | None = None) -> list[Minima]:
    """Each form behind a noise filter, on the conditions of `problem` if it is given."""
    leader = _leaders(rough)[0][0]
    problem = replace(problem or leader.problem, shape=leader.problem.shape, taps=0, noise=None)
    if problem.feedback:
        return _refitted(rough, problem, min(NOISE_TAPS, len(leader.residuals) // 10))
    leader = problem.solve(leader.estimates[1:], ROUGH)
    taps = _taps(leader)
    found = _refitted(rough, replace(problem, noise=noise_filter(leader, taps)), taps)
    # Where the forms' error outweighs the noise, the filter stresses frequencies that no loop uses.
    w = band(leader)
    if not problem.beside and (missed := misfit(best_of(found), w)) > _TRUSTED / 2:
        unfiltered = _refitted(rough, problem, 0)
        if misfit(best_of(unfiltered), w) < min(missed, _TRUSTED):
            return unfiltered
    return found


def _refitted(rough: list[Minima], problem: Problem, taps: int) -> list[Minima]:
    found: dict[Shape, Minima] = {}
    for fits in rough:
        shape = fits[0].problem.shape
        posed = replace(problem, shape=shape)
        found[shape] = predicting(posed, _distinct(fits), taps)
    for plain, rich in _RICHER.items():
        if getattr(rich, "zero", False) and {plain, rich} <= found.keys():
            found[rich] = _with_small_zero(found[rich], found[plain][0])
    return possible([*found.values()])


def _with_small_zero(fits: Minima, plain: Solution[Problem]) -> Minima:
    """Also from the fit without a zero, whose delay may hide a slight inverse response."""
    problem, at = fits[0].problem, len(plain.values) - 1
    lead = -min(plain.values[0], plain.values[-1]) / 2
    inverse = np.insert(plain.x, at, lead)
    inverse[at + 1] += lead
    more = [problem.project(np.insert(plain.x, at, 0.0)), problem.solve(inverse, ROUGH)]
    return sorted([*fits, *more], key=lambda fit: fit.cost)


def possible(found: list[Minima]) -> list[Minima]:
    return [kept for fits in found if (kept := [fit for fit in fits if _is_possible(fit)])]


def _distinct(fits: Minima) -> Minima:
    """Without the minima that were reached twice, or that are far worse than the best."""
    return [fits[0], *(b for a, b in pairwise(fits) if 1.01 * a.cost < b.cost < 3 * fits[0].cost)]


def _is_possible(fit: Solution[Problem]) -> bool:
    """Whether the record is long enough to show what the form claims.

    An unstable plant must also be one that a controller could hold. Otherwise its bounded response
    stands in for lags or a delay.
    """
    kind, span, (*times, delay) = fit.problem.shape.kind, fit.problem.record.span, fit.values
    if fit.problem.shape == SecondOrder(zero=True):  # else a pole and the zero pass for a drift
        return 2 * times[0] * times[1] < span / 2
    if kind == "stable" or not times:
        return True
    held = (
        kind == "integrating"
        or delay + _CONTROLLER_DELAY + sum(times[1:]) < _LONGEST_STABILISED * times[0]
    )
    return held and times[0] < span / 2


def _contenders(found: list[Minima]) -> list[Minima]:
    """Without fits that miss most of y while another explains it.

    A noise filter can predict a steady cycle with no plant at all. A plant that only its controller
    keeps from running off is not judged by its simulation.
    """
    fits = [levelled(fits[0]) for fits in found]
    missed = [np.var(fit.residuals) / np.var(fit.problem.target) for fit in fits]
    return [
        each
        for each, fit, share in zip(found, fits, missed, strict=True)
        if share < max(0.5, 2 * min(missed)) or (fit.problem.method and fit.problem.drifts)
    ]


def _leaders(rough: list[Minima]) -> list[Minima]:
    """From best to worst, by what a short noise filter cannot predict."""

    def rough_score(fits: Minima) -> float:
        errors = fits[0].errors
        return _criterion(fits[0], float(np.var(whitened(errors, min(2, len(errors) // 10)))))

    return sorted(_contenders(rough), key=rough_score)


def _taps(best: Solution[Problem]) -> int:
    """As many as the noise needs. They use up rows, which must not be all that show one step."""
    problem = best.problem
    taps = autoregression(best.residuals)[0].shape[1] - 1
    taps = min(taps, NOISE_TAPS)
    if len(problem.source.starts) == 2:
        return min(taps, int(problem.before_input + best.values[-1]) // 2)
    return taps


def levelled(fit: Solution[Problem]) -> Solution[Problem]:
    """With the level and initial state that suit the simulation. A noise filter hides them."""
    plain = replace(fit.problem, gain=fit.weights[0], taps=0, noise=None).project(fit.estimates[1:])
    return replace(fit, weights=plain.weights, residuals=plain.residuals)


def _criterion(fit: Solution[Problem], variance: float) -> float:
    rows, unknowns = len(fit.errors), len(fit.x) + (fit.problem.shape.kind == "unstable")
    return float(rows * np.log(variance + ROUNDING**2) + unknowns * np.log(rows))


def score(fit: Solution[Problem]) -> float:
    """The Bayesian information criterion."""
    return _criterion(fit, fit.cost / len(fit.errors))


def shows_response(fit: Solution[Problem]) -> bool:
    """Whether the fit beats no response at all, which has no parameters."""
    none = replace(fit.problem, gain=0.0).project(fit.x)
    return score(fit) + _CLOSE < score(none) - len(fit.estimates) * np.log(len(fit.errors))


def best_of(found: list[Minima]) -> Solution[Problem]:
    return min((fits[0] for fits in _contenders(found)), key=score)


def chosen(found: list[Minima]) -> Minima:
    """The form with the best score, or a simpler one that acts alike up to crossover.

    An integrator has one parameter less than a lag, but is no simpler than one that is seen to end.
    """
    best = best_of(found)
    allowance = np.log(len(best.errors)) * (best.problem.shape.kind == "integrating")
    settling = [fit for fit, *_ in _contenders(found) if _settles(fit)]
    best = min([best, *settling], key=lambda fit: score(fit) + allowance * (fit is best))
    record = best.problem.record
    w = np.geomspace(1 / (record.span * record.step), band(best)[-1], 30)
    return next(fits for fits in found if difference(fits[0], best, w) < _ALIKE)


def _hidden(richer: Solution[Problem], best: Solution[Problem], w: Array) -> float:
    """How far the response could move, were part of the delay a lag or a zero lost in the noise.

    The richer form is refitted with less delay. Its slopes would not tell: to first order, a small
    lag is a delay.
    """
    problem, at, probe = richer.problem, len(richer.values) - 1, richer
    for share in _SHORTER_DELAYS:
        x = probe.x.copy()
        x[at] = share * best.values[-1]
        probe = problem.solve(x, ROUGH, held=at)
        if (rise := score(probe) - score(richer)) > NORMAL_QUANTILE**2:
            return difference(probe, best, w) * NORMAL_QUANTILE / math.sqrt(rise)
    return difference(probe, best, w)


def _settles(fit: Solution[Problem]) -> bool:
    return fit.problem.shape.kind == "stable" and unsettled_share(fit) < _SETTLED


def _rmse(fit: Solution[Problem]) -> float:
    return float(fit.residuals.std() * fit.problem.record.y_scale)


def choice_report(
    given: Record, fits: Minima, found: list[Minima], rough: list[Minima], *remarks: str
) -> Report:
    """The report on the chosen `fits`, with their rivals and the doubt near crossover.

    `rough` has the fits that no noise filter weighted.
    """
    best, w = levelled(fits[0]), band(fits[0])
    shape, least = best.problem.shape, min(score(each[0]) for each in found)
    tried = sorted((each[0] for each in found), key=lambda f: (f.problem.shape != shape, score(f)))
    rivals = tuple(
        Rival(
            fit.problem.shape.name,
            fit.problem.block(fit.estimates),
            _rmse(fit),
            score(each) - least,
            difference(fit, best, w),
        )
        for each, fit in zip(tried, [best, *map(levelled, tried[1:])], strict=True)
    )
    report = report_on(given, [best, *fits[1:]], *remarks)
    # Another minimum of the same form, or the other way of joining the samples of u.
    twins = [fit for fit in fits[1:] if score(fit) < score(best) + _CLOSE]
    apart = [difference(fit, best, w) for fit in twins]
    apart += [rival.difference for rival in rivals if rival.score < _CLOSE]
    hidden = [_hidden(fit, best, w) for fit in tried if fit.problem.shape == _RICHER.get(shape)]
    noise = max([math.hypot(spread(best, w), *hidden), *apart])
    # A noise filter can take a slow error of the form for noise.
    closer = [fit for fit, *_ in rough if _rmse(fit) < _FAR_CLOSER * _rmse(best)]
    wrong = max([misfit(best, w), *(difference(fit, best, w) for fit in closer if _settles(fit))])
    report = replace(report, rivals=rivals, uncertainty=noise + wrong)
    why = "Test for longer, or with larger and quicker changes of u"
    if wrong > noise:
        why = "No form fits it well. Leave wide margins, or fit your own model with fit_diagram"
    note = (
        f"The response near crossover, at {w[-1]:.3g} rad/s, may be {noise + wrong:.0%} off. {why}."
    )
    if noise + wrong < _TRUSTED and not report.objection:
        if not is_unexcited(best, w):
            return report
        note = (
            f"u holds nothing as slow as {2 * w[0]:.3g} rad/s, so the response below that is "
            "extrapolated. Add a step, or longer pulses."
        )
    notes = report.notes if report.objection else (note, *report.notes)
    return replace(report, undetermined=(*report.undetermined, "crossover"), notes=notes)
