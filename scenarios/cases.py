"""Synthetic stand-ins for the paper's Cases 1-3, whose recordings are not published.

The attenuator that makes them differs from equation 6 in three ways: its flow wanders, every
stage and the outlet pipe exchange heat with the room, and both thermometers are noisy. Two
numbers a case, the inlet's and the room's standard deviation, are set so that the heater inlet's
standard deviation and the physical model's error are the paper's. Nothing else is fitted.

Cases 4-6 are their harder counterparts, with the same spread and error. Their thermometers are ten
times noisier, their flow wanders further, and the heater inlet of the two unseen cases is about
twice as fast as in training. No number here may be changed because of a model's score.
"""

from typing import NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.blocks import CascadedTFA
from deadtime.errors import DeadtimeError
from deadtime.predictors import SPLIT, Record

SETPOINT = 22.20  # °C
WARM_UP = 60  # s for a window to fill and the loop to settle
BANDS_HZ = ((0.001, 0.006), (0.006, 0.025), (0.025, 0.1))  # the paper's low, mid and high
SENSOR_NOISE = 3e-6  # K, as in a measured record of the paper's thermometer model
FLOW_VARIATION = 0.015  # standard deviation over the nominal flow
EXCHANGE = 0.002  # share of the gap to the room's temperature that one stage closes
ROOM_OFFSET = 0.5  # K above the water
WANDER_LAGS = (200.0, 20.0)  # s; they shape the room's temperature and the flow
CALIBRATED_RANGE = 0.1  # K, of the paper's thermistor
_STEP = 0.25  # s
_FADE_IN = 60.0  # s; the plant starts at rest
_PADDING = 1000.0  # s; lets the attenuator's response die out before the FFT wraps round


class _Recipe(NamedTuple):
    seconds: int
    band_shares: tuple[float, ...]  # of the inlet's variance
    inlet_std: float
    room_std: float
    flow_std: float = FLOW_VARIATION
    room_offset: float = ROOM_OFFSET
    noise: float = SENSOR_NOISE
    bands_hz: tuple[tuple[float, float], ...] = BANDS_HZ


def _hard(easy: _Recipe, flow_std: float, room_std: float) -> _Recipe:
    """Section 2.3 blames the flow and the room alike for the physical model's error.

    The flow's error grows with the signal, so `flow_std` gives half of the 1 − R² that Table 3 has
    for that model. `room_std` makes up the rest of its RMSE.
    """
    return easy._replace(
        flow_std=flow_std,
        room_std=room_std,
        room_offset=0.0,  # so that the flow acts through the delay and the lags, not as a load
        noise=10 * SENSOR_NOISE,  # about the most that the paper's best RMSE, 35.6 µK, allows
    )


def _shifted(easy: _Recipe, hz: float) -> _Recipe:
    """An inlet with the high band and the octave from `hz`, and nothing slower.

    The attenuator passes less of a faster inlet, so `hz` is the highest that still gives the
    paper's spread at the heater inlet.
    """
    return easy._replace(
        bands_hz=((hz, 2 * hz), BANDS_HZ[2]),
        band_shares=(0.5, 0.5),  # "mid-to-high", in section 4.3
        inlet_std=CALIBRATED_RANGE / 6,  # the largest whose ±3σ the paper could have measured
    )


_RECIPES = {
    1: _Recipe(9000, (0.03, 0.92, 0.05), 3.22e-3, 0.0427),
    2: _Recipe(3600, (0.05, 0.35, 0.60), 6.39e-3, 0.00505),
    3: _Recipe(3600, (0.08, 0.42, 0.50), 10.8e-3, 0.0323),
}
_RECIPES |= {
    4: _hard(_RECIPES[1]._replace(inlet_std=3.71e-3), flow_std=0.0740, room_std=0.0411),
    5: _hard(_shifted(_RECIPES[2], hz=9.09e-3), flow_std=0.0205, room_std=0.00753),
    6: _hard(_shifted(_RECIPES[3], hz=7.00e-3), flow_std=0.0394, room_std=0.0249),
}
CASES, HARD_CASES = (1, 2, 3), (4, 5, 6)  # models are trained on the first of each set


