"""Every primitive, through both engines, both starts, the equilibrium and the linearisation."""

import inspect
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytest
from responses import assert_follows

from deadtime import AnalysisError, Diagram, DiagramError, operating_point, simulate, transfer
from deadtime.blocks import Integrator, Sine, Step
from deadtime.bridges import simulate_in_bdsim
from deadtime.model import Block, Clock
from deadtime.model import primitives as p
from deadtime.model.primitives.modes import NEVER, A, Settling, above, below, follow, hold

U, CLOCK, T = 0.8, Clock(0.37, 0.05), np.linspace(0, 4, 40)
STEADY = {"start": "steady"}


@dataclass(frozen=True)
class Lowered(Block):
    write: Any

    def lower(self, net, u):
        return self.write(net, u)


class Example(NamedTuple):
    """Equations that use a primitive, and by hand their output at rest under U and its slope."""

    write: Any
    rest: float
    slope: float | None
    still: bool = True


def alone(primitive, rest, slope):
    return Example(lambda net, u: net.channel(primitive, u), rest, slope)


def source(primitive, rest, still):
    return Example(lambda net, u: u + net.channel(primitive), U + rest, 1, still)


def pipe(net, u):
    return net.channel(p.Convey(0.6, 0.1), u, net.channel(p.Odometer(), u + 1), 0.6)


def clamped(net, u):
    x = net.state()
    net.drive(x, net.channel(p.Clamp(-1, 0.5), (u - x) * 3, x, 0.0))
    return x


def gripped(net, u):
    v = net.state()
    net.drive(v, net.channel(p.Grip(0.2, 0.3), u - v, v))
    return v


def implicit(net, u):
    y = net.placeholder()
    net.bind(y, net.saturate(2 * (u - y), -1, 0.6))
    return y


def latched(net, u):
    return net.channel(p.Latch(0.3), net.select(u - 0.5, 1.0, 0.0), net.delay(u, 0.2)) + u


def held(net, u):
    before = net.placeholder()
    now = net.select(u - 0.5, u, before)
    net.bind(before, net.channel(p.Before(0.3), now))
    return now


def modulated(net, u):
    return net.channel(p.Modulate(), net.channel(p.Sample(CLOCK), u), net.channel(p.Phase(CLOCK)))


class Doubler:
    def step(self, t, inputs):
        return 2 * inputs

    def equilibrium(self, inputs):
        return 2 * inputs


EXAMPLES = {
    # Analysis itself puts these two into each diagram that it reads.
    p.Input: Example(lambda net, u: u, U, 1),
    p.Tap: Example(lambda net, u: u, U, 1),
    p.Time: source(p.Time(), 0, False),
    p.Waveform: source(p.Waveform(Step(9, 0.5).pieces), 0.5, True),
    p.Phase: source(p.Phase(CLOCK), 0, False),
    p.Delay: alone(p.Delay(0.7, 0.2), U, 1),
    p.Convey: Example(pipe, U, 1),
    p.Odometer: Example(pipe, U, 1),
    p.Fixed: alone(p.Fixed(), U, 0),
    p.Tracking: alone(p.Tracking(), U, 1),
    p.Smooth: alone(p.Smooth("sin"), math.sin(U), math.cos(U)),
    p.PythonFunction: alone(p.PythonFunction(math.exp), math.exp(U), math.exp(U)),
    p.Sample: alone(p.Sample(CLOCK, 0.1), U, 1),
    p.Previous: alone(p.Previous(CLOCK, 0.1), U, 1),
    p.Latch: Example(latched, 0.3 + U, 1),
    p.Before: Example(held, U, 1),
    p.PythonStepper: alone(p.PythonStepper(Doubler, CLOCK), 2 * U, None),
    p.Polyline: alone(p.Polyline((0, 0.5, 1), (0, 1, 4)), 2.8, 6),
    p.Saturate: alone(p.Saturate(0, 0.6), 0.6, 0),
    p.Excess: alone(p.Excess(0, 0.6), 0.2, 1),
    p.DeadBand: alone(p.DeadBand(-math.inf, 0.6), 0.2, 1),
    p.Select: Example(lambda net, u: net.select(u - 0.5, u * 3, 1.0), 3 * U, 3),
    p.Round: alone(p.Round(), 1, None),
    p.Modulate: Example(modulated, U, None, False),
    p.Require: Example(lambda net, u: net.channel(p.Require("no"), u + 1), U + 1, 1),
    p.Hysteresis: alone(p.Hysteresis(0.1, 0.7), 1, 0),
    p.Play: alone(p.Play(0.25), U - 0.25, None),
    p.Slew: alone(p.Slew(-0.9, 1.2), U, 1),
    p.Grip: Example(gripped, U - 0.2, 1),
    p.Implicit: Example(implicit, 2 * U / 3, 2 / 3),
    p.Clamp: Example(clamped, 0.5, 0),
}


