"""Adaptive feedforward in the paper's loop, on a synthetic record that no predictor has seen."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from deadtime import Diagram, Series, Simulation, simulate
from deadtime.blocks import PID, AdaptiveFeedforward, Heater, Sine, Step, ZeroOrderHold
from deadtime.diagrams import system_c_ff
from deadtime.errors import DeadtimeError
from deadtime.predictors import Record, train
from deadtime.predictors.runtime.sensors import SensorWatch
from deadtime.scenarios.cases import case

DATA = case(3, seed=5)
T = np.arange(1200.0)
INLET, TARGET = DATA.inlet[: len(T)], DATA.target[: len(T)]
FAULT = (T >= 500) & (T < 680)
WRONG = Heater(gain=0.0187, delay=5.5)


def run(heater=WRONG, on=1, block=None, wired=True, limits=None, **changed):
    """The outlet, and the block's output, gain, lead and share."""
    block = block or AdaptiveFeedforward("ridge-loop", Heater(), limits=limits, monitor=True)
    d = Diagram(inputs=["inlet", "measured", "truth", "r", "room"])
    ports = {"outlet": d["y"], "command": d["u"]} if wired else {}
    d["ff"] = block(d["inlet"], d["measured"], **ports)
    d["u"] = PID(20, 6, limits=limits)(d["r"] - d["y"], feedforward=on * d["ff"][0])
    d["y"] = heater(d["u"]) + d["truth"] + d["room"]
    inputs = {"inlet": INLET, "measured": TARGET, "truth": TARGET} | changed
    inputs["inlet"], inputs["measured"] = (
        Series(T - 0.5, inputs[x], "hold") for x in ("inlet", "measured")
    )
    inputs["truth"] = Series(T, inputs["truth"])
    found = simulate(d, T, inputs, ["y", "ff"], start="steady")
    return found["y"], *found["ff"].T


@pytest.fixture(scope="module")
def alone():
    return run(on=0)[0]


@pytest.mark.parametrize(("gain", "delay"), [(1, 0), (1.1, 0.5), (0.9, -0.5), (1.4, 1)])
def test_it_learns_the_heaters_gain_and_delay(gain, delay):
    heater = Heater(gain=0.017 * gain, delay=5 + delay)
    y, _, gains, leads, _ = run(heater)
    assert np.median(gains[400:]) == pytest.approx(1 / gain, abs=0.01)
    assert np.median(leads[400:]) == pytest.approx(delay / gain, abs=0.25)
    assert y[200:].std() < run(heater, on=0)[0][200:].std() / 30


def test_noise_does_not_drive_the_lead_away_when_the_command_is_sampled():
    """The hold and the longer delay are a whole sample: over 90° for half of the noise."""

    def heater(u):
        return WRONG(ZeroOrderHold(1)(u))

    measured = TARGET + 3e-5 * np.random.default_rng(0).standard_normal(len(T))
    block = AdaptiveFeedforward(
        train(Record(T, case(3, seed=6).target[: len(T)]), horizon=6.1), Heater(), monitor=True
    )
    y, _, _, leads, _ = run(heater, block=block, measured=measured)
    fixed = run(heater, block=replace(block, gains=(1, 1), max_lead=0), measured=measured)[0]
    assert leads[400:].mean() < 1
    assert y[400:].std() < fixed[400:].std()


def test_the_weights_keep_their_bounds():
    block = AdaptiveFeedforward("ridge-loop", Heater(), gains=(0.95, 1), max_lead=0.2, monitor=True)
    _, _, gains, leads, _ = run(block=block)
    assert (gains.min(), leads.max()) == pytest.approx((0.95, 0.2))


@pytest.mark.parametrize(
    "upset",
    [{"r": Step(at=500, final=1)}, {"r": Step(at=500, final=0.005)}, {"room": Step(at=500)}],
)
def test_a_step_elsewhere_does_not_mislead_it(upset):
    gains, calm = run(**upset)[2][500:], run()[2][500:]
    assert abs(gains - 1 / 1.1).max() < abs(calm - 1 / 1.1).max() + 0.01


def test_a_swinging_room_does_not_mislead_it():
    assert run(room=Sine(0.005, hz=0.01))[2][400:] == pytest.approx(1, abs=0.2)


def test_the_weights_hold_while_the_inlet_is_quiet():
    noise = 3e-6 * np.random.default_rng(0).standard_normal(len(T))
    gains, leads = run(inlet=noise[::-1], measured=noise, truth=0 * T)[2:4]
    assert np.ptp(gains) == np.ptp(leads) == 0


def test_the_weights_hold_at_a_limit():
    y, _, gains, _, _ = run(limits=(-1, 1), r=Step(at=500, final=0.1))
    assert np.ptp(gains[:500]) > 0.05
    assert np.ptp(gains[502:]) == 0 and y[-1] < 0.03


