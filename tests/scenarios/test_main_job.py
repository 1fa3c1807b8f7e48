import json
import runpy
from contextlib import redirect_stdout
from io import StringIO
from unittest.mock import patch

import numpy as np
import pytest
from scipy.signal import lfilter

from deadtime import read_log, simulate
from deadtime.blocks import CascadedTFA
from deadtime.diagrams import system_a, system_b, system_c, system_c_ff
from deadtime.logs import write_csv
from deadtime.predictors import Record, train
from deadtime.scenarios import disturbances, feedforward_drift
from deadtime.scenarios.cases import case, truth
from deadtime.scenarios.schemes import (
    ADAPTIVE,
    LEAD_LAG,
    LOOP_TRAINED,
    PAPER,
    PID_ALONE,
    UNTRAINED,
    with_feedforward,
)

MODULES = {"a": system_a, "b": system_b, "c": system_c, "c_ff": system_c_ff}


def command(system, *arguments):
    """The exit code and the printed text of `python diagrams/system_*.py ARGUMENTS`."""
    file = MODULES[system].__file__
    with (
        patch("sys.argv", [file, *map(str, arguments)]),
        redirect_stdout(StringIO()) as text,
        pytest.raises(SystemExit) as stop,
    ):
        runpy.run_path(file, run_name="__main__")
    return stop.value.code, text.getvalue()


def report(system, *arguments):
    code, text = command(system, "--json", *arguments)
    assert code == 0
    return json.loads(text)


def only(result):
    (outcomes,) = result["disturbances"].values()
    return outcomes


