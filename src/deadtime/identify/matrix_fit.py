"""Several inputs and outputs: a model for each pair, each with its own form and delay.

Each pair is a fit of one input. The other inputs' responses, and how those change with their own
parameters, stand beside it with free weights. So each such fit is also a Gauss-Newton step for all
the others, and its intervals allow for their errors.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from deadtime import plots
from deadtime.arrays import Array
from deadtime.errors import AnalysisError
from deadtime.identify.choice import (
    candidates,
    choice_report,
    chosen,
    possible,
    shows_response,
    whitened_fits,
)
from deadtime.identify.estimate import Minima, with_start
from deadtime.identify.fits import Fit, fit_of
from deadtime.identify.outliers import without_outliers
from deadtime.identify.problem import Problem
from deadtime.identify.regression import Parameter, Regression, Solution
from deadtime.identify.search import ROUGH
from deadtime.identify.shapes import FirstOrder, SecondOrder
from deadtime.model import TransferMatrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Paths = dict[int, Solution[Problem]]  # by input
type Posed = tuple[Problem, str | None, bool]

_NUDGE = 1e-5
_WIDEST = 0.3  # a half-width, as a share of the value
_ROUNDS = 2  # over the inputs, at each stage
_LEAST_OWN_SHARE = 1e-4  # of an input's variance, which the other inputs must leave unexplained


@dataclass(frozen=True, repr=False, kw_only=True)
class MatrixFit(TransferMatrix):
    """A `TransferMatrix` from `fit_model`: y = matrix(u − balance) + bias.

    `fit[i, j]` is the fit from input j to output i, or a gain of 0 if the record shows no effect.
    `balance` is 0 but for an input that is integrated. `inputs` and `outputs` hold the record by
    name, without its wild readings, and `modelled` has a column for each output.
    """

    t: Array = field(repr=False, compare=False)
    inputs: dict[str, Array] = field(repr=False, compare=False)
    outputs: dict[str, Array] = field(repr=False, compare=False)
    modelled: Array = field(repr=False, compare=False)
    bias: Array = field(repr=False, compare=False)
    balance: Array = field(repr=False, compare=False)

    @property
    def block(self) -> TransferMatrix:
        """The same model without the record."""
        rows = [[getattr(entry, "block", entry) for entry in row] for row in self.entries]
        return TransferMatrix(rows, name=self.name)

    def with_parts(self, parts: Any) -> Any:
        return self.block.with_parts(parts)

    @property
    def fits(self) -> dict[str, Fit | None]:
        """The entries by a name such as "u1 to y2", with None where there is no effect."""
        names = [f"{u} to {y}" for y in self.outputs for u in self.inputs]
        pairs = zip(names, self.parts, strict=True)
        return {name: entry if isinstance(entry, Fit) else None for name, entry in pairs}

    @property
    def residuals(self) -> Array:
        return np.column_stack([*self.outputs.values()]) - self.modelled

    @property
    def rmse(self) -> Array:
        return np.sqrt(np.nanmean(self.residuals**2, axis=0))

    @property
    def undetermined(self) -> tuple[str, ...]:
        fits = self.fits.items()
        return tuple(f"{pair}: {name}" for pair, fit in fits if fit for name in fit.undetermined)

    def as_dict(self) -> dict[str, Any]:
        """The findings as JSON can hold them. An entry with no effect is None."""
        return {
            "inputs": list(self.inputs),
            "outputs": list(self.outputs),
            "entries": self._in_rows([fit and fit.as_dict() for fit in self.fits.values()]),
            **{key: getattr(self, key).tolist() for key in ("bias", "balance", "rmse")},
            "undetermined": list(self.undetermined),
        }

    def plot(self) -> list[Axes]:
        """Draw each measured and modelled output, with its residuals, and the inputs beneath."""
        return plots.plot_matrix_fit(self)

    def __repr__(self) -> str:
        outputs = zip(self.outputs, self.rmse, self.bias, strict=True)
        lines = [f"{name}: RMSE {rmse:.4g}, bias {bias:.6g}" for name, rmse, bias in outputs]
        for pair, fit in self.fits.items():
            lines.append(
                f"\n{pair}: {fit.summary(pair=True) if fit else 'the record shows no effect'}"
            )
        return "\n".join(lines)


def fit_matrix(
    inputs: dict[str, Array],
    outputs: dict[str, Array],
    pose: Callable[[str, str], Posed],
    name: str | None,
) -> MatrixFit:
    def checked(source: str, target: str) -> Posed:
        try:
            return pose(source, target)
        except AnalysisError as error:
            raise AnalysisError(f"From {source} to {target}: {error}") from None

    posed = [[checked(source, target) for source in inputs] for target in outputs]
    records = [problem.record for problem, *_ in posed[0]]
    _require_independent(dict(zip(inputs, (problem for problem, *_ in posed[0]), strict=True)))
    rows = [_row(each) for each in posed]
    fits = [fit for row in rows for fit in row if fit]
    if not fits:
        raise AnalysisError("No output shows a response to any input. Excite them more strongly.")
    integrated = [any(map(_integrates, column)) for column in zip(*rows, strict=True)]
    before = np.array([record.u_before for record in records])
    balance = np.where(integrated, before, 0.0)
    read, modelled, levels = zip(*map(_output, rows, outputs.values(), strict=True), strict=True)
    steady = [[_steady_gain(fit) for fit in row] for row in rows]
    return MatrixFit(
        rows,
        name=name,
        t=records[0].t,
        inputs=inputs,
        outputs=dict(zip(outputs, read, strict=True)),
        modelled=np.column_stack(modelled),
        bias=levels - np.dot(steady, before - balance),
        balance=balance,
    )


def _require_independent(problems: dict[str, Problem]) -> None:
    signals = [p.source.integral(p.record.times) for p in problems.values()]
    changes = np.diff(signals).T
    for k, name in enumerate(problems):
        own, others = changes[:, k], np.delete(changes, k, axis=1)
        others = np.column_stack([np.ones(len(own)), others])
        left = own - others @ np.linalg.lstsq(others, own)[0]
        if np.var(left) < _LEAST_OWN_SHARE * np.var(own):
            raise AnalysisError(
                f"{name} only moves in step with the other inputs, so their effects cannot be "
                "told apart. Leave one out, or move them at different times."
            )


@dataclass(frozen=True)
class _Joint(Regression):
    """The sum of several inputs' responses. The first path gives the rows and the noise filter."""

    paths: tuple[Solution[Problem], ...]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [parameter for path in self.paths for parameter in path.problem.parameters]

    @property
    def target(self) -> Array:
        return self.paths[0].problem.target

    def split(self, x: Array) -> list[Array]:
        return np.split(x, np.cumsum([len(path.values) for path in self.paths]))[:-1]

    def filtered(self, x: Array, signals: Array) -> Array:
        return self.paths[0].problem.filtered(self.paths[0].x, signals)

    @cached_property
    def _signals(self) -> Callable[..., list[Array]]:
        """A slope moves one path at a time, so the others' signals are kept."""
        lead = self.paths[0].problem
        times = lead.record.times[lead.rows]

        @lru_cache(maxsize=4 * len(self.paths))
        def signals(k: int, *values: float) -> list[Array]:
            return self.paths[k].problem.signals(np.array(values), times)

        return signals

    def columns(self, x: Array) -> Array:
        each = (self._signals(k, *values) for k, values in enumerate(self.split(self.decode(x))))
        return np.array([*chain(*each), np.ones(len(self.target))])

    def scales(self, x: Array) -> Array:
        pairs = zip(self.paths, self.split(x), strict=True)
        return np.concatenate([path.problem.scales(part) for path, part in pairs])


