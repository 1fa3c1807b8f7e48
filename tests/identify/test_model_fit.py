"""Choosing the form, on synthetic records and on other people's plant tests."""

import json
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from identify.records import noise, prbs, respond, step
from pytest import approx
from scipy.stats import chi2

from deadtime import AnalysisError, Series, fit_fopdt, fit_model, read_log, simulate, transfer
from deadtime.blocks import PID, TransferMatrix

T = np.arange(400.0)
STEP, PRBS = step(400, 40), prbs(400, 12)


@pytest.fixture
def trials(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    return import_module("model_choice")


@pytest.mark.parametrize(
    ("form", "num", "den", "values"),
    [
        ("first order", [2], [25, 1], {"gain": 2, "lag": 25}),
        ("second order", [2], [100, 8, 1], {"gain": 2, "lag": 10, "damping": 0.4}),
        (
            "second order with a zero",
            [-10, 2],
            [225, 36, 1],
            {"gain": 2, "lag": 15, "damping": 1.2, "lead": -5},
        ),
        ("integrating", [0.05], [1, 0], {"gain": 0.05}),
        ("integrating with a lag", [0.1], [8, 1, 0], {"gain": 0.1, "lag": 8}),
        (
            "integrating with a lag and a zero",
            [-1, 0.1],
            [8, 1, 0],
            {"gain": 0.1, "lag": 8, "lead": -10},
        ),
    ],
)
def test_each_form_under_coloured_noise(form, num, den, values):
    y = 7 + respond(num, den, 6.4, PRBS) + noise(0, 400, 0.005, 0.9)
    fit = fit_model(2 * T, 40 + PRBS, y)
    in_seconds = {"lag": 2, "lead": 2, "gain": 0.5 if "integrating" in form else 1}
    expected = {name: value * in_seconds.get(name, 1) for name, value in values.items()}
    assert fit.form == fit.rivals[0].form == form
    assert fit.parameters == approx(expected | {"delay": 12.8}, rel=0.03)
    assert not fit.undetermined
    run = simulate(fit, 2 * T, {"u": Series(2 * T, PRBS, "hold")})
    assert run["y"] == approx(y - 7, abs=0.05)
    assert json.loads(json.dumps(fit.as_dict(), allow_nan=False))["rivals"][0]["form"] == form


@pytest.mark.parametrize("seed", range(3))
def test_slow_noise_is_no_richer_form(seed):
    y = respond([2], [25, 1], 6.4, STEP) + noise(seed, 400, 0.05, 0.95)
    assert fit_model(T, STEP, y).form == "first order"


def test_a_level_that_was_already_rising():
    fit = fit_model(T, 40 + STEP, 7 + 0.02 * T + respond([0.1], [1, 0], 5, STEP))
    assert fit.form == "integrating"
    assert (fit.gain, fit.balance, fit.bias) == approx((0.1, 39.8, 7), rel=1e-3)


def test_wild_and_failed_readings():
    y = respond([2], [100, 8, 1], 6.4, STEP) + noise(0, 400, 0.005)
    y[[5, 100]], y[200:210] = -999, np.nan
    fit = fit_model(T, STEP, y)
    assert (fit.gain, fit.damping) == approx((2, 0.4), rel=0.02)
    assert "wild reading in 2 of 400" in fit.notes[-1]


def test_a_square_wave_logged_in_motion():
    u = np.where(np.arange(533) % 50 < 25, 1.0, -1.0)
    y = respond([2], [25, 1], 11.4, u) + noise(0, 533, 0.01)
    fit = fit_model(T, u[133:], y[133:])
    assert fit.parameters == approx({"gain": 2, "lag": 25, "delay": 11.4}, rel=0.03)


def test_a_weak_test_is_flagged_near_crossover():
    fit = fit_model(T, STEP, respond([2], [60, 1], 3, STEP) + noise(0, 400, 0.1))
    assert "crossover" in fit.undetermined
    assert "Test for longer" in fit.notes[0]


def test_a_plant_of_no_form_is_flagged():
    y = respond([1], [4, 1], 10, PRBS) + respond([0.6], [4, 1], 32, PRBS)  # two paths
    fit = fit_model(T, PRBS, y + noise(0, 400, 0.005))
    assert "crossover" in fit.undetermined


def test_a_fixed_form_suggests_others_only_when_it_misses():
    wrong = fit_fopdt(T, PRBS, respond([2], [100, 8, 1], 6.4, PRBS) + noise(0, 400, 0.01))
    right = fit_fopdt(T, PRBS, respond([2], [25, 1], 6.4, PRBS) + noise(0, 400, 0.1, 0.95))
    assert "fit_model" in " ".join(wrong.notes)
    assert not right.notes


def test_the_extremes_are_plants_that_the_record_allows():
    y = respond([2], [25, 1], 6.4, STEP) + noise(0, 400, 0.05)
    fit = fit_fopdt(T, STEP, y)
    plants = fit.extremes()
    for k, (name, ends) in enumerate(fit.intervals.items()):
        assert [getattr(plant, name) for plant in plants[2 * k : 2 * k + 2]] == approx(ends)

    def rise(gain, lag, delay):
        errors = y + gain * np.expm1(-(T - 40 - delay).clip(0) / lag)
        return 400 * (errors.var() / fit.rmse**2 - 1)

    joint_region = chi2.ppf(0.99, 3)
    assert all(1 < rise(plant.gain, plant.lag, plant.delay) < joint_region for plant in plants)
    assert max(rise(*corner) for corner in product(*fit.intervals.values())) > 3 * joint_region


def test_an_unstable_plant_in_closed_loop(trials):
    fit = fit_model(**trials.unstable_loop(0))
    assert fit.parameters == approx({"gain": 1, "lag": 10, "delay": 2}, rel=0.02)
    s = 0.5j
    assert transfer(fit)(s) == approx(np.exp(-2 * s) / (10 * s - 1), rel=0.02)


def test_the_controller_shows_what_u_did_between_samples(trials):
    # The controller runs five times as fast as the log, so u is neither held nor straight.
    pid, plant = PID(2.5, 0.1, period=0.2), trials.Plant(np.ones(1), np.array([10.0, -1]), 2.0)
    r = np.repeat(prbs(400, 20), 5)
    u, y = trials.run(plant, 0.2, r, noise(0, 2000, 0.01, 0.9), lambda u: u, pid)
    fit = fit_model(T, u[::5], y[::5], controller=pid, setpoint=r[::5])
    assert fit.parameters == approx({"gain": 1, "lag": 10, "delay": 2}, rel=0.02)


def test_a_controller_of_the_wrong_sign_is_set_aside(trials):
    fit = fit_model(**trials.unstable_loop(0) | {"controller": PID(-2.5, -0.1)})
    assert "controller was not used" in " ".join(fit.notes)
    assert fit.form == "unstable"


def test_a_matrix_with_inputs_that_move_together():
    u = np.column_stack([PRBS, 0.7 * PRBS + np.roll(prbs(400, 19, rest=60), -30) * (T < 370)])
    y1 = respond([12.8], [16.7, 1], 1, u[:, 0]) + respond([-18.9], [21, 1], 3, u[:, 1])
    y2 = respond([0.1], [1, 0], 7, u[:, 1])
    y = np.column_stack([y1 + noise(0, 400, 0.1, 0.8), y2 + noise(1, 400, 0.02, 0.8)]) + 50
    fit = fit_model(T, u + 5, {"top": y[:, 0], "level": y[:, 1]})
    assert isinstance(fit, TransferMatrix)
    assert fit[0, 0].parameters == approx({"gain": 12.8, "lag": 16.7, "delay": 1}, rel=0.05)
    assert fit[0, 1].parameters == approx({"gain": -18.9, "lag": 21, "delay": 3}, rel=0.05)
    assert fit[1, 1].parameters == approx({"gain": 0.1, "delay": 7}, rel=0.03)
    assert fit.fits["u1 to level"] is None
    assert fit.rmse == approx([0.1, 0.02], rel=0.25)
    assert fit.balance == approx([0, 5])
    assert fit.bias == approx([50 - 12.8 * 5, 50], abs=1)
    assert transfer(fit)(0.1j)[0, 1] == approx(-18.9 * np.exp(-0.3j) / (2.1j + 1), rel=0.02)
    assert json.loads(json.dumps(fit.as_dict(), allow_nan=False))["entries"][1][0] is None
    assert [ax.get_ylabel() for ax in fit.plot()[::2]] == ["top", "level", "Inputs"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"u": [STEP, 2 * STEP]}, "u1 only moves in step with the other"),
        ({"u": {"valve": STEP, "pump": 0 * STEP}}, "From pump to y: u stays at 0"),
        ({"u": [STEP, PRBS], "u_before": 0}, "one value for each input"),
        ({"u": [STEP, PRBS], "controller": PID(1), "setpoint": STEP}, "one input and one output"),
        ({"controller": PID(1)}, "both its controller and its setpoint"),
        ({"controller": 2, "setpoint": STEP}, "controller is 2"),
        ({"controller": PID(1), "setpoint": 0 * STEP}, "setpoint never moves"),
        ({"y": {}}, "y is empty"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(AnalysisError, match=message):
        fit_model(**{"t": T, "u": STEP, "y": T} | arguments)


def test_the_hair_dryer_is_of_second_order(shared_data):
    log = read_log(shared_data / "daisy_hairdryer.mat", dt=0.08)
    fit, first = fit_model(log.t, log[0], log[1]), fit_fopdt(log.t, log[0], log[1])
    assert fit.form == "second order"
    assert fit.rmse < 0.8 * first.rmse
    assert "fit_model" in first.notes[0]


@pytest.mark.parametrize(
    ("seed", "words"), [(840034, "holds nothing as slow"), (840064, "No form fits it well")]
)
def test_a_slow_zero_that_is_missed_is_flagged(trials, seed, words):
    """One record is a quick square wave. In the other, the noise filter hides the miss."""
    case = trials.trial(seed, mid_run=True)
    fit = fit_model(**case.arguments)
    assert trials.error(case, fit) > 0.1
    assert "crossover" in fit.undetermined
    assert words in fit.notes[0]
