"""What a fit rests on, in the user's units: values, intervals, and what stays undetermined."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array
from deadtime.checks import as_number, check_choice
from deadtime.errors import AnalysisError
from deadtime.identify.diagnosis import doubts, objection
from deadtime.identify.estimate import Minima, at_ends, intervals
from deadtime.identify.problem import Problem
from deadtime.identify.record import Record, make_record
from deadtime.identify.regression import Solution
from deadtime.identify.shapes import Shape
from deadtime.model import RationalBlock

Interval = tuple[float, float]
_LATEST_DELAY = 0.9  # of the time from the input's first change to the end


@dataclass(frozen=True)
class Rival:
    """A form that was tried.

    `score` is its Bayesian information criterion less the best one's. `difference` is how far its
    response is from the chosen model's near crossover, as a share of that.
    """

    form: str
    block: RationalBlock
    rmse: float
    score: float
    difference: float


@dataclass(frozen=True, eq=False)
class Report:
    """The record, the model's output on it (NaN on rows not used), and the findings.

    `wild` marks the rows whose u or y was taken for wild, and is now NaN. `objection` is why
    nothing may be designed from the fit, if that is so. `ends` are those of the intervals of
    the `solution`'s estimates.
    """

    t: Array
    u: Array
    y: Array
    modelled: Array
    wild: np.ndarray
    between: str
    start: str
    bias: float
    balance: float
    values: dict[str, float]
    intervals: dict[str, Interval]
    times: frozenset[str]
    undetermined: tuple[str, ...]
    notes: tuple[str, ...]
    objection: str | None
    solution: Solution[Problem] = field(repr=False)
    ends: tuple[Array, Array] = field(repr=False)
    rivals: tuple[Rival, ...] = ()
    uncertainty: float | None = None

    @property
    def shape(self) -> Shape:
        return self.solution.problem.shape

    def extremes(self) -> list[RationalBlock]:
        return [self.solution.problem.block(each) for each in at_ends(self.solution, *self.ends)]


def pose(
    shape: Shape,
    t: ArrayLike,
    u: ArrayLike,
    y: ArrayLike,
    gain: float | None,
    delay: float | Interval | None,
    between: str | None,
    start: str | None,
    u_before: float | None,
) -> tuple[Problem, str | None, bool]:
    """The checked problem, how it starts if that is known, and whether its `between` is."""
    check_choice("between", between, "hold", "linear", None)
    check_choice("start", start, "steady", "free", None)
    if gain is not None and not 0 < abs(as_number(gain)) < math.inf:
        raise AnalysisError(f"gain is {gain!r}. Give a number other than 0, or leave it out.")
    record = make_record(t, u, y, u_before)
    between = between or ("hold" if record.input_is_stepwise() else None)
    problem = Problem(
        record,
        shape,
        between or "linear",
        _delay_range(record, delay),
        gain=None if gain is None else gain * record.u_scale / record.y_scale,
    )
    return problem, start or (None if u_before is None else "steady"), between is not None


def _delay_range(record: Record, delay: float | Interval | None) -> Interval:
    seen = record.span - record.input("hold").starts[1]
    if delay is None:
        return 0.0, _LATEST_DELAY * seen
    ends = [as_number(end) for end in (delay if isinstance(delay, tuple | list) else [delay] * 2)]
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] or ends[0] >= seen * record.step:
        raise AnalysisError(
            f"delay is {delay!r}. Give seconds or a (shortest, longest) pair, from 0 to the "
            f"{seen * record.step:g} s that the record runs after the input first changes."
        )
    return ends[0] / record.step, min(ends[1] / record.step, seen)


def report_on(given: Record, fits: Minima, *remarks: str) -> Report:
    """The findings in the user's units. `given` is the record with its wild readings."""
    solution = fits[0]
    problem, record = solution.problem, solution.problem.record
    names, units, ends = problem.names, problem.units, intervals(fits)
    values, low, high = map(problem.natural, (solution.estimates, *ends))
    fault = objection(solution)
    estimated = [name for name, moving in zip(names, solution.moving, strict=True) if moving]
    reasons = dict.fromkeys(estimated, fault) if fault else doubts(solution, values, low, high)
    for k, parameter in enumerate(problem.parameters, 1):
        if parameter.is_scale:  # the limits of the search say nothing about the plant
            low[k] = 0.0 if low[k] < 1.01 * parameter.low else low[k]
            high[k] = math.inf if high[k] > 0.99 * parameter.high else high[k]
    if high[1] == math.inf and solution.moving[0]:  # an endless lag has any gain above some least
        (high if values[0] > 0 else low)[0] = math.copysign(math.inf, values[0])

    residuals = solution.residuals
    used = np.flatnonzero(np.isfinite(record.y))[problem.rows]
    modelled = np.full(len(record.t), np.nan)
    modelled[used] = record.y[used] - (residuals - residuals.mean()) * record.y_scale
    level = record.y[np.isfinite(record.y)].mean()
    level += (solution.weights[1] + residuals.mean()) * record.y_scale
    bias, balance = level - values[0] * units[0] * record.u_before, 0.0
    if problem.shape.kind == "unstable":  # its steady gain is −gain
        bias = 2 * level - bias
    elif problem.shape.kind == "integrating":
        modes = solution.weights[1 + len(problem.fixed) :]
        drift = modes[0] / np.ptp(record.times[problem.rows]) if len(modes) else 0.0
        bias = level - drift * record.times[problem.rows][0] * record.y_scale
        balance = record.u_before - drift / values[0] * record.u_scale
    return Report(
        record.t,
        record.u,
        record.y,
        modelled,
        np.isnan(record.u + record.y) & np.isfinite(given.u + given.y),
        problem.between,
        "free" if problem.free_start else "steady",
        bias=float(bias),
        balance=float(balance),
        values=dict(zip(names, (values * units).tolist(), strict=True)),
        intervals={
            name: (float(a), float(b))
            for name, a, b in zip(names, low * units, high * units, strict=True)
        },
        times=frozenset(parameter.name for parameter in problem.parameters if parameter.is_time),
        undetermined=tuple(name for name in names if name in reasons),
        notes=(*_statements(reasons), *remarks, *_circumstances(problem, given)),
        objection=fault,
        solution=solution,
        ends=ends,
    )


def _statements(reasons: dict[str, str]) -> list[str]:
    return [
        f"The data cannot determine {' or '.join(n for n in reasons if reasons[n] == why)}: {why}."
        for why in dict.fromkeys(reasons.values())
    ]


def _circumstances(problem: Problem, given: Record) -> list[str]:
    notes = [problem.method] if problem.method else []
    if problem.skip:
        notes.append(
            f"The first {problem.skip * problem.record.step:.3g} s are left out: y there answers "
            "to input from before the record."
        )
    for name, read, used, action in [
        ("u", given.u, problem.record.u, "it is carried across them from its neighbours"),
        ("y", given.y, problem.record.y, "they are left out"),
    ]:
        if missing := np.isnan(read).sum():
            notes.append(f"{name} has no reading in {missing} of {len(read)} rows; {action}.")
        if len(wild := np.flatnonzero(np.isfinite(read) & np.isnan(used))):
            notes.append(
                f"{name} has a wild reading in {len(wild)} of {len(read)} rows, first "
                f"{read[wild[0]]:g} at {given.t[wild[0]]:.8g} s; {action}."
            )
    return notes
