"""One model form with dead time on one record, as a regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deadtime.arrays import Array
from deadtime.identify.record import Record
from deadtime.identify.regression import Parameter, Regression
from deadtime.identify.response import Input
from deadtime.identify.shapes import Shape
from deadtime.model import RationalBlock


@dataclass(frozen=True)
class Problem(Regression):
    """Its parameters are the shape's and then the delay. Rows before time `skip` are left out.

    `feedback` is whether u reacts to y. `beside` holds further signals that y may contain in any
    amounts, such as the effects of other inputs, on all the rows of the record. `noise` holds the
    taps at those values.
    """

    record: Record
    shape: Shape
    between: str
    delays: tuple[float, float]
    free_start: bool = False
    skip: float = 0.0
    feedback: bool = False
    beside: tuple[Array, ...] = ()
    noise: Array | None = None

    @property
    def method(self) -> str | None:
        """What was done about feedback."""
        if not self.feedback:
            return None
        return (
            "u reacts to y, as under feedback, so the errors of a one-step prediction were "
            "minimised."
        )

    def on(self, record: Record) -> Problem:
        """The same problem on a record with other scales."""
        ratio = record.u_scale / record.y_scale * self.record.y_scale / self.record.u_scale
        return replace(self, record=record, gain=self.gain and self.gain * ratio)

    @cached_property
    def source(self) -> Input:
        return self.record.input(self.between)

    @cached_property
    def parameters(self) -> list[Parameter]:
        delay = Parameter("delay", *self.delays, is_time=True)
        return [*self.shape.parameters(self.record.span), delay]

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        low, high = super().bounds
        if self.noise is not None:
            low[len(self.parameters) :] = high[len(self.parameters) :] = self.noise
        return low, high

    @cached_property
    def rows(self) -> slice:
        return slice(np.searchsorted(self.record.times, self.skip), None)

    @property
    def all_times(self) -> Array:
        """Those of every row of the record, in steps."""
        return (self.record.t - self.record.t[0]) / self.record.step

    @property
    def before_input(self) -> int:
        """How many of the rows come before u first changes."""
        return int(np.searchsorted(self.record.times[self.rows], self.source.starts[1], "right"))

    @property
    def target(self) -> Array:
        return self.record.readings[self.rows]

    def forced(self, values: Array, times: Array) -> Array:
        """The response from rest, at unit gain."""
        return self.shape.forced(values[:-1], self.source, times - values[-1])

    @cached_property
    def fixed(self) -> list[Array]:
        """The constant and the signals `beside`, on the rows that are fitted."""
        read = np.isfinite(self.record.y)
        return [np.ones(len(self.target)), *(signal[read][self.rows] for signal in self.beside)]

    def free(self, values: Array, times: Array) -> list[Array]:
        """The responses to the initial state that are fitted, for the shape's `values`."""
        if self.free_start:
            return self.shape.free(values, times)
        return self.shape.free(values, times)[:1] if self.drifts else []

    @property
    def drifts(self) -> bool:
        """Whether y's running off is always fitted, since the least imbalance starts it.

        Only after a lone step in open loop would an integrator's drift pass for its response.
        """
        kind = self.shape.kind
        return kind == "unstable" or (kind == "integrating" and len(self.source.starts) > 2)

    def signals(self, values: Array, times: Array) -> list[Array]:
        """The forced response and the free ones, at any of the record's times."""
        since = np.maximum(times - self.record.times[self.rows][0], 0)
        return [self.forced(values, times), *self.free(values[:-1], since)]

    def columns(self, x: Array) -> Array:
        """The forced response, the `fixed` signals and the `free` ones."""
        forced, *free = self.signals(self.decode(x), self.record.times[self.rows])
        return np.array([forced, *self.fixed, *free])

    def scales(self, x: Array) -> Array:
        """A delay matters on the scale of the lag, or of one step if that is longer."""
        scales = np.ones(len(x))
        plain_times = [k for k, p in enumerate(self.parameters) if p.is_time and not p.logarithmic]
        scales[plain_times] = np.clip(self.decode(x)[0], 1, self.record.span / 10)
        return scales

    def block(self, estimates: Array) -> RationalBlock:
        """The model in the user's units."""
        values = (self.natural(estimates) * self.units).tolist()
        return self.shape.block(**dict(zip(self.names, values, strict=True)))

    @property
    def names(self) -> list[str]:
        """Those of a solution's `estimates`."""
        return ["gain", *(parameter.name for parameter in self.parameters)]

    @cached_property
    def units(self) -> Array:
        """The user's units of the gain and of each parameter."""
        record = self.record
        per = record.step if self.shape.kind == "integrating" else 1.0
        times = [record.step if parameter.is_time else 1.0 for parameter in self.parameters]
        return np.array([record.y_scale / record.u_scale / per, *times])

    def natural(self, estimates: Array) -> Array:
        """The gain, and the parameters' values within their bounds."""
        low, high = (bound[: len(self.parameters)] for bound in self.bounds)
        return np.r_[estimates[0], self.decode(np.clip(estimates[1:], low, high))]


def main_lag(values: Array) -> float:
    """That among a problem's values. A bare integrator has only a delay, and is given one step."""
    return values[0] if len(values) > 1 else 1.0
