import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy.special import lambertw

from deadtime import AnalysisError, DeadtimeError, Diagram, step_metrics
from deadtime.blocks import (
    FOPDT,
    PID,
    PWM,
    DeadZone,
    Delay,
    Integrator,
    Quantizer,
    Relay,
    Saturation,
    Step,
    Subsystem,
    TransferFunction,
    TransportDelay,
    VariableDelay,
)
from deadtime.diagrams import system_a, system_b, system_c, system_c_ff


def alone(block):
    d = Diagram("test", inputs=["u"])
    d["y"] = block(d["u"])
    return d


def of_ratio(num, den, **options):
    return step_metrics(alone(TransferFunction(num, den)), "u", "y", **options)


def loop(controller, plant):
    d = Diagram("loop", inputs=["r"])
    d["u"] = controller(d["r"] - d["y"])
    d["y"] = plant(d["u"])
    return d


def test_setpoint_step_of_system_a():
    m = step_metrics(system_a.build(), "r", "y")
    assert (m.rise_time, m.settling_time) == approx((8.606358, 28.912233), abs=1e-6)
    assert (m.overshoot, m.undershoot, m.final) == (0, 0, approx(1))
    assert m.iae == approx(9.80392, abs=5e-6)
    wider = step_metrics(system_a.build(), "r", "y", band=0.05)
    assert wider.settling_time == approx(23.047336, abs=1e-6)


@pytest.mark.parametrize(
    ("diagram", "peak", "peak_time", "settling", "iae"),
    [
        (system_a.build(), 1, 0, 28.912233, approx(9.80392, abs=5e-6)),
        (system_c.build(), 0.11181387, 81.063, 220.04657, approx(9.80392, abs=5e-6)),
        (system_c_ff.build("ideal"), 2.8077473e-4, 46.696, 233.01768, approx(0.0223627, abs=5e-8)),
    ],
    ids=["a", "c", "c_ff"],
)
def test_inlet_step_of_the_papers_loops(diagram, peak, peak_time, settling, iae):
    m = step_metrics(diagram, "d_i", "y")
    assert (m.peak, m.settling_time) == approx((peak, settling), rel=1e-7)
    assert m.peak_time == approx(peak_time, abs=5e-4)
    assert m.iae == iae
    assert math.isnan(m.overshoot) and math.isnan(m.rise_time)


def test_a_millikelvin_step_at_room_temperature_scales_exactly():
    at = {"r": 22.2, "d_i": 22.2}
    m = step_metrics(system_c_ff.build("ideal"), "d_i", "y", size=1e-3, at=at)
    assert m.peak - 22.2 == approx(2.8077473e-7, rel=2e-6)
    # The inverse magnifies the rounding of 22.2 to 1e-12 K, and the tail falls by 4e-10 K/s.
    assert m.settling_time == approx(233.01768, abs=1e-12 / 4e-10)
    assert "22.20000028" in repr(m)


def test_simc_on_an_integrator():
    m = step_metrics(loop(PID.ideal(0.5, 8), TransferFunction([1], [1, 0], delay=1)), "r", "y")
    assert (m.iae, m.overshoot) == (approx(3.9223, abs=5e-5), approx(27.74, abs=5e-3))


@pytest.mark.parametrize(("level", "size"), [(20, 1), (60, -10)])
def test_a_lag_from_any_level_in_either_direction(level, size):
    m = step_metrics(alone(FOPDT(1, 5)), "u", "y", at={"u": level}, size=size)
    assert (m.rise_time, m.settling_time) == approx((10.98612, 19.56012), abs=5e-6)
    assert (m.initial, m.final, m.overshoot) == (level, level + size, 0)
    assert (m.iae, m.itae, m.total_variation) == approx(abs(size) * np.array([5, 25, 1]))
    assert m.ise == approx(2.5 * size**2)


@pytest.mark.parametrize(
    ("options", "settling"),
    [
        ({}, 10.51967),
        ({"relative_to": "peak"}, 11.73607),
        ({"absolute_band": 1e-3}, 3 * math.log(2000 / 3)),
    ],
)
def test_the_three_kinds_of_band(options, settling):
    assert of_ratio([1, 1], [3, 1], **options).settling_time == approx(settling, abs=5e-6)