@pytest.mark.parametrize("sensors", [["inlet"], ["measured"], ["inlet", "measured"]])
@pytest.mark.parametrize("fault", ["lost", "frozen", "zero", "offset"])
def test_a_failed_sensor_is_no_worse_than_feedback_alone(alone, sensors, fault):
    sound = {"inlet": INLET, "measured": TARGET}
    failed = {
        name: np.where(
            FAULT, {"lost": 9.9e37, "frozen": x[499], "zero": -22.2}.get(fault, x + 1), x
        )
        for name, x in sound.items()
        if name in sensors
    }
    y, push, gains, _, shares = run(**failed)
    assert abs(y[500:]).max() < 1.1 * abs(alone[500:]).max()
    assert abs(np.diff(push)).max() < 0.02  # sound sensors give 0.01, and a jump of 1 mK gives 0.06
    if fault != "offset":
        assert not shares[505:680].any() and np.ptp(gains[505:680]) == 0
    assert y[1130:].std() < alone[1130:].std() / 10


def test_spikes_change_next_to_nothing(alone):
    spikes = 1.0 * (T % 100 == 70)
    y = run(inlet=INLET + spikes, measured=TARGET - spikes)[0]
    assert y[200:].std() < alone[200:].std() / 30


@pytest.mark.parametrize("wrong", [-1, 4])
def test_feedforward_that_harms_is_faded_out(alone, wrong):
    block = AdaptiveFeedforward("ridge-loop", Heater(), gains=(1, 1), monitor=True)
    y, *_, shares = run(block=block, inlet=wrong * INLET, measured=wrong * TARGET)
    assert shares[100:].mean() < 0.02
    assert y[100:].std() < 1.05 * alone[100:].std()


def test_without_the_loops_signals_it_acts_and_learns_nothing(alone):
    y, _, gains, _, _ = run(wired=False)
    assert (gains == 1).all()
    assert alone[100:].std() / y[100:].std() == pytest.approx(10, rel=0.15)


def test_no_later_reading_reaches_the_command():
    later = run(inlet=INLET + 0.001 * (T > 600), measured=TARGET + 1e-5 * (T > 600))[1]
    assert later[:602] == pytest.approx(run()[1][:602], abs=1e-9)


def test_a_stream_steadies_a_sampled_loop_and_resumes_from_a_pickle(alone):
    stream = AdaptiveFeedforward("ridge-loop", Heater()).stream(1.0)
    pole, commands, heat, integral, outlets = np.exp(-1 / 1.6), [0.0] * 6, 0.0, 0.0, []
    twins = []
    for k, row in enumerate(zip(22.2 + INLET, 22.2 + TARGET, strict=True)):
        heat = pole * heat + (1 - pole) * 0.0187 * commands[-6]
        outlets.append(y := heat + TARGET[k])
        if k == 600:
            twins = [copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))]
        push = stream.step(row, 22.2 + y, commands[-1])
        assert all(twin.step(row, 22.2 + y, commands[-1]) == push for twin in twins)
        commands.append(-20 * y + integral + push)
        integral -= 6 * y
    assert (stream.gain, stream.share) == pytest.approx((1 / 1.1, 1), abs=0.02)
    assert np.std(outlets[200:]) < alone[200:].std() / 30


def test_held_it_serves_a_sampled_pid(alone):
    block = AdaptiveFeedforward("ridge-loop", Heater(), held=True)
    d = system_c_ff.build(block, recorded=True)
    d = d.with_blocks({"heater": WRONG, "pid": PID(20, 6, period=1)})
    inputs = {"r": 22.2, "d_i": Series(T, 22.2 + INLET), "d_h": Series(T, 22.2 + TARGET)}
    assert simulate(d, T, inputs, start="steady")["y"][200:].std() < alone[200:].std() / 30


def test_the_papers_diagram_steps_and_pickles():
    d = system_c_ff.build("adaptive", recorded=True).with_blocks({"heater": WRONG})
    inputs = {"r": 22.2, "d_i": Series(T, 22.2 + INLET), "d_h": Series(T, 22.2 + TARGET)}
    whole = simulate(d, T[:401], inputs, start="steady")["y"]
    stepped = Simulation(d, inputs=inputs, start="steady")
    stepped.advance(200)
    stepped = pickle.loads(pickle.dumps(stepped))
    stepped.advance(400)
    assert stepped["y"] == pytest.approx(whole[-1], abs=1e-7)
    assert abs(whole[200:] - 22.2).max() < 1e-4


@pytest.mark.parametrize("quantum", [1e-5, 1e-4, 1e-3])
def test_a_coarse_sensor_is_not_taken_for_a_frozen_one(quantum):
    watch = SensorWatch()
    believed = [watch.step(x) for x in (quantum * np.round(DATA.target / quantum)).tolist()]
    assert np.isnan(believed[200:]).mean() < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gains": (2, 3)}, r"gains is \(2, 3\)"),
        ({"gains": 1}, "gains is 1"),
        ({"max_lead": -1}, "max_lead is -1"),
        ({"plant": 3}, "plant is 3"),
        ({"plant": Heater(delay=12)}, "horizon=13.1"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(DeadtimeError, match=message):
        AdaptiveFeedforward(**{"predictor": "ridge-loop", "plant": Heater()} | options)


def test_the_outlet_needs_the_command():
    d = Diagram(inputs=["x"])
    d["u"] = AdaptiveFeedforward("ridge-loop", Heater())(d["x"], d["x"], outlet=d["x"])
    with pytest.raises(DeadtimeError, match="Give both"):
        simulate(d, T)
