"""The four diagram files against values computed apart from this project."""

from dataclasses import replace

import numpy as np
import pytest

from deadtime import Series, simulate, transfer
from deadtime.blocks import Sine
from deadtime.diagrams import system_a, system_b, system_c, system_c_ff
from deadtime.errors import DiagramError
from deadtime.scenarios import figure_2
from deadtime.scenarios.cases import case

LOOPS = {
    "a": system_a.build,
    "b": system_b.build,
    "c": system_c.build,
    "c_ff": lambda: system_c_ff.build("ideal"),
}


def test_figure_2():
    expected = {
        "a": [-24.21536, -8.88585, 1.17426, 0.48304],
        "b (unstable)": [-23.91557, -11.25714, -48.30085, -103.38257],
        "c": [-24.44938, -16.19767, -47.14764, -102.89951],
        "c + feedforward": [-88.48579, -64.67111, -83.22632, -126.95302],
        "TFA alone": [-0.23402, -7.31182, -48.32191, -103.38255],
    }
    found = figure_2.decibels(np.array([0.001, 0.006, 0.025, 0.1]))
    assert found.keys() - expected.keys() == {"b, Kp 20, Ki 0.5"}
    for label, values in expected.items():
        assert found[label] == pytest.approx(values, abs=6e-6), label


@pytest.mark.parametrize("name", LOOPS)
def test_setpoint_noise_and_room_enter_where_the_paper_draws_them(name):
    s = 0.03j
    loop = (20 + 6 / s) * 0.017 * np.exp(-5 * s) / (1.6 * s + 1)
    if name == "b":
        loop *= ((1.38 * s + 1) / (1.98 * s**2 + 15.31 * s + 1)) ** 6 * np.exp(-6 * s)
    found = [transfer(LOOPS[name](), source, "y")(s) for source in ("r", "n", "d_o")]
    assert found == pytest.approx(np.array([loop, -loop, 1]) / (1 + loop), rel=1e-9)


@pytest.mark.parametrize("scheme", system_c_ff.SCHEMES)
@pytest.mark.parametrize("source", ["d_i", "d_h"])
def test_a_later_input_changes_no_earlier_forecast_or_output(scheme, source):
    record, t = case(2), np.arange(0, 400, 0.1)

    def run(change):
        values = {"d_i": record.inlet, "d_h": record.target}
        values[source] = values[source] + change * (record.t > 300)
        inputs = {name: Series(record.t, x) for name, x in values.items()}
        return simulate(system_c_ff.build(scheme, recorded=True), t, inputs)

    plain, changed = run(0), run(2e-5)
    for signal in ("forecast", "u", "y"):
        difference = np.abs(plain[signal] - changed[signal]) / np.ptp(plain[signal])
        assert difference[t <= 300].max() < 1e-9
        assert difference[t > 300].max() > 1e-6


@pytest.mark.parametrize("scheme", ["ideal", *system_c_ff.SCHEMES])
def test_limits_bound_the_whole_command(scheme):
    t, inputs = np.arange(0, 400, 0.05), {"d_i": Sine(amplitude=5e-3, hz=0.005)}
    free, limited = (
        simulate(system_c_ff.build(scheme, limits), t, inputs)["u"]
        for limits in (None, (-0.12, 0.12))
    )
    assert np.abs(free).max() > 0.14
    assert (limited.min(), limited.max()) == pytest.approx((-0.12, 0.12))


TICKS = np.arange(900.0)
FAULTS = {
    "lost": lambda x: np.full_like(x, 9.9e37),
    "frozen": lambda x: np.full_like(x, x[499]),
    "1 K off": lambda x: x + 1,
}


def outlet(scheme, fault=None, number=3):
    """With both sensors failing from 500 to 680 s."""
    record = case(number, seed=5)
    true = record.inlet[:900], record.target[:900]
    during = (TICKS >= 500) & (TICKS < 680)
    inlet, target = (np.where(during, FAULTS[fault](x), x) if fault else x for x in true)
    inputs = {
        "d_h": Series(TICKS, true[1]),
        "d_i": Series(TICKS - 0.5, inlet, "hold"),
        "n_h": Series(TICKS - 0.5, target - true[1], "hold"),
    }
    diagram = system_c_ff.build(scheme, recorded=True)
    return simulate(diagram, TICKS, inputs, ["y"], start="steady")["y"]


@pytest.mark.parametrize("scheme", system_c_ff.SCHEMES)
@pytest.mark.parametrize("fault", FAULTS)
def test_with_failed_sensors_no_scheme_is_worse_than_the_pid_alone(scheme, fault):
    alone, y = outlet("none"), outlet(scheme, fault)
    assert abs(y[500:]).max() < 1.1 * abs(alone[500:]).max()
    if fault != "1 K off":  # which the physical model takes minutes to forget
        assert y[800:].std() < alone[800:].std() / 4


@pytest.mark.parametrize("scheme", system_c_ff.SCHEMES)
def test_with_no_fault_or_fallback_a_bumpless_scheme_is_the_plain_one(scheme):
    plain = replace(system_c_ff.build(scheme).blocks["predictor"], bumpless=False)
    ours, theirs = (outlet(x, number=2)[200:] for x in (scheme, plain))
    assert ours == pytest.approx(theirs, abs=1e-7)


def test_a_recording_has_no_ideal_preview():
    with pytest.raises(DiagramError, match="no ideal preview"):
        system_c_ff.build("ideal", recorded=True)
