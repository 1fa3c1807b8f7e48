"""Fitting one model form, with the choices that the record itself must settle.

Those are whether the plant started at rest, how the input ran between samples, and whether the
input was under feedback. Each choice maps a list of local minima, best first, to another.
"""

from dataclasses import replace

import numpy as np

from deadtime.arrays import Array
from deadtime.identify.outliers import without_outliers
from deadtime.identify.problem import Problem, main_lag
from deadtime.identify.profile_likelihood import interval_ends
from deadtime.identify.regression import Solution
from deadtime.identify.search import ROUGH, best_fit, minima
from deadtime.identify.uncertainty import NORMAL_QUANTILE, autoregression, whitened

type Minima = list[Solution[Problem]]

NOISE_TAPS = 10
_BRIEF, _SMALL = 0.05, 0.1  # of the record's length, and of the variance of y
SURELY_DELAYED = 0.8  # of a fitted delay, whose end may stand for small lags
_OFF_LEVEL = 4.0  # standard deviations of the residuals
_CHANCE_SAVING = 50.0  # noise variances that a free start may save on coloured noise alone
_PAST_CORNER = 1e-4  # steps
_FEWEST_KEPT = 20  # rows, when the first are left out
_BEYOND_CHANCE = 20.0  # a chi-squared that chance all but never reaches


def estimate(problem: Problem, start: str | None, between_is_known: bool) -> Minima:
    """The best fit, then its rivals. `start` is "steady", "free", or None for the record to say."""
    fits = with_start(without_outliers(problem), start)
    if under_feedback(fits[0]):
        between = problem.between if between_is_known else "hold"
        fits = predicting(replace(fits[0].problem, feedback=True, between=between), fits)
    return polished(fits, between_is_known)


def with_start(at_rest: Minima, start: str | None, any_form: bool = False) -> Minima:
    """`any_form` is whether the fit is the best of many forms, so that little error is its own."""
    if start == "steady":
        return at_rest
    best = at_rest[0]
    explained = any_form and best.variance < _SMALL**2
    if not (explained and best.problem.free_start):
        return _with_better_start(at_rest, start == "free", explained)
    skip = min(_past_delay(best), best.problem.record.span / 3)
    later = replace(best.problem, skip=skip).solve(best.x, ROUGH)
    return [later] if _closer(later, best) > 1 else at_rest


def _past_delay(fit: Solution[Problem]) -> float:
    return 1.05 * fit.values[-1] + 1  # with a margin for the delay's error


def noise_filter(fit: Solution[Problem], taps: int) -> Array:
    """The weights with which earlier residuals predict the next."""
    return -autoregression(fit.residuals, taps)[0][0, 1:]


def predicting(problem: Problem, fits: Minima, taps: int = NOISE_TAPS) -> Minima:
    """The minima of the errors of a one-step prediction, from those of the simulation's."""
    points = [np.r_[fit.estimates[1:], noise_filter(fit, taps)] for fit in fits]
    return minima(replace(problem, taps=taps), points)


def polished(fits: Minima, between_is_known: bool) -> Minima:
    fits = [fits[0].problem.solve(fits[0].x), *fits[1:]]
    return fits if between_is_known else _with_better_interpolation(fits)


def intervals(fits: Minima) -> tuple[Array, Array]:
    """The ends of each interval, widened to hold any other minimum that fits as well.

    The point just past a corner of the cost counts as one if it costs under three times the rise
    that ends an interval, and leaves some parameter twice as uncertain.
    """
    best, *rivals = fits
    margin = NORMAL_QUANTILE**2 * best.cost / len(best.errors)
    ends = interval_ends(best) + [fit.estimates for fit in rivals if fit.cost < best.cost + margin]
    # With a held input the cost has a corner at each whole step of delay, and may be flat past it.
    delay = best.values[-1]
    corner = np.ceil(delay - _PAST_CORNER) + _PAST_CORNER
    reach = min(delay + best.widths[-1] + 2 * _PAST_CORNER, best.problem.delays[1])
    if best.problem.between == "hold" and corner < reach:
        x = best.x.copy()
        x[len(best.values) - 1] = corner
        past = best.problem.project(x)
        fits_alike = past.cost - best.cost < 3 * best.allowed_rises[-1]
        if fits_alike and (past.widths > 2 * best.widths).any():
            ends += interval_ends(past)
    return np.min(ends, axis=0), np.max(ends, axis=0)


def at_ends(best: Solution[Problem], low: Array, high: Array) -> list[Array]:
    """The estimates with each in turn held at the ends of its interval, and the rest refitted."""
    problem, found = best.problem, []
    for k in np.flatnonzero(best.moving).tolist():
        for end in (low[k], high[k]):
            if k:
                x = np.r_[best.x[: k - 1], end, best.x[k:]]
                found.append(problem.solve(x, ROUGH, held=k - 1).estimates)
            else:
                found.append(replace(problem, gain=end).solve(best.x, ROUGH).estimates)
    return found


