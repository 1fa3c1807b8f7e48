"""Simulation of a compiled diagram. The engine knows primitives, and no concrete block."""

from deadtime.engine.cases import changed
from deadtime.engine.execution import Results, step_limit
from deadtime.engine.failures import Exhausted
from deadtime.engine.prepared import steady_values
from deadtime.engine.run import Run
from deadtime.engine.settings import (
    TOLERANCES,
    Settings,
    check_size,
    checked_start,
    checked_times,
    output_names,
)
from deadtime.engine.simulation import simulate
from deadtime.engine.stepwise import Simulation
from deadtime.engine.sweep_result import Sweep
from deadtime.engine.sweeping import sweep
from deadtime.engine.trials import Trials

__all__ = [
    "TOLERANCES",
    "Exhausted",
    "Results",
    "Run",
    "Settings",
    "Simulation",
    "Sweep",
    "Trials",
    "changed",
    "check_size",
    "checked_start",
    "checked_times",
    "output_names",
    "simulate",
    "steady_values",
    "step_limit",
    "sweep",
]
