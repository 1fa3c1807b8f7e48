"""`Simulation`, and runs that stop on a condition."""

import copy
import math
import pickle
import time

import numpy as np
import pytest
from oracle.hybrid import random_case
from responses import assert_follows

from deadtime import DeadtimeError, Diagram, Series, Simulation, SimulationError, simulate, sweep
from deadtime import blocks as b
from deadtime.diagrams import system_a, system_c_ff

T = np.linspace(0, 40, 81)


def lag(**settings):
    return Simulation(b.FOPDT(1, 2, 3, name="plant"), **settings)


def trace(sim, times, name="y"):
    return np.array([sim.advance(t) or sim[name] for t in times])


def worst_difference(seed):
    """Between a whole run and one that is cut at random instants and copied at some of them."""
    case, rng = random_case(seed), np.random.default_rng(seed)
    d = case.diagram()
    cuts = np.sort([*rng.uniform(0, case.end, 12), *rng.choice(case.t, 12)])
    whole, sim, worst = simulate(d, np.union1d(cuts, case.t)), Simulation(d), 0.0
    for cut in cuts:
        sim.advance(cut)
        sim = sim.copy() if rng.random() < 0.5 else sim
        ticking = cut in case.t and "Sampled" in case.blocks
        for each in () if ticking else case.equations:
            size = max(np.ptp(whole[each.name]), each.unit) * max(1, case.offset_ratio * 1e-7)
            error = sim[each.name] - whole[each.name][np.searchsorted(whole.t, cut)]
            worst = max(worst, abs(error) / size)
    return worst


@pytest.mark.parametrize("seed", range(40))
def test_a_random_diagram_that_is_cut_and_resumed(seed):
    assert worst_difference(seed) < 1e-6


@pytest.mark.parametrize("start", ["rest", "steady"])
def test_the_papers_scheme_pickled_on_the_way(start):
    d, inputs = system_c_ff.build(), {"d_i": 0.1 + b.Noise(0.01, 0.5) + b.Sine(0.01, hz=0.02)}
    cuts = np.sort(np.random.default_rng(0).uniform(0, 200, 20))
    sim, y = Simulation(d, inputs, start=start), []
    for cut in cuts:
        sim.advance(cut)
        sim = pickle.loads(pickle.dumps(sim))
        y.append(sim["y"])
    assert_follows(y, simulate(d, cuts, inputs, start=start)["y"])


def test_a_tick_reads_the_input_that_is_given_at_its_time():
    d = Diagram(inputs={"r": 2})
    d["u"] = b.PID(1, 0.5, period=0.5)(d["r"] - d["y"])
    d["y"] = b.FOPDT(1, 2, 0.3)(d["u"])
    r = np.random.default_rng(1).normal(size=(len(T), 2))
    sim, y = Simulation(d), [np.zeros(2)]
    for t, value in zip(T[1:], r, strict=False):
        sim.advance(t, {"r": value})
        y.append(sim["y"])
    held = [Series(T, column, "hold") for column in r.T]
    assert_follows(y, simulate(d, T, {"r": held})["y"])


def test_inputs_change_between_numbers_and_sources():
    sim = lag(inputs={"u": 1})
    sim.advance(10, {"u": b.Ramp(1)})
    sim.advance(20, {"u": 2})
    assert (sim.t, sim["u"]) == (20, 2)
    assert sim["y"] == pytest.approx(2 + (6 + 2 * math.exp(-5)) * math.exp(-3.5))


def test_a_copy_goes_its_own_way():
    d = Diagram()
    d["n"] = b.Sampled(lambda seen, u: (seen.append(u) or seen, len(seen)), 1, state=[])(1)
    sim = Simulation(d)
    sim.advance(2.5)
    twin = copy.copy(sim)
    twin.advance(9.5)
    sim.advance(3.5)
    assert (sim["n"], twin["n"]) == (4, 10)


def test_a_new_gain_and_lag_keep_the_output():
    sim = lag(inputs={"u": 1})
    sim.advance(5)
    sim.change({"plant.gain": 3, "plant.lag": 1})
    later = np.linspace(5, 9, 9)
    assert_follows(trace(sim, later), 3 - (2 + math.exp(-1)) * np.exp(5 - later))


@pytest.mark.parametrize("delay", [1, 7])
def test_a_new_delay_reads_the_same_past(delay):
    d = Diagram()
    d["y"] = b.Delay(3, name="pipe")(b.Sine())
    sim = Simulation(d)
    trace(sim, np.arange(0, 100, 0.1))
    sim.change({"pipe.time": delay})
    assert_follows(trace(sim, 100 + T), np.sin(100 + T - delay))
    with pytest.raises(SimulationError, match="'pipe' cannot be lengthened"):
        sim.change({"pipe.time": 139})
    assert trace(sim, [150]) == pytest.approx(math.sin(150 - delay))


def test_an_integral_gain_of_zero_holds_the_integral():
    sim = Simulation(system_a.build(), {"r": 1}, start="steady")
    sim.change({"pid.ki": 0})
    assert trace(sim, T) == pytest.approx(1)


