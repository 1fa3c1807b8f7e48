"""A trained predictor, applied to a whole record or to one tick at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from os import PathLike
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deadtime.arrays import Array
from deadtime.errors import DeadtimeError
from deadtime.predictors.runtime import inference
from deadtime.predictors.runtime.band import ErrorBand
from deadtime.predictors.runtime.features import LONGEST_BRIDGE, FeatureFilter
from deadtime.predictors.runtime.models import describe
from deadtime.predictors.runtime.physics import Physics
from deadtime.predictors.runtime.record import Record
from deadtime.predictors.runtime.scaling import (
    RESIDUAL,
    RESIDUAL_CHANGE,
    TARGET,
    TARGET_CHANGE,
    Scaling,
    feature_columns,
)

SAMPLE_TIME_TOLERANCE = 0.01  # a logger's clock is never exact


class Prediction(NamedTuple):
    """`values[k]` is the forecast made at tick k for one horizon later."""

    values: Array
    learned: NDArray[np.bool_]  # False where the fallback stood in for the model

    def as_dict(self) -> dict[str, list[Any]]:
        return {"values": self.values.tolist(), "learned": self.learned.tolist()}


class _Residual(NamedTuple):
    mean: float
    std: float

    @classmethod
    def of(cls, scaling: Scaling) -> _Residual:
        return cls(float(scaling.mean[RESIDUAL]), float(scaling.std[RESIDUAL]))

    def added(self, baseline: Any, score: Any) -> Any:
        return baseline + self.mean + self.std * score


@dataclass(frozen=True, eq=False)
class Predictor:
    """Forecast = physical baseline at the horizon + a learned correction (equation 8).

    Made by `train` or `load_predictor`. The correction is used while the whole window has no long
    gap and, with `guard`, lies in the trusted range. Otherwise the fallback stands in: the last
    sound reading, plus the physical model's change from then to the horizon.
    """

    model: str
    sample_time: float
    horizon: float
    window: int
    physics: Physics | None = field(repr=False)
    extras: tuple[str, ...]
    scaling: Scaling = field(repr=False)
    weights: tuple[inference.Floats, ...] = field(repr=False)
    network: Any = field(default=None, repr=False)  # a user's own Keras model

    @property
    def label(self) -> str:
        return describe(self.model).label

    @property
    def channels(self) -> tuple[str, ...]:
        """The measurements that each tick takes, in order."""
        return ("inlet",) * (self.physics is not None) + ("target", *self.extras)

    @property
    def notes(self) -> tuple[str, ...]:
        """The form of the fitted physics, and the fit's warnings."""
        return self.physics.notes if self.physics else ()

    @property
    def usual_change(self) -> float:
        """The standard deviation of the target's change in one tick, in training."""
        return float(self.scaling.std[TARGET_CHANGE])

    @cached_property
    def regressor(self) -> inference.Regressor:
        if self.network is not None:
            return inference.OwnKeras(self.network, self.window)
        return inference.regressor(describe(self.model), self.weights, self.window)

    @property
    def columns(self) -> list[int]:
        return feature_columns(self.physics is not None, len(self.extras))

    def predict(self, record: Record, *, guard: bool = True) -> Prediction:
        """A forecast at every tick of `record`, each from the readings up to that tick."""
        self.check_sample_time(record.sample_time)
        return self.predict_readings(self.readings(record), guard=guard)

    def predict_readings(
        self, readings: ArrayLike, *, guard: bool = True, from_zero: bool = False
    ) -> Prediction:
        """As `predict`, from one row of `channels` for each tick.

        The physical model starts steady at the first reading or, with `from_zero`, at zero.
        """
        found = self.feature_filter(guard, from_zero).advance(self.checked(readings))
        if self.model == "physical":
            return Prediction(found.baseline, np.ones(len(found.baseline), dtype=bool))
        learned = found.sound_ticks >= self.window
        corrections = np.zeros(len(learned))
        if learned.any():
            corrections[self.window - 1 :] = self.regressor(found.scores[:, self.columns])
        forecast = _Residual.of(self.scaling).added(found.baseline, corrections)
        learned &= np.isfinite(forecast)
        return Prediction(np.where(learned, forecast, found.fallback), learned)

    def band(self, record: Record, *, guard: bool = True) -> Array:
        """The half-width of a 95 % band about each forecast of `predict`.

        It is calibrated on the errors known by that tick, apart for the model and the fallback.
        """
        values, learned = self.predict(record, guard=guard)
        ticks = zip(record.target.tolist(), values.tolist(), learned.tolist(), strict=True)
        return np.fromiter(starmap(self.error_band().step, ticks), float)

    def error_band(self) -> ErrorBand:
        """A fresh band, which starts from what holding the residual would miss."""
        ahead, std = self.horizon / self.sample_time, self.scaling.std
        return ErrorBand(ahead, float(std[RESIDUAL_CHANGE]), float(std[TARGET]))

    def stream(
        self, sample_time: float | None = None, *, guard: bool = True, from_zero: bool = False
    ) -> Stream:
        """A fresh stream. Give your loop's `sample_time` to have it checked."""
        if sample_time is not None:
            self.check_sample_time(sample_time)
        return Stream(self, guard, from_zero)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .npz file of numbers and text, which `load_predictor` reads."""
        from deadtime.predictors.runtime.storage import save_predictor

        save_predictor(self, path)

    def feature_filter(self, guard: bool = True, from_zero: bool = False) -> FeatureFilter:
        """A fresh filter, as it runs in service."""
        kind = describe(self.model)
        return FeatureFilter(
            self.physics,
            self.scaling,
            self.sample_time,
            self.horizon,
            guard=guard,
            bridge=0 if kind.architecture == "fixed" else LONGEST_BRIDGE,
            saturates=not kind.closed_form,
            from_zero=from_zero,
        )

    def readings(self, record: Record) -> Array:
        """The columns of `record` that `channels` names."""
        missing = [name for name in self.extras if name not in record.extras]
        missing += ["inlet"] * (self.physics is not None and record.inlet is None)
        if missing:
            raise DeadtimeError(
                f"The {self.label} predictor needs {', '.join(self.channels)}, but the record has "
                f"no {' or '.join(missing)}. Add it, or train a predictor without it."
            )
        inlet = [] if self.physics is None or record.inlet is None else [record.inlet]
        return np.column_stack([*inlet, record.target, *(record.extras[x] for x in self.extras)])

    def checked(self, readings: Any) -> Array:
        try:
            rows = np.array(readings, dtype=float, order="C")
        except TypeError, ValueError:
            rows = np.empty(0)
        if rows.ndim != 2 or rows.shape[1] != len(self.channels):
            raise DeadtimeError(
                f"The {self.label} predictor takes {len(self.channels)} number(s) a tick: "
                f"{', '.join(self.channels)}. Give NaN for a reading that is missing."
            )
        return rows

    def check_sample_time(self, sample_time: float) -> None:
        if not abs(sample_time / self.sample_time - 1) <= SAMPLE_TIME_TOLERANCE:
            raise DeadtimeError(
                f"The {self.label} predictor was trained on samples {self.sample_time:g} s apart "
                f"and cannot run at {sample_time:g} s. Sample at {self.sample_time:g} s, or train "
                "one at the new sample time."
            )


class Stream:
    """A predictor in service: call `step` once a sample. Its memory never grows."""

    def __init__(self, predictor: Predictor, guard: bool, from_zero: bool) -> None:
        self.predictor = predictor
        self.learned = False  # whether the last forecast came from the model or the fallback
        self.band = math.inf  # the half-width of a 95 % band about it
        self._band, self._target = predictor.error_band(), predictor.channels.index("target")
        self._forecaster = Forecaster(predictor, guard, from_zero)

    def step(self, measurements: Sequence[float] | Array) -> float:
        """The forecast from this tick's `predictor.channels`. NaN marks a missing reading."""
        readings = self.predictor.checked([measurements])[0]
        forecast, self.learned = self._forecaster.step(readings)
        self.band = self._band.step(readings.item(self._target), forecast, self.learned)
        return forecast


