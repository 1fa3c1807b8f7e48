import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from deadtime.predictors import load_predictor
from deadtime.scenarios import conclusions, output, study, study_runs, tables_1_3, train_shipped
from deadtime.scenarios.cases import case
from deadtime.scenarios.study_runs import Study, Training

RUNS = [Training("ridge", horizon) for horizon in range(1, 6)]

KILLED_WHILE_SAVING = """
import os, signal, sys
import numpy as np
from deadtime.scenarios.study_runs import Study, Training

saves, save = [], np.savez_compressed

def save_or_die(file, **arrays):
    saves.append(save(file, **arrays))
    if len(saves) == 4:
        file.truncate(1000)
        os.kill(os.getpid(), signal.SIGKILL)

np.savez_compressed = save_or_die
Study(sys.argv[1]).trained(Training("ridge", horizon) for horizon in range(1, 6))
"""


@pytest.fixture
def trained_here(monkeypatch):
    """The runs that were really trained. Horizon 13 fails."""
    runs, train = [], study_runs.train_on_case

    def spy(run, *settings):
        if run.horizon == 13:
            raise MemoryError
        runs.append(run)
        return train(run, *settings)

    monkeypatch.setattr(study_runs, "train_on_case", spy)
    return runs


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_study_killed_in_a_save_keeps_every_finished_run(tmp_path, trained_here):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path], capture_output=True, text=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert "Training" in killed.stderr
    assert sorted(load_predictor(x).horizon for x in tmp_path.rglob("ridge*")) == [1, 2, 3]
    assert list(Study(tmp_path, progress=False).trained(RUNS)) == RUNS
    assert trained_here == RUNS[3:]


def test_a_damaged_run_is_trained_again_and_other_epochs_are_kept_apart(tmp_path, trained_here):
    Study(tmp_path, progress=False).trained(RUNS[:2])
    next(tmp_path.rglob("ridge-2s*")).write_bytes(b"PK")
    Study(tmp_path, progress=False).trained(RUNS[:2])
    Study(tmp_path, epochs=2, progress=False).trained(RUNS[:1])
    assert [run.horizon for run in trained_here] == [1, 2, 2, 1]


def test_with_an_executor_a_failed_run_costs_no_other(tmp_path, trained_here):
    with ThreadPoolExecutor(2) as pool, pytest.raises(MemoryError):
        Study(tmp_path, executor=pool, progress=False).trained([Training("ridge", 13), *RUNS[:2]])
    assert len(list(tmp_path.rglob("ridge*"))) == 2


def test_the_shipped_ridge_is_what_its_command_trains():
    fresh = study_runs.train_on_case(train_shipped.SHIPPED_RUNS["ridge-loop"])
    expected = load_predictor("ridge-loop").predict(case(2)).values
    assert fresh.predict(case(2)).values == pytest.approx(expected, abs=1e-8)


def test_every_table_and_figure(tmp_path, monkeypatch):
    """The shipped network stands in for training, and figures are checked but not rendered."""
    train, shipped, figures = study_runs.train_on_case, load_predictor("physics-cnn-lstm"), {}

    def stand_in(run, *settings):
        return shipped if run.model == shipped.model else train(run, *settings)

    def keep(figure, folder, name):
        figures[name] = figure
        return folder / name

    monkeypatch.setattr(study_runs, "train_on_case", stand_in)
    monkeypatch.setattr(output, "save", keep)
    models = ("hold-value", "physics-cnn-lstm")
    text = study.run(Study(tmp_path, models, seeds=1, horizons=(5, 10), progress=False))

    numbered = {f"figure_{n}" for n in (2, 4, 5, 7, 8, 9, 10, 11, 12, 13)}
    assert figures.keys() == numbered | {"horizon_sweep"}
    assert all("(" in figure.axes[0].get_ylabel() for figure in figures.values())
    assert (tmp_path / "study.md").read_text("utf-8") == text + "\n"
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    table, sweep = (row for row in rows if row[:2] == ["2", "Hold last value"])
    target = case(2).target
    held = [1e5 * np.sqrt(np.mean((target[60 + h :] - target[60:-h]) ** 2)) for h in (5, 10)]
    assert float(table[3]) == pytest.approx(held[0], abs=0.006)
    assert list(map(float, sweep[2:])) == pytest.approx(held, abs=0.006)
    loops = {row[0]: row[1] for row in rows if row}
    assert float(loops["Physics-CNN-LSTM, held"]) < float(loops["PID alone"]) / 4


def test_a_hard_study_trains_and_scores_on_its_own_cases(tmp_path):
    easy, hard = (Study(tmp_path, ("hold-value",), progress=False, hard=x) for x in (False, True))
    easy.trained([Training("hold-value")])
    (predictor,) = hard.trained([Training("hold-value")]).values()
    assert predictor.usual_change == pytest.approx(np.diff(case(4).target[:5400]).std())
    target = case(5).target
    held = np.sqrt(np.mean((target[65:] - target[60:-5]) ** 2))
    assert tables_1_3.scores(hard)[5, "hold-value"][0, 1] == pytest.approx(held)


def test_the_spread_over_seeds_is_the_sample_standard_deviation():
    assert (output.spread([1, 2, 3], 2), output.spread([1.5], 1)) == ("2.00 ± 1.00", "1.5")


def test_an_order_holds_only_beyond_the_scatter_of_the_seeds():
    # Student's t with 2 degrees of freedom has its 5 % point at 2.920. The mean's error is 1/√3.
    seeds, margin = np.array([9.0, 10, 11]), 2.920 / np.sqrt(3)
    clear, close = ((seeds, np.array([10 + margin * x])) for x in (1.01, 0.99))
    assert conclusions.beats([clear]).holds
    assert not conclusions.beats([clear[::-1]]).holds
    assert conclusions.beats([clear, close]) == (False, pytest.approx(close[1][0] / 10))


def test_the_papers_own_tables_pass_all_the_tests_but_two():
    unit = np.resize([1, -1], 10) * np.sqrt(0.9)  # ten seeds with a standard deviation of 1
    scores = {}
    for model, cells in tables_1_3.PAPER_RMSE.items():
        for number, cell, spread in zip((1, 2, 3), cells, (101, 131, 240), strict=True):
            mean, *std = map(float, cell.split("±"))
            rmse = mean + std[0] * unit if std else np.array([mean])
            scores[number, model] = np.column_stack([rmse, rmse, 1 - (rmse / spread) ** 2])
    scores |= {(n, "kan"): scores[n, "physics-cnn-lstm"] * 0.5 for n in (1, 2, 3)}
    loops = [(2 + unit, np.array([30.0]))]
    found = conclusions.verdicts(scores, (1, 2, 3), "physics-cnn-lstm", loops)
    assert found["It halves the LSTM's error there"].figure == pytest.approx(1 / 0.482, abs=0.01)
    # In Table 2 attention's gain is within the scatter, and in Table 3 the CNN-LSTM is once worst.
    failed = [claim for claim, verdict in found.items() if not verdict.holds]
    assert failed == ["Attention helps the CNN-LSTM", "The physical model alone is worst"]
