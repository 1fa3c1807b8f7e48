"""What a fit cannot be trusted for. Each finding is a reason and its remedy."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deadtime.arrays import Array
from deadtime.identify.estimate import NOISE_TAPS, SURELY_DELAYED, noise_filter
from deadtime.identify.outliers import LONGEST_BURST
from deadtime.identify.problem import Problem, main_lag
from deadtime.identify.regression import Solution
from deadtime.identify.response import Input
from deadtime.identify.uncertainty import autoregression

_CLEAR_RESPONSE = 2.5  # in half-widths; well over 1, since the search tries every delay
_LEAST_EXPLAINED = 0.25  # of the variance of y that is not white noise
_LEAST_EXCITATION = 0.1  # of the surprises in u, which y must leave unexplained
_MOST_UNSEEN = 0.15  # of the response: what the record does not show, or the model misses
_MOST_DRIFT = 0.05  # of the response to a plain step
_FEWEST_AT_REST = 10  # rows from which to judge the drift
SHIFTS = np.array([-0.5, -0.2, 0.2, 0.5, 1.0, 2.0])  # of the time that the plant takes to respond
_FEW_TAPS, _BEYOND_SLOW_NOISE = 3, 40.0  # the second is a chi-squared, for the six shifts
_WIDEST_GAIN = 0.4  # the longer side of its interval, relative to the value
_WIDEST_RATIO = 3.0  # of the ends of a scale's interval
_WIDEST_SHARE = 0.3  # of the interval of a fraction


def objection(solution: Solution[Problem]) -> str | None:
    """Why nothing may be designed from the fit."""
    if _input_only_follows_output(solution):
        return (
            "u only follows y, as in a loop whose setpoint never moves, so the record shows the "
            "controller and not the plant. Move the setpoint, or test in manual"
        )
    explained = np.var(solution.problem.target) - np.var(solution.residuals)
    white = autoregression(solution.residuals)[1][0]
    structured = np.var(solution.residuals) - white
    wrong = explained < _LEAST_EXPLAINED * (explained + structured) and structured > white
    # Without its controller, a plant that is not stable runs off under the least disturbance.
    if wrong and not (solution.problem.method and solution.problem.drifts):
        return (
            "the model explains almost none of y, so its form is wrong or something other than u "
            "drives y. Check the columns, or try other forms, as fit_model does"
        )
    if solution.significance < _CLEAR_RESPONSE and not _is_plain_step(solution):
        return "y shows no clear response to u. Excite it more strongly"
    return None


def with_copies(solution: Solution[Problem], shifts: Array) -> Solution[Problem] | None:
    """The fit with copies of its response, `shifts` steps later, if they help by more than chance.

    They stand for other forms. Under feedback they would also fit the noise, so they tell nothing.
    """
    problem, x, rows = solution.problem, solution.estimates[1:], len(solution.residuals)
    if problem.feedback or rows < 10 * len(shifts):
        return None
    copies = [problem.forced(solution.values, problem.all_times - shift) for shift in shifts]
    plain = replace(problem, taps=0, noise=None)
    wider = replace(plain, beside=(*copies, *plain.beside))
    x = np.r_[x, noise_filter(wider.project(x), _FEW_TAPS)]
    now, then = (replace(each, taps=_FEW_TAPS).project(x) for each in (plain, wider))
    return then if rows * np.log(now.variance / then.variance) > _BEYOND_SLOW_NOISE else None


def structure(solution: Solution[Problem]) -> float:
    """The share of the response by which another form would fit better."""
    wider = with_copies(solution, SHIFTS * (main_lag(solution.values) + solution.values[-1]))
    if wider is None:
        return 0.0
    return float((solution.residuals - wider.residuals).std() / (_forced(solution).std() + 1e-30))


def _input_only_follows_output(solution: Solution[Problem]) -> bool:
    """Whether u is all but a function of y and the past, with no excitation of its own.

    Like every test with a noise filter, it needs ten rows for each tap.
    """
    problem, record = solution.problem, solution.problem.record
    lag, delay = main_lag(solution.values), solution.values[-1]
    # The inverse of a controller acts at once, and can fit too well for the feedback to show.
    if not (problem.feedback or (lag + delay < 1 and not record.input_is_stepwise())):
        return False
    known = np.isfinite(record.u + record.y)
    if known.sum() < 10 * NOISE_TAPS:
        return False
    u, y = (
        sliding_window_view((series - series.mean()) / series.std(), NOISE_TAPS + 1)
        for series in (record.u[known], record.y[known])
    )

    def unexplained(*regressors: Array) -> float:
        columns = np.column_stack([np.ones(len(u)), *regressors])
        return float(np.var(u[:, -1] - columns @ np.linalg.lstsq(columns, u[:, -1])[0]))

    return unexplained(u[:, :-1], y) < _LEAST_EXCITATION * unexplained(u[:, :-1])


def doubts(solution: Solution[Problem], values: Array, low: Array, high: Array) -> dict[str, str]:
    """The parameters that the record does not pin down. The arrays start with the gain and lag."""
    problem = solution.problem
    too_short = "the record ends long before y settles. Test for longer"
    too_early = "the model misses y before u moves. Record more of the rest before it"
    too_weak = "the effect is lost in the noise. Test for longer, or with larger changes of u"
    too_weak += ", or a simpler form, as fit_fopdt" if len(values) > 3 else ""
    slow = high[1] > problem.record.span / 2
    found = {}
    if solution.moving[0]:
        unsettled, missed = unsettled_share(solution), _missed_share(solution)
        wide = max(high[0] - values[0], values[0] - low[0]) > _WIDEST_GAIN * abs(values[0])
        # A quick rise can make the only rows before a step look wild.
        unread = len(problem.source.starts) == 2 and not (problem.before_input or problem.skip)
        if unsettled + missed > _MOST_UNSEEN:
            found["gain"] = too_short if unsettled > missed else too_early
        elif unread or _is_over_in_a_burst(_forced(solution)):
            found["gain"] = "the first rows cannot be told from wild ones. Record some rest first"
        elif wide and not _is_plain_step(solution):
            found["gain"] = too_weak
    for k, parameter in enumerate(problem.parameters, 1):
        name, width = parameter.name, high[k] - low[k]
        if not solution.moving[k]:
            continue
        if name == "delay":
            if width > max(main_lag(values[1:]) + values[k], 2):
                found[name] = "very different delays fit alike. Give a range with delay="
            elif values[k] == parameter.high or values[k] == parameter.low > 0:
                found[name] = "it ends at the edge of the range searched. Widen delay="
        elif not parameter.is_scale:
            if width > (abs(values[k]) if parameter.is_time else _WIDEST_SHARE):
                found[name] = too_weak
        elif high[k] > min(_WIDEST_RATIO * low[k], 0.99 * parameter.high) or (
            parameter.is_time and high[k] < 0.25  # in samples: over by the next reading
        ):
            if parameter.is_time and values[k] < 0.5:
                found[name] = "it is shorter than the sample time. Sample faster"
            elif slow and k == 1 and values[1] > problem.record.span / 4:
                found[name] = too_short
            else:
                found[name] = too_weak
    return found


def unsettled_share(solution: Solution[Problem]) -> float:
    """What is left, at the last row, of the model's response to a step where u first changes.

    That much of the gain comes from the model's form and not from the record.
    """
    problem, (*shape, delay) = solution.problem, solution.values
    if problem.shape.kind != "stable":
        return 0.0
    elapsed = problem.record.span - problem.source.starts[1] - delay
    step = Input.from_samples(np.zeros(1), np.ones(1), "hold")
    return abs(1 - problem.shape.forced(np.array(shape), step, np.array([elapsed]))[0])


def _missed_share(solution: Solution[Problem]) -> float:
    """How far the model misses y before u moves, where that stands out from its other errors.

    It does when a few rows at rest are outweighed by an inverse response that the form lacks.
    """
    before = solution.residuals[: solution.problem.before_input]
    missed = abs(before.mean()) if len(before) else 0.0
    stable = solution.problem.shape.kind == "stable"
    size = abs(solution.weights[0]) if stable else np.ptp(_forced(solution))
    return missed / size if missed > 3 * solution.residuals.std() else 0.0


def _forced(solution: Solution[Problem]) -> Array:
    """The part of y that the model puts down to u."""
    return solution.weights[0] * solution.problem.columns(solution.x)[0]


def _is_over_in_a_burst(response: Array) -> bool:
    """Whether all but a hundredth of the response lies in the first few rows."""
    later = response[min(LONGEST_BURST, len(response) // 8) :]
    return bool(np.ptp(later) < 0.01 * np.ptp(response))


def _is_plain_step(solution: Solution[Problem]) -> bool:
    """Whether y lay still until one step acted, and ended where the model does.

    Then the residuals are the form's error, such as an overshoot. The intervals take that for
    slow noise, though the gain can be read off the record.
    """
    problem, residuals = solution.problem, solution.residuals
    acts = problem.source.starts[1] + SURELY_DELAYED * solution.values[-1]
    still = residuals[problem.record.times[problem.rows] <= acts]
    if len(problem.source.starts) > 2 or len(still) < _FEWEST_AT_REST:
        return False
    # At worst, the slow part of the noise at rest goes on as a random walk.
    slow = np.var([part.mean() for part in np.array_split(still, _FEWEST_AT_REST)])
    drift = np.sqrt(slow * len(residuals) / len(still) + problem.record.rounding_variance)
    missed = abs(residuals[-len(residuals) // 10 :].mean() - still.mean())
    moved = np.ptp(_forced(solution))
    return bool(drift < _MOST_DRIFT * moved and missed < _MOST_UNSEEN * moved)
