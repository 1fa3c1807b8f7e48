"""Adaptive feedforward outside a diagram: forecasts from watched sensors, and the stream."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

import numpy as np

from deadtime.arrays import Array
from deadtime.predictors.runtime.adaptation import FALLBACK, LEARNED, OUT, AdaptiveLaw
from deadtime.predictors.runtime.features import LONGEST_BRIDGE
from deadtime.predictors.runtime.physics import Physics, PhysicsFilter
from deadtime.predictors.runtime.predictor import Forecaster, Predictor
from deadtime.predictors.runtime.scaling import INLET
from deadtime.predictors.runtime.sensors import SensorWatch
from deadtime.sampling import transition

if TYPE_CHECKING:
    from deadtime.model import LinearBlock


class WatchedForecasts:
    """A stepper from readings to (forecast, source). Readings not believed count as lost."""

    def __init__(self, predictor: Predictor, from_zero: bool = True) -> None:
        self._predictor, self._from_zero = predictor, from_zero
        self._watches = [SensorWatch() for _ in predictor.channels]
        self._believed = [0.0] * len(self._watches)
        self._readings = np.array(self._believed)
        self._forecaster: Forecaster | None = None
        physics = predictor.physics
        self._settling = physics.settling_time / predictor.sample_time if physics else 0.0
        self._far = float(np.ptp(predictor.scaling.trusted_range(INLET))) / 2
        self._unsettled = 0.0  # ticks for which the physical model may still carry a false inlet

    def equilibrium(self, inputs: Array) -> tuple[float, float]:
        self._from_zero = False
        return 0.0, OUT

    def prepare_export(self) -> None:
        self._start().check_exportable()

    def _start(self) -> Forecaster:
        self._forecaster = Forecaster(self._predictor, True, self._from_zero)
        return self._forecaster

    def step(self, t: float, inputs: Array) -> tuple[float, float]:
        forecaster = self._start() if self._forecaster is None else self._forecaster
        out = self._watch(inputs.tolist())
        self._readings[:] = self._believed
        forecast, learned = forecaster.step(self._readings)
        return forecast, OUT if out else LEARNED if learned else FALLBACK

    def batch(self, times: Array, inputs: Array) -> Array:
        rows = np.array([(self._watch(row), *self._believed) for row in inputs.tolist()])
        values, learned = self._predictor.predict_readings(rows[:, 1:], from_zero=self._from_zero)
        sources = np.where(rows[:, 0], OUT, np.where(learned, LEARNED, FALLBACK))
        return np.column_stack([values, sources])

    def _watch(self, readings: list[float]) -> bool:
        """Notes the readings as they are believed, and says whether a sensor is out."""
        inlet = self._watches[0]
        out, before = False, inlet.sound
        for k in range(len(readings)):
            watch = self._watches[k]
            self._believed[k] = watch.step(readings[k])
            out |= watch.lost > LONGEST_BRIDGE
        self._unsettled -= 1
        if abs(inlet.sound - before) > self._far and inlet.has_stepped:
            self._unsettled = self._settling
        return out or self._unsettled > 0


class FeedforwardStream:
    """Adaptive feedforward in service: call `step` once a sample. It copies and pickles.

    `gain`, `lead` (in seconds) and `share` say what it has learned and whether it is acting.
    """

    _inverse: Final[Array]

    def __init__(
        self, predictor: Predictor, law: AdaptiveLaw, plant: LinearBlock, inverse: LinearBlock
    ) -> None:
        self.predictor, self._law = predictor, law
        self._forecasts = WatchedForecasts(predictor, from_zero=False)
        self._period = period = float(predictor.sample_time)
        # A command is told one sample after it was set, so the model looks one sample ahead.
        model = Physics.of(plant, between="hold").sampled(period, period)
        self._model = PhysicsFilter(model, from_zero=False)
        # The inverse gains a state that integrates its output, for the mean over a sample.
        a, b, c, d = inverse.realization()
        rates = np.pad(np.vstack([a, c / period]), ((0, 0), (0, 1)))
        self._inverse = transition(rates, np.append(b, d / period), period, 1 / period)
        self._state = np.zeros(len(self._inverse))  # the inverse's states, its mean, the goal
        self._before = np.zeros(len(self._inverse) + 1)  # those, and the goal's change

    @property
    def gain(self) -> float:
        return self._law.gain

    @property
    def lead(self) -> float:
        return self._law.lead * self._period

    @property
    def share(self) -> float:
        return self._law.share

    def step(
        self, measurements: Sequence[float] | Array, outlet: float, command: float = math.nan
    ) -> float:
        """The feedforward to add to the command, and to hold for the coming sample.

        `measurements` are this tick's `predictor.channels`, and `command` is the whole command
        that the actuator had over the last sample. NaN marks a missing reading.
        """
        readings = self.predictor.checked([measurements])[0]
        return self.advance(readings, float(outlet), float(command))

    def prepare_export(self) -> None:
        self._forecasts.prepare_export()

    def advance(self, readings: Array, outlet: float, command: float = math.nan) -> float:
        """As `step`, with no check of its input."""
        forecast, source = self._forecasts.step(0.0, readings)
        modelled = self._model.step(command)[1]
        modelled = 0.0 if math.isnan(modelled) else modelled  # until a command is known
        goal = self._law.step(forecast, source, outlet, modelled, command)
        self._before[:-1] = self._state
        self._before[-3], self._before[-1] = 0.0, goal - self._state[-1]
        np.dot(self._inverse, self._before, self._state)
        return -float(self._state[-2])
