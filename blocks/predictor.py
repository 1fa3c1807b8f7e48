"""A trained predictor as a block: a preview of a measured disturbance."""

import math
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Final

import numpy as np

from deadtime.arrays import Array
from deadtime.model import Block, Clock, Netlist, Wire

if TYPE_CHECKING:
    from deadtime.predictors.runtime import Forecaster, Predictor

# The ramps are the first 2 % of a lag's step response: straight to 0.25 %, and unlike an
# integrator a lag has one equilibrium and gathers no drift.
_RAMP_LAG = 50  # samples
_RAMP_DECAY = math.exp(-1 / _RAMP_LAG)


@dataclass(frozen=True)
class NeuralPredictor(Block):
    """y(t) ≈ target(t + preview), from the samples of (inlet, target, *extras) up to t.

    It runs once a sample and owns its window and its physical model. A predictor with no physics
    may be given the target alone.

    Parameters
    ----------
    predictor
        A `Predictor`, the path of a saved one, or the name of a shipped one.
    smooth
        False holds each forecast until the next tick, as the paper does; the hold then costs half
        a sample of preview. True ramps to each forecast over one sample, so y has no jumps.
    preview
        In seconds. By default the predictor's horizon, less one sample if `smooth`. Another value
        is reached along the line through the last two forecasts, and may differ by at most two
        samples or a quarter of the horizon.
    guard
        Whether to pass over spikes, and to use the fallback when a signal is out of range.
    sample_time
        If given, it is checked against the predictor's.
    bumpless
        For feedforward under a controller with integral action. The output follows the forecast's
        changes but not its jumps, and holds while a sensor is out or frozen, or the target belies
        the forecast. It is then the forecast plus an offset, which each such event changes.

    Examples
    --------
    >>> from deadtime.blocks import NeuralPredictor
    >>> NeuralPredictor("ridge-loop", smooth=True).describe()
    'Ridge, 5.1 s ahead, ramped'
    """

    predictor: Any = "physics-cnn-lstm"
    smooth: bool = False
    preview: float | None = None
    guard: bool = True
    sample_time: float | None = None
    bumpless: bool = False

    arity: ClassVar[tuple[int, float]] = (1, math.inf)
    elementwise: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.predictor, str | PathLike):
            # Slow to load, and most diagrams have no predictor.
            from deadtime.predictors.runtime import load_predictor

            self.store("predictor", load_predictor(self.predictor))
        if not hasattr(self.predictor, "predict_readings"):
            raise self.refuse(
                f"predictor is {self.predictor!r:.80}. Give what train(record, model) returns, "
                "which takes a Keras model too, or the path of a saved predictor."
            )
        if self.bumpless and not self.guard:
            raise self.refuse("bumpless=True needs the guard. Leave out guard=False.")
        if self.sample_time is not None:
            self.check_numbers("sample_time", above=0)
            self.predictor.check_sample_time(self.sample_time)
        if self.preview is not None:
            self.check_numbers("preview", at_least=0)
        horizon, period = self.predictor.horizon, self.predictor.sample_time
        if abs(self._shortfall) > max(2 * period, horizon / 4):
            needed = horizon + self._shortfall
            raise self.refuse(
                f"a preview of {self.preview:g} s needs forecasts {needed:g} s ahead, and the "
                f"predictor's horizon is {horizon:g} s. Train one with horizon={needed:g}."
            )

    @property
    def width(self) -> int:
        return 1

    @property
    def _shortfall(self) -> float:
        if self.preview is None:
            return 0.0
        return self.preview + self.smooth * self.predictor.sample_time - self.predictor.horizon

    def describe(self) -> str:
        ahead = self.predictor.horizon + self._shortfall - self.smooth * self.predictor.sample_time
        return f"{self.predictor.label}, {ahead:g} s ahead, {'ramped' if self.smooth else 'held'}"

    def channels_among(self, inputs: tuple[Wire, ...]) -> tuple[Wire, ...]:
        """The inputs that the predictor reads."""
        channels = self.predictor.channels
        unused_inlet = self.predictor.physics is None and len(inputs) == len(channels) + 1
        if len(inputs) != len(channels) + unused_inlet:
            raise self.refuse(f"it has {len(inputs)} input(s). Give it: {', '.join(channels)}.")
        return inputs[unused_inlet:]

    def lower(self, net: Netlist, *inputs: Wire) -> Wire:
        from deadtime.predictors.runtime import WatchedForecasts

        predictor, period = self.predictor, self.predictor.sample_time
        readings, clock = self.channels_among(inputs), Clock(period)
        short = self._shortfall / period
        if self.bumpless:
            forecast = net.sampled(partial(WatchedForecasts, predictor), readings, clock, 2)
            target = readings[predictor.channels.index("target")]
            follow = partial(_BumplessRun, predictor, short, self.smooth)
            (held,) = net.sampled(follow, [*forecast, target], clock)
        else:
            run = partial(_Run, predictor, self.guard, short, self.smooth)
            (held,) = net.sampled(run, readings, clock)
        return ramp_towards(net, held, period) if self.smooth else held


