"""A step test on a diagram, and how long it has to run."""

import copy
import math
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from deadtime.analysis import operating_point
from deadtime.arrays import Array
from deadtime.blocks import Step
from deadtime.checks import finite_number
from deadtime.engine import Run, simulate
from deadtime.errors import AnalysisError, DivergenceError
from deadtime.metrics.curve import Curve
from deadtime.metrics.horizon import READINGS, SOLVER_NOISE, Horizon, halves, rest_tolerance
from deadtime.model import Diagram, compile_diagram
from deadtime.names import locate

_LONGER = 4.0
"""Each run is this many times as long as the one before."""
_PATIENCE = 1e9
"""The longest run, as a multiple of the length that the diagram's lags and delays suggest."""
_ENOUGH_STEPS = 20_000
"""A swing that lasts for so many steps of the solver is taken to last for ever."""
_MOST_STEPS = 2_000_000
_RUNAWAY = 1e40
"""A response of this many times the step has run away, whatever its unit."""
_ADDED = "added step"


class Ending(Enum):
    RESTS = auto()
    RIPPLES = auto()
    GROWS = auto()


class Outlook(NamedTuple):
    """How a response ends, the run that shows it, and the level that it ends at or about."""

    ending: Ending
    duration: float
    level: float = math.nan
    ripple: float = 0.0


