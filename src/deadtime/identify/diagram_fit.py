"""`fit_diagram`: any named parameters of any diagram, fitted to logs."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deadtime import plots
from deadtime.arrays import Array
from deadtime.checks import finite_number, listing, whole_number
from deadtime.engine import Settings, changed, checked_start
from deadtime.errors import AnalysisError, DeadtimeError
from deadtime.identify.diagram_findings import Findings, findings
from deadtime.identify.diagram_problem import Rig
from deadtime.identify.diagram_record import DiagramRecord, Experiment, checked_record
from deadtime.identify.diagram_search import Choices, Minima, best_fits, held_at
from deadtime.model import Block, Diagram, as_diagram
from deadtime.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STARTS = 1000


class Trace(NamedTuple):
    """One signal in one log. `residuals` are NaN on rows that were not used."""

    log: str
    signal: str
    t: Array
    measured: Array
    modelled: Array
    residuals: Array


class DiagramFit:
    """A fitted diagram. The intervals and the findings are worked out when first asked for."""

    def __init__(self, fits: Minima, choices: Choices) -> None:
        self._fits, self._choices, problem = fits, choices, fits[0].problem
        self._rig = rig = problem.rig
        values = problem.natural(fits[0].x).clip(rig.low, rig.high)
        self.parameters: dict[str, float] = dict(zip(rig.names, values.tolist(), strict=True))
        """Each fitted value. With several logs, one's own is named as "tank.initial (log 2)"."""
        self._shared = dict(zip(rig.shared, values.tolist(), strict=False))
        self.diagrams = [diagram for diagram, _ in rig.with_values(values)]
        """For each log, the fitted diagram with that log's own values too."""
        self.diagram = changed(rig.diagram, {}, self._shared)[0]
        """The diagram with the fitted values that all logs share."""
        self.traces: list[Trace] = []
        """Each log's signals: `log`, `signal`, `t`, `measured`, `modelled` and `residuals`."""
        runs = zip(rig.records, rig.outputs(values[None]), problem.used, strict=True)
        for record, (modelled,), used in runs:
            residuals = np.where(used, record.readings - modelled, np.nan)
            for signal, *rows in zip(
                record.signals, record.readings, modelled, residuals, strict=True
            ):
                self.traces.append(Trace(record.name, signal, record.t, *rows))

    @cached_property
    def _findings(self) -> Findings:
        with one_thread():
            return findings(self._fits)

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each parameter's 95 % confidence interval, allowing for correlated residuals."""
        return dict(self._findings.intervals)

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the logs do not pin down; `notes` says why."""
        return self._findings.undetermined

    @property
    def inseparable(self) -> tuple[tuple[str, ...], ...]:
        """Groups of parameters that the logs cannot tell apart."""
        return self._findings.inseparable

    @property
    def at_bounds(self) -> tuple[str, ...]:
        """The parameters that end on a bound."""
        return self._findings.at_bounds

    @property
    def misfit(self) -> tuple[str, ...]:
        """The signals whose residuals are more than noise. If any are, distrust the intervals."""
        return self._findings.misfit

    @property
    def notes(self) -> tuple[str, ...]:
        return self._findings.notes

    def _pooled(self) -> dict[str, Array]:
        """For each signal, the readings that were used and their residuals, over all logs."""
        parts: dict[str, list[Array]] = {}
        for trace in self.traces:
            used = np.isfinite(trace.residuals)
            parts.setdefault(trace.signal, []).append(np.c_[trace.measured, trace.residuals][used])
        return {signal: np.vstack(rows).T for signal, rows in parts.items()}

    @property
    def rmse(self) -> dict[str, float]:
        """For each measured signal, in its own unit."""
        return {s: float(np.sqrt(np.mean(e**2))) for s, (_, e) in self._pooled().items()}

    @property
    def r_squared(self) -> dict[str, float]:
        """The share of each signal's variance that the diagram explains; NaN if it is constant."""
        pooled = self._pooled().items()
        return {
            s: float(1 - np.mean(e**2) / y.var()) if np.ptp(y) else math.nan for s, (y, e) in pooled
        }

    def extremes(self) -> list[dict[str, float]]:
        """The shared parameters at the ends of their intervals, for `variations=` when tuning.

        There are two sets for each, the low end first. The other values in a set are those that
        then fit best, so the logs allow it, as they do not a corner of the intervals' box.
        """
        best, rig, found = self._fits[0], self._rig, []
        with one_thread():
            for k, name in enumerate(rig.shared):
                for end in self.intervals[name]:
                    values = best.problem.natural(held_at(best, k, end).x).clip(rig.low, rig.high)
                    found.append(dict(zip(rig.shared, values.tolist(), strict=False)))
        return found

    def score(
        self,
        t: ArrayLike | Sequence[Experiment],
        inputs: Mapping[str, Any] | None = None,
        measured: Mapping[str, ArrayLike] | None = None,
        *,
        own: Mapping[str, Any] | None = None,
        start_time: float | None = None,
    ) -> DiagramFit:
        """The fitted diagram on other logs. Only the ranges in `own` are fitted to them."""
        experiments = _experiments(t, inputs, measured, own or {}, start_time)
        records = _records(self.diagram, experiments)
        constants = changed(self.diagram, {}, self._shared)[1]
        for record in records:
            for name, value in constants.items():
                record.inputs.setdefault(name, value)
        settings = self._rig.settings._replace(start_time=None)
        return _fitted(
            Rig(self.diagram, {}, records, settings), self._choices._replace(noise={}, starts=None)
        )

    def as_dict(self) -> dict[str, Any]:
        """The findings as JSON can hold them."""
        return {
            "parameters": dict(self.parameters),
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "rmse": self.rmse,
            "r_squared": {s: None if math.isnan(r) else r for s, r in self.r_squared.items()},
            "undetermined": list(self.undetermined),
            "inseparable": [*map(list, self.inseparable)],
            "at_bounds": list(self.at_bounds),
            "misfit": list(self.misfit),
            "notes": list(self.notes),
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each signal of each log, with its residuals beneath; or all of them in `ax`."""
        return plots.plot_traces(self.traces, self.diagram.name, ax)

    def __repr__(self) -> str:
        count = sum(np.isfinite(trace.residuals).sum() for trace in self.traces)
        lines = [
            f"{'Fit' if self.parameters else 'Score'} of {self.diagram.name!r} on {count} readings"
        ]
        width = max(map(len, self.parameters), default=0)
        for name, value in self.parameters.items():
            low, high = self.intervals[name]
            lines.append(f"{name:{width}}  {value:<11.5g} 95 % interval {low:.5g} to {high:.5g}")
        lines += [f"{s}: RMSE {e:.4g}, R² {self.r_squared[s]:.4f}" for s, e in self.rmse.items()]
        return "\n  ".join([*lines, *self.notes])


def fit_diagram(
    diagram: Diagram | Block,
    parameters: Mapping[str, tuple[float, float]],
    t: ArrayLike | Sequence[Experiment],
    inputs: Mapping[str, Any] | None = None,
    measured: Mapping[str, ArrayLike] | None = None,
    *,
    noise: Mapping[str, float] | None = None,
    drop_wild: bool = True,
    starts: int | None = None,
    seed: int = 0,
    progress: bool = True,
    start: str = "rest",
    start_time: float | None = None,
    tolerance: float = 1e-6,
    max_step: float = math.inf,
) -> DiagramFit:
    """Find the parameters with which a diagram's run comes closest to measured signals.

    Parameters
    ----------
    diagram
        The diagram. It may be nonlinear, and may hold the controller.
    parameters
        A range (low, high) for each "block.parameter", or for an input that is an unknown constant.
    t
        The times in seconds, which may be uneven; or for several logs, a list of `Experiment`.
    inputs
        As for `simulate`, or a column with a value for each time.
    measured
        A column for each measured signal, with NaN for a failed reading.
    noise
        Each signal's standard deviation, of which only the ratios count. By default the fit finds
        them.
    drop_wild
        Leave out spikes that the fitted diagram does not explain.
    starts
        How many local solves to run. By default they go on until they agree. 1 refines the
        diagram's present values, and searches nowhere else.
    seed
        For the points from which the solves start.
    progress
        Count the trials on a terminal once the fit has taken a second.
    start, start_time, tolerance, max_step
        As for `simulate`.

    Returns
    -------
    DiagramFit
        The values, their intervals, the fitted diagram, and what the logs leave open.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import Diagram, fit_diagram
    >>> from deadtime.blocks import ODE
    >>> drain = lambda h, outlet: -outlet * np.sqrt(h)
    >>> d = Diagram()
    >>> d["h"] = ODE(drain, initial=1, parameters={"outlet": 0.01}, name="tank")()
    >>> t = np.arange(50.0)
    >>> ranges = {"tank.outlet": (1e-4, 1), "tank.initial": (0, 10)}
    >>> fit = fit_diagram(d, ranges, t, measured={"h": (2 - 0.015 * t) ** 2})
    >>> {name: round(value, 4) for name, value in fit.parameters.items()}
    {'tank.outlet': 0.03, 'tank.initial': 4.0}
    """
    diagram = as_diagram(diagram)
    records = _records(diagram, _experiments(t, inputs, measured, {}, None))
    if not isinstance(parameters, Mapping) or not (parameters or any(r.ranges for r in records)):
        raise AnalysisError(
            f"parameters is {parameters!r:.60}. Give ranges such as {{'pipe.time': (0, 40)}}."
        )
    signals = [signal for record in records for signal in record.signals]
    if noise is not None and not (isinstance(noise, Mapping) and set(noise) == set(signals)):
        raise AnalysisError(
            f"noise is {noise!r:.60}. Give a dict with a number for each of "
            f"{listing(dict.fromkeys(signals))}."
        )
    sizes = {s: finite_number(f"noise[{s!r}]", v, above=0) for s, v in (noise or {}).items()}
    rig = Rig(
        diagram, parameters, records, Settings(start, start_time, tolerance, max_step, False, None)
    )
    count = None if starts is None else whole_number("starts", starts, 1, _MOST_STARTS)
    return _fitted(rig, Choices(sizes, drop_wild, count, whole_number("seed", seed, 0), progress))


def _fitted(rig: Rig, choices: Choices) -> DiagramFit:
    from tqdm import tqdm  # slow to load

    for record in rig.records:
        start, start_time, tolerance, max_step, *_ = rig.settings_of(record)
        checked_start(record.t, start_time, start, tolerance, max_step)
    readings = sum(np.isfinite(record.readings).sum() for record in rig.records)
    if readings < 2 * len(rig.names):
        raise AnalysisError(
            f"There are {readings} readings for {len(rig.names)} parameters. Give at least two "
            "for each."
        )
    bar = tqdm(unit=" trials", delay=1, leave=False, disable=None if choices.progress else True)
    with bar, one_thread():
        rig.on_trials = bar.update
        fit = DiagramFit(best_fits(rig, choices), choices)
    rig.on_trials = int  # a bar does not pickle
    return fit


def _experiments(t: Any, inputs: Any, measured: Any, own: Any, start_time: Any) -> list[Experiment]:
    given = [t] if isinstance(t, Experiment) else t
    if not (isinstance(given, list | tuple) and any(isinstance(x, Experiment) for x in given)):
        return [Experiment(t, inputs, measured, own, start_time=start_time)]
    extra = own or any(argument is not None for argument in (inputs, measured, start_time))
    if extra or not all(isinstance(each, Experiment) for each in given):
        raise AnalysisError("Give each log as an Experiment, with its inputs and readings in it.")
    return list(given)


def _records(diagram: Diagram, experiments: list[Experiment]) -> list[DiagramRecord]:
    names = [str(each.name or f"log {k}") for k, each in enumerate(experiments, 1)]
    if len(set(names)) < len(names):
        raise AnalysisError(f"The logs are named {listing(names)}. Give each its own name.")
    records = []
    for experiment, name in zip(experiments, names, strict=True):
        try:
            records.append(checked_record(diagram, experiment, name))
        except DeadtimeError as error:
            raise type(error)(f"In {name}: {error}" if len(names) > 1 else str(error)) from None
    return records
