"""Settling metrics of a diagram's step response, of a run and of a logged trace."""

from deadtime.metrics.experiment import StepTest
from deadtime.metrics.measure import SOLVER_ERROR, Band
from deadtime.metrics.result import Metrics
from deadtime.metrics.step import Outline, StepMeter, step_metrics
from deadtime.metrics.trace import trace_metrics

__all__ = [
    "SOLVER_ERROR",
    "Band",
    "Metrics",
    "Outline",
    "StepMeter",
    "StepTest",
    "step_metrics",
    "trace_metrics",
]