class StepTest:
    """At t = 0, `size` is added to `source`, while the inputs otherwise stay at `at`."""

    def __init__(
        self,
        diagram: Diagram,
        source: str,
        target: str,
        size: float = 1.0,
        at: Mapping[str, Any] | None = None,
        start: str = "steady",
    ) -> None:
        self.size = finite_number("size", size)
        if not self.size:
            raise AnalysisError("size is 0, so nothing steps. Give the step's height.")
        if not isinstance(at, Mapping | None):
            raise AnalysisError(f"at is {at!r:.60}. Give the inputs' values, as {{'r': 22.2}}.")
        self.title = f"{diagram.name}: {target} after a step of {self.size:g} in {source}"
        system = compile_diagram(diagram)
        for name in (source, target):
            if len(system.signal(name)) > 1:
                raise AnalysisError(f"Signal {name!r} is a vector. Name an element: '{name}[0]'.")
        signal, part = locate(source, {name: len(bus) for name, bus in system.signals.items()})
        if signal not in diagram.inputs:
            width = len(system.signal(signal))
            step = [diagram[_ADDED] if k == part.start else 0.0 for k in range(width)]
            diagram = diagram.rewired(diagram.node_of(signal), lambda use: use + step, [_ADDED])
            source = _ADDED
        self.diagram, self.target, self._start = diagram, target, start
        self._before = dict(at or {})
        level = operating_point(Diagram(inputs=diagram.inputs), self._before)[source]
        self._after = {**self._before, source: level + self.size}
        self._inputs = {**self._before, source: Step(0.0, level, level + self.size)}

    def initial(self) -> float:
        if self._start == "steady":
            return float(operating_point(self.diagram, self._before)[self.target])
        run = simulate(self.diagram, [0.0], self._before, [self.target], start=self._start)
        return float(run[self.target][0])

    def equilibrium(self) -> float | None:
        """A level at which the target can rest after the step. It need not get there."""
        try:
            return float(operating_point(self.diagram, self._after)[self.target])
        except AnalysisError:
            return None

    def on(self, diagram: Diagram) -> StepTest:
        """The same test on a copy of its `diagram` that has other blocks or parameters."""
        twin = copy.copy(self)
        twin.diagram = diagram
        return twin

    def curve(self, duration: float) -> Curve:
        run = self._run(self.diagram, np.array([0.0, duration]), [self.target], dense=True)
        return Curve.from_ppoly(run.curve(self.target))

    def is_under_way(self, duration: float) -> bool:
        """Whether more is still to reach the target after `duration`, however flat it lies."""
        horizon = Horizon(self.diagram, self._inputs, self.target)
        return horizon.is_under_way(self._watch(horizon, duration))

    def outlook(self) -> Outlook:
        """Run for longer and longer, until it is plain how the response ends."""
        horizon = Horizon(self.diagram, self._inputs, self.target)
        equilibrium, duration = self.equilibrium(), horizon.first
        seen = None
        while True:
            try:
                run = self._watch(horizon, duration)
            except DivergenceError:  # if the target lay still, what diverged does not reach it
                return seen or Outlook(Ending.GROWS, min(horizon.usual, duration / _LONGER**4))
            last = duration > _PATIENCE * horizon.usual
            seen = self._ending(run, equilibrium, last or run.steps > _ENOUGH_STEPS, horizon.linear)
            # One flat run may have ended before anything arrived.
            moved = np.ptp(run[self.target]) > rest_tolerance(run[self.target])
            if seen and seen.ending is Ending.GROWS:
                return seen._replace(duration=min(horizon.usual, duration))
            if seen and (moved or duration > horizon.first) and not horizon.is_under_way(run):
                return seen
            if last or run.steps > _MOST_STEPS:
                break
            duration *= _LONGER
        if seen and (last or equilibrium is None):  # as behind a limit, while an integral winds up
            return seen
        earlier, late = halves(run[self.target])
        # The late half is twice as long as the earlier quarter, so a ramp moves twice as far in it.
        if last or (duration >= horizon.usual and np.ptp(late) > 1.9 * np.ptp(earlier) > 0):
            return Outlook(Ending.GROWS, horizon.usual)
        raise AnalysisError(
            f"{self.target!r}, or what feeds it, is still moving after {duration:.4g} s and "
            f"{run.steps:,} steps of the solver. Give duration= to measure over a set time."
        )

    def _ending(
        self, run: Run, equilibrium: float | None, seen_enough: bool, linear: bool
    ) -> Outlook | None:
        """How the target alone seems to end, if this run shows it."""
        y = run[self.target]
        earlier, late = halves(y)
        swing, blur = float(np.ptp(late)), rest_tolerance(y)
        if swing <= blur:
            if equilibrium is not None and abs(y[-1] - equilibrium) <= blur:
                return _resting(run.t, y, equilibrium, blur)
            # Away from the equilibrium, a flat stretch may be the start of a very slow tail.
            if seen_enough or (equilibrium is None and np.ptp(y) > blur):
                return _resting(run.t, y, float(y[-1]), blur)
        elif equilibrium is not None and _is_solver_noise(y, equilibrium):
            return _resting(run.t, y, equilibrium, rest_tolerance(y, SOLVER_NOISE))
        elif swing > _RUNAWAY * abs(self.size):
            return Outlook(Ending.GROWS, run.t[-1])
        elif seen_enough and _keeps_swinging(earlier, late):
            if swing <= 2 * np.ptp(earlier):
                return Outlook(Ending.RIPPLES, float(run.t[-1]), float(late.mean()), swing)
            if linear:  # any other swing may stop growing at a limit
                return Outlook(Ending.GROWS, run.t[-1])
        return None

    def _watch(self, horizon: Horizon, duration: float) -> Run:
        return self._run(horizon.diagram, duration * READINGS, [self.target, *horizon.probes])

    def _run(self, diagram: Diagram, t: Array, outputs: list[str], dense: bool = False) -> Run:
        return simulate(diagram, t, self._inputs, outputs, start=self._start, dense=dense)


def _resting(t: Array, y: Array, level: float, blur: float) -> Outlook:
    """The run is cut short, a quarter later than the last reading away from `level`."""
    away = np.flatnonzero(abs(y[:-1] - level) > blur)
    duration = min(1.25 * t[away[-1] + 1], t[-1]) if away.size else t[-1]
    return Outlook(Ending.RESTS, float(duration), level)


def _is_solver_noise(y: Array, level: float) -> bool:
    """Whether all that is left is a jitter about `level` within the solver's tolerance."""
    earlier, late = halves(y)
    small = np.ptp(earlier) / 2 < np.ptp(late) <= rest_tolerance(y, SOLVER_NOISE)
    return bool(small and late.min() <= level <= late.max())


def _keeps_swinging(earlier: Array, late: Array) -> bool:
    """Whether a signal swings about one level, no less widely than it did.

    The readings miss the very peaks and cut a cycle short, so the width is compared to a twentieth
    and the level to a tenth of the swing.
    """
    swing = np.ptp(late)
    return bool(swing > 0.95 * np.ptp(earlier) and abs(late.mean() - earlier.mean()) < 0.1 * swing)
