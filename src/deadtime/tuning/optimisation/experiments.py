"""What can be measured of a trial's diagram: its margins, a step response, or any function."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from deadtime.analysis import loop_transfer, margins
from deadtime.bounds import Bounds
from deadtime.checks import suggestion
from deadtime.errors import AnalysisError, DiagramError, DivergenceError
from deadtime.metrics import Band, Outline, StepMeter, StepTest, step_metrics
from deadtime.model import Diagram, compile_diagram
from deadtime.tuning.optimisation.criteria import Criterion, Figure

_FROM_FINAL = {"iae", "ise", "itae", "settling_time", "peak_error"}
_SAME_LEVEL = 1e-9  # of the step

type Levels = Mapping[str, Any] | None


class Reading(NamedTuple):
    figures: dict[str, float]
    hint: Any
    """What saves work on a trial that is like this one, or None."""
    mark: complex = math.nan
    """A number that any change of the response moves, even while its overshoot stays at 0."""


type Meter = Callable[[Mapping[str, float], Any, bool], Reading]
"""From the parameters' values, another trial's hint, and whether that trial is a hair away.

It pickles, so that it can go to other processes.
"""


class Experiment(ABC):
    """Each of its `figures` is an attribute, and a `Criterion`."""

    figures: ClassVar[tuple[str, ...]]
    rank: ClassVar[int]
    """Those that refuse an unstable trial soonest are run first."""

    def __init__(self, title: str, key: Any) -> None:
        self.title, self.key = title, key

    @abstractmethod
    def meter(self, diagram: Diagram, at: Levels, names: Collection[str], bounds: Bounds) -> Meter:
        """For the figures `names` of a diagram at an operating point."""

    def __getattr__(self, name: str) -> Criterion:
        if name not in self.figures:
            hint = suggestion("figure", name, self.figures)
            raise AttributeError(f"There is no figure {name!r}. {hint}")
        return Criterion(f"{name} {self.title}", Figure(self, name))

    def __dir__(self) -> list[str]:
        return [*self.figures]


class _Margins(Experiment):
    figures = "ms", "mt", "gain", "gain_db", "phase", "delay", "phase_frequency", "gain_frequency"
    rank = 0

    def __init__(self, signal: str, options: dict[str, Any]) -> None:
        super().__init__(f"at {signal!r}{_listed(options)}", repr((signal, options)))
        self._options = {"signal": signal, **options}

    def meter(self, diagram: Diagram, at: Levels, names: Collection[str], bounds: Bounds) -> Meter:
        compile_diagram(diagram).signal(self._options["signal"])  # a wrong name is no failed trial
        return partial(_read_margins, diagram, _at(at, self._options), names)


def _read_margins(
    diagram: Diagram, options: Any, names: Collection[str], values: Any, peaks: Any, near: bool
) -> Reading:
    diagram = diagram.with_parameters(values)
    if near and peaks:  # to first order, a peak changes as the response at its frequency does
        at_ms, at_mt = loop_transfer(diagram, **options)(1j * np.array(peaks)).tolist()
        return Reading({"ms": abs(1 / (1 + at_ms)), "mt": abs(at_mt / (1 + at_mt))}, None, at_ms)
    found = margins(diagram, **options)
    if not found.stable:
        raise AnalysisError(f"The loop at {found.signal!r} is unstable.")
    frequencies = {"ms": found.ms_frequency, "mt": found.mt_frequency}
    finite = {name: w for name, w in frequencies.items() if 0 < w < math.inf}
    peaks = [finite.get(name, 1.0) for name in frequencies]
    figures = {name: getattr(found, name) for name in names}
    hint = peaks if finite.keys() >= figures.keys() else None
    return Reading(figures, hint, complex(found.loop(1j * peaks[0])))


class _Step(Experiment):
    figures = (
        *("iae", "ise", "itae", "overshoot", "undershoot", "settling_time", "rise_time"),
        *("peak", "peak_time", "peak_error", "initial", "final", "total_variation"),
    )
    rank = 1

    def __init__(self, source: str, target: str, options: dict[str, Any]) -> None:
        title = f"of {target!r} after a step in {source!r}{_listed(options)}"
        super().__init__(title, repr((source, target, options)))
        self._signals, self._options = (source, target), options

    def step_meter(self, diagram: Diagram, at: Levels, bounds: Bounds | None = None) -> StepMeter:
        """With `bounds`, errors count from the level at which trials within them end."""
        given = (step_metrics.__kwdefaults__ or {}) | _at(at, self._options)
        test = StepTest(diagram, *self._signals, given["size"], given["at"], given["start"])
        rule = Band(given["band"], given["relative_to"], given["absolute_band"])
        final = _usual_level(test, bounds) if bounds and given["final"] is None else given["final"]
        return StepMeter(test, rule, final, given["duration"])

    def meter(self, diagram: Diagram, at: Levels, names: Collection[str], bounds: Bounds) -> Meter:
        counts_errors = "final" not in names and not _FROM_FINAL.isdisjoint(names)
        meter = self.step_meter(diagram, at, bounds if counts_errors else None)
        return partial(_read_step, meter, names)


def _usual_level(test: StepTest, bounds: Bounds) -> float | None:
    """If each trial's errors counted from its own end, a loop that did nothing would be best."""
    levels = []
    for share in (0.31, 0.67):
        with suppress(DiagramError):
            inner = test.diagram.with_parameters(bounds.named(bounds.low + share * bounds.widths))
            levels.append(test.on(inner).equilibrium())
    match levels:
        case [float(one), float(other)]:
            if math.isclose(one, other, rel_tol=1e-11, abs_tol=_SAME_LEVEL * abs(test.size)):
                return one
            raise AnalysisError(
                f"{test.title} ends at {one:.7g} in one trial and {other:.7g} in another, so their "
                "errors cannot be compared. Give step_of the level that you want as final=, with a "
                "duration=; or put a bound on its `final`."
            )
    return None


