"""Fitting diagrams. Synthetic logs come from closed forms or from SciPy's solvers."""

import json
import pickle
import runpy
from itertools import pairwise
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from scipy.stats import t as student

from deadtime import DeadtimeError, Diagram, simulate
from deadtime.blocks import (
    FOPDT,
    ODE,
    PID,
    Delay,
    Function,
    Gain,
    Sampled,
    Sine,
    Step,
    TransferFunction,
)
from deadtime.identify import Experiment, fit_diagram
from deadtime.identify.uncertainty import half_widths

T = np.arange(300.0)
STEP = {"u": Step(at=20)}
LAG = {"p.gain": (-100, 100), "p.lag": (0.01, 1e4), "p.delay": (0, 150)}
BENCHMARK = Path(__file__).resolve().parents[2] / "benchmarks" / "diagram_fit.py"


def wired(*blocks):
    d = Diagram(inputs=["u"])
    signal = d["u"]
    for block in blocks:
        signal = block(signal)
    d["y"] = signal
    return d


def noise(size, seed=0, rows=300):
    return np.random.default_rng(seed).normal(0, size, rows)


def rise(gain=2, lag=30, delay=12.5, t=T):
    return gain * -np.expm1(-np.maximum(t - 20 - delay, 0) / lag)


def drain(level, outlet):
    return -outlet * np.sqrt(level)


def tank():
    d = Diagram()
    d["h"] = ODE(drain, 1, parameters={"outlet": 1e-3}, name="tank")()
    return d


def holds(fit, truth):
    return all(fit.intervals[p][0] <= v <= fit.intervals[p][1] for p, v in truth.items())


PLAIN = wired(FOPDT(1, 1, name="p"))


def test_exact_values_come_back_from_wide_bounds_uneven_times_and_bad_readings():
    t = np.sort(np.random.default_rng(1).uniform(0, 300, 200))
    y = rise(t=t)
    y[::7], y[50], y[120] = np.nan, -999, np.inf
    fit = fit_diagram(PLAIN, LAG, t, STEP, {"y": y})
    assert list(fit.parameters.values()) == approx([2, 30, 12.5], rel=1e-6)
    assert not (fit.undetermined or fit.misfit or fit.at_bounds)
    assert "wild reading in 1 of 200 rows, first -999" in repr(fit)
    assert simulate(fit.diagram, t, STEP)["y"] == approx(rise(t=t), abs=1e-6)
    kept = fit_diagram(PLAIN, LAG, t, STEP, {"y": y}, drop_wild=False, starts=1)
    assert kept.rmse["y"] > 50


def test_intervals_agree_with_linear_regression_under_white_noise():
    u = np.random.default_rng(2).normal(size=300)
    y = 3 * u + 5 + noise(0.5)
    d = Diagram(inputs=["u", "offset"])
    d["y"] = Gain(1, name="g")(d["u"]) + d["offset"]
    fit = fit_diagram(d, {"g.gain": (0, 10), "offset": (-50, 50)}, T, {"u": u}, {"y": y})
    values, covariance = np.polyfit(u, y, 1, cov=True)
    assert list(fit.parameters.values()) == approx(values, rel=1e-5)
    widths = [(high - low) / 2 for low, high in fit.intervals.values()]
    assert widths == approx(student.ppf(0.975, 298) * np.sqrt(np.diag(covariance)), rel=0.3)
    assert fit.score(T, {"u": u}, {"y": y}).rmse == approx(fit.rmse)


def waves(*frequencies, delay):
    """The settled response of 2/(3s + 1), which the logs begin late enough to show."""
    t = np.arange(200.0, 500)
    w = 2 * np.pi * np.array(frequencies)[:, None]
    y = (2 / (3j * w + 1) * np.exp(1j * w * (t - delay))).imag.sum(axis=0)
    return t, {"u": sum(Sine(hz=f) for f in frequencies)}, {"y": y + noise(0.05)}


def test_the_best_of_a_delays_many_minima_is_found():
    fit = fit_diagram(PLAIN, LAG, *waves(0.1, 0.137, 0.211, delay=83.4))
    assert fit.parameters["p.delay"] == approx(83.4, abs=0.1)
    assert "give it as start_time" in repr(fit)


def test_minima_that_fit_alike_are_owned_up_to():
    fit = fit_diagram(PLAIN, LAG, *waves(0.1, 0.2, delay=83.4))
    assert fit.r_squared["y"] > 0.99
    assert "p.delay" in fit.undetermined
    assert np.ptp(fit.intervals["p.delay"]) > 10


