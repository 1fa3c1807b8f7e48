"""Each block of the reference either exports, as C that equals its simulation, or is refused."""

import re
from collections import deque
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from deadtime import Diagram, DiagramError, Series, simulate
from deadtime import blocks as b
from deadtime.export import export_fmu, generate_c
from deadtime.export.native import compiler

LAG = b.FOPDT(2, 1, 0.35)
INNER = Diagram(inputs=["u"])
INNER["y"] = LAG(INNER["u"])
MOVES = [b.Transition("a", "b", when="go"), b.Transition("b", "a", after=0.25)]


def average(window, u):
    window.append(u)
    return window, sum(window) / len(window)


EXPORTED = {
    "Constant": lambda u: u + b.Constant(2),
    "Time": lambda u: b.Time(),
    "Step": lambda u: b.Step(0.3),
    "Ramp": lambda u: b.Ramp(2, 0.35),
    "Pulse": lambda u: b.Pulse(0.3, 0.6),
    "Sine": lambda u: b.Sine(),
    "Chirp": lambda u: b.Chirp(0.1, 1, 3),
    "Series": lambda u: Series([0, 1, 1, 2], [0, 1, 3, 2]),
    "FOPDT": LAG,
    "LeadLag": b.LeadLag(1, 2, 3),
    "TransferFunction": b.TransferFunction([1, 0], [1, 1, 4]),
    "Derivative": b.Derivative(0.01),
    "StateSpace": b.StateSpace([[0, 1], [-2, -1]], [0, 1], [1, 0]),
    "Integrator": lambda u: b.Integrator(limits=(-1, 0.3))(u, reset=u < -0.5),
    "TransferMatrix": lambda u: b.TransferMatrix([[LAG, 2]])(u, u),
    "MatrixGain": lambda u: b.MatrixGain([[1, 2]])(u, u),
    "FilteredInverse": b.FilteredInverse(LAG),
    "Delay": b.Delay(0.45),
    "VariableDelay": lambda u: b.VariableDelay(longest=2)(u, 0.9 + u / 2),
    "PID": b.PID(1, 1, 1, limits=(-1, 1)),
    "Saturation": b.Saturation(0, None),
    "DeadZone": b.DeadZone(-0.2, 0.3),
    "RateLimit": b.RateLimit(0.5),
    "Backlash": b.Backlash(0.5),
    "Stiction": b.Stiction(0.5),
    "Quantizer": b.Quantizer(0.3),
    "Relay": b.Relay(0.2, -0.2),
    "PWM": b.PWM(1),
    "Sum": lambda u: b.Sum("+-")(u, 1),
    "Gain": b.Gain(2),
    "Math": b.Math("exp"),
    "Min": lambda u: b.Min()(u, 0),
    "Max": lambda u: b.Max()(u, 0),
    "Switch": lambda u: b.Switch(0.2)(u, u, 3),
    "Lookup": b.Lookup([-0.5, 0, 0.5], [1, 0, 3]),
    "Lookup2D": lambda u: b.Lookup2D([0, 1], [0, 1], [[0, 1], [2, 5]])(u, u),
    "Compare": b.Compare(">", 0.1),
    "Logic": lambda u: b.Logic("not")(u > 0),
    "Latch": lambda u: b.Latch()(u > 0.5, u < -0.5),
    "Edge": b.Edge("either", 0.3),
    "SampleHold": lambda u: b.SampleHold()(u, u > 0.5),
    "OnDelay": b.OnDelay(0.3),
    "OffDelay": b.OffDelay(0.3),
    "MultiportSwitch": lambda u: b.MultiportSwitch()(u + 1, 4, 5, u),
    "StateMachine": lambda u: b.StateMachine(["a", "b"], MOVES)(go=u),
    "ZeroOrderHold": b.ZeroOrderHold(0.3, 0.1),
    "FirstOrderHold": b.FirstOrderHold(0.3),
    "UnitDelay": b.UnitDelay(0.2, samples=3),
    "DiscreteTransferFunction": b.DiscreteTransferFunction([1], [1, -0.5], 0.2),
    "DiscreteStateSpace": b.DiscreteStateSpace(0.5, 1, 1, period=0.2),
    "Stack": lambda u: b.Stack()(u, 2 * u),
    "Subsystem": lambda u: b.Subsystem(INNER, "y", states="reset")(u, enable=u),
    "Heater": b.Heater(delay=1),
    "CascadedTFA": b.CascadedTFA(delay=1),
    "Function": b.Function(lambda u: np.sqrt(u) if u > 0 else u),
    "ODE": b.ODE(lambda x, u: u - x**3),
    "Sampled": b.Sampled(average, 0.2, deque([0.0] * 3, 3)),
}
# These are compared with their simulation where their C is tested.
PREDICTORS = {
    "NeuralPredictor": lambda u: b.NeuralPredictor("ridge-loop")(u, u),
    "AdaptiveFeedforward": lambda u: b.AdaptiveFeedforward("ridge-loop", b.Heater())(u, u),
}
REFUSED = [
    (b.Pulse(period=3), 0, "Make it an input"),
    (b.PRBS(), 0, "Make it an input"),
    (b.Noise(), 0, "Make it an input"),
    (b.Delay(1, history=np.sin), 1, "Give it a number"),
    (b.Delay(1e7), 1, "Give a longer period"),
    (b.VariableDelay(), 2, "Give it longest="),
    (b.TransportDelay(1), 2, "Use a VariableDelay"),
    (b.Stiction(1, jump=0.2), 1, "Leave it in the plant"),
    (b.DryFriction(1, 1), 1, "Leave it in the plant"),
    (b.PWM(0.5), 1, "Export its duty"),
    (b.Function(lambda u: u % 2), 1, "its function is no formula"),
    (b.Sampled(lambda x, u: ([*x, u], u), 1, []), 1, "a state that keeps its shape"),
    (b.Sampled(lambda x, u: (x, round(u)), 1), 1, "its update is no formula"),
    (b.Sampled(lambda x, u, outside=count(): (x, u + next(outside)), 1), 1, "in state="),  # noqa: B008
    (b.Sampled(lambda x, u: (x, u), 1, "idle"), 1, "its state holds 'idle'"),
]


