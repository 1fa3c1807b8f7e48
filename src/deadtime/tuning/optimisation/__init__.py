"""Moving any parameters of a diagram to the least cost that meets some constraints."""

from deadtime.tuning.optimisation.criteria import Constraint, Criterion
from deadtime.tuning.optimisation.experiments import criterion, margins_of, step_of
from deadtime.tuning.optimisation.optimising import optimise
from deadtime.tuning.optimisation.result import Optimum

__all__ = ["Constraint", "Criterion", "Optimum", "criterion", "margins_of", "optimise", "step_of"]