def test_an_unstable_plant_is_found_inside_its_loop_though_trials_diverge():
    d = Diagram(inputs=["r"])
    d["y"] = TransferFunction([5], [1, -1], name="p")(PID(3, 0)(d["r"] - d["y"]))
    y = 1.5 * -np.expm1(-0.2 * T)  # 1/(10s − 1) under a gain of 3
    ranges = {"p.num[0]": (0.001, 5), "p.den[0]": (0.01, 100)}
    fit = fit_diagram(d, ranges, T, {"r": 1}, {"y": y})
    assert list(fit.parameters.values()) == approx([1, 10], rel=1e-5)


def test_signals_of_different_units_count_by_their_noise():
    def rate(x, k, heat):
        return [-k * x[0] ** 2, heat * k * x[0] ** 2 - (x[1] - 300) / 50]

    c, hot = solve_ivp(
        lambda _, x: rate(x, 20, 4e4), (0, 299), [1e-3, 300], t_eval=T, rtol=1e-10, atol=1e-14
    ).y
    d = Diagram()
    d["x"] = ODE(rate, [1e-3, 300], parameters={"k": 1, "heat": 1}, name="r")()
    measured = {"x": np.c_[c + noise(1e-6), hot + noise(2, seed=1)]}
    fit = fit_diagram(d, {"r.k": (1e-3, 1e3), "r.heat": (0, 1e6)}, T, measured=measured)
    assert holds(fit, {"r.k": 20, "r.heat": 4e4})
    assert np.ptp(fit.intervals["r.k"]) < 0.05  # the precise signal decides
    assert fit.rmse == approx({"x[0]": 1e-6, "x[1]": 2}, rel=0.1)


def test_each_log_has_its_own_start_and_a_held_out_log_is_scored():
    def log(start, own, seed):
        return Experiment(T, None, {"h": (start**0.5 - 0.002 * T) ** 2 + noise(0.01, seed)}, own)

    free = {"tank.initial": (0, 10)}
    logs = [log(4, free, 0), log(1, free, 1), log(2, {"tank.initial": 2}, 2)]
    fit = fit_diagram(tank(), {"tank.outlet": (1e-5, 1)}, logs)
    truth = {"tank.outlet": 0.004, "tank.initial (log 1)": 4, "tank.initial (log 2)": 1}
    assert fit.parameters == approx(truth, rel=0.005)
    assert [d.parameter("tank.initial") for d in fit.diagrams] == approx([4, 1, 2], rel=0.005)
    score = fit.score([log(3, free, 3)])
    assert score.parameters == approx({"tank.initial": 3}, rel=0.005)
    assert score.rmse["h"] == approx(0.01, rel=0.1)
    assert fit.score([log(3, {}, 3)]).rmse["h"] > 1
    twin = pickle.loads(pickle.dumps(fit))
    assert twin.as_dict() == json.loads(json.dumps(fit.as_dict()))
    matplotlib.use("Agg")
    assert len(fit.plot().figure.axes) == 6
    assert len(fit.plot(plt.subplots()[1]).lines) == 6
    plt.close("all")


@pytest.mark.parametrize("size", [0, 0.02])
def test_parameters_that_cannot_be_told_apart_or_do_nothing_are_named(size):
    d = wired(Gain(1, name="valve"), FOPDT(1, 1, name="p"))
    d["unseen"] = Gain(1, name="other")(d["u"])
    ranges = LAG | {"p.gain": (0.1, 10), "valve.gain": (0.1, 10), "other.gain": (0, 1)}
    fit = fit_diagram(d, ranges, T, STEP, {"y": rise() + noise(size)})
    assert fit.inseparable == (("p.gain", "valve.gain"),)
    assert fit.undetermined == ("p.gain", "valve.gain", "other.gain")
    assert fit.intervals["p.lag"] == approx((30, 30), rel=0.03)


def test_extremes_lie_at_the_intervals_ends_and_still_fit():
    y = rise() + noise(0.05)
    fit = fit_diagram(PLAIN, LAG, T, STEP, {"y": y})
    ends = [(name, end) for name, both in fit.intervals.items() for end in both]
    for values, (name, end) in zip(fit.extremes(), ends, strict=True):
        assert values[name] == approx(end)
        rise_in_cost = np.sum((rise(*values.values()) - y) ** 2) / fit.rmse["y"] ** 2 - len(T)
        assert 2 < rise_in_cost < 8  # chi-squared gives 3.84


def test_a_delay_that_moves_the_signal_only_in_jumps_is_found_but_not_vouched_for():
    fit = fit_diagram(wired(Delay(1, name="p")), {"p.time": (0, 40)}, T, STEP, {"y": T > 27.5})
    assert 7 < fit.parameters["p.time"] <= 8
    assert fit.undetermined == ("p.time",)


def test_a_parameter_on_its_bound_is_named():
    fit = fit_diagram(PLAIN, LAG | {"p.delay": (0, 10)}, T, STEP, {"y": rise() + noise(0.01)})
    assert fit.at_bounds == ("p.delay",)
    assert fit.parameters["p.delay"] == approx(10)