def concrete(base):
    found = {base} if "__dataclass_params__" in vars(base) and base.__name__[0] != "_" else set()
    return found.union(*map(concrete, base.__subclasses__()))


PRIMITIVES = [  # the export's own stand only for C, and no engine meets them
    kind
    for kind in concrete(p.Primitive)
    if kind.__module__.startswith("deadtime") and not kind.__module__.startswith("deadtime.export")
]
every = pytest.mark.parametrize("kind", sorted(PRIMITIVES, key=str), ids=lambda k: k.__name__)


def around(write):
    d = Diagram(inputs=["u"])
    d["y"] = Lowered(write, name="mine")(d["u"])
    return d


@every
def test_the_equilibrium_and_the_linearisation(kind):
    write, rest, slope, still = EXAMPLES[kind]
    d = around(write)
    assert operating_point(d, {"u": U})["y"] == pytest.approx(rest)
    if still:
        assert simulate(d, T, {"u": U}, **STEADY)["y"] == pytest.approx(rest, abs=1e-9)
    if slope is None:
        with pytest.raises(AnalysisError, match=r"'mine' .* linear block"):
            transfer(d, "u", "y", at={"u": U})
    else:
        assert transfer(d, "u", "y", at={"u": U})(1e-9j) == pytest.approx(slope, abs=1e-6)


@every
@pytest.mark.parametrize("start", ["rest", "steady"])
def test_both_engines_agree(kind, start):
    pytest.importorskip("bdsim")
    d, inputs = around(EXAMPLES[kind].write), {"u": Sine(0.9, 2, 1.2, offset=0.1) + Step(2.2) / 9}
    if kind is p.Implicit:  # bdsim has no solver for algebraic loops
        with pytest.raises(DiagramError, match="bdsim cannot solve it"):
            simulate_in_bdsim(d, T, inputs, start=start)
        run = simulate(d, T, inputs, start=start)
        assert_follows(run["y"], np.minimum(2 * run["u"] / 3, 0.6))
        return
    ours, theirs = (run(d, T, inputs, start=start)["y"] for run in (simulate, simulate_in_bdsim))
    assert_follows(theirs, ours, 1e-5)


@pytest.mark.parametrize("engine", [simulate, simulate_in_bdsim])
@pytest.mark.parametrize(("reset", "first"), [(1, 4), (Step(0), 1)])
def test_a_steady_start_resets_only_on_a_rise(engine, reset, first):
    d = Diagram(inputs=["z"])
    d["y"] = Integrator(initial=1)(4 - d["y"], reset=d["z"])
    y = engine(d, T, {"z": reset}, **STEADY)["y"]
    assert y == pytest.approx(4 + (first - 4) * np.exp(-T), abs=1e-5)


@dataclass(frozen=True)
class PeakHold(Settling):
    """(u) → the highest u so far. A new switching primitive needs nothing outside its class."""

    numbers = ()
    start = 0, 0.0

    @staticmethod
    def choose(k, mode, y, a, b, c):
        return int(a > y)

    @staticmethod
    def in_mode(k, mode, y, a, b, c):
        if mode:
            return follow(A), above(p.modes.SLOPE_A, 0.0, 0), NEVER
        return hold(y), below(A, y, 1), NEVER

    def eased(self, at):
        return self.at_rest(at)[0]

    def started(self, at, outputs):
        return self


@pytest.mark.parametrize("engine", [simulate, simulate_in_bdsim])
def test_a_new_switching_primitive_runs_everywhere(engine):
    d = around(lambda net, u: net.channel(PeakHold(), u))
    assert_follows(engine(d, T, {"u": Sine()})["y"], np.sin(np.minimum(T, math.pi / 2)), 1e-5)
    assert operating_point(d, {"u": U})["y"] == U
    assert transfer(d, "u", "y", at={"u": U})(1j) == 1


@pytest.mark.parametrize("omitted", sorted(p.Switching.__abstractmethods__))
def test_a_primitive_that_omits_a_method_cannot_be_made(omitted):
    names = p.Switching.__abstractmethods__ - {omitted}
    members = {name: inspect.getattr_static(PeakHold, name) for name in names}
    with pytest.raises(TypeError, match=omitted):
        type("Unfinished", (p.Switching,), members)()
