"""Named parameters of users' own blocks, and single elements of any block's lists."""

import math

import numpy as np
import pytest
from scipy.linalg import expm

from deadtime import Diagram, DiagramError, Simulation, simulate, sweep, transfer
from deadtime.blocks import FOPDT, ODE, Function, Sampled, StateSpace, Subsystem
from deadtime.engine import prepared

T = np.linspace(0, 4, 9)


def wired(block):
    d = Diagram(inputs=["u"])
    d["y"] = block(d["u"])
    return d


def decay(x, u, energy, order):
    return -np.exp(-energy / 2) * x**order


@pytest.fixture
def compilations(monkeypatch):
    calls, original = [], prepared.Program
    monkeypatch.setattr(prepared, "Program", lambda *a: calls.append(a) or original(*a))
    return calls


def test_a_sweep_over_nonlinear_parameters_and_a_start_compiles_once(compilations):
    d = wired(ODE(decay, 1, parameters={"energy": 1, "order": 2}, name="r"))
    energy, order, start = np.linspace([0.5, 1.3, 1], [3, 2.9, 2], 6).T
    runs = sweep(d, {"r.energy": energy, "r.order": order, "r.initial": start}, T)
    exact = (start ** (1 - order) + (order - 1) * np.exp(-energy / 2) * T[:, None]) ** (
        1 / (1 - order)
    )
    assert np.allclose(runs["y"], exact.T, rtol=1e-6)
    assert len(compilations) == 1


@pytest.mark.parametrize(
    ("dampings", "kinds"), [([0.1, 0.2, 0.5], 1), ([0.1, 0.2, 0.5, 3, 4, 5], 2)]
)
def test_coupled_linear_states_compile_once_for_each_kind_of_pole(compilations, dampings, kinds):
    def spring(x, u, gains):
        return [x[1], -gains @ x]

    d = wired(ODE(spring, [1, 0], parameters={"gains": [1, 1]}, name="m"))
    runs = sweep(d, {"m.gains[1]": dampings, "m.initial[1]": dampings}, [2])
    exact = [(expm(2 * np.array([[0, 1], [-1, -c]])) @ [1, c])[0] for c in dampings]
    assert np.allclose(runs["y[0]"].ravel(), exact, rtol=1e-6)
    assert len(compilations) == (1 if kinds == 1 else 3)  # the first try finds the kinds


@pytest.mark.parametrize(
    "function",
    [
        lambda u, k: u * math.exp(k),
        lambda u, k: math.exp(k + math.log(u)),
        lambda u, k: u * np.exp(k) if k > 0 else u / np.exp(-k),
    ],
)
def test_a_sweep_is_right_where_a_parameter_is_no_plain_formula(function):
    d = wired(Function(function, parameters={"k": 0}, name="f"))
    k = np.array([-2.0, -1, 0, 1, 2, 3])
    assert np.allclose(sweep(d, {"f.k": k}, [1], {"u": 3})["y"].ravel(), 3 * np.exp(k))


def test_parameters_leave_a_linear_equation_linear():
    block = ODE(lambda x, u, e: np.exp(-e) * (u - x), parameters={"e": 1})
    assert transfer(wired(block), "u", "y")(1j) == pytest.approx(1 / (1j * np.e + 1))


@pytest.mark.parametrize(("first", "second"), [(0, 0.5), (0.5, 0), (0.5, 2)])
def test_a_running_ode_keeps_its_state_through_a_change(first, second):
    block = ODE(lambda x, u, k: 1 - k * x, 5, parameters={"k": first}, name="o")
    sim = Simulation(wired(block))
    sim.advance(1)
    sim.change({"o.k": second})
    sim.advance(2)
    x = 5
    for k in first, second:
        x = 1 / k + (x - 1 / k) * np.exp(-k) if k else x + 1
    assert sim["y"] == pytest.approx(x)


def test_a_sampled_block_is_swept_and_keeps_its_state_through_a_change():
    block = Sampled(lambda n, u, by: (n + by, n + by), 1, 0, parameters={"by": 1}, name="count")
    assert sweep(wired(block), {"count.by": [1, 2, 3]}, [2.5])["y"].ravel().tolist() == [3, 6, 9]
    sim = Simulation(wired(block))
    sim.advance(2.5)
    sim.change({"count.by": 10})
    sim.advance(4.5)
    assert sim["y"] == 23


def test_elements_of_a_matrix_change_and_are_read():
    d = wired(StateSpace([[-1, 0], [1, -1]], [[1], [0]], [[0, 1]], [[0]], name="p"))
    changed = d.with_parameters({"p.a[1][0]": 3, "p.a[0][0]": -2})
    assert simulate(changed, [50], {"u": 1})["y"] == pytest.approx(1.5)
    assert (d.parameter("p.a[1][0]"), changed.parameter("p.a[1][0]")) == (1, 3)


def test_a_parameter_is_read_inside_subsystems_and_algebra():
    both = (FOPDT(2, 3, name="a") * FOPDT(4, 5, name="b") + 1).renamed("both")
    d = wired(Subsystem(wired(both), "y", name="unit"))
    assert d.parameter("unit.both.b.lag") == d.parameter("both.b.lag") == 5


@pytest.mark.parametrize(
    ("parameters", "changes", "message"),
    [
        ({"energy": 1, "order": 2}, {"r.enrgy": 1}, "Did you mean 'energy'"),
        ({"energy": 1, "order": 2}, {"r.initial[2]": 1}, r"initial is \(1.0, 2.0\)"),
        ({"energy": 1, "order": 2}, {"r.order[0]": 1}, "Only a list has elements"),
        ({"energy": 1, "order": 2}, {"r.order": "two"}, "order is 'two'"),
        ({"energy": [1, math.nan]}, {}, r"energy\[1\] is nan"),
        ({"heat": 1}, {}, "unexpected keyword argument 'heat'"),
        ({"initial": 1}, {}, "cannot name a parameter"),
        ([1, 2], {}, "Give a dict"),
    ],
)
def test_a_bad_parameter_is_named(parameters, changes, message):
    with pytest.raises(DiagramError, match=message):
        wired(ODE(decay, [1, 2], parameters=parameters, name="r")).with_parameters(changes)