def _with_better_start(at_rest: Minima, known_to_move: bool, explained: bool) -> Minima:
    """From rest, from any state, or also without the rows that answer to unseen input.

    The search leaves out at most a third of the record, and the final fit at most half.
    """
    rest, free = at_rest[0], replace(at_rest[0].problem, free_start=True)
    record = free.record
    longest_skip = min(record.span / 2, record.times[-_FEWEST_KEPT:][0])

    # The start of a long record that is already well explained cannot hide another minimum.
    brief = free.shape.kind == "stable" and rest.values[0] + rest.values[-1] < _BRIEF * record.span
    local = brief and rest.variance < _SMALL

    def headless(fit: Solution[Problem]) -> Problem:
        # For one delay, y answers to input from before the record. Those rows pull the delay
        # short and the lag long, so the search leaves out more than the delay.
        lag, delay = main_lag(fit.values), fit.values[-1]
        generous = delay + (min(delay, 2 * lag) if local else 2 * lag)
        return replace(free, skip=min(generous, 2 / 3 * longest_skip))

    settled = (local or explained) and not known_to_move
    if settled and _closer(headless(rest).project(rest.x), rest) < 1:
        return at_rest
    moving = best_fit(free, rest.x)
    best = moving if known_to_move or _shows_motion(moving[0], rest) else at_rest
    found = best_fit(headless(moving[0]), moving[0].x)
    delay, skip = found[0].values[-1], _past_delay(found[0])
    if skip > longest_skip:
        return best
    later = minima(replace(free, skip=skip), [fit.x for fit in found])
    # If y sits at its resting level until u acts, those rows are right and they stay.
    early = record.readings[: np.searchsorted(record.times, SURELY_DELAYED * delay) + 1]
    off_level = np.abs(early - later[0].weights[1]).max() > _OFF_LEVEL * np.sqrt(later[0].variance)
    return later if off_level and _shows_motion(later[0], best[0]) else best


def _shows_motion(general: Solution[Problem], special: Solution[Problem]) -> bool:
    """Whether allowing for unseen motion makes the gain more precise, by more than chance.

    A closer fit is not enough. After a single step, a free initial state looks much like the
    response, so it absorbs the model's error and takes the gain with it. The same likeness
    inflates the gain's variance, and the fit must be closer by more than that factor. Only before
    u first changes is there no response to mistake, so motion that is found there counts in full.
    """
    forced, others = general.weights[0] * general.columns[0], general.columns[1:].T
    by_u_alone = np.sum((forced - others @ np.linalg.lstsq(others, forced)[0]) ** 2)
    by_u = max(np.var(s.weights[0] * s.columns[0]) * len(s.errors) for s in (general, special))
    before = general.problem.before_input
    found = 0.0
    if before > 1:
        missed = special.residuals[-len(general.residuals) :]
        found = before * (np.var(missed[:before]) - np.var(general.residuals[:before]))
    inflation = 1.0 if found > _CHANCE_SAVING * general.variance else by_u / (by_u_alone + 1e-30)
    return _closer(general, special) > inflation


def _closer(general: Solution[Problem], special: Solution[Problem]) -> float:
    """How many times less variance the general fit leaves, beyond what chance would give."""
    # A few rounded readings can be fitted exactly, which proves nothing.
    least = general.problem.record.rounding_variance
    ratio = special.variance / max(general.variance, least)
    return ratio / (1 + _CHANCE_SAVING / len(general.errors))


def _with_better_interpolation(fits: Minima) -> Minima:
    """Holding the input and joining it by lines differ mainly by half a step of delay."""
    best = fits[0]
    problem, x = best.problem, best.x.copy()
    held = problem.between == "hold"
    x[len(problem.parameters) - 1] += 0.5 if held else -0.5
    other = replace(problem, between="linear" if held else "hold").solve(x, ROUGH)
    order = min(NOISE_TAPS, len(other.errors) // 10)
    now, then = (np.var(whitened(s.errors, order)) + 1e-30 for s in (best, other))
    if other.cost < best.cost and len(other.errors) * np.log(now / then) > _BEYOND_CHANCE / 2:
        return [other.problem.solve(other.x)]
    return [*fits, other]


def under_feedback(solution: Solution[Problem], despite_jumps: bool = False) -> bool:
    """Whether surprises in y show in u at once or just after, as they do through a controller.

    A setpoint's jumps can drown them, unless the largest surprises in u are clipped.
    """
    record = solution.problem.record
    u = record.u[np.isfinite(record.y)][solution.problem.rows]
    known = np.isfinite(u)
    if known.sum() < 10 * NOISE_TAPS or record.input_is_stepwise() or solution.cost < 1e-9:
        return False
    in_y, in_u = (whitened(series[known], NOISE_TAPS) for series in (solution.errors, u))
    if despite_jumps:
        usual = np.quantile(np.abs(in_u), 0.8)
        in_u = in_u.clip(-usual, usual)
    products = np.array([in_y * np.roll(in_u, -later) for later in range(3)])
    return bool((products.sum(axis=1) ** 2 > _BEYOND_CHANCE * (products**2).sum(axis=1)).any())
