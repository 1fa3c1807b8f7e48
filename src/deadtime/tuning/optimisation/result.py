"""What `optimise` gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deadtime import plots
from deadtime.errors import AnalysisError, DeadtimeError
from deadtime.metrics import Metrics
from deadtime.model import Diagram
from deadtime.tuning.optimisation.trials import Trial, Trials

_BINDS = 5e-3  # of the bound
_ON_END = 1e-6  # of the range


class Standing(NamedTuple):
    """A constraint in the case that comes nearest to breaking it."""

    constraint: str
    value: float
    case: str
    met: bool
    binds: bool

    def __str__(self) -> str:
        verdict = "binds" if self.binds else "met" if self.met else "BROKEN"
        return f"{self.constraint}: {self.value:.5g}, {verdict}" + f" ({self.case})" * bool(
            self.case
        )


@dataclass(frozen=True, repr=False, eq=False)
class Optimum:
    """The best `parameters` found, and a copy of the `diagram` with them in place."""

    parameters: dict[str, float]
    diagram: Diagram
    cost: float
    """The mean over the operating points and variations."""
    constraints: tuple[Standing, ...]
    on_bounds: tuple[str, ...]
    """The parameters that are at an end of their range."""
    trials: int
    failed: int
    finished: bool
    """False if the search ran out of trials."""
    _label: str
    _steps: Callable[[], list[list[Metrics]]]

    @property
    def binding(self) -> tuple[str, ...]:
        """The constraints that are within 0.5 % of their bounds."""
        return tuple(each.constraint for each in self.constraints if each.binds)

    def as_dict(self) -> dict[str, Any]:
        names = ("parameters", "cost", "on_bounds", "trials", "failed", "finished")
        return {name: getattr(self, name) for name in names} | {
            "constraints": [each._asdict() for each in self.constraints]
        }

    def plot(self, axes: Any = None) -> Any:
        """Each `step_of` response on axes of its own, with a thin line for each further case."""
        if not (steps := self._steps()):
            raise AnalysisError("No step_of was used, so simulate the diagram to see a response.")
        return plots.plot_responses(steps, axes)

    def __repr__(self) -> str:
        width = max(map(len, self.parameters))
        lines = [f"Cost {self.cost:.5g}: {self._label}"]
        for name, value in self.parameters.items():
            end = ", at an end of its range" * (name in self.on_bounds)
            lines.append(f"{name:{width}}  {value:.5g}{end}")
        count = f"{self.trials:,} trials, of which {self.failed:,} were unstable or failed"
        more = "; it may improve with more trials=" * (not self.finished)
        return "\n  ".join([*lines, *map(str, self.constraints), count + more])


def optimum(trials: Trials, finished: bool) -> Optimum:
    """The best trial, if it meets the constraints."""
    best, bounds = trials.best, trials.bounds
    values = bounds.named(best.values)
    shown = ", ".join(f"{name} = {value:.5g}" for name, value in values.items())
    if best.error:
        failure = f"All {trials.count:,} trials failed. The first had {shown}"
        if not isinstance(best.error, DeadtimeError):  # a fault in the user's own function
            best.error.add_note(f"{failure}.")
            raise best.error
        raise AnalysisError(f"{failure}: {best.error} Check that, and the ranges.")
    standings = tuple(_standings(trials, best))
    if best.excess:
        raise AnalysisError(
            "\n  ".join(
                [
                    f"None of the {trials.count:,} trials met the constraints. Loosen one, or "
                    f"widen the ranges. The nearest had {shown}:",
                    *map(str, standings),
                ]
            )
        )
    room = np.minimum(best.values - bounds.low, bounds.high - best.values)
    return Optimum(
        values,
        trials.cases[0].diagram.with_parameters(values),
        best.cost,
        standings,
        tuple(np.array(bounds.names)[room < _ON_END * bounds.widths].tolist()),
        trials.count,
        trials.failed,
        finished,
        f"{trials.cost}" + f", the mean of {len(trials.cases)} cases" * (len(trials.cases) > 1),
        partial(_steps, trials.experiments, trials.cases, values),
    )


def _standings(trials: Trials, best: Trial) -> Iterator[Standing]:
    for constraint, slacks in zip(trials.constraints, best.slacks, strict=True):
        worst = int(slacks.argmin())
        value = constraint.criterion.value(trials.reader(best.readings, worst))
        slack = float(slacks[worst])
        label = trials.cases[worst].label
        yield Standing(str(constraint), value, label, slack >= 0, 0 <= slack < _BINDS)


def _steps(experiments: Any, cases: Any, values: dict[str, float]) -> list[list[Metrics]]:
    return [
        [each.step_meter(case.diagram, case.at).metrics(values) for case in cases]
        for each in experiments
        if hasattr(each, "step_meter")
    ]
