"""The metrics of a diagram's step response."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deadtime.analysis import between
from deadtime.checks import finite_number
from deadtime.engine import Exhausted, step_limit
from deadtime.errors import AnalysisError, DivergenceError
from deadtime.metrics.curve import Curve
from deadtime.metrics.experiment import Ending, StepTest
from deadtime.metrics.horizon import rest_tolerance
from deadtime.metrics.measure import SOLVER_ERROR, Band, measure, tail
from deadtime.metrics.result import Metrics
from deadtime.model import Block, Diagram

_MOST_STEPS = 10_000_000  # in one run; a tail that takes centuries can need billions
_LATE = 0.85  # of a run, which has been cut off a quarter later than it came to rest


def step_metrics(
    diagram: Diagram | Block,
    source: str | None = None,
    target: str | None = None,
    *,
    size: float = 1.0,
    at: Mapping[str, Any] | None = None,
    start: str = "steady",
    band: float = 0.02,
    relative_to: str | None = None,
    absolute_band: float | None = None,
    final: float | None = None,
    duration: float | None = None,
) -> Metrics:
    """How `target` answers a step in `source`, which is an input or any other signal.

    Parameters
    ----------
    diagram, source, target
        The diagram, and the names of two of its scalar signals or elements. A block needs no
        names: its input is "u" and its output "y".
    size
        The step's height. It may be negative.
    at
        The inputs' constant values before the step, such as {"r": 22.2}; 0 by default.
    start
        "steady" starts in equilibrium with those values, and "rest" from the initial states.
    band, relative_to
        The settling band is ± this share of the "change" or of the "peak" error. By default it
        is of the change, and of the peak error for a signal that returns to where it began.
    absolute_band
        The band is ± this, in the signal's unit.
    final
        The level from which errors count. By default, the one that the signal reaches.
    duration
        Measure over so many seconds. By default, the run goes on until the signal is at rest.

    Returns
    -------
    Metrics
        Settling time, overshoot, IAE and the like.

    Examples
    --------
    >>> from deadtime import Diagram, step_metrics
    >>> from deadtime.blocks import FOPDT
    >>> d = Diagram(inputs=["u"])
    >>> d["y"] = FOPDT(gain=2, lag=5, delay=1)(d["u"])
    >>> round(step_metrics(d, "u", "y").settling_time, 2)  # 1 + 5 ln 50
    20.56
    """
    rule = Band(band, relative_to, absolute_band)
    test = StepTest(*between(diagram, source, target), size, at, start)
    return StepMeter(test, rule, final, duration).metrics()


class Outline(NamedTuple):
    """What a response shows of those that differ from it only a little."""

    duration: float
    jumps: bool
    """At the step, so that its first value is not its level before."""

    @classmethod
    def of(cls, metrics: Metrics) -> Outline | None:
        """None unless it has come to rest at its final value."""
        curve, blur = metrics.curve, SOLVER_ERROR * metrics.peak_error
        # The pieces that reach into the end of the run, at their two ends.
        late = curve.coefficients[:, curve.breaks[1:] > _LATE * curve.end]
        away = abs(np.append(late[-1], late.sum(axis=0)) - metrics.final).max()
        rests, first = away < blur and metrics.iae < math.inf, curve.ends[0]
        return cls(curve.end, abs(first - metrics.initial) > blur) if rests else None


class StepMeter:
    """A step test, and how it is measured: see `step_metrics`."""

    def __init__(
        self, test: StepTest, rule: Band, final: float | None, duration: float | None
    ) -> None:
        self._test, self._rule = test, rule
        self._goal = None if final is None else finite_number("final", final)
        self._duration = None if duration is None else finite_number("duration", duration, above=0)

    def metrics(
        self, changes: Mapping[str, Any] | None = None, like: Outline | None = None
    ) -> Metrics:
        """With other parameter values. An outline saves finding how and when the response ends."""
        test, goal = self._test, self._goal
        if changes:
            test = test.on(test.diagram.with_parameters(changes))
        if like:
            curve = test.curve(like.duration)
            first, last = curve.ends
            initial = test.initial() if like.jumps else first
            level = last if goal is None else goal
        elif self._duration:
            initial, curve = test.initial(), test.curve(self._duration)
            level = _level_aimed_at(test, curve) if goal is None else goal
        else:
            try:
                with step_limit(_MOST_STEPS):
                    return _until_it_ends(test, self._rule, goal)
            except Exhausted:
                raise AnalysisError(
                    f"{test.title} has not come to rest in {_MOST_STEPS:,} steps of the solver. "
                    "Give duration= to measure over a set time."
                ) from None
        return measure(curve, initial, level, self._rule, title=test.title)


def _until_it_ends(test: StepTest, rule: Band, goal: float | None) -> Metrics:
    initial, title = test.initial(), test.title
    ending, duration, level, ripple = test.outlook()
    if ending is Ending.GROWS:
        curve = _early_part(test, duration)
        return Metrics(
            settles=False, initial=initial, note="it grows without bound", title=title, curve=curve
        )
    curve = test.curve(duration)
    metrics = measure(
        curve, initial, level if goal is None else goal, rule, title=title, blur=ripple
    )
    if ending is Ending.RIPPLES:
        metrics = replace(metrics, total_variation=math.inf)
    elif abs(metrics.final - level) <= SOLVER_ERROR * metrics.peak_error:
        return metrics
    return replace(metrics, iae=math.inf, ise=math.inf, itae=math.inf)


def _level_aimed_at(test: StepTest, curve: Curve) -> float:
    """Where a run of a set length has come to rest, or else where it is heading."""
    end = tail(curve)
    moved = np.array(curve.rough_range())
    flat = np.ptp(moved) and np.ptp(end.rough_range()) <= rest_tolerance(moved)
    if flat and not test.is_under_way(curve.end):
        return end.mean()
    equilibrium = test.equilibrium()
    return end.mean() if equilibrium is None else equilibrium


def _early_part(test: StepTest, duration: float) -> Curve:
    """As much of a growing response as fits in floating point, found by cutting to eighths."""
    while True:
        try:
            return test.curve(duration)
        except DivergenceError:
            duration /= 8
            if not duration:
                raise