class Forecaster:
    """The heart of a stream, with no check of its input and no band. It translates into C."""

    _physical: Final[bool]
    _columns: Final[list[int]]

    def __init__(self, predictor: Predictor, guard: bool, from_zero: bool) -> None:
        self._filter = predictor.feature_filter(guard, from_zero)
        self._columns, self._row = predictor.columns, np.zeros(len(predictor.columns))
        self._regressor = predictor.regressor.stream(len(self._row))
        self._residual, self._window = _Residual.of(predictor.scaling), int(predictor.window)
        self._physical = predictor.model == "physical"
        self._label = predictor.label

    def check_exportable(self) -> None:
        if type(self._regressor) is inference.WindowStream:
            raise DeadtimeError(
                f"its predictor, {self._label}, has no form in C. Train 'ridge', or an LSTM with "
                "no attention such as 'physics-cnn-lstm'."
            )

    def step(self, readings: Array) -> tuple[float, bool]:
        """The forecast, and whether it came from the model and not the fallback."""
        baseline, fallback, sound_ticks = self._filter.step(readings)
        if self._physical:
            return baseline, True
        for k in range(len(self._columns)):
            self._row[k] = self._filter.scores[self._columns[k]]
        correction = self._regressor.step(self._row)
        forecast = self._residual.added(baseline, correction)
        learned = sound_ticks >= self._window and math.isfinite(forecast)
        return forecast if learned else fallback, learned