def ramp_towards(net: Netlist, push: Wire, period: float) -> Wire:
    """A signal with no jumps, steered at each tick by a `ramp_push`."""
    ramp = net.state()
    net.drive(ramp, (push - ramp) / (_RAMP_LAG * period))
    return ramp


def ramp_push[T: (float, Array)](start: T, goal: T) -> T:
    """What takes the ramp from `start` to `goal` in one sample."""
    return start + (goal - start) / (1 - _RAMP_DECAY)


class _BumplessRun:
    """The adaptive law with fixed weights, from (forecast, source, target)."""

    _smooth: Final[bool]

    def __init__(self, predictor: Predictor, samples_short: float, smooth: bool):
        from deadtime.predictors.runtime import AdaptiveLaw

        delay = predictor.horizon / predictor.sample_time + samples_short
        gains, leads, limits = (1.0, 1.0), (samples_short, samples_short), (-math.inf, math.inf)
        self._law = AdaptiveLaw(
            delay, predictor.usual_change, gains, leads, limits, lead=samples_short
        )
        self._smooth = smooth

    def equilibrium(self, inputs: Array) -> float:
        from deadtime.predictors.runtime import FAILED_READING

        self._law.goal = float(inputs[2]) if abs(inputs[2]) < FAILED_READING else 0.0
        return self._law.goal

    def prepare_export(self) -> None:
        """All of its state is already made."""

    def step(self, t: float, inputs: Array) -> float:
        start = self._law.goal
        goal = self._law.step(*inputs.tolist())
        return ramp_push(start, goal) if self._smooth else goal

    def batch(self, times: Array, inputs: Array) -> Array:
        return np.array(list(map(self.step, times, inputs, strict=True)))[:, None]


class _Run:
    """The block's memory during one simulation."""

    _smooth: Final[bool]

    def __init__(self, predictor: Predictor, guard: bool, samples_short: float, smooth: bool):
        self._predictor, self._guard = predictor, guard
        self._samples_short, self._smooth = samples_short, smooth
        self._steady_inputs: list[Array] = []
        self._forecaster: Forecaster | None = None
        self._last_forecast = self._last_goal = 0.0

    def equilibrium(self, inputs: Array) -> Array:
        # A whole window of them, so that the model's own bias is part of the equilibrium.
        self._steady_inputs = [np.array(inputs)] * (self._predictor.window + 1)
        self._forecaster = None
        forecast = self._predictor.predict_readings(self._steady_inputs, guard=self._guard).values
        self._last_forecast = self._last_goal = forecast.item(-1)
        return forecast[-1:]

    def prepare_export(self) -> None:
        self._start().check_exportable()

    def _start(self) -> Forecaster:
        from deadtime.predictors.runtime import Forecaster

        self._forecaster = Forecaster(self._predictor, self._guard, not self._steady_inputs)
        for row in self._steady_inputs:
            self._forecaster.step(row)
        return self._forecaster

    def step(self, t: float, inputs: Array) -> float:
        forecaster = self._start() if self._forecaster is None else self._forecaster
        forecast = forecaster.step(inputs)[0]
        start, goal = self._last_goal, self._goal(self._last_forecast, forecast)
        self._last_forecast, self._last_goal = forecast, goal
        return ramp_push(start, goal) if self._smooth else goal

    def batch(self, times: Array, inputs: Array) -> Array:
        forecasts = self._predictor.predict_readings(
            np.vstack([*self._steady_inputs, inputs]),
            guard=self._guard,
            from_zero=not self._steady_inputs,
        ).values[len(self._steady_inputs) :]
        goals = self._goal(np.append(self._last_forecast, forecasts)[:-1], forecasts)
        starts = np.append(self._last_goal, goals)[:-1]
        return (ramp_push(starts, goals) if self._smooth else goals)[:, None]

    def _goal[T: (float, Array)](self, last: T, forecast: T) -> T:
        return forecast + self._samples_short * (forecast - last)
