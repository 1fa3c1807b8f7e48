"""Scoring a set of gains by simulation."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from deadtime.arrays import Array
from deadtime.blocks import PID
from deadtime.errors import AnalysisError, DivergenceError
from deadtime.metrics import Metrics, StepTest, step_metrics
from deadtime.tuning.affine import AffineLoop
from deadtime.tuning.pid_loop import PIDLoop, with_load_untracked

Cost = Callable[[Array], float]

_LEFT_OVER = 1e-3
"""A lasting error above this share of the peak is one that the PID cannot remove."""
_FADED = 1e-5
"""The runs last half as long again as the error takes to fall to this share of its peak."""


class Objective:
    """The mean IAE of a step test on each plant."""

    def __init__(
        self,
        plants: Sequence[AffineLoop],
        source: str | None,
        target: str | None,
        size: float,
        duration: float | None,
    ) -> None:
        nominal = plants[0]
        self._pid = nominal.pid
        self.loops = [with_load_untracked(plant.loop) for plant in plants]
        self._source = nominal.loop.output if source is None else source
        self._target = nominal.loop.error if target is None else target
        self._size, self._at, self._duration = size, nominal.at, duration
        self._tests = [
            StepTest(loop.diagram, self._source, self._target, size, self._at)
            for loop in self.loops
        ]

    def metrics(self, loop: PIDLoop, pid: PID, target: str | None = None) -> Metrics:
        return step_metrics(
            loop.with_pid(pid),
            self._source,
            target or self._target,
            size=self._size,
            at=self._at,
            duration=self._duration,
        )

    def check(self, gains: Array) -> None:
        """Refuse a test that says nothing about the gains."""
        loop, pid = self.loops[0], self._pid(gains)
        error = self.metrics(loop, pid, loop.error)
        step = f"a step of {self._size:g} in {self._source!r}"
        if not error.peak_error:
            raise AnalysisError(f"{pid.label} sees nothing of {step}. Give another source.")
        if self._duration is None and math.isfinite(error.iae):
            left = abs(error.final) / (abs(error.final) + error.peak_error)
            if left > _LEFT_OVER:
                raise AnalysisError(
                    f"{pid.label} is left with an error of {error.final:.4g} after {step}, "
                    "probably at a limit. Give a smaller size, or one of the other sign."
                )

    def cost_near(self, centre: Array) -> Cost:
        """The mean IAE, over runs long enough for any gains near `centre`."""
        runs = []
        for loop, test in zip(self.loops, self._tests, strict=True):
            metrics = self.metrics(loop, self._pid(centre))
            if not 0 < metrics.iae < math.inf:
                raise AnalysisError(
                    f"The IAE of {self._target!r} after a step in {self._source!r} is "
                    f"{metrics.iae:g}. Give a target that the step moves, and duration= if noise "
                    "or a ripple keeps it from coming to rest."
                )
            faded = (metrics.curve - metrics.final).last_outside(_FADED * metrics.peak_error)
            duration = self._duration or 1.5 * min(faded, metrics.curve.end)
            runs.append((test, duration, metrics.final))

        def cost(gains: Array) -> float:
            blocks = {self.loops[0].name: self._pid(gains)}
            try:
                errors = [
                    test.on(test.diagram.with_blocks(blocks)).curve(duration) - final
                    for test, duration, final in runs
                ]
            except DivergenceError:  # a large step can throw a nonlinear loop off
                return math.inf
            return float(np.mean([error.integrals()[0] for error in errors]))

        return cost