def test_the_lists_cover_the_reference():
    page = (Path(__file__).resolve().parents[2] / "docs" / "blocks.md").read_text("utf-8")
    documented = set(re.findall(r"`([A-Z]\w+)\(", page)) | set(b.__all__)
    refused = {type(block).__name__ for block, _, _ in REFUSED} | {"FMU"}
    assert documented - {"Transition"} == {*EXPORTED, *PREDICTORS, *refused}


@pytest.mark.skipif(compiler() is None, reason="there is no C compiler")
def test_these_equal_their_simulation():
    d = Diagram(inputs=["u"])
    for name, make in EXPORTED.items():
        d[name] = make(d["u"])
    code = generate_c(d, period=0.1)
    t, inputs = np.arange(100) * 0.1 + 0.05, {"u": b.Sine(frequency=1.7, phase=0.2)}
    found, expected = (simulate(code.loop(x), t, inputs) for x in (code.compiled(), None))
    for name in EXPORTED:
        assert np.ptp(expected[name]) > 0, name
        assert found[name] == pytest.approx(expected[name], abs=1e-12), name


@pytest.mark.parametrize("name", PREDICTORS)
def test_predictors_export(name):
    d = Diagram(inputs=["u"])
    d["y"] = PREDICTORS[name](d["u"])
    assert "_block_step(&state->" in generate_c(d).files["ctl.c"]


@pytest.mark.parametrize(("block", "inputs", "remedy"), REFUSED)
def test_these_are_refused_by_name(block, inputs, remedy):
    d = Diagram(inputs=["u"])
    d["y"] = block.renamed("culprit")(*[d["u"]] * inputs)
    with pytest.raises(DiagramError, match=f"'culprit' cannot be exported: .*{remedy}"):
        generate_c(d, period=0.1)


@pytest.mark.skipif(compiler() is None, reason="there is no C compiler")
def test_an_fmu_is_refused_by_name(tmp_path):
    pytest.importorskip("fmpy")
    export_fmu(INNER, tmp_path / "lag.fmu", outputs=["y"], period=0.1)
    d = Diagram(inputs=["u"])
    d["y"] = b.FMU(tmp_path / "lag.fmu", name="culprit")(d["u"])
    with pytest.raises(
        DiagramError, match=r"'culprit' cannot be exported: .*leave it in the plant"
    ):
        generate_c(d)
