"""The FMU block, on a plant whose sampled response is known exactly."""

import gc
import pickle
import re
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from tiny_fmus import members, pack

from deadtime import Diagram, Simulation, simulate, sweep
from deadtime.blocks import (
    FMU,
    PID,
    DiscreteTransferFunction,
    Ramp,
    Sine,
    Step,
    Subsystem,
    fmu_archive,
    fmu_instance,
)
from deadtime.errors import DeadtimeError, DiagramError, FileError, SimulationError
from deadtime.model import compile_diagram

T = np.arange(41) * 0.5
XML = "modelDescription.xml"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return {version: members(version, tmp_path_factory.mktemp("build")) for version in (2, 3)}


@pytest.fixture(params=[2, 3], ids="FMI {}".format)
def path(request, files, tmp_path):
    return pack(tmp_path / "tiny plant é.fmu", files[request.param])


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where FMUs are unpacked. No test may leave anything there, or change the working folder."""
    folder, before = tmp_path / "scratch", Path.cwd()
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    if any(folder.glob("*-fmu")):
        gc.collect()
    assert (list(folder.glob("*-fmu")), Path.cwd()) == ([], before)


def plant(path, outputs="y", **parameters):
    d = Diagram(inputs=["u"])
    d["y"] = FMU(path, outputs=outputs, parameters=parameters, name="plant")(u=d["u"])
    return d


def rise(t, k=2.0, tau=5.0):
    return k * -np.expm1(-np.maximum(t, 0) / tau)


def test_outputs_are_those_of_the_tick_and_hold_until_the_next(path, scratch):
    y = simulate(plant(path), np.arange(82) * 0.25, {"u": Step(at=2)})["y"]
    assert y == pytest.approx(np.repeat(rise(T - 2), 2), abs=1e-14)
    assert list(scratch.iterdir()) == []  # at once, and not only after a garbage collection


def test_a_loop_equals_that_of_the_exactly_sampled_plant(path):
    def loop(measure):
        d = Diagram()
        d["u"] = PID(3, 1, period=0.5)(1 - d["y"])
        measure(d)
        return simulate(d, T)

    def with_fmu(d):
        d["y"], d["power"] = FMU(path, outputs=["y", "power"])(u=d["u"])

    def exact(d):
        d["y"] = DiscreteTransferFunction([rise(0.5)], [1, -np.exp(-0.1)], 0.5)(d["u"])
        d["power"] = d["u"] * d["y"]

    run, expected = loop(with_fmu), loop(exact)
    for name in ("y", "power"):
        assert run[name] == pytest.approx(expected[name], abs=1e-13)


def test_a_signal_may_pass_through_and_come_back_within_a_tick(path):
    d = Diagram()
    d["y"], d["echo"], d["power"] = FMU(path, outputs=["y", "echo", "power"])(
        w=1 + 0 * d["y"] + Step(at=5), u=d["echo"]
    )
    run, x = simulate(d, T), rise(T) + rise(T - 5)
    assert run["y"] == pytest.approx(x, abs=1e-14)
    assert run["power"] == pytest.approx(x * (1 + (T >= 5)), abs=1e-14)


def test_a_true_algebraic_loop_is_refused_and_feedthrough_can_be_overruled(path):
    d = Diagram()
    d["y"] = FMU(path, outputs="echo", name="plant")(w=d["y"] + 1)
    with pytest.raises(DiagramError, match=r"algebraic loop .* FMU 'plant'"):
        simulate(d, T)
    late = d.with_parameters({"plant.feedthrough": False})
    assert simulate(late, T[:3])["y"].tolist() == [7, 8, 9]


def test_integers_booleans_and_unwired_inputs(path):
    d = Diagram()
    outputs = FMU(path, outputs=["count", "off", "echo"])(number=Ramp(-0.8), on=Step(at=1))
    d["count"], d["off"], d["echo"] = outputs["count"], outputs["off"], outputs["echo"]
    run = simulate(d, T[:5])
    assert run["count"].tolist() == [1, 1, 0, 0, -1]
    assert run["off"].tolist() == [1, 1, 0, 0, 0]
    assert run["echo"].tolist() == [7] * 5
    d["huge"] = FMU(path, outputs="count")(number=3e9)
    with pytest.raises(SimulationError, match="number is 3000000000, but its type holds only"):
        simulate(d, T)


def test_arrays_follow_their_structural_parameter(files, tmp_path):
    block = FMU(pack(tmp_path / "a.fmu", files[3]), outputs="doubled", parameters={"size": 3})
    d = Diagram()
    d["named"] = block(vector=[1, 2, Ramp()])
    d["in order"] = block(0, 0, [4, 5, 6], 0, 0)["doubled[2]"]
    d["set"] = block.with_parameters({"vector": [1, 1, 1], "vector[1]": 5})()
    run = simulate(d, [0, 2])
    assert run["named"].tolist() == [[2, 4, 0], [2, 4, 4]]
    assert (run["in order"][0], run["set"][0].tolist()) == (12, [2, 10, 2])


def test_it_starts_at_the_runs_first_tick_with_the_inputs_there(path):
    d = plant(path, ["y", "clock"], settled=1)
    run = simulate(d, [10.5, 11], {"u": 3}, start_time=10.2)
    assert run["y"].tolist() == [[6, 10.5], [6, 11]]


def test_it_stands_still_in_a_disabled_subsystem(path):
    d = Diagram()
    d["y"] = Subsystem(plant(path), "y")(1, enable=Step(at=5))
    assert simulate(d, T)["y"] == pytest.approx(rise(T - 5), abs=1e-14)


@pytest.mark.parametrize(
    ("path", "processes"), [(2, False), (3, False), (2, True)], indirect=["path"]
)
def test_parameters_are_swept(path, processes):
    values = {"plant.k": [1, 2, 3, 4, 5], "plant.wall.tau": [5, 4, 3, 2, 1]}
    with ProcessPoolExecutor(1) as pool:
        result = sweep(plant(path), values, T, {"u": 1}, executor=pool if processes else None)
    expected = [rise(T, k, tau) for k, tau in zip(*values.values(), strict=True)]
    assert result["y"] == pytest.approx(np.array(expected), abs=1e-14)
    assert plant(path).parameter("plant.wall.tau") == 5


def test_stepping_copying_and_tuning(path):
    sim = Simulation(plant(path, x=1.0), {"u": 0.5})
    assert sim["y"] == 1
    sim.advance(5)
    twins = sim.copy(), pickle.loads(pickle.dumps(sim))
    with pytest.raises(SimulationError, match=r"only its tunable .* not 'wall.tau'"):
        sim.change({"plant.wall.tau": 1})
    sim.change({"plant.k": 4})
    sim.advance(10)
    assert sim["y"] == pytest.approx(1 + rise(5, 1), abs=1e-14)
    for twin in twins:
        twin.advance(10, {"u": 1.5})
        assert twin["y"] == pytest.approx(1 + rise(5, 2), abs=1e-14)


def test_it_is_tuned_inside_an_unnamed_subsystem(path):
    d = Diagram()
    d["y"] = Subsystem(plant(path, x=2.0), "y")(1, enable=1)
    sim = Simulation(d)
    sim.advance(5)
    sim.change({"plant.k": 3})
    sim.advance(10)
    assert sim["y"] == pytest.approx(2 + rise(5, 1), abs=1e-14)


def test_copying_needs_an_fmu_that_saves_its_state(files, tmp_path):
    forgetful = files[2] | {XML: files[2][XML].replace('state="true"', 'state="false"')}
    sim = Simulation(plant(pack(tmp_path / "a.fmu", forgetful)))
    sim.advance(1)
    with pytest.raises(SimulationError, match="cannot save its state"):
        sim.copy()


def test_a_failure_gives_the_fmus_own_words_and_leaves_nothing(path, scratch):
    d = plant(path, limit=1)
    assert simulate(d, [0, 3], {"u": 1})["y"][-1] < 1  # the step that fails lies after its end
    with pytest.raises(SimulationError, match=r"'plant'.* step at t = 3 s.* says: boils at 1"):
        simulate(d, T, {"u": 1})
    with pytest.raises(SimulationError, match=r"cannot start .* says: tau must be above 0"):
        simulate(plant(path, **{"wall.tau": -1}), T)
    with pytest.raises(SimulationError, match="y is -inf"):
        simulate(plant(path, k=1e308, limit=1e308), T, {"u": -10})
    assert list(scratch.iterdir()) == []


def test_an_fmu_that_ends_its_simulation_runs_up_to_then(path):
    d = plant(path, end=4)
    assert simulate(d, [0, 4], {"u": 1})["y"][-1] == pytest.approx(rise(4))
    with pytest.raises(SimulationError, match="ends its simulation at t = 4 s"):
        simulate(d, [0, 4.5])


def test_only_a_run_loads_native_code(path, monkeypatch):
    monkeypatch.setattr(fmu_instance.Instance, "_load", lambda *_: pytest.fail("it was loaded"))
    d = plant(path).with_parameters({"plant.k": 3})
    assert "y" in compile_diagram(d).signals


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda p: FMU(3), "path is 3"),
        (lambda p: FMU(p, -1), "period is -1"),
        (lambda p: FMU(p, outputs="powr"), "Did you mean 'power'"),
        (lambda p: FMU(p, feedthrough="no"), "feedthrough is 'no'"),
        (lambda p: FMU(p).with_parameters({"parameters": 3}), "parameters is 3"),
        (lambda p: FMU(p, outputs=[]), "no outputs"),
        (lambda p: FMU(p, parameters={"K": 1}), "Did you mean 'k'"),
        (lambda p: FMU(p, parameters={"k": "big"}), "k is 'big'"),
        (lambda p: FMU(p, parameters={"number": 1.5}), "Give a whole number"),
        (lambda p: FMU(p, parameters={"on": 2}), "Give True or False"),
        (lambda p: FMU(p, parameters={"vector": [1]}), "Give 2, row by row"),
        (lambda p: FMU(p, parameters={"size": 10**9}), "the limit is 10,000"),
        (lambda p: FMU(p)(v=1), "no input 'v'"),
        (lambda p: FMU(p)(1), r"gets 1 number\(s\) for its inputs 'u', 'w', .* take 6"),
        (lambda p: FMU(p)(vector=1), "which take 2"),
    ],
)
def test_bad_arguments(files, tmp_path, make, message):
    d = Diagram()
    with pytest.raises(DiagramError, match=message):
        d["y"] = make(pack(tmp_path / "a.fmu", files[3]))
        simulate(d, T)


def test_a_steady_start_is_refused(path):
    with pytest.raises(DeadtimeError, match=r"FMU 'plant' has no equilibrium"):
        simulate(plant(path), T, {"u": Sine()}, start="steady")


def edited(old, new):
    return lambda files: files | {XML: re.sub(old, new, files[XML])}


def moved(change):
    return lambda files: {change(name): contents for name, contents in files.items()}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (moved(lambda name: f"tiny/{name}"), "has no modelDescription.xml"),
        (moved(lambda name: re.sub("/.*/", "/sun4/", name)), "no binary .* are: 'sun4'"),
        (edited("<CoSimulation", "<ModelExchange"), "model exchange"),
        (edited('"2.0"', '"4.0"'), "Unsupported FMI version"),
        (edited("</ModelV.*", ""), "is damaged"),
        (edited('start="2"', 'start="two"'), "is damaged"),
        (edited('Identifier="', 'Identifier="../../../'), "no binary"),
        (edited("<DefaultExperiment.*", ""), "Give period="),
        (lambda files: files | {"../out": ""}, "leads out of its folder"),
        (lambda files: files | {"a\\..\\..\\out": ""}, "leads out of its folder"),
        (lambda files: files | {"/out": ""}, "leads out of its folder"),
        (lambda files: files | {"resources/zeros": bytes(2_000_000)}, "limits are 0.001 GB"),
        (lambda files: dict.fromkeys(files, "text") | {XML: files[XML]}, "Failed to load"),
    ],
)
def test_a_bad_archive(files, tmp_path, scratch, monkeypatch, damage, message):
    monkeypatch.setattr(fmu_archive, "MAX_BYTES", 1_000_000)
    with pytest.raises(DeadtimeError, match=message):
        simulate(plant(pack(tmp_path / "a.fmu", damage(files[2]))), T)
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "a.fmu", scratch]


def test_files_that_are_no_fmus(files, tmp_path, monkeypatch):
    (tmp_path / "text.fmu").write_text("version https://git-lfs")
    with zipfile.ZipFile(tmp_path / "bzip.fmu", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr(XML, files[2][XML])
    for name, message in {
        "text.fmu": "is no FMU",
        "bzip.fmu": "deflate",
        "absent.fmu": "Cannot read",
        "scratch": "cannot be unpacked",
    }.items():
        with pytest.raises(FileError, match=message):
            FMU(tmp_path / name)
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(DeadtimeError, match=r"pip install 'deadtime\[fmu\]'"):
        FMU(pack(tmp_path / "a.fmu", files[2]))


def test_backslashes_from_windows_are_read(files, tmp_path):
    windows = moved(lambda name: name.replace("/", "\\"))(files[2])
    y = simulate(plant(pack(tmp_path / "a.fmu", windows)), T, {"u": 1})["y"]
    assert y == pytest.approx(rise(T))