def test_a_log_that_ends_too_soon_leaves_gain_and_lag_open_upwards():
    fit = fit_diagram(PLAIN, LAG, T, STEP, {"y": rise(20, 5000) + noise(0.05)})
    assert {"p.gain", "p.lag"} <= set(fit.undetermined)
    assert holds(fit, {"p.gain": 20, "p.lag": 5000})


def test_a_wrong_form_is_flagged_and_coloured_noise_is_not():
    second_order = (30 * rise(lag=30) - 20 * rise(lag=20)) / 10
    assert fit_diagram(PLAIN, LAG, T, STEP, {"y": second_order + noise(0.005)}).misfit == ("y",)
    t, _, unrelated = waves(0.1, 0.137, delay=0)
    assert fit_diagram(PLAIN, LAG, t, {"u": Sine(hz=0.03)}, unrelated, starts=1).misfit == ("y",)
    coloured = lfilter([1], [1, -0.7], noise(0.02))
    assert not fit_diagram(PLAIN, LAG, T, STEP, {"y": rise() + coloured}).misfit


def test_python_blocks_and_logged_inputs_are_fitted():
    u = np.repeat([0.0, 1, 3, 2, 0, 1], 10)
    y = lfilter([0.3], [1, -0.7], np.tanh(0.5 * u))
    curve = Function(lambda u, k: float(np.tanh(k * u)), parameters={"k": 1}, name="f")
    smooth = Sampled(lambda x, u, a: (x + a * (u - x),) * 2, 1, 0.0, parameters={"a": 0}, name="s")
    u[15] = np.nan
    ranges = {"f.k": (0, 5), "s.a": (0, 1)}
    fit = fit_diagram(wired(curve, smooth), ranges, T[:60], {"u": u}, {"y": y}, starts=2)
    assert list(fit.parameters.values()) == approx([0.5, 0.3], rel=1e-5)


def test_a_copy_of_a_signal_narrows_no_interval():
    slope, errors = np.sin(T / 9)[None], lfilter([1], [1, -0.5], noise(1))
    alone = half_widths(slope, np.empty((0, 300)), errors)[0]
    twice = np.tile(slope, 2), np.empty((0, 600)), np.tile(errors, 2)
    assert half_widths(*twice, [np.ones((2, 300), bool)])[0] == approx(alone, rel=0.1)
    apart = half_widths(*twice, [np.ones((1, 300), bool)] * 2)[0]
    assert apart == approx(alone / np.sqrt(2), rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"p.gian": (0, 1)}}, "Did you mean 'gain'"),
        ({"parameters": {"p.lag": (5, 1)}}, "the lower first"),
        ({"parameters": {"p.lag": (-5, -1)}}, "lag is -3"),
        ({"parameters": {}}, "Give ranges"),
        ({"measured": None}, "measured is None"),
        ({"measured": {"z": T}}, "no signal 'z'"),
        ({"measured": {"y": T[:9]}}, "has 9 values, but there are 300 times"),
        ({"measured": {"y": T * np.nan}}, "has 0 readings"),
        ({"inputs": {"u": T[:9]}}, "'u' has 9 values"),
        ({"inputs": {"v": T}}, "no input 'v'"),
        ({"t": T[::-1]}, "rising order"),
        ({"t": [Experiment(T, STEP, {"y": T})]}, "Give each log as an Experiment"),
        ({"noise": {"z": 1}}, "a number for each of 'y'"),
        ({"starts": 0}, "starts is 0"),
        ({"start": "stedy"}, "Did you mean 'steady'"),
        ({"diagram": wired(FOPDT(1, 1, name="p"), lambda y: np.log(-1 - y * y))}, "Every trial"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"diagram": PLAIN, "parameters": LAG, "t": T, "inputs": STEP, "measured": {"y": rise()}}
    with pytest.raises(DeadtimeError, match=message):
        fit_diagram(**given | change)


def test_the_two_heaters_energy_balance_fits_the_measured_log(shared_data):
    job = runpy.run_path(str(BENCHMARK))
    log = job["heaters"](shared_data)
    fit = job["fit_heaters"](log, dict.fromkeys(job["RANGES"], 1))
    assert job["true_error"](log, [*fit.parameters.values()]) <= 0.63
    assert fit.misfit == ("T1", "T2")


def test_plug_flow_fits_the_measured_pipe_better_than_any_fixed_delay(shared_data):
    fit_pipe = runpy.run_path(str(BENCHMARK))["fit_pipe"]
    edges = [0, 1500, 3000, 4500, 6000, 8000, 12_000, 25_000, 50_000]
    fixed = [fit_pipe(shared_data, 3, False, delays, starts=1) for delays in pairwise(edges)]
    plug = fit_pipe(shared_data, 3, True, starts=1)
    assert plug.rmse["outlet"] < 0.99 * min(fit.rmse["outlet"] for fit in fixed)
