"""The C against `simulate`, as a user meets it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from deadtime import Diagram, DiagramError, FileError, Series, Simulation, operating_point, simulate
from deadtime import blocks as b
from deadtime.diagrams import smith_predictor
from deadtime.export import export_c, generate_c
from deadtime.export.native import compiler

pytestmark = pytest.mark.skipif(compiler() is None, reason="there is no C compiler")

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
BAD_INPUT, BAD_VALUE, OUT_OF_RANGE, UNSETTLED = 1, 2, 4, 8


def between(make, inputs=("u",)):
    d = Diagram(inputs=inputs)
    d["y"] = make(*(d[name] for name in inputs))
    return d


def room(setpoint=22.2):
    """A loop whose signals move by microkelvins, and a run of it."""
    d = Diagram("room", ["r", "load"])
    d["u"] = b.PID(20, 6, 2, limits=(-500, 500), name="pid")(d["r"] - d["y"])
    d["y"] = b.Heater()(d["u"]) + d["load"] + 21
    inputs = {"r": setpoint, "load": b.Step(at=2, final=3e-6)}
    return d, {"t": np.linspace(0, 60, 601), "inputs": inputs, "start": "steady"}


def self_test(folder, name="ctl"):
    command = [*compiler(), *STRICT, f"{name}.c", f"{name}_test.c", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("seed", "continuous"), [(61, False), (278, False), (232, True)])
def test_random_controllers_equal_their_simulation(seed, continuous, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    from export_trials import BOUND, trial

    assert trial(seed, continuous)[0] < BOUND


def test_a_smith_predictor_in_c_follows_its_closed_form():
    code = generate_c(smith_predictor.build(), "ctl", ["u"], inputs=["r", "y"], period=0.04)
    t = np.arange(61.0)
    y = simulate(code.loop(code.compiled()), t, {"r": 1})["y"]
    assert y == pytest.approx(-np.expm1(-np.maximum(t - 15, 0) / 4), abs=0.005)
    assert y == pytest.approx(simulate(code.loop(), t, {"r": 1})["y"], abs=1e-10)


def test_the_loop_has_the_new_controller_even_where_the_old_was_wired_by_a_variable():
    d = Diagram(inputs=["r"])
    d["u"] = command = b.PID(1, 1, name="pid")(d["r"] - d["y"])
    d["y"] = b.Integrator()(command)
    loop = generate_c(d, outputs="u", inputs=["r", "y"], period=1).loop()
    # The first command, 1 + 1/2 by the trapezoidal rule, is held for a second.
    assert simulate(loop, [1], {"r": 1})["y"] == pytest.approx([1.5])
    assert list(loop.blocks) == ["ctl"] and loop.signals == d.signals


def test_a_start_at_an_operating_point_has_no_bump():
    d = smith_predictor.build(delay=15.3)
    at = {"r": 3, "load": 0.5}
    code = generate_c(d, "ctl", ["u"], inputs=["r", "y"], period=1, at=at)
    assert code.start_outputs == pytest.approx([3 / 2 - 0.5])
    assert code.compiled().instance().run([[3, 3]] * 50) == pytest.approx(1.0, abs=1e-12)


def test_vectors_and_their_elements_are_inputs_and_outputs():
    d = Diagram(inputs={"v": 2, "w": 2})
    d["y"] = b.UnitDelay(0.5)(b.MatrixGain([[1, 2], [3, 4]])(d["v"]) + d["w"][1])
    code = generate_c(d, inputs=["w[1]", "v"])
    assert (code.inputs, code.outputs) == (["w[1]", "v[0]", "v[1]"], ["y[0]", "y[1]"])
    assert code.compiled().instance().run([[10, 1, 2]] * 2).tolist() == [[0, 0], [15, 21]]
    assert simulate(code.loop(), [0.6], {"v": [1, 2], "w": 10})["y"].tolist() == [[15, 21]]


def test_a_gain_changed_in_c_acts_as_in_a_running_simulation():
    pid = b.PID(2, 0.5, 0.3, limits=(-2, 3), period=0.25, name="pid")
    d, changes = between(pid), {"pid.kp": 0.7, "pid.kd": 0.1, "pid.limits[1]": 1.1}
    t = np.arange(40) * 0.25
    rows = np.sin(t)[:, None]
    running = generate_c(d, parameters=changes).compiled().instance()
    sim, found, expected = Simulation(d, {"u": Series(t, rows[:, 0], "hold")}), [], []
    for k, time in enumerate(t):
        if k == 15:
            sim.change(changes)
            assert all(running.set(path, value) for path, value in changes.items())
        sim.advance(time + 0.125)
        expected.append(sim["y"])
        found.append(running.run(rows[k : k + 1]).item())
    assert found == pytest.approx(expected, abs=1e-12)


def test_a_lag_is_discretised_anew_and_bad_values_change_nothing():
    d = between(lambda u: b.Saturation(-9, 9, name="s")(b.FOPDT(1, 2, name="f")(u)))
    running = generate_c(d, period=0.1, parameters=["f.lag", "s.low"]).compiled().instance()
    assert running.set("f.lag", 0.5)
    refused = [("f.lag", -1), ("f.lag", 0), ("f.lag", np.nan), ("s.low", 10), ("s.low", np.inf)]
    assert not any(running.set(*each) for each in refused)
    t = np.arange(30) * 0.1
    assert running.run(t[:, None])[:, 0] == pytest.approx(t + 0.5 * np.expm1(-t / 0.5), abs=1e-13)


def test_a_bad_input_is_replaced_by_its_last_good_value():
    compiled = generate_c(between(b.PID(1, 1, 1)), period=0.1).compiled()
    spoilt, clean = compiled.instance(), compiled.instance()
    found = spoilt.run([[np.nan], [1], [np.inf], [np.nan], [2], [-np.inf], [3]])
    assert found.tolist() == clean.run([[0], [1], [1], [1], [2], [2], [3]]).tolist()
    assert (spoilt.faults, clean.faults) == (BAD_INPUT, 0)


def test_a_result_that_is_no_number_stays_out_of_the_state():
    total = b.DiscreteTransferFunction([1, 0], [1, -1], 1)
    running = generate_c(between(lambda u: total(b.Quantizer(1)(np.sqrt(u))))).compiled().instance()
    assert running.run([[4], [-1], [9]])[:, 0].tolist() == [2, 2, 5]
    assert running.faults == BAD_VALUE


def test_what_would_stop_a_simulation_is_a_fault():
    moves = [b.Transition("a", "b", when="go"), b.Transition("b", "a", when="go")]
    d = between(lambda u: b.MultiportSwitch()(u, 5, 6) + b.StateMachine(["a", "b"], moves)(go=u))
    compiled = generate_c(d, period=1).compiled()
    for value, fault in ((0, 0), (-4, OUT_OF_RANGE), (1, UNSETTLED)):
        running = compiled.instance()
        running.run([[value]])
        assert running.faults == fault


def test_a_timer_in_single_precision_is_right_after_more_ticks_than_a_float_counts():
    code = generate_c(between(b.OnDelay(0.003)), period=0.001, precision="single")
    running = code.compiled().instance()
    for _ in range(17):
        running.run(np.zeros((1_000_000, 1)))
    assert running.run(np.ones((5, 1)))[:, 0].tolist() == [0, 0, 0, 1, 1]


def test_microkelvins_survive_single_precision_only_as_deviations(tmp_path):
    d, settings = room()
    run = simulate(d, **settings)
    options = {"inputs": ["r", "y"], "period": 0.1, "at": {"r": 22.2}, "test": run}
    with pytest.warns(UserWarning, match="too coarse.*deviations=True"):
        export_c(d, tmp_path, "ctl", ["u"], precision="single", **options)
    assert "FAILED" in self_test(tmp_path).stdout
    code = export_c(d, tmp_path, "ctl", ["u"], precision="single", deviations=True, **options)
    assert code.as_dict()["errors"]["u"] < 1e-5 * np.ptp(run["u"])
    assert self_test(tmp_path).returncode == 0
    assert code.start_outputs == pytest.approx([operating_point(d, {"r": 22.2})["u"]])
    sampled, compiled = (simulate(code.loop(x), **settings)["y"] for x in (None, code.compiled()))
    assert compiled == pytest.approx(sampled, abs=1e-10)


def test_a_gain_on_an_offset_keeps_microkelvins_in_single_precision():
    d = between(b.FOPDT(0.37, 0.7, name="filter"))
    options = {"at": {"u": 295.35}, "parameters": ["filter.gain", "filter.lag"], "period": 0.1}
    code = generate_c(d, precision="single", deviations=True, **options)
    y = code.compiled().instance().run(np.full((200, 1), 295.35 + 1e-6))
    assert y[-1, 0] - 0.37 * 295.35 == pytest.approx(0.37e-6, rel=1e-4)


def test_the_self_test_sees_a_change_behind_a_long_delay(tmp_path):
    export_c(between(lambda u: 1.25 * b.Delay(30)(u)), tmp_path, period=0.01)
    assert self_test(tmp_path).stdout.endswith("passed\n")
    source = tmp_path / "ctl.c"
    source.write_text(source.read_text().replace("1.25 *", "1.250001 *"))
    done = self_test(tmp_path)
    assert done.returncode == 1 and done.stdout.endswith("FAILED\n")


def test_the_self_test_keeps_to_the_inputs_that_the_controller_can_take(tmp_path):
    names = "e", "low", "high"
    limited = between(lambda e, low, high: b.PID(1, 1)(e, low=low, high=high), names)
    export_c(limited, tmp_path, period=1)
    assert self_test(tmp_path).returncode == 0
    kelvins = between(lambda u: np.log(u - 273))
    with pytest.raises(DiagramError, match=r"synthetic steps\. Give at="):
        export_c(kelvins, tmp_path, period=1)
    export_c(kelvins, tmp_path, period=1, at={"u": 300})
    assert self_test(tmp_path).returncode == 0


def test_the_self_test_says_which_outputs_it_does_not_try(tmp_path):
    export_c(between(lambda u: [u > 0, u > 95]), tmp_path, period=1)
    first, second, _ = self_test(tmp_path).stdout.splitlines()
    assert first.startswith("y[0]:") and second.startswith("y[1] (which this test never moves)")


def test_any_name_stays_a_name(tmp_path):
    names = ["*/ oops /*", 'a"b\\', "line\nbreak", "??/", "int", "sin", "NAN", "a b", "a_b", "A-B"]
    names += ["state", "ctl_step", "ΔT", "温度", "9", "int64_t", "%s%n", "$real", "\0", "x" * 500]
    d = Diagram("*/ #error ??/\n", [f"{name}'" for name in names])
    for k, name in enumerate(names):
        d[name] = np.sin(b.PID(k + 1, 1, period=1, name=name)(d[f"{name}'"]))
    code = export_c(d, tmp_path)
    done = self_test(tmp_path)
    assert done.returncode == 0 and all(f"{name}:" in done.stdout for name in names[:-2])
    assert all(text.isascii() for text in code.files.values())
    assert "CTL_OUT_DELTA_T" in code.files["ctl.h"]


def test_only_files_that_an_export_wrote_are_replaced(tmp_path):
    d = between(b.UnitDelay(1))
    (tmp_path / "ctl_test.c").write_text("/* mine */")
    with pytest.raises(FileError, match=r"ctl_test\.c was not written by an export"):
        export_c(d, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["ctl_test.c"]
    export_c(d, tmp_path, "other")
    export_c(between(b.UnitDelay(7)), tmp_path, "other")
    assert "OTHER_PERIOD 7.0" in (tmp_path / "other.h").read_text()


def test_a_delay_is_one_ring_buffer():
    header = generate_c(between(b.UnitDelay(0.1, samples=2000))).files["ctl.h"]
    assert "[2000];" in header and header.count("\n") < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": None}, "no sampled block.*Give period="),
        ({"period": -1}, "period is -1"),
        ({"name": "my ctl"}, "cannot name C files"),
        ({"name": "math"}, "no standard header"),
        ({"outputs": ["uu"]}, "no signal 'uu'. Did you mean 'u'"),
        ({"outputs": ["y"]}, "'y' is both an input and an output"),
        ({"inputs": ["y"]}, "also reads 'r'. Add it to inputs="),
        ({"inputs": ["r", "y", "r"]}, "repeat a name"),
        ({"precision": "half"}, "Give 'double' or 'single'"),
        ({"deviations": True}, "needs an operating point"),
        ({"at": {"rr": 1}}, "no input 'rr'"),
        ({"parameters": ["model_delay.time"]}, "cannot change at run time, since it sets the size"),
        ({"parameters": ["plant.gain"]}, "does not act in the controller"),
        ({"parameters": ["pid.limits"]}, "only a finite number"),
        ({"test": [1, 2]}, "Give a run of simulate"),
    ],
)
def test_bad_options_are_named(options, message, tmp_path):
    given = {"outputs": ["u"], "inputs": ["r", "y"], "period": 1} | options
    with pytest.raises(DiagramError, match=message):
        export_c(smith_predictor.build(), tmp_path, **given)
    assert not any(tmp_path.iterdir())
