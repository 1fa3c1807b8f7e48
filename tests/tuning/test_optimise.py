"""`optimise`, against closed forms and the PID tuner, which shares none of its search."""

import json
import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from deadtime import (
    AnalysisError,
    DeadtimeError,
    Diagram,
    margins,
    optimise,
    step_metrics,
    tune_pid,
)
from deadtime.blocks import FOPDT, PID, LeadLag, TransferFunction
from deadtime.tuning import criterion, feedback_loop, margins_of, step_of

GAINS = {"pid.kp": (0, 50), "pid.ki": (0, 20)}
LOAD, SETPOINT, LOOP = step_of("d", "y"), step_of("r", "y"), margins_of("u")


def loop(plant=None):
    return feedback_loop(plant or FOPDT(2, 10, 3), PID(0.0))


def delayed_integrator():
    return feedback_loop(TransferFunction([1], [1, 0], 1.0), PID(0.0))


@pytest.mark.parametrize(
    ("plant", "ms"),
    [
        (FOPDT(2, 10, 3), 1.4),
        (FOPDT(40, 300, 100), 1.6),  # the gains are a thousandth of their ranges, or less
        (TransferFunction([1], [10, -1], 2), 2.5),  # few gains are stable
    ],
)
def test_it_finds_what_the_pid_tuner_finds(plant, ms):
    best = optimise(loop(plant), GAINS, LOAD.iae, [LOOP.ms <= ms])
    assert best.cost == pytest.approx(tune_pid(plant, ms=ms).iae, rel=3e-3)
    assert margins(best.diagram, "u").ms <= ms
    assert best.cost == pytest.approx(step_metrics(best.diagram, "d", "y").iae, rel=1e-12)
    assert best.binding == (f"ms at 'u' ≤ {ms}",)
    assert best.failed


def test_the_least_ise_of_a_delayed_integrator():
    # ISE = cos k/(2k (1 − sin k)), which is least where k = cos k.
    best = optimise(delayed_integrator(), {"pid.kp": (0, 10)}, SETPOINT.ise, LOOP.ms <= 9)
    k = 0.7390851332
    assert best.cost == pytest.approx(math.cos(k) / (2 * k * (1 - math.sin(k))), rel=3e-4)
    assert best.binding == ()


def test_a_margin_bounded_from_below():
    # The phase margin is 90° − kp, in radians.
    best = optimise(delayed_integrator(), {"pid.kp": (0, 10)}, SETPOINT.ise, LOOP.phase >= 60)
    assert best.parameters["pid.kp"] == pytest.approx(math.pi / 6, rel=2e-3)


def test_feedforward_cancels_the_disturbance():
    d = Diagram(inputs=["d"])
    d["u"] = PID(0.5, 0.05)(-d["y"]) - LeadLag(0, 1, 1, name="ff")(d["d"])
    d["y"] = FOPDT(2, 10, 3)(d["u"]) + FOPDT(1, 4, 3)(d["d"])
    best = optimise(d, {"ff.gain": (0, 5), "ff.lead": (0, 50), "ff.lag": (0, 50)}, LOAD.ise)
    assert [*best.parameters.values()] == pytest.approx([0.5, 10, 4], rel=1e-2)


def test_a_cost_that_jumps():
    # s² + s + k settles soonest where its overshoot just touches the band.
    d = feedback_loop(TransferFunction([1], [1, 1, 0]), PID(0.0))
    best = optimise(d, {"pid.kp": (0, 5)}, SETPOINT.settling_time)
    damping = -math.log(0.02) / math.hypot(math.pi, math.log(0.02))
    assert best.parameters["pid.kp"] == pytest.approx(1 / (4 * damping**2), rel=1e-2)


def test_constraints_hold_at_every_point_and_plant():
    d = Diagram(inputs=["r"])
    d["u"] = PID(0.0, 0.1, name="pid")(d["r"] - d["y"])
    d["y"] = FOPDT(1, 0, 1, name="pipe")(d["u"] + d["u"] ** 3)  # its gain is 4 at r = 2
    cases = {"at": [{"r": 0}, {"r": 2}], "variations": [{"pipe.delay": 2}]}
    best = optimise(d, {"pid.ki": (0, 3)}, LOOP.gain, [LOOP.gain >= 2], **cases)
    assert best.parameters["pid.ki"] == pytest.approx(math.pi / 2 / (2 * 4 * 2), rel=2e-3)
    assert best.constraints[0].case == "variations[0] at {'r': 2}"


