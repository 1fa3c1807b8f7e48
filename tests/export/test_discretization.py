"""The sampled controller against the continuous one and against closed forms."""

import numpy as np
import pytest

from deadtime import Diagram, DiagramError, s, simulate
from deadtime import blocks as b
from deadtime.export import generate_c

SMOOTH = 2 * b.Sine(frequency=0.9) * b.Sine(frequency=0.35) * b.Sine(frequency=0.35)


def between(make):
    d = Diagram(inputs=["u"])
    d["y"] = make(d["u"])
    return d


def at_ticks(d, period, end, source):
    t = np.arange(round(end / period)) * period
    return t, simulate(generate_c(d, period=period).loop(), t + period / 2, {"u": source})["y"]


def smith(limits):
    d = Diagram(inputs=["u"])
    d["y"] = b.PID(1, 0.5, 0.2, limits=limits)(d["u"] - d["model"] + b.Delay(1.03)(d["model"]))
    d["model"] = b.FOPDT(1, 2)(d["y"])
    return d


def oscillator():
    d = Diagram(inputs=["u"])
    d["y"] = b.Integrator()(b.Integrator()(d["u"] - 4 * d["y"]))
    return d


ORDERS = {
    "PID": (between(b.PID(1, 0.5, 0.3, filter_pole=2)), 2),
    "lag and delay between ticks": (between(b.FOPDT(2, 1, 0.2 / 3)), 2),
    "resonance": (between(1 / (s**2 + 0.4 * s + 4)), 2),
    "attenuator": (between(b.CascadedTFA(stages=2, delay=1)), 2),
    "loop of integrators": (oscillator(), 2),
    "clamping": (between(b.PID(1, 2, limits=(-1, 1))), 1),
    "back-calculation": (between(b.PID(1, 2, limits=(-1, 1), back_calculation=2)), 1),
    "limited integrator": (between(b.Integrator(limits=(-0.5, 0.8))), 1),
    "rate limit": (between(b.RateLimit(0.5)), 1),
    "Smith predictor with limits": (smith((-1, 1)), 1),
    "nonlinear ODE": (between(b.ODE(lambda x, u: u - x**3)), 1),
    "varying delay": (between(lambda u: b.VariableDelay(longest=3)(u, 1 + np.sin(u) / 2)), 1),
}


@pytest.mark.parametrize("name", ORDERS)
def test_it_converges_at_the_stated_order(name):
    (d, order), errors = ORDERS[name], []
    for period in (0.025, 0.025 / 8):
        t, y = at_ticks(d, period, 20, SMOOTH)
        errors.append(np.std(y - simulate(d, t, {"u": SMOOTH}, tolerance=1e-9)["y"]) / np.std(y))
    assert np.log(errors[0] / errors[1]) / np.log(8) > order - 0.15


def test_a_lag_is_exact_for_a_ramp_and_for_a_held_input():
    t, y = at_ticks(between(b.FOPDT(1, 0.3)), 0.5, 5, b.Ramp())
    assert y == pytest.approx(t + 0.3 * np.expm1(-t / 0.3), abs=1e-13)
    t, y = at_ticks(between(lambda u: b.FOPDT(1, 0.8)(b.ZeroOrderHold(1)(u))), 0.5, 5, 1)
    assert y == pytest.approx(-np.expm1(-t / 0.8), abs=1e-13)


@pytest.mark.parametrize("sensor", [b.Gain(1), b.ZeroOrderHold(2), b.Quantizer(0.5)])
def test_a_filter_far_faster_than_the_period_gives_a_plain_difference(sensor):
    _, y = at_ticks(between(lambda u: b.PID(0, 0, 3)(sensor(u))), 2, 12, b.Step(at=3))
    assert y == pytest.approx([0, 0, 3 / 2, 0, 0, 0], abs=1e-12)


def test_limits_are_kept_at_a_coarse_period():
    _, y = at_ticks(between(b.Integrator(limits=(0, 2.5))), 1, 8, b.Step(5, 1, -1))
    assert y.tolist() == [0, 1, 2, 2.5, 2.5, 2.5, 1.5, 0.5]


def test_a_delay_between_ticks_interpolates_what_moves_and_not_logic():
    t, y = at_ticks(between(b.Delay(1.25)), 1, 5, b.Ramp())
    assert y == pytest.approx(np.maximum(t - 1.25, 0))
    _, y = at_ticks(between(lambda u: b.Delay(1.25)(u > 0.5)), 1, 5, b.Ramp())
    assert y.tolist() == [0, 0, 0, 1, 1]


def test_continuous_parts_see_logic_once_it_has_settled():
    def pulses(u):
        return b.Edge("either")(u > 0.5)

    _, y = at_ticks(between(lambda u: b.RateLimit(1)(9 * pulses(u) - 9)), 1, 5, b.Pulse(1, 2))
    assert y.tolist() == [-1, -2, -3, -4, -5]
    _, y = at_ticks(between(lambda u: b.Integrator()(pulses(u))), 1, 5, b.Pulse(1, 2))
    assert not y.any()


def test_a_timer_between_ticks_ends_at_the_next():
    _, y = at_ticks(between(b.OnDelay(0.25)), 0.1, 0.6, b.Step(at=0.1))
    assert y.tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    "make",
    [
        lambda u: b.PID(1, 1, name="pid")(u, track=u),
        b.PID(1, 1, limits=(0, 1), back_calculation=1, name="pid"),
    ],
)
def test_a_period_at_which_anti_windup_would_not_settle_is_refused(make):
    assert abs(at_ticks(between(make), 1.9, 400, 1)[1][-1]) < 3
    with pytest.raises(DiagramError, match=r"PID 'pid'.*would not settle.*period under 1 s"):
        generate_c(between(make), period=2)


def test_the_period_is_the_longest_that_suits_every_clock():
    def two(first, second, offset=0):
        return between(lambda u: b.UnitDelay(first)(u) + b.UnitDelay(second, offset, name="z")(u))

    assert generate_c(two(0.1, 0.15)).period == 0.05
    assert generate_c(two(0.3, 0.6, 0.1)).period == 0.1
    with pytest.raises(DiagramError, match=r"UnitDelay 'z'.*shares no tick"):
        generate_c(two(0.1, 0.1 * np.sqrt(2)))
    with pytest.raises(DiagramError, match=r"UnitDelay 'z'.*no multiple of the period, 0.1 s"):
        generate_c(two(0.1, 0.15), period=0.1)
