"""Which readings of the target to believe, what to put in a short gap, and the fallback forecast.

    fallback = the last sound reading + the physical model's change from then to the horizon

A reading is judged by how it moves, so a sound sensor is followed to any level.
"""

from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.predictors.runtime.compiled import compiled, per_tick
from deadtime.predictors.runtime.record import FAILED_READING
from deadtime.predictors.runtime.scaling import (
    RESIDUAL,
    RESIDUAL_CHANGE,
    TARGET,
    TARGET_CHANGE,
    Scaling,
)

State = Any  # one element of a structured array, which Numba treats as a C struct

LONGEST_SPIKE = 2  # readings; a jump that lasts longer is real
_LIVELY_TICKS = 60  # a sensor that moved this recently is not expected to stand quite still
_TREND_FORGETTING = 0.99  # the trend's persistence is judged on the last 100 readings or so
_ERROR_FORGETTING = 0.8  # and the physical model on the last 5

_TRACKER = np.dtype(
    [
        ("bridge", "i8"),  # the longest gap that is filled, in ticks
        ("leeway", "f8"),  # the most that a calm target moves within the horizon
        ("far", "f8"),  # half the width of the target's trusted range
        ("target_change", "f8", 2),  # the trusted range of a change in one tick
        ("residual_change", "f8", 2),
        ("residual", "f8", 2),
        ("last_reading", "f8"),  # sound or not
        ("sound_reading", "f8"),  # the last that was believed
        ("sound_baseline", "f8"),  # the physical model at that tick
        ("age", "i8"),  # ticks since then
        ("jumps", "i8"),  # readings in a row that jumped
        ("repeats", "i8"),  # sound readings in a row that were the same
        ("calm", "?"),  # whether the target last moved at a trusted rate
        ("physics_holds", "?"),  # false while the target belies the physical model
        ("excess_error", "f8"),  # the physics' recent squared error, less that of holding
        ("trend", "f8"),  # the residual's last change in one tick
        ("covariance", "f8"),  # of each such change with the one before
        ("variance", "f8"),
        ("drift", "f8"),  # how far the trend has carried the residual in this gap
    ],
    align=True,
)


class TargetTracker:
    """Follows the target's sensor. With `Scaling.none`, it believes every reading."""

    def __init__(self, scaling: Scaling, ticks_ahead: float, bridge: int) -> None:
        self._state = state = np.zeros(1, _TRACKER)
        state["bridge"] = bridge
        state["far"] = np.ptp(scaling.trusted_range(TARGET)) / 2
        state["target_change"] = scaling.trusted_range(TARGET_CHANGE)
        state["residual_change"] = scaling.trusted_range(RESIDUAL_CHANGE)
        state["residual"] = scaling.trusted_range(RESIDUAL)
        state["leeway"] = max(ticks_ahead, 1) * np.ptp(state["target_change"])
        state["sound_reading"] = state["sound_baseline"] = np.nan
        state["physics_holds"] = True
        state["repeats"] = _LIVELY_TICKS

    def step(self, reading: float, baseline: float, baseline_ahead: float) -> tuple[float, float]:
        """The target (NaN if it is unknown) and the fallback, given the physical model."""
        return _track(reading, baseline, baseline_ahead, self._state)

    def advance(self, readings: Array, baselines: Array) -> Array:
        """A row for each `step`."""
        return _track_all(readings, baselines, self._state)


@compiled()
def _track_all(readings: Array, baselines: Array, states: np.ndarray) -> Array:
    tracked = np.empty((len(readings), 2))
    for k in range(len(readings)):
        tracked[k, 0], tracked[k, 1] = _track(readings[k], baselines[k, 0], baselines[k, 1], states)
    return tracked


@per_tick
def _track(
    reading: float, baseline: float, baseline_ahead: float, states: np.ndarray
) -> tuple[float, float]:
    state = states[0]
    state.age += 1
    modelled = _or_zero(baseline - state.sound_baseline)
    if abs(reading) < FAILED_READING and _is_sound(state, reading, modelled):
        _believe(state, reading, baseline, modelled)
        modelled = 0.0
    elif state.variance > 0:
        state.trend *= min(max(state.covariance / state.variance, -1.0), 1.0)
        state.drift += state.trend

    level, rise = state.sound_reading, 0.0
    if state.physics_holds:
        level, rise = level + modelled, _or_zero(baseline_ahead - baseline)
    if state.calm:  # a false inlet shows in the forecast before the target can belie it
        rise = min(max(rise, -state.leeway), state.leeway)
    return level + state.drift if state.age <= state.bridge else np.nan, level + rise


@compiled(inline="always")
def _is_sound(state: State, reading: float, modelled: float) -> bool:
    """False for a spike, and for a lively sensor that has leapt far away and stuck there."""
    change = reading - state.sound_reading
    far = min(abs(change), abs(change - modelled * state.physics_holds)) > state.far
    stuck = far and reading == state.last_reading and state.repeats < _LIVELY_TICKS
    too_fast = _outside(change / state.age, state.target_change)
    unexplained = _outside((change - modelled) / state.age, state.residual_change)
    state.last_reading = reading
    state.jumps = state.jumps + 1 if far or (too_fast and unexplained) else 0
    if stuck and _outside(modelled / state.age, state.target_change):
        state.physics_holds = False  # both sensors have failed, as when a logger writes zeros
    return not (stuck or 0 < state.jumps <= LONGEST_SPIKE)


@compiled(inline="always")
def _believe(state: State, reading: float, baseline: float, modelled: float) -> None:
    rate = _or_zero(reading - state.sound_reading) / state.age
    residual_rate = rate - modelled / state.age
    unexplained = _outside(residual_rate, state.residual_change)
    state.calm = not _outside(rate, state.target_change)
    # The physics is dropped while its residual is strange and holding the target would do better.
    state.excess_error = _ERROR_FORGETTING * state.excess_error + residual_rate**2 - rate**2
    strange = unexplained or _outside(reading - baseline, state.residual)
    state.physics_holds = not (strange and state.excess_error > 0)
    state.repeats = state.repeats + 1 if rate == 0 else 0

    # The residual's changes are taken as a first-order autoregression, to carry it across gaps.
    trend = 0.0 if unexplained else residual_rate
    if state.age == 1:
        state.covariance = _TREND_FORGETTING * state.covariance + trend * state.trend
        state.variance = _TREND_FORGETTING * state.variance + state.trend**2
    state.trend, state.drift, state.age = trend, 0.0, 0
    state.sound_reading, state.sound_baseline = reading, baseline


@compiled(inline="always")
def _outside(value: float, limits: Array) -> bool:
    return value < limits[0] or value > limits[1]


@compiled(inline="always")
def _or_zero(change: float) -> float:
    """A change is NaN until its sensor has been read for the first time."""
    return 0.0 if np.isnan(change) else change