def _jointly(paths: Paths, lead: int, tolerance: float = ROUGH) -> Paths:
    """The paths refined together. Each then has the others beside it, with their slopes."""
    order = sorted(paths, key=lambda k: k != lead)
    joint = _Joint(tuple(paths[k] for k in order))
    x = joint.solve(np.concatenate([paths[k].estimates[1:] for k in order]), tolerance).x
    parts = dict(zip(order, joint.split(x), strict=True))
    effects = {k: _effect(paths[k].problem, parts[k]) for k in order}
    return {
        k: _beside(fit.problem, effects, k).project(np.r_[parts[k], fit.x[len(parts[k]) :]])
        for k, fit in paths.items()
    }


def _beside(problem: Problem, effects: dict[int, list[Array]], own: int) -> Problem:
    return replace(problem, beside=tuple(chain(*(effects[k] for k in effects if k != own))))


def _row(posed: list[Posed]) -> list[Fit | None]:
    """The fits from every input to one output. Each starts as first order, and is then chosen."""
    problems = dict(enumerate(problem for problem, *_ in posed))
    paths: Paths = {}

    def among_others(k: int) -> Problem:
        """With only their gains free. Their slopes would let a search wander."""
        signals = {
            j: fit.problem.signals(fit.values, fit.problem.all_times) for j, fit in paths.items()
        }
        return _beside(problems[k], signals, k)

    for k in [*problems] * _ROUNDS:
        paths = _jointly(paths | {k: without_outliers(among_others(k))[0]}, k)
    tried: dict[int, list[Minima]] = {}
    turns = [*problems]
    while turns:
        k = turns.pop(0)
        _, start, known = posed[k]
        if not (start or problems[k].record.input_is_busy()):
            # First order decides: two lags could lie still at first, and then stand in for u.
            moved = with_start(without_outliers(among_others(k)), None)[0].problem.free_start
            start = "free" if moved else "steady"
        alone = whitened_fits(candidates(among_others(k), start, known))
        together = {fits[0].problem.shape: _jointly(paths | {k: fits[0]}, k) for fits in alone}
        found = possible([[each[k]] for each in together.values()])
        simple = together[FirstOrder()][k]
        (best,) = chosen([fits for fits in found if _is_warranted(fits[0], simple)])
        if shows_response(best):
            paths, tried[k] = together[best.problem.shape], found
        else:
            del paths[k]
            turns += [j for j in paths if j not in turns]  # they were chosen beside a phantom
    if paths:
        paths = _jointly(paths, [*paths][-1], ROUGH**2)
    return [
        fit_of(choice_report(problem.record, [paths[k]], tried[k], []), None)
        if k in paths
        else None
        for k, problem in problems.items()
    ]


