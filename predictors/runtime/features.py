"""From readings to features, one tick at a time: equations 7, 9, 12 and 14.

Training, batch prediction and streaming all run this code, which cannot see a later reading.
"""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deadtime.arrays import Array
from deadtime.predictors.runtime.compiled import compiled, per_tick
from deadtime.predictors.runtime.fallback import State, TargetTracker
from deadtime.predictors.runtime.physics import Physics, PhysicsFilter, check_span
from deadtime.predictors.runtime.record import FAILED_READING
from deadtime.predictors.runtime.scaling import (
    BASELINE,
    EXTRAS,
    INLET,
    RESIDUAL,
    RESIDUAL_CHANGE,
    TARGET,
    TARGET_CHANGE,
    Scaling,
)

LONGEST_BRIDGE = 3  # ticks
SETTLING_TICKS = 60  # out of range for this long, the plant is at a new operating point
_LARGEST_SCORE = 1e15  # keeps float32 networks finite

_SCORER = np.dtype(
    [
        ("has_physics", "?"),
        ("guard", "?"),
        ("bridge", "i8"),
        ("started", "?"),  # whether a residual has been seen
        ("ticks_away", "i8"),  # in a row at another operating point
        ("shift", "f8"),  # the target's operating point, less that in training
        ("sound_ticks", "i8"),
        ("residuals", "f8", 2),  # with the guard, the range in which the model is trusted
    ],
    align=True,
)
_SIGNAL = np.dtype(
    [
        ("mean", "f8"),
        ("std", "f8"),
        ("low", "f8"),  # the trusted range
        ("high", "f8"),
        ("slope", "f8"),  # how far it moves when the target's operating point moves by 1
        ("value", "f8"),
        ("lost", "i8"),  # readings in a row
    ]
)


class Features(NamedTuple):
    """One row or value for each tick."""

    scores: Array  # z-scores of every signal; 0 where it is unknown
    baseline: Array  # the physical model at the horizon; with no physics, the operating point
    fallback: Array  # the forecast when the model cannot be trusted
    sound_ticks: NDArray[np.int64]  # since the last gap that was not bridged, or untrusted signal


class FeatureFilter:
    """All that a predictor remembers between ticks, but for its window.

    Without `guard`, any value is trusted. Gaps of up to `bridge` ticks are filled. A model that
    `saturates` is trusted only with residuals like those in training.
    """

    _target: Final[int]  # its column

    def __init__(
        self,
        physics: Physics | None,
        scaling: Scaling,
        sample_time: float,
        horizon: float,
        *,
        guard: bool = False,
        bridge: int = 0,
        saturates: bool = False,
        from_zero: bool = False,
    ) -> None:
        check_span("horizon", horizon, sample_time)
        self._signals = signals = np.zeros(len(scaling.mean), _SIGNAL)
        signals["mean"], signals["std"], signals["low"], signals["high"] = scaling.table
        signals["value"] = np.nan
        self._physics = None
        if physics is None:
            signals["slope"][[TARGET, RESIDUAL]] = 1
        else:
            model = physics.sampled(sample_time, horizon)
            self._physics = PhysicsFilter(model, from_zero)
            if gain := model.steady[-1]:
                signals["slope"][[TARGET, BASELINE, INLET]] = 1, 1, 1 / gain
        self._tracker = TargetTracker(
            scaling if guard else Scaling.none(0), horizon / sample_time, bridge
        )
        self._state = state = np.zeros(1, _SCORER)
        state["has_physics"], state["guard"], state["bridge"] = physics is not None, guard, bridge
        usual = scaling.usual_residuals() if saturates else scaling.trusted_range(RESIDUAL)
        state["residuals"] = usual
        self._target = int(physics is not None)
        self.scores = np.zeros(len(signals))
        """Those of the last `step`."""

    def step(self, readings: Array) -> tuple[float, float, int]:
        """The other `Features`, from the inlet if there is physics, the target, then the extras."""
        baselines = (0.0, 0.0) if self._physics is None else self._physics.step(readings[0])
        tracked = self._tracker.step(readings[self._target], *baselines)
        return _score(readings, baselines, tracked, self._signals, self._state, self.scores)

    def advance(self, readings: Array) -> Features:
        """As `step`, for rows of readings."""
        inlets, targets = readings[:, 0].copy(), readings[:, self._target].copy()
        none = np.zeros((len(readings), 2))
        baselines = none if self._physics is None else self._physics.advance(inlets)
        tracked = self._tracker.advance(targets, baselines)
        return Features(*_score_all(readings, baselines, tracked, self._signals, self._state))


