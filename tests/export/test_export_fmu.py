"""Exported FMUs, run by FMPy and by the FMU block."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from deadtime import Diagram, Simulation, simulate, sweep
from deadtime.blocks import FMU, FOPDT, PID, Delay, Latch, Saturation, Sine, Step, UnitDelay
from deadtime.diagrams import system_c_ff
from deadtime.errors import DeadtimeError, DiagramError, FileError
from deadtime.export import export_fmu

fmpy = pytest.importorskip("fmpy")
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

FMICallException = fmpy.fmi1.FMICallException
U, E, KP, KI = range(4)  # the references of `pi`
AWKWARD = 'a <b> & "c" */ %s \\ ??/ é'


def validate(path):
    from fmpy.validation import validate_fmu

    assert validate_fmu(str(path)) == []
    return fmpy.read_model_description(path)


@pytest.fixture(scope="module")
def pi(tmp_path_factory):
    """u[k] = 2 e[k] + 0.5 (e[0] + ... + e[k − 1]), every 0.1 s."""
    d = Diagram(inputs=["e"])
    d["u"] = PID(2, 5, period=0.1, integral_method="forward", name="pid")(d["e"])
    path = tmp_path_factory.mktemp("pi") / "pi.fmu"
    export_fmu(d, path)
    return path


@pytest.fixture
def started(pi, tmp_path):
    """Makes instances that share one library, each with e = 1."""
    folder, made = fmpy.extract(pi, tmp_path), []

    def make(start=0.0):
        made.append(fmpy.instantiate_fmu(folder, fmpy.read_model_description(pi)))
        initialize(made[-1], start)
        return made[-1]

    yield make
    for fmu in made:
        fmu.freeInstance()


def initialize(fmu, start=0.0):
    fmu.setupExperiment(startTime=start)
    fmu.enterInitializationMode()
    fmu.setReal([E], [1])
    fmu.exitInitializationMode()


def smith():
    d = Diagram(AWKWARD, inputs=["r"])
    d["model"] = FOPDT(2, 5, 0, name="model")(d["u"])
    seen = d["y"] + d["model"] - Delay(1.5)(d["model"])
    d["u"] = PID(2, 0.4, limits=(0, 1.5), name=AWKWARD)(d["r"] - seen)
    d["y"] = FOPDT(2.2, 5, 1.6)(d["u"])
    return d


def test_in_the_loop_it_equals_the_sampled_diagram_and_can_be_swept(tmp_path):
    path, t = tmp_path / "my loop-2.fmu", np.arange(300) * 0.1
    code = export_fmu(smith(), path, ["u"], inputs=["r", "y"], period=0.1)
    described = validate(path)
    assert (described.modelName, described.coSimulation.modelIdentifier) == (AWKWARD, "my_loop_2")
    gains, inputs = {f"ctl.{AWKWARD}.kp": [2, 0.7]}, {"r": Step(at=1)}
    found = sweep(code.loop(FMU(path, name="ctl")), gains, t, inputs)
    expected = sweep(code.loop(code.sampled.renamed("ctl")), gains, t, inputs)
    assert abs(expected["u"][0] - expected["u"][1]).max() > 0.5
    assert found["u"] == pytest.approx(expected["u"], abs=1e-12)


def test_it_declares_which_inputs_reach_each_output_at_once(tmp_path):
    d = Diagram(inputs=["e", "applied", "trip"])
    d["u"] = 2 * d["e"] + d["sum"]
    d["sum"] = UnitDelay(0.1)(d["sum"] + 0.1 * d["e"] + 0.5 * (d["applied"] - d["u"]))
    d["faults"] = Latch()(d["trip"], 0)
    export_fmu(d, tmp_path / "a.fmu")
    outputs = validate(tmp_path / "a.fmu").outputs
    declared = {each.variable.name: [v.name for v in each.dependencies] for each in outputs}
    assert declared == {"u": ["e"], "sum": [], "faults": ["trip"]}

    closed = Diagram()  # the limit acts outside the FMU, within one tick
    closed["u"] = FMU(tmp_path / "a.fmu")(Sine(3), Saturation(-1, 1)(closed["u"]), 0)["u"]
    d.replace("applied", Saturation(-1, 1)(d["u"]))
    t = np.arange(100) * 0.1
    expected = simulate(d, t, {"e": Sine(3)})["u"]
    assert simulate(closed, t)["u"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("step", [0.1, 0.01, 0.03, 0.25, 0.7])
@pytest.mark.parametrize("start", [0, 1000.05])
def test_it_ticks_once_a_period_whatever_the_communication_step(started, step, start):
    fmu, time = started(start), start
    for count in range(1, 200):
        fmu.doStep(time, step)
        time += step
        ticks = count * round(100 * step) // 10
        assert fmu.getReal([U]) == pytest.approx([2 + 0.5 * ticks])


def test_reading_changes_nothing_and_inputs_count_only_at_ticks(started):
    fmu = started()
    for value in (5, -3, 1):
        fmu.setReal([E], [value])
        assert fmu.getReal([U]) == [2 * value]
    fmu.doStep(0, 0.05)
    fmu.setReal([E], [100])
    assert fmu.getReal([U]) == [2]
    fmu.doStep(0.05, 0.05)
    assert fmu.getReal([U]) == pytest.approx([200.5])


def test_instances_are_apart_and_reset_restores_the_parameters(started):
    first, second = started(), started()
    first.doStep(0, 0.2)
    first.setReal([KI], [10])
    first.doStep(0.2, 0.2)
    assert first.getReal([U, KI]) + second.getReal([U, KI]) == pytest.approx([5, 10, 2, 5])
    first.reset()
    initialize(first)
    assert first.getReal([U, KI]) == [2, 5]


def test_a_state_is_saved_and_serialised(started, pi):
    first, second = started(), started()
    first.setReal([KP], [3])
    first.doStep(0, 0.25)
    state = first.getFMUstate()
    first.doStep(0.25, 1)
    saved = first.serializeFMUstate(state)
    for fmu, each in (first, state), (second, second.deSerializeFMUstate(saved)):
        fmu.setFMUstate(each)
        fmu.freeFMUstate(each)
        fmu.doStep(0.25, 0.05)
        assert fmu.getReal([U]) == pytest.approx([4.5])
    for damaged in saved[:-1], b"x" + saved[1:]:
        with pytest.raises(FMICallException):
            second.deSerializeFMUstate(damaged)


def test_a_simulation_copies_and_retunes_it(pi):
    d = Diagram()
    d["u"] = FMU(pi, name="ctl")(1)
    sim = Simulation(d)
    sim.advance(0.25)
    twin = sim.copy()
    del sim
    twin.change({"ctl.pid.kp": 4})
    twin.advance(0.45)
    assert twin["u"] == pytest.approx(6)


def test_the_feedforward_controller_survives_a_move_to_another_copy_of_the_library(tmp_path):
    d, path = system_c_ff.build("adaptive"), tmp_path / "a.fmu"
    code = export_fmu(d, path, ["u"], inputs=["r", "y", "n", "d_i", "d_h"], period=0.1)
    validate(path)
    inputs = {"d_i": Sine(0.01, hz=0.02)}
    sim = Simulation(code.loop(FMU(path)), inputs)
    sim.advance(100.05)
    sim = sim.copy()
    sim.advance(150.05)
    expected = simulate(code.loop(), [0, 150.05], inputs)["u"][-1]
    assert abs(expected) > 0.01
    assert sim["u"] == pytest.approx(expected, rel=1e-6)


def test_wrong_calls_are_refused_and_a_nan_is_a_fault(started):
    fmu = started()
    for call in (
        lambda: fmu.getReal([9]),
        lambda: fmu.setReal([U], [1]),
        lambda: fmu.setReal([KP], [np.nan]),
        lambda: fmu.getBoolean([0]),
        lambda: fmu.doStep(5, 0.1),
        lambda: fmu.doStep(0, -0.1),
        lambda: fmu.doStep(0, np.inf),
    ):
        with pytest.raises(FMICallException):
            call()
    fmu.doStep(0, 0.1)
    assert fmu.getInteger([4]) == [0]
    fmu.setReal([E], [np.nan])
    fmu.doStep(0.1, 0.1)
    assert (fmu.getReal([U]), fmu.getInteger([4])) == (pytest.approx([3]), [1])


def test_single_precision_keeps_a_microkelvin_with_deviations(tmp_path):
    d = Diagram(inputs=["r"])
    d["u"] = PID(2, 0.4, period=0.5, integral_method="forward")(d["r"] - d["y"])
    d["y"] = FOPDT(2, 5, 1)(d["u"])
    options = {"inputs": ["r", "y"], "at": {"r": 22.2}, "precision": "single", "deviations": True}
    code = export_fmu(d, tmp_path / "a.fmu", ["u"], **options)
    alone = Diagram()
    alone["u"] = FMU(tmp_path / "a.fmu")(r=22.2 + 1e-6)
    u = simulate(alone, [0])["u"]
    assert code.start_outputs == pytest.approx([11.1])
    assert u[0] - code.start_outputs[0] == pytest.approx(2e-6, rel=1e-5)


def test_the_sources_compile_cleanly_where_there_was_no_compiler(tmp_path, monkeypatch):
    d, path = Diagram(), tmp_path / "a.fmu"
    d["count"] = UnitDelay(1)(d["count"] + 1)  # with no inputs and no parameters
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="sources only"):
        patch.setenv("CC", "absent-compiler")
        export_fmu(d, path)
    validate(path)
    with pytest.raises(FileError, match=r"no binary .* `fmpy compile`"):
        FMU(path)
    folder = fmpy.extract(path, tmp_path / "unpacked")
    library = folder / "binaries" / fmpy.platform / f"a{fmpy.sharedLibraryExtension}"
    library.parent.mkdir(parents=True)
    listed = fmpy.read_model_description(path).buildConfigurations[0].sourceFileSets[0].sourceFiles
    command = ["cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]
    command += [f"-I{Path(fmpy.__path__[0], 'c-code')}", *listed, "-o", library, "-lm"]
    subprocess.run(command, cwd=folder / "sources", check=True)
    run = fmpy.simulate_fmu(str(folder), stop_time=3, output_interval=1)
    assert run["count"].tolist() == [0, 1, 2, 3]


def test_an_export_is_repeatable_and_replaces_only_exports(tmp_path):
    path, block = tmp_path / "a.fmu", PID(2, 5, period=0.1)
    versions = []
    for each in block, block, PID(3, 5, period=0.1):
        export_fmu(each, path, binary=False)
        versions.append((path.read_bytes(), validate(path).guid))
    assert versions[0] == versions[1]
    assert versions[0][1] != versions[2][1]
    zipfile.ZipFile(path, "w").close()
    with pytest.raises(FileError, match="not written by an export"):
        export_fmu(block, path)


def test_a_failed_export_leaves_no_file(tmp_path, monkeypatch):
    d, path = Diagram(inputs=["two\nlines"]), tmp_path / "a.fmu"
    d["u"] = UnitDelay(1)(d["two\nlines"])
    with pytest.raises(DiagramError, match="control character"):
        export_fmu(d, path)
    with pytest.raises(FileError, match=r"ends in \.fmu"):
        export_fmu(UnitDelay(1), tmp_path)
    monkeypatch.setenv("CC", "false")
    with pytest.raises(FileError, match="false failed"):
        export_fmu(UnitDelay(1), path)
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(DeadtimeError, match=r"deadtime\[fmu\]"):
        export_fmu(UnitDelay(1), path)
    assert list(tmp_path.iterdir()) == []
