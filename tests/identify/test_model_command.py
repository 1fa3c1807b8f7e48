"""`fit_model` from the command line, on synthetic logs."""

import json

import numpy as np
import pytest
from identify.records import noise, prbs, respond
from pytest import approx

from deadtime.cli.main import main
from deadtime.logs import write_csv


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    a, b = prbs(300, 12), prbs(300, 19, rest=30)
    level = respond([0.1], [1, 0], 4, a) + noise(0, 300, 0.005)
    mixed = respond([2], [9, 1], 2, a) + respond([-1], [15, 1], 6, b) + noise(1, 300, 0.005)
    # A P controller round the same integrator, with b as its setpoint.
    u, y = np.zeros(300), noise(2, 300, 0.005)
    for k in range(300):
        y[k] += 0.1 * u[: max(k - 4, 0)].sum()
        u[k] = b[k] - y[k]
    columns = {"a": a, "b": b, "level": level, "mixed": mixed, "op": u, "pv": y}
    write_csv("rig.csv", np.arange(300.0), columns)

    def run(line):
        verb, *words = line.split()
        code = main([verb, "rig.csv", *words, "--json"])
        printed = capsys.readouterr()
        return printed.err if code else json.loads(printed.out)

    return run


def test_tuning_a_level_loop_within_its_intervals(command):
    found = command("tune --input a --output level --model auto --intervals")
    assert found["fit"]["form"] == "integrating"
    assert found["fit"]["gain"] == approx(0.1, rel=0.01)


def test_two_inputs(command):
    ((first, second),) = command("identify --input a --input b --output mixed")["entries"]
    assert (first["gain"], second["delay"]) == approx((2, 6), rel=0.02)


def test_a_closed_loop(command):
    found = command("identify --input op --output pv --setpoint b --controller PID(1,period=1)")
    assert (found["gain"], found["delay"]) == approx((0.1, 4), rel=0.01)
    assert "instrument" in found["notes"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify --input a --input b --output mixed --model sopdt", "Use --model auto"),
        ("identify --input op --output pv --setpoint b", "Give both"),
        ("identify --input a --output level --model auto --gain 2", "Name one with --model"),
        ("tune --input a --input b --output mixed", "one --input and one --output"),
    ],
)
def test_options_that_do_not_go_together(command, line, message):
    assert message in command(line)