def _read_step(
    meter: StepMeter, names: Collection[str], values: Any, like: Any, near: bool
) -> Reading:
    outline = None
    with suppress(DivergenceError):
        if like:
            found = meter.metrics(values, like)
            outline = like if near else Outline.of(found)
    if not outline:
        found = meter.metrics(values)
        outline = Outline.of(found)
    if math.isnan(found.final):
        raise AnalysisError(f"{found.title} grows without bound.")
    return Reading({name: getattr(found, name) for name in names}, outline, found.ise)


class _Function(Experiment):
    figures = ("value",)
    rank = 2

    def __init__(self, function: Callable[..., float], title: str) -> None:
        super().__init__(title, id(function))
        self._function = function

    def meter(self, diagram: Diagram, at: Levels, names: Collection[str], bounds: Bounds) -> Meter:
        function = self._function if at is None else partial(self._function, at=at)
        return partial(_read_function, function, self.title, diagram)


def _read_function(function: Any, title: str, diagram: Diagram, values: Any, *_: Any) -> Reading:
    value = function(diagram.with_parameters(values))
    if not isinstance(value, Real) or isinstance(value, bool):
        raise AnalysisError(
            f"{title} returned {value!r:.60}. Return one number, and bound it outside the "
            "function, as criterion(function) <= 5."
        )
    return Reading({"value": float(value)}, None)


def _at(at: Levels, options: dict[str, Any]) -> dict[str, Any]:
    """An experiment's own levels add to those of the operating point."""
    return options if at is None else options | {"at": {**at, **(options.get("at") or {})}}


def _listed(options: dict[str, Any]) -> str:
    return f" ({', '.join(f'{k}={v!r}' for k, v in options.items())})" if options else ""


def _checked(options: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    known = function.__kwdefaults__ or {}
    for name in options.keys() - known:
        raise AnalysisError(f"There is no option {name!r}. {suggestion('option', name, known)}")
    return options


def margins_of(signal: str, **options: Any) -> Any:
    """The margins of a loop, for `optimise`. A trial in which the loop is unstable fails.

    Parameters
    ----------
    signal, options
        As for `margins`.

    Returns
    -------
    Experiment
        Its attributes `ms`, `mt`, `gain`, `gain_db`, `phase`, `delay`, `phase_frequency` (the
        crossover) and `gain_frequency` are criteria.

    Examples
    --------
    >>> from deadtime.tuning import margins_of
    >>> margins_of("u").ms <= 1.6
    ms at 'u' ≤ 1.6
    """
    return _Margins(signal, _checked(options, margins))


def step_of(source: str, target: str, **options: Any) -> Any:
    """A step response, for `optimise`. A trial in which it grows without bound fails.

    Parameters
    ----------
    source, target, options
        As for `step_metrics`.

    Returns
    -------
    Experiment
        Its attributes `iae`, `overshoot`, `settling_time` and the other metrics are criteria.

    Examples
    --------
    >>> from deadtime.tuning import step_of
    >>> step_of("r", "y").overshoot <= 5
    overshoot of 'y' after a step in 'r' ≤ 5
    """
    return _Step(source, target, _checked(options, step_metrics))


def criterion(function: Callable[..., float], name: str | None = None) -> Criterion:
    """Any number that can be worked out from a diagram, for `optimise`.

    Parameters
    ----------
    function
        From a trial's diagram to a number. If `optimise` has operating points, it gets `at=` too.
    name
        For the report; by default the function's.

    Returns
    -------
    Criterion
        A cost, or with `<=` or `>=` a constraint.

    Examples
    --------
    >>> from deadtime import transfer
    >>> from deadtime.tuning import criterion
    >>> criterion(lambda d: transfer(d, "n", "u").peak()[0], "noise gain") <= 30
    noise gain ≤ 30
    """
    if not callable(function):
        raise AnalysisError(f"function is {function!r:.60}. Give a function of the diagram.")
    name = name or getattr(inspect.unwrap(function), "__name__", type(function).__name__)
    return Criterion(name, Figure(_Function(function, name), "value"))