def test_a_fast_rise_with_a_faint_slow_tail():
    m = of_ratio([1.067e5, 5.791e4], [10.67, 1.067e5, 5.791e4])
    assert (m.rise_time, m.settling_time) == approx((2.19686e-4, 3.90958e-4), abs=5e-10)
    assert m.final == approx(1, abs=1e-12)


def test_a_cancelled_integrator_settles():
    assert of_ratio([1, 0], [1, 1, 0]).settling_time == approx(3.912023, abs=1e-6)


@pytest.mark.parametrize("damping", [0.5, 0.01])
def test_second_order_closed_forms(damping):
    m = of_ratio([1], [1, 2 * damping, 1])
    damped = math.sqrt(1 - damping**2)
    decay = math.exp(-math.pi * damping / damped)
    assert (m.overshoot, m.peak_time) == approx((100 * decay, math.pi / damped))
    assert (m.ise, m.total_variation) == approx((damping + 0.25 / damping, 2 / (1 - decay) - 1))


def test_inverse_response():
    m = of_ratio([-1, 1], [1, 2, 1])  # 1 − (1 + 2t)e^−t
    assert (m.undershoot, m.iae) == approx((100 * (2 / math.sqrt(math.e) - 1), 3))
    assert m.settling_time == approx(-lambertw(-0.01 / math.sqrt(math.e), -1).real - 0.5)


def test_a_long_dead_time_is_not_taken_for_rest():
    m = step_metrics(alone(Delay(1e5)), "u", "y")
    assert (m.rise_time, m.settling_time, m.iae) == approx((0, 1e5, 1e5))


@pytest.mark.parametrize(
    ("pipe", "arrival"),
    [
        (lambda u: TransportDelay(2e-3)(u, 1e-7), 2e4),
        (lambda u: TransportDelay(1)(u, 1e-2 - 9.9e-3 * u), 1e4),
        (lambda u: TransportDelay(1)(u, Step(at=5000)), 5001),
        (lambda u: VariableDelay()(u, 3000), 3000),
    ],
    ids=["slow flow", "the step cuts the flow", "a late pump", "no longest delay"],
)
def test_a_bump_that_is_still_in_a_pipe(pipe, arrival):
    d = Diagram("pipe", inputs=["u"])
    d["y"] = TransferFunction([1, 0], [1, 2, 1])(pipe(d["u"]))  # t e^−t
    m = step_metrics(d, "u", "y")
    assert (m.peak, m.peak_time - arrival, m.iae) == approx((1 / math.e, 1, 1), rel=1e-4)


def test_a_pulse_in_a_pipe_whose_ends_are_both_at_rest():
    d = Diagram("pipe", inputs=["u"])
    d["y"] = TransportDelay(1e-3)(TransferFunction([1, 0], [1, 1])(d["u"]), 1e-7)
    assert step_metrics(d, "u", "y").settling_time == approx(1e4 + math.log(50))


@pytest.mark.parametrize("period", [None, 0.1])
def test_an_integral_that_creeps_towards_a_quantisers_next_level(period):
    inner = Diagram("valve", inputs=["e"])
    inner["u"] = Quantizer(0.5)(PID(0, 2e-4, period=period)(inner["e"]))
    m = step_metrics(loop(Subsystem(inner, "u"), FOPDT(1, 0.5)), "r", "y")
    # The integral reaches 0.25 after 1250 s, and 0.75 after 5000 s more, less the lag.
    assert m.final == approx(1)
    assert m.settling_time == approx(6250 - 0.5 + 0.5 * math.log(25), abs=0.25)


def test_chatter_that_starts_late_is_not_taken_for_growth():
    d = loop(lambda e: Quantizer(0.5)(PID(0.3, 2e-4, period=0.05)(e)), FOPDT(1, 0.5))
    assert step_metrics(d, "r", "y").final == approx(1)


def test_a_set_duration_that_ends_on_a_plateau():
    d = Diagram("late", inputs=["u"])
    d["y"] = d["u"] + DeadZone(-0.5, 0.5)(FOPDT(1, 1000)(d["u"]))
    m = step_metrics(d, "u", "y", duration=100)
    assert not m.settles and (m.final, m.iae) == approx((1.5, 50))


@pytest.mark.parametrize("period", [None, 0.5])
def test_windup_behind_a_limit_leaves_the_target_at_rest(period):
    d = loop(lambda e: Saturation(0, 0.5)(PID(1, 1, period=period)(e)), FOPDT(1, 2))
    m = step_metrics(d, "r", "y", start="rest")
    assert (m.final, m.settling_time) == approx((0.5, 2 * math.log(50)))