def test_a_function_that_fails_in_part_of_the_range():
    def cost(d):
        return math.sqrt(d.parameter("pid.kp") - 30) + (d.parameter("pid.kp") - 40) ** 2

    best = optimise(loop(), {"pid.kp": (0, 50)}, cost)
    assert best.parameters["pid.kp"] == pytest.approx(39.92, abs=0.05)
    assert best.failed


def test_an_optimum_at_the_end_of_a_range_is_named():
    best = optimise(delayed_integrator(), {"pid.kp": (0, 0.5)}, SETPOINT.ise)
    assert best.on_bounds == ("pid.kp",)
    assert "at an end of its range" in str(best)
    assert json.loads(json.dumps(best.as_dict()))["parameters"]["pid.kp"] == pytest.approx(0.5)


def test_constraints_that_cannot_be_met_are_named():
    bounds = [LOOP.phase >= 80, LOOP.phase_frequency >= 1]
    with pytest.raises(AnalysisError, match=r"(?s)None of the .* trials met.*BROKEN"):
        optimise(delayed_integrator(), {"pid.kp": (0, 3)}, LOOP.ms, bounds, trials=80)


def test_the_cap_on_trials_keeps_the_best_so_far():
    few, more = (
        optimise(loop(), {"pid.kp": (0, 3), "pid.ki": (0, 1)}, LOAD.iae, trials=n) for n in (12, 40)
    )
    assert (few.finished, few.trials <= 12, more.cost < few.cost) == (False, True, True)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_an_executor_gives_the_same(pool):
    problem = delayed_integrator(), {"pid.kp": (0, 2)}, SETPOINT.ise, [LOOP.ms <= 1.5]
    with pool(1) as executor:
        assert optimise(*problem, executor=executor).parameters == optimise(*problem).parameters


def test_formulas_read_as_written():
    assert str(2 * (LOOP.ms - 1) <= np.maximum(LOOP.mt, 1)) == (
        "2 × (ms at 'u' − 1) ≤ maximum(mt at 'u', 1)"
    )
    assert str(np.float64(2) <= LOOP.gain) == "gain at 'u' ≥ 2"


def test_a_fault_in_the_users_function_is_raised_as_it_is():
    with pytest.raises(ZeroDivisionError):
        optimise(loop(), GAINS, lambda d: 1 / 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimise(loop(), {"pid.kq": (0, 1)}, LOAD.iae), "Did you mean 'kp'"),
        (lambda: optimise(loop(), {"pid.kp": (1, 0)}, LOAD.iae), "the lower first"),
        (lambda: optimise(loop(), {"pid.kp": (0, math.inf)}, LOAD.iae), "finite"),
        (lambda: optimise(loop(), GAINS, step_of("d", "yy").iae), "no signal 'yy'"),
        (lambda: optimise(loop(), GAINS, margins_of("uu").ms), "no signal 'uu'"),
        (lambda: optimise(loop(), GAINS, "iae"), "step_of"),
        (lambda: optimise(loop(), GAINS, LOAD), "step_of"),
        (lambda: optimise(loop(), GAINS, LOAD.iae, {"ms": 1.6}), "margins_of"),
        (lambda: optimise(loop(), GAINS, LOAD.iae, [1 <= LOOP.ms <= 2]), "of its own"),
        (lambda: optimise(loop(), GAINS, LOAD.iae, at=22), "inputs' values"),
        (
            lambda: optimise(loop(), GAINS, LOAD.iae, trials=5, constraints=criterion(bool) >= 0),
            "one number",
        ),
        (lambda: optimise(loop(), GAINS, LOAD.iae, variations=[{"pid.kp": 1}]), "optimised"),
        (lambda: optimise(loop(), {"pid.kp": (0, 2)}, SETPOINT.iae), "final="),
        (lambda: optimise(FOPDT(1, 1), GAINS, LOAD.iae), "feedback_loop"),
        (lambda: step_of("r", "y", sise=2), "Did you mean 'size'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(DeadtimeError, match=message):
        call()
