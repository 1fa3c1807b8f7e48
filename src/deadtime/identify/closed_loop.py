"""Fitting under a known controller, by instrumental variables.

Feedback carries the noise in y into u, which biases least squares unless the noise filter is
right. So the loop is run on the model from the setpoint alone, which gives a û free of noise. The
model's response to u − û is taken out of y, and what is left is an open-loop test with the input
û. Repeating this ends at a model whose errors are uncorrelated with all that û drives, whatever
the noise. An imperfect û costs only precision.

The run also shows what u did between the samples: it jumps with the setpoint, and else glides.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array, column
from deadtime.blocks import PID, Integrator
from deadtime.engine import simulate
from deadtime.errors import AnalysisError, SimulationError
from deadtime.identify.estimate import Minima
from deadtime.identify.problem import Problem
from deadtime.identify.record import Record
from deadtime.identify.regression import Solution
from deadtime.identify.response import Input
from deadtime.identify.search import ROUGH
from deadtime.model import Block, Diagram, Series

_PARTS = 4  # of a step, over each of which û is taken at its mean
_JUST_BEFORE = 1e-6  # steps: a tick must see the setpoint of its own row, despite rounding
_WILDEST = 10.0  # times the range of u: the model's loop is then not the one that was logged
_ROUNDS = 8
_SETTLED = 0.1  # of an interval's half-width


class MismatchError(Exception):
    """The controller and the fitted plant do not behave as the logged loop did."""


@dataclass(frozen=True, kw_only=True)
class Instrumented(Problem):
    """Its input is û, and `echo` is the response to the rest of u."""

    nominal: Input
    echo: Array = field(repr=False)
    method = "The setpoint and controller were used as an instrument, against feedback's bias."

    @property
    def source(self) -> Input:
        return self.nominal

    @property
    def target(self) -> Array:
        return (self.record.readings - self.echo)[self.rows]


@dataclass(frozen=True)
class Loop:
    """A controller and its setpoint, as changes from the record's first row.

    `between` is how u ran between samples, apart from its response to the setpoint.
    """

    controller: Block
    setpoint: Series
    between: str

    @classmethod
    def of(
        cls, controller: Any, setpoint: ArrayLike | None, record: Record, between: str | None
    ) -> Loop:
        if controller is None or setpoint is None:
            raise AnalysisError("A loop needs both its controller and its setpoint. Give both.")
        if not (isinstance(controller, Block) and controller.arity[0] == 1):
            raise AnalysisError(
                f"controller is {controller!r:.60}. Give a PID, or a block from the error to u."
            )
        r = column("setpoint", setpoint, len(record.t))
        read = np.isfinite(r)
        if len(np.unique(r[read])) < 2:
            raise AnalysisError(
                "The setpoint never moves, so the record shows the controller and not the plant. "
                "Log from before the setpoint changes, or test in manual."
            )
        if isinstance(controller, PID):
            limits: Any = controller.limits and np.subtract(controller.limits, record.u_before)
            controller = replace(controller, initial=0.0, limits=limits)
        jumps = Record(record.t, r, record.y, None).input_is_stepwise()
        times = record.t[read] - record.t[0] - _JUST_BEFORE * record.step
        changes = Series(times, r[read] - r[read][0], "hold" if jumps else "linear")
        sampled = (getattr(controller, "period", None) or 0.0) > record.step / 2
        return cls(controller, changes, between or ("hold" if sampled else "linear"))

    def instrumented(self, fit: Solution[Problem]) -> Instrumented:
        problem, record = fit.problem, fit.problem.record
        rows = problem.all_times
        knots = np.unique(rows)
        fine = np.interp(
            np.arange(_PARTS * (len(knots) - 1) + 1) / _PARTS, range(len(knots)), knots
        )
        u, area = self._run(problem.block(fit.estimates), fine * record.step) / record.u_scale
        if not np.ptp(area) or not np.ptp(u[::_PARTS]) < _WILDEST:
            raise MismatchError
        means = np.diff(area) / np.diff(fine) / record.step
        logged = u[_PARTS * np.searchsorted(knots, rows)]
        rest = record.input(self.between, less=logged)
        echo = problem.shape.forced(fit.values[:-1], rest, record.times - fit.values[-1])
        kept = {f.name: getattr(problem, f.name) for f in fields(Problem)}
        kept.update(feedback=False, between=self.between)
        nominal = Input.from_samples(fine[:-1], means, "hold")
        return Instrumented(**kept, nominal=nominal, echo=fit.weights[0] * echo)

    def _run(self, plant: Block, times: Array) -> Array:
        """û and its integral. The integral also holds a kick that is over between two times."""
        d = Diagram("loop", inputs=["r"])
        if isinstance(self.controller, PID):
            d["u"] = self.controller(d["r"], d["y"])
        else:
            d["u"] = self.controller(d["r"] - d["y"])
        d["y"] = plant(d["u"])
        d["area"] = Integrator()(d["u"])
        try:
            run = simulate(d, times, {"r": self.setpoint}, ["u", "area"])
        except SimulationError:
            raise MismatchError from None
        return np.array([run["u"], run["area"]])

    def unbiased(self, fits: Minima) -> Minima:
        """The fit that is its own instrument's."""
        fit = fits[0]
        tolerance = _SETTLED * fit.widths + ROUGH * np.abs(fit.estimates)
        for _ in range(_ROUNDS):
            last, fit = fit, self.instrumented(fit).solve(fit.x, ROUGH**2)
            if (np.abs(fit.estimates - last.estimates) <= tolerance).all():
                return [fit]
        raise MismatchError