@pytest.mark.parametrize("kp", [1, 2e10])
def test_a_tiny_delay_in_a_slow_and_in_a_fast_loop(kp):
    m = step_metrics(loop(PID(kp, kp / 100), FOPDT(1, 100, 1e-9)), "r", "y")
    assert m.iae == approx(100 / kp, rel=1e-4)


@pytest.mark.parametrize("den", [[1, 1, 0], [1, -1], [1, -0.1, 1], [1, -1e4, 1]])
def test_growth_does_not_settle(den):
    m = of_ratio([1], den)
    assert not m.settles and m.settling_time == m.iae == math.inf and math.isnan(m.final)
    assert "does not settle" in repr(m)


def test_system_b_does_not_settle():
    assert not step_metrics(system_b.build(), "r", "y").settles


def test_a_run_that_overflows_at_once_does_not_settle():
    assert not step_metrics(loop(PID(1e6), FOPDT(1, 1, 1)), "r", "y").settles


def test_a_limit_cycle_settles_only_in_a_band_that_holds_it():
    d = loop(Relay(0.1, -0.1, on=1, off=-1), Integrator())
    narrow, wide = (step_metrics(d, "r", "y", start="rest", band=b) for b in (0.02, 0.2))
    assert not narrow.settles
    assert (wide.final, wide.settling_time) == approx((1, 0.8), abs=0.01)
    assert wide.iae == math.inf


def test_a_step_in_an_inner_signal():
    assert step_metrics(system_a.build(), "u", "y").iae == approx(1 / 6)  # 1/ki


def test_an_inner_step_reaches_readers_of_the_same_expression():
    d = Diagram("shared", inputs=["u"])
    d["v"] = v = 2 * d["u"]
    d["y"] = 3 * v + d["v"]
    assert step_metrics(d, "v", "y").final == 4


def test_an_offset_from_the_given_final_value_never_settles():
    d = loop(PID(1), FOPDT(1, 2))
    assert step_metrics(d, "r", "y").final == approx(0.5)
    m = step_metrics(d, "r", "y", final=1)
    assert not m.settles and m.iae == math.inf


def test_a_set_duration_measures_against_the_true_final_value():
    m = of_ratio([1], [5, 1], duration=10)
    assert not m.settles
    assert (m.final, m.iae) == approx((1, 5 * (1 - math.exp(-2))))


def test_limits_act_on_a_large_step():
    m = step_metrics(system_a.build().with_parameters({"pid.limits": (-30, 30)}), "r", "y")
    assert m.final == approx(30 * 0.017)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size is 0"),
        ({"size": math.nan}, "size is nan"),
        ({"band": 2}, "0.02 for 2 %"),
        ({"relative_to": "final"}, "'change' or 'peak'"),
        ({"absolute_band": 1, "relative_to": "peak"}, "Give one"),
        ({"duration": -1}, "duration is -1"),
        ({"at": 22.2}, "at is 22.2"),
        ({"at": {"rr": 1}}, "Did you mean 'r'"),
        ({"start": "cold"}, "start is 'cold'"),
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"source": "d_i", "relative_to": "change"}, "returns to where it began"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(DeadtimeError, match=message):
        step_metrics(system_a.build(), **{"source": "r", "target": "y", **options})


def test_a_vector_is_refused():
    d = Diagram("vector", inputs={"u": 2})
    d["y"] = d["u"][0]
    with pytest.raises(AnalysisError, match="'u' is a vector"):
        step_metrics(d, "u", "y")


@pytest.mark.parametrize(("build", "label"), [(system_a, "settled at 28.91 s"), (system_b, "not")])
def test_plot(build, label):
    ax = Figure().subplots()
    assert step_metrics(build.build(), "r", "y").plot(ax) is ax
    assert any(label in text.get_text() for text in ax.get_legend().get_texts())


def test_a_run_that_takes_too_many_steps_is_refused(monkeypatch):
    monkeypatch.setattr("deadtime.metrics.step._MOST_STEPS", 1000)
    d = Diagram(inputs=["r"])
    d["y"] = FOPDT(1, 1000)(PWM(0.01)(d["r"]))
    with pytest.raises(AnalysisError, match=r"1,000 steps.*duration="):
        step_metrics(d, "r", "y", size=0.5)
