"""Trials that share one recorded compilation give what lone runs give."""

import math
import pickle

import numpy as np
import pytest

from deadtime import DeadtimeError, Diagram, simulate
from deadtime.blocks import FOPDT, ODE, PID, Function, Relay, Sine, Step, TransferFunction
from deadtime.engine import Settings, Trials, changed, prepared

T = np.linspace(0, 30, 61)
SETTINGS = Settings("rest", None, 1e-6, math.inf, False, None)


def loop(plant):
    d = Diagram(inputs=["r", "load"])
    d["u"] = PID(1, 0.2, limits=(-2, 2), name="pid")(d["r"] - d["y"])
    d["y"] = plant(d["u"] + d["load"])
    return d


def cubic(x, u, k, e):
    return u - k * x**3 - np.exp(-e) * x


CASES = {
    "delay": (FOPDT(1, 2, 1, name="p"), ["p.gain", "p.lag", "p.delay", "pid.kp", "load"]),
    "poles": (TransferFunction([1], [1, 1, 1], name="p"), ["p.den[1]", "pid.ki"]),
    "formula": (ODE(cubic, parameters={"k": 1, "e": 1}, name="p"), ["p.k", "p.e", "p.initial"]),
    "coupled": (
        lambda u: ODE(
            lambda x, u, a, b: [x[1], u - a * x[0] - b * x[1]],
            [0, 0],
            parameters={"a": 1, "b": 1},
            name="p",
        )(u)[0],
        ["p.a", "p.b", "p.initial[1]"],
    ),
    "python": (
        lambda u: FOPDT(1, 2)(
            Function(lambda u, k: math.tanh(k * u), parameters={"k": 1}, name="p")(u)
        ),
        ["p.k"],
    ),
}


@pytest.mark.parametrize("start", ["rest", "steady"])
@pytest.mark.parametrize("case", CASES)
def test_trials_match_lone_runs_with_zeros_ties_and_refusals(case, start):
    plant, names = CASES[case]
    d, inputs = loop(plant), {"r": Step(at=1, initial=0.2)}
    trials = Trials(d, names, T, inputs, ["y", "u"], SETTINGS._replace(start=start))
    random = np.random.default_rng(0)
    for _ in range(3):
        rows = random.choice([-0.1, 0, 1, 1, *random.uniform(0.1, 4, 6)], (5, len(names)))
        for row, values in zip(rows.tolist(), trials(rows), strict=True):
            try:
                diagram, given = changed(d, inputs, dict(zip(names, row, strict=True)))
                run = simulate(diagram, T, given, start=start)
            except DeadtimeError:
                assert np.isnan(values).all()
            else:
                assert np.allclose(values, [run["y"], run["u"]], rtol=1e-5, atol=1e-6)


def test_later_trials_compile_nothing_and_the_trials_pickle(monkeypatch):
    plant, names = CASES["formula"]
    trials = Trials(loop(plant), names, T, {"r": 1}, ["y"], SETTINGS)
    first = trials(np.array([[0.3, 0.7, 0.1]]))
    assert np.array_equal(pickle.loads(pickle.dumps(trials))(np.array([[0.3, 0.7, 0.1]])), first)
    monkeypatch.setattr(prepared, "Program", None)
    assert np.isfinite(trials(np.random.default_rng(0).uniform(0.1, 3, (20, 3)))).all()


def test_a_trial_that_crawls_is_given_up():
    d = Diagram(inputs=["u"])
    d["y"] = FOPDT(1, 1)(Relay()(Sine(1, 1, name="wave")))
    trials = Trials(d, ["wave.frequency"], T, {}, ["y"], SETTINGS)
    assert np.isfinite(trials(np.array([[0.1]]))).all()
    assert np.isnan(trials(np.array([[1e5]]))).all()
    assert "takes more than" in str(trials.error)


def test_a_diagram_that_needs_many_steps_gets_them():
    d = Diagram(inputs=["u"])
    d["y"] = FOPDT(1, 1, name="p")(Function(lambda u: abs(u))(Sine(1, 1000)))
    trials = Trials(d, ["p.gain"], T, {}, ["y"], SETTINGS)
    assert trials(np.array([[2.0]]))[0, 0, -1] == pytest.approx(4 / np.pi, rel=1e-3)