def test_a_derivative_can_be_added_and_removed():
    sim = Simulation(system_a.build(), {"r": 1}, start="steady")
    for kd in (5, 0):
        sim.change({"pid.kd": kd})
        assert trace(sim, sim.t + T) == pytest.approx(1)


def test_sliding_survives_a_pickle():
    d = Diagram(inputs=["r"])
    d["heat"] = d["y"] < d["r"]
    d["y"] = b.FOPDT(4, 1)(d["heat"])
    sim = Simulation(d, {"r": 1})
    sim.advance(1)
    sim = pickle.loads(pickle.dumps(sim))
    assert (sim["y"], sim["heat"]) == pytest.approx((1, 0.25))
    sim.advance(5, {"r": 2})
    assert (sim["y"], sim["heat"]) == pytest.approx((2, 0.5))


def test_unix_times():
    sim = lag(inputs={"u": 1}, start_time=1.7e9)
    assert_follows(trace(sim, 1.7e9 + T), -np.expm1(-np.maximum(T - 3, 0) / 2))


def test_a_paced_run_waits_and_counts_its_overruns(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    sim = lag(pace=2)
    trace(sim, [1, 2])
    assert (clock[0], sim.overruns) == (1, 0)
    clock[0] += 0.75
    trace(sim, [3, 4])
    assert (clock[0], sim.overruns, sim.worst_overrun) == (2.25, 1, 0.25)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda sim: sim.advance(1), "t is 1. Give a time in seconds from 4 on"),
        (lambda sim: sim.advance("5"), "t is '5'"),
        (lambda sim: sim.advance(5, {"v": 1}), "no input 'v'"),
        (lambda sim: sim.advance(5, {"u": math.nan}), "Input 'u'"),
        (lambda sim: sim.advance(5, {"u": [1, 2]}), "width 1"),
        (lambda sim: sim.advance(5, [1]), "Give a dict"),
        (lambda sim: sim.change({"plant.lag": -1}), "lag is -1"),
        (lambda sim: sim.change({"plant": b.TransferFunction(1, [1, 2, 1], 3)}), "plant"),
        (lambda sim: sim["z"], "no signal 'z'"),
    ],
)
def test_bad_input_leaves_it_as_it_was(action, message):
    sim = lag(inputs={"u": 1})
    sim.advance(4)
    with pytest.raises(DeadtimeError, match=message):
        action(sim)
    assert trace(sim, [7]) == pytest.approx(1 - math.exp(-2))


def test_it_goes_on_after_an_interruption():
    calls = []

    def interrupted(u):
        calls.append(u)
        if len(calls) == 200:
            raise KeyboardInterrupt
        return math.sin(u)

    d = Diagram()
    d["y"] = b.Integrator()(b.Function(interrupted)(b.Time()))
    sim = Simulation(d)
    with pytest.raises(KeyboardInterrupt):
        sim.advance(30)
    assert 0 < sim.t < 30
    assert trace(sim, [30]) == pytest.approx(1 - math.cos(30))


def kettle():
    d = Diagram()
    d["T"] = b.FOPDT(120, 10, 2, name="kettle")(1)
    d["trip"] = d["T"] > 95
    return d


def test_a_run_stops_at_the_instant_and_keeps_what_came_before():
    run = simulate(kettle(), T, stop="trip", dense=True)
    assert run.stopped and run.t[-1] == pytest.approx(2 + 10 * math.log(120 / 25), abs=1e-8)
    assert run.t[:-1].tolist() == T[:36].tolist() and run["trip"].tolist() == [0] * 36 + [1]
    assert_follows(run["T"], -120 * np.expm1(-np.maximum(run.t - 2, 0) / 10))
    assert run.curve("T").x[-1] == run.t[-1] and run.names == ["T", "trip"]


def test_a_stop_that_never_comes_or_that_holds_at_once():
    run = simulate(kettle(), T[:9], outputs=["T"], stop="trip")
    assert not run.stopped and run.t.tolist() == T[:9].tolist() and run.names == ["T"]
    d = kettle()
    d["cold"] = ~d["trip"]
    assert simulate(d, T, stop="cold").t.tolist() == [0]


def test_each_run_of_a_sweep_stops_by_itself():
    gains = np.array([100.0, 120, 150, 200])
    result = sweep(
        kettle(), {"kettle.gain": gains}, T, stop="trip", metrics=lambda r: r.t[-1], traces=True
    )
    assert result["value"] == pytest.approx(2 - 10 * np.log(1 - 95 / gains))
    assert (np.isnan(result["T"]) == (result["value"][:, None] < T)).all()


@pytest.mark.parametrize(
    ("block", "change"),
    [
        (b.TransferFunction([1], [1, 1], name="g"), {"g.den": [1, 0]}),
        (b.StateSpace([[-1]], [[1]], [[1]], [[0]], name="g"), {"g.a": [[0]]}),
    ],
)
def test_a_lag_that_becomes_an_integrator_keeps_its_state(block, change):
    sim = Simulation(block, {"u": 1})
    sim.advance(2)
    sim.change(change)
    sim.advance(5)
    assert sim["y"] == pytest.approx(1 - math.exp(-2) + 3)