def _is_warranted(fit: Solution[Problem], first_order: Solution[Problem]) -> bool:
    """A form other than real lags must fit far better, or have its gain and lags pinned down.

    Inputs that move at similar times leave room for two odd forms that cancel each other.
    """
    real_lags = fit.problem.shape == SecondOrder() and fit.values[1] >= 1
    if fit is first_order or real_lags or fit.cost < first_order.cost / 2:
        return True
    lags = fit.widths[1:][fit.problem.logarithmic]
    return bool(fit.widths[0] < _WIDEST * abs(fit.weights[0]) and (lags < _WIDEST).all())


def _effect(problem: Problem, x: Array) -> list[Array]:
    """A path's signals, and its forced response's slope in each parameter, all of unit size."""
    times = problem.all_times
    own = problem.signals(problem.decode(x), times)
    nudges = _NUDGE * np.eye(len(x))[[p.low < p.high for p in problem.parameters]]
    slopes = [problem.forced(problem.decode(x + nudge), times) - own[0] for nudge in nudges]
    return [signal / size for signal in (*own, *slopes) if (size := np.abs(signal).max())]


def _output(row: list[Fit | None], y: Array) -> tuple[Array, Array, float]:
    """An output without its wild readings, the model's, and its level under the first inputs."""
    forced, others, used = np.zeros(len(y)), [np.ones(len(y))], np.isfinite(y)
    for report in (fit.report for fit in row if fit):
        fit, problem = report.solution, report.solution.problem
        response, *free = problem.signals(fit.values, problem.all_times)
        forced += fit.weights[0] * problem.record.y_scale * response
        others += free
        y, used = y + 0 * report.y, used & np.isfinite(report.modelled)
    weights = np.linalg.lstsq(np.transpose(others)[used], (y - forced)[used])[0]
    return y, np.where(used, forced + weights @ others, np.nan), weights[0]


def _integrates(fit: Fit | None) -> bool:
    return fit is not None and fit.report.shape.kind == "integrating"


def _steady_gain(fit: Fit | None) -> float:
    """0 for an integrator, whose input is measured from its balance."""
    if fit is None or _integrates(fit):
        return 0.0
    return fit.parameters["gain"] * (-1 if fit.report.shape.kind == "unstable" else 1)
