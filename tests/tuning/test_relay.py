"""Relay tests and tuning within a fit's intervals, on synthetic records."""

import json
import math

import numpy as np
import pytest

from deadtime import (
    AnalysisError,
    Diagram,
    Series,
    fit_fopdt,
    margins,
    optimise,
    relay_test,
    s,
    simulate,
    tune_pid,
)
from deadtime.blocks import FOPDT, PID, Relay, ZeroOrderHold
from deadtime.tuning import feedback_loop, margins_of, step_of, ziegler_nichols


def relay_record(plant, period, swing, sign=1, drift=0.0):
    t = np.arange(400) * period / 50
    noise = np.random.default_rng(1).normal(0, 0.03 * swing, len(t))
    d = Diagram(inputs=["n"])
    d["y"] = plant(d["u"]) + d["n"]
    d["u"] = Relay(0.1 * swing, -0.1 * swing, 1, -0.8)(ZeroOrderHold(t[1])(-sign * d["y"]))
    run = simulate(d, t, {"n": Series(t, noise + drift * swing * t / t[-1])})
    return t, 40 + run["u"], 22 + run["y"]


PLANTS = pytest.mark.parametrize(
    ("plant", "gain", "period"),
    [
        (1 / (s + 1) ** 4, 4, math.tau),
        (-2 / (s + 1) ** 3, -4, math.tau / math.sqrt(3)),
        (np.exp(-5 * s) / s, math.pi / 10, 20),
        (np.exp(-2 * s) / (10 * s - 1), 7.2296, 8.7751),  # where arctan 10ω = 2ω
    ],
)


@PLANTS
def test_the_ultimate_point(plant, gain, period):
    found = relay_test(*relay_record(plant, period, 1 / abs(gain), np.sign(gain)))
    assert found.ultimate_gain == pytest.approx(gain, rel=0.07)
    assert found.ultimate_period == pytest.approx(period, rel=0.05)


@PLANTS
def test_four_drifting_cycles_are_right_to_the_stated_uncertainty(plant, gain, period):
    record = relay_record(plant, period, 1 / abs(gain), np.sign(gain), drift=0.3)
    found = relay_test(*(each[130:] for each in record))
    assert found.ultimate_gain == pytest.approx(gain, rel=found.model.uncertainty)
    assert found.ultimate_period == pytest.approx(period, rel=0.05)


def test_it_goes_to_the_tuners():
    plant = FOPDT(2, 10, 3)
    found = relay_test(*relay_record(plant, 10.8, 0.4))
    assert ziegler_nichols(found).kp == pytest.approx(ziegler_nichols(plant).kp, rel=0.03)
    assert margins(feedback_loop(plant, tune_pid(found).pid), "u").ms == pytest.approx(
        1.6, rel=0.03
    )
    assert json.loads(json.dumps(found.as_dict()))["cycles"] == found.cycles >= 5


def test_a_step_test_is_no_relay_test():
    t = np.arange(100.0)
    with pytest.raises(AnalysisError, match="0 whole cycle"):
        relay_test(t, t > 10, np.maximum(t - 12, 0))


@pytest.fixture(scope="module")
def noisy_fit():
    t = np.arange(100.0)
    y = 2 * (1 - np.exp(-np.maximum(t - 13, 0) / 10))
    return fit_fopdt(t, t >= 10, y + np.random.default_rng(3).normal(0, 0.1, 100))


def test_the_bound_holds_at_the_ends_of_a_fits_intervals(noisy_fit):
    def worst(pid):
        return max(margins(feedback_loop(p, pid), "u").ms for p in noisy_fit.extremes())

    tuned = tune_pid(noisy_fit, variations="intervals")
    assert 1.59 < worst(tuned.pid) <= 1.6 < worst(tune_pid(noisy_fit).pid) - 0.05
    best = optimise(
        feedback_loop(noisy_fit, PID(0.5, 0.05)),
        {"pid.kp": (0, 5), "pid.ki": (0, 1)},
        step_of("d", "y").iae,
        margins_of("u").ms <= 1.6,
        variations="intervals",
    )
    assert best.cost == pytest.approx(tuned.iae, rel=3e-3)


def test_intervals_need_a_fit():
    with pytest.raises(AnalysisError, match="has no fit"):
        tune_pid(FOPDT(2, 10, 3), variations="intervals")