@pytest.fixture(scope="module")
def main_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    return report("c_ff", "--out", folder), folder


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Case 2 as a plant would log it: about 22.2 °C, with a dropout. Figures are not drawn."""
    monkeypatch.setattr("deadtime.scenarios.output.save", lambda _, folder, name: folder / name)
    record = case(2)
    rows = np.delete(np.arange(1500), np.arange(1350, 1360))
    columns = {"inlet": 22.3 + record.inlet[rows], "outlet": 22.2 + record.target[rows]}
    write_csv(tmp_path / "plant.csv", record.t[rows], columns)
    return ["--log", tmp_path / "plant.csv", "--out", tmp_path]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_feedforward_against_the_pid_on_unseen_data(main_job, number):
    outcomes = main_job[0]["disturbances"][f"Case {number} (synthetic)"]
    pid, paper, best = (outcomes[x] for x in (PID_ALONE, PAPER, LOOP_TRAINED))
    assert paper["rms"] < pid["rms"] / 4
    assert best["rms"] < pid["rms"] / 10
    assert best["rms"] < paper["rms"] / 1.2
    assert best["movement"] < paper["movement"]
    assert outcomes[ADAPTIVE]["rms"] < best["rms"] / 0.9
    assert best["rms"] < outcomes[UNTRAINED]["rms"] < outcomes[LEAD_LAG]["rms"] < pid["rms"] / 10


def test_on_the_imperfect_plant_only_adapting_passes_the_limit_of_a_wrong_gain(main_job):
    outcomes = main_job[0]["disturbances"]["Case 3 (synthetic)"]
    gains = {
        x: outcomes[PID_ALONE]["imperfect_rms"] / y["imperfect_rms"] for x, y in outcomes.items()
    }
    assert gains.pop(ADAPTIVE) > 15 and max(gains.values()) < 10


def test_a_heater_gain_that_is_10_percent_off_limits_what_feedforward_gains():
    """A tenth of the disturbance is left to the PID, so even an exact preview gains 10 times."""
    for each in disturbances.synthetic():
        gains = {x: 1 / share for x, share in feedforward_drift.shares(each, 10, 0).items()}
        assert gains[feedforward_drift.EXACT] == pytest.approx(10, rel=0.01)
        assert 7.5 < gains[PAPER] < gains[LOOP_TRAINED] < 10


def test_the_pid_alone_agrees_with_its_sensitivity(main_job):
    record = case(2)
    fine = np.interp(np.arange(0, 4000, 0.1), record.t, record.target, right=0)
    s = 2j * np.pi * np.fft.rfftfreq(len(fine), 0.1)
    sensitivity = s / (s + (20 * s + 6) * 0.017 * np.exp(-5 * s) / (1.6 * s + 1))
    y = np.fft.irfft(sensitivity * np.fft.rfft(fine))[600:35990]
    found = main_job[0]["disturbances"]["Case 2 (synthetic)"][PID_ALONE]
    assert (found["rms"], found["peak_to_peak"]) == pytest.approx(
        (np.sqrt(np.mean(y**2)), np.ptp(y)), rel=1e-3
    )


def test_on_the_harder_cases_the_noise_is_in_the_readings_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("deadtime.scenarios.output.save", lambda _, folder, name: folder / name)
    result = report("c_ff", "--hard", "--out", tmp_path)
    assert (tmp_path / "hard" / "system_c_ff_case_5.csv").exists()
    outcomes = result["disturbances"]["Case 5 (synthetic)"]
    true, errors = truth(5)
    load, noise = (
        np.fft.rfft(np.interp(np.arange(0, 4000, 0.1), true.t, x, right=0))
        for x in (true.target, errors[2])
    )
    s = 2j * np.pi * np.fft.rfftfreq(40000, 0.1)
    sensitivity = s / (s + (20 * s + 6) * 0.017 * np.exp(-5 * s) / (1.6 * s + 1))
    y = np.fft.irfft(sensitivity * load + (sensitivity - 1) * noise)[600:35990]
    assert outcomes[PID_ALONE]["peak_to_peak"] == pytest.approx(np.ptp(y), rel=1e-4)
    # Predictors from Case 1 would never trust such noisy readings.
    trained_on = result["disturbances"]["Case 4 (synthetic)"]
    assert [trained_on[x]["fallback_share"] for x in (PAPER, LOOP_TRAINED)] == [0, 0]


def test_settling_metrics(main_job):
    pid, exact = (main_job[0]["steps"][x] for x in (PID_ALONE, "Exact preview"))
    found = pid["r"]["rise_time"], pid["r"]["settling_time"], pid["d_i"]["peak"]
    assert found == pytest.approx((8.606358, 28.912233, 0.11181387), rel=1e-6)
    found = exact["d_i"]["peak"], exact["d_i"]["settling_time"], exact["d_i"]["iae"]
    assert found == pytest.approx((2.8077473e-4, 233.01768, 0.0223627), rel=3e-6)


def test_the_files_hold_the_traces_that_were_scored(main_job):
    result, folder = main_job
    assert sorted(result["files"]) == sorted(map(str, folder.iterdir()))
    traces = read_log(folder / "system_c_ff_case_1.csv")
    scored = traces["scored"] == 1
    assert (traces.t[scored][0], traces.t[-1]) == pytest.approx((600, 2399))  # from 6600 s
    rms = np.sqrt(np.mean((traces[f"{PAPER}: y"][scored] - 22.2) ** 2))
    assert rms == pytest.approx(result["disturbances"]["Case 1 (synthetic)"][PAPER]["rms"])


def test_the_fluke_record(shared_data, log):
    path = shared_data / "fluke1594a_st_20250225"
    outcomes = only(report("c_ff", *log, "--log", path, "--heater-inlet", 1))
    assert outcomes[LOOP_TRAINED]["rms"] < outcomes[PID_ALONE]["rms"] / 4
    assert outcomes[ADAPTIVE]["imperfect_rms"] < outcomes[LOOP_TRAINED]["imperfect_rms"]


@pytest.mark.parametrize(
    "columns",
    ["--inlet inlet", "--heater-inlet outlet", "--inlet 1 --heater-inlet 2"],
)
def test_a_log_with_either_column_or_both(log, columns):
    result = report("c_ff", *log, *columns.split())
    outcomes = only(result)
    assert outcomes[LOOP_TRAINED]["rms"] < outcomes[PID_ALONE]["rms"] / 4
    assert "lacks 10 samples" in "".join(result["notes"])


def test_a_predictor_trained_on_the_log_and_heater_limits(log, tmp_path):
    logged = read_log(log[1])
    record = Record(logged.t, logged["outlet"], logged["inlet"])
    train(record, physics=CascadedTFA()).save(tmp_path / "own.npz")
    arguments = [*log, "--inlet", 1, "--heater-inlet", 2, "--predictor", tmp_path / "own.npz"]
    outcomes = only(report("c_ff", *arguments))
    assert outcomes["own.npz"]["rms"] < outcomes[PID_ALONE]["rms"] / 10
    # The gap is ten samples, and the model returns with the thirtieth reading after it.
    assert outcomes["own.npz"]["fallback_share"] == pytest.approx(30 / (1500 - 60 - 10))
    report("c_ff", *arguments, "--limits", -0.05, 0.05)
    u = read_log(tmp_path / "system_c_ff_plant.csv")["own.npz: u"]
    assert (u.min(), u.max()) == pytest.approx((-0.05, 0.05))


def test_a_logs_gap_reaches_the_loop_as_a_failure_and_what_follows_is_scored(log):
    def watched(diagram, t, inputs, outputs, start):
        runs.append(simulate(diagram, t, inputs, [*outputs, "d_i", "n_h", "d_h"], start=start))
        return runs[-1]

    runs, logged = [], disturbances.logged(read_log(log[1]), 1, 2)
    outcome = with_feedforward(system_c_ff.build("adaptive", recorded=True), logged, watched)
    for sensor in "d_i", "n_h":
        assert np.flatnonzero(runs[0][sensor][::10] > 1e30).tolist() == list(range(1350, 1360))
    assert abs(runs[0]["d_h"]).max() < 0.01
    assert np.flatnonzero(~outcome.scored[::10]).tolist() == [*range(60), *range(1350, 1360)]


def test_the_users_heater_pid_and_extra_sensor_are_used_and_named(log):
    t = np.arange(500)
    flow = lfilter([1e-3], [1, -0.9], np.random.default_rng(0).standard_normal(len(t)))
    write_csv(log[1], t, {"outlet": 22 + np.roll(flow, 12), "flow": 5 + flow})
    options = "--heater-inlet outlet --extra flow --heater 2 3 7.3 --pid 0.1 0.03"
    result = report("c_ff", *log, *options.split())
    outcomes, notes = only(result), " ".join(result["notes"])
    assert "2 e^(−7.3 s)/(3 s + 1), and the PID has Kp 0.1, Ki 0.03" in notes
    assert "reads: target, flow" in notes
    # Only the flow foretells this outlet.
    assert outcomes[ADAPTIVE]["rms"] < outcomes[PID_ALONE]["rms"] / 3 < outcomes[UNTRAINED]["rms"]


def test_system_b_is_called_unstable_and_scored_with_gains_that_hold_it(log):
    code, text = command("b", *log, "--inlet", "inlet")
    assert code == 0
    assert "System b is UNSTABLE (poles at +0.01135 ± 0.02579j /s)" in text
    scored = [line for line in text.splitlines() if line.startswith("| plant.csv")]
    assert len(scored) == 1 and "Ki 0.5" in scored[0]


def test_the_attenuator_of_system_c_calms_what_system_a_passes(log):
    a, c = (only(report(x, *log, "--inlet", "inlet"))[f"System {x}"]["rms"] for x in "ac")
    assert c < a / 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--inlet COLUMN, --heater-inlet COLUMN or both"),
        ("--inlet 1 --hard", "Give one of them"),
        ("--inlet inlt", "inlet"),
        ("--inlet 1 --pid 200 60", "unstable"),
        ("--inlet 1 --pid 20", "KP KI"),
        ("--inlet 0", "holds no readings"),
        ("--inlet 1 --between 0 50", "longer"),
        ("--inlet 1 --limits 1 -1", "limits"),
        ("--inlet 1 --predictor absent.npz", "Cannot read the predictor absent.npz"),
        ("--heater-inlet 2 --predictor ridge-loop", "has no inlet"),
    ],
)
def test_bad_input_gets_a_message_and_no_traceback(log, capsys, arguments, message):
    assert command("c_ff", *log, *arguments.split()) == (2, "")
    assert message in capsys.readouterr().err
