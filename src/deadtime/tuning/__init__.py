"""Tuning a PID, optimising any parameters, and comparing loops."""

from deadtime.tuning.comparison import LoopComparison, compare
from deadtime.tuning.optimisation import (
    Constraint,
    Criterion,
    Optimum,
    criterion,
    margins_of,
    optimise,
    step_of,
)
from deadtime.tuning.optimiser import tune_pid
from deadtime.tuning.plants import feedback_loop
from deadtime.tuning.region import Region, stabilising_region
from deadtime.tuning.relay import RelayTest, relay_test
from deadtime.tuning.result import Tuning
from deadtime.tuning.rules import RULES, amigo, lambda_tuning, simc, ziegler_nichols

__all__ = [
    "RULES",
    "Constraint",
    "Criterion",
    "LoopComparison",
    "Optimum",
    "Region",
    "RelayTest",
    "Tuning",
    "amigo",
    "compare",
    "criterion",
    "feedback_loop",
    "lambda_tuning",
    "margins_of",
    "optimise",
    "relay_test",
    "simc",
    "stabilising_region",
    "step_of",
    "tune_pid",
    "ziegler_nichols",
]