def case(number: int, seed: int | None = None, attenuator: CascadedTFA | None = None) -> Record:
    """The synthetic Case 1 (low-to-mid-frequency inlet), 2 or 3 (mid-to-high), sampled at 1 Hz.

    Cases 4, 5 and 6 are their harder counterparts.

    The record's target is the heater inlet. Both temperatures are in K about the setpoint. A
    `seed` gives another draw of the same recipe, and an `attenuator` stands in for the paper's.
    """
    true, errors = truth(number, seed, attenuator)
    return Record(true.t, true.target + errors[1], true.inlet + errors[0])


def truth(
    number: int, seed: int | None = None, attenuator: CascadedTFA | None = None
) -> tuple[Record, Array]:
    """A case with no noise, and the errors of thermometers at the inlet, heater and outlet."""
    if number not in _RECIPES:
        raise DeadtimeError(f"There is no Case {number!r}. Choose from 1 to 6.")
    recipe = _RECIPES[number]
    rng = np.random.default_rng(number if seed is None else [number, seed])
    t = np.arange(0, recipe.seconds, _STEP)
    hz = np.fft.rfftfreq(len(t), _STEP).astype(float)
    fade = np.sin(np.pi / 2 * np.minimum(t / _FADE_IN, 1)) ** 2

    def noise(magnitude: Array) -> Array:
        shaped = np.fft.irfft(magnitude * np.fft.rfft(rng.standard_normal(len(t))), len(t))
        return fade * (shaped - shaped.mean()) / shaped.std()

    wander = 1 / np.prod([np.hypot(1, 2 * np.pi * hz * lag) for lag in WANDER_LAGS], axis=0)
    bands = [
        np.sqrt(share) * noise(_band(hz, *edges))
        for share, edges in zip(recipe.band_shares, recipe.bands_hz, strict=True)
    ]
    inlet = recipe.inlet_std * np.sum(bands, axis=0)
    room = recipe.room_std * noise(wander)
    flow = 1 + recipe.flow_std * noise(wander)
    outlet = _attenuate(t, inlet, room, flow, attenuator or CascadedTFA(), recipe.room_offset)

    ticks = slice(None, None, round(1 / _STEP))
    errors = recipe.noise * rng.standard_normal((3, recipe.seconds))
    return Record(t[ticks], outlet[ticks], inlet[ticks]), errors


def first_scored(number: int) -> int:
    """The sample from which a case is scored: after warm-up, or after the part for training."""
    trained_on = number in (CASES[0], HARD_CASES[0])
    return round(sum(SPLIT) * _RECIPES[number].seconds) if trained_on else WARM_UP


def case_name(number: int) -> str:
    return f"Case {number} (synthetic)"


def _band(hz: Array, low: float, high: float) -> Array:
    """Equal power in each octave from `low` to `high`, with fourth-order skirts."""
    return np.sqrt(hz**7 / (hz**8 + low**8) / (1 + (hz / high) ** 8))


def _attenuate(
    t: Array,
    inlet: Array,
    room: Array,
    flow: Array,
    model: CascadedTFA,
    offset: float = ROOM_OFFSET,
) -> Array:
    """The true outlet. All rates scale with flow, so the plant is linear in throughput."""
    throughput = (np.cumsum(flow) - flow / 2 - flow[0] / 2) * _STEP
    even = np.arange(0, throughput[-1] + _PADDING, _STEP)
    gained = EXCHANGE * ((offset + room) / flow - offset)
    water, heat = (np.fft.rfft(np.interp(even, throughput, x, right=0)) for x in (inlet, gained))
    s = 2j * np.pi * np.fft.rfftfreq(len(even), _STEP)
    stage = np.polyval(model.num, s) / np.polyval(model.den, s)
    for _ in range(model.stages):
        water = stage * ((1 - EXCHANGE) * water + heat)
    water = (1 - EXCHANGE) * water * np.exp(-model.delay * s) + heat
    return np.interp(throughput, even, np.fft.irfft(water, len(even)))