@compiled()
def _score_all(
    readings: Array, baselines: Array, tracked: Array, signals: np.ndarray, states: np.ndarray
) -> tuple[Array, Array, Array, NDArray[np.int64]]:
    count = len(readings)
    scores, sound_ticks = np.empty((count, len(signals))), np.empty(count, np.int64)
    forecasts, fallbacks = np.empty(count), np.empty(count)
    for k in range(count):
        modelled, levels = (baselines[k, 0], baselines[k, 1]), (tracked[k, 0], tracked[k, 1])
        found = _score(readings[k], modelled, levels, signals, states, scores[k])
        forecasts[k], fallbacks[k], sound_ticks[k] = found
    return scores, forecasts, fallbacks, sound_ticks


@per_tick
def _score(
    readings: Array,
    baselines: tuple[float, float],
    tracked: tuple[float, float],
    signals: np.ndarray,
    states: np.ndarray,
    scores: Array,
) -> tuple[float, float, int]:
    state, (baseline, ahead), (level, fallback) = states[0], baselines, tracked
    target, inlet, residual = signals[TARGET], signals[INLET], signals[RESIDUAL]
    signals[TARGET_CHANGE].value = level - target.value
    signals[RESIDUAL_CHANGE].value = level - baseline - residual.value
    target.value, signals[BASELINE].value, residual.value = level, baseline, level - baseline
    _hold(inlet, readings[0] if state.has_physics else 0.0, state.bridge)
    for i in range(EXTRAS, len(signals)):
        _hold(signals[i], readings[len(readings) + i - len(signals)], state.bridge)
    if target.slope and not np.isnan(residual.value):
        _follow_operating_point(state, target, inlet, residual)

    usual = state.residuals[0] <= _shifted(residual, state.shift) <= state.residuals[1]
    sound = usual or not state.guard
    for i in range(len(signals)):
        signal = signals[i]
        if np.isnan(signal.value):
            sound, scores[i] = False, 0.0
            continue
        sound &= not (state.guard and _outside(signal, state.shift))
        score = (_shifted(signal, state.shift) - signal["mean"]) / signal["std"]
        scores[i] = min(max(score, -_LARGEST_SCORE), _LARGEST_SCORE)
    state.sound_ticks = state.sound_ticks + 1 if sound else 0

    # Until a sensor has been read, its mean in training is the best guess.
    if np.isnan(fallback):
        fallback = target["mean"] if np.isnan(ahead) else ahead + residual["mean"]
    forecast = fallback if np.isnan(ahead) else ahead + residual.slope * state.shift
    return forecast, fallback, state.sound_ticks


@compiled(inline="always")
def _hold(signal: State, reading: float, bridge: int) -> None:
    """Keep the last reading through a gap of up to `bridge` ticks."""
    if abs(reading) < FAILED_READING:
        signal.value, signal.lost = reading, 0
    else:
        signal.lost += 1
        if signal.lost > bridge:
            signal.value = np.nan


@compiled(inline="always")
def _follow_operating_point(state: State, target: State, inlet: State, residual: State) -> None:
    """Move to a level out of range that the physics explains: at the start, or once it lasts."""
    explained = not (state.has_physics and _outside(residual, 0.0))
    away = _outside(target, state.shift) or (state.started and _outside(inlet, state.shift))
    state.ticks_away = state.ticks_away + 1 if away and explained else 0
    settled = state.guard and state.ticks_away >= SETTLING_TICKS
    if settled or (state.ticks_away and not state.started):
        state.shift = target.value - target["mean"] if _outside(target, 0.0) else 0.0
        state.ticks_away, state.sound_ticks = 0, 0
    state.started = True


@compiled(inline="always")
def _shifted(signal: State, shift: float) -> float:
    """The signal as it would be at the operating point of training."""
    return signal.value - signal.slope * shift


@compiled(inline="always")
def _outside(signal: State, shift: float) -> bool:
    value = _shifted(signal, shift)
    return value < signal.low or value > signal.high
