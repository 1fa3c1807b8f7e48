import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from simulink_models import loop, write

from deadtime import Diagram, simulate
from deadtime.blocks import FMU
from deadtime.cli.main import main

CUT = ("loop.py", "--input", "r", "--input", "y", "--output", "u", "--period", "0.5")
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


@needs_compiler
def test_the_c_passes_its_self_test_on_the_files_own_run(command):
    found = command("export", *CUT, "--name", "heat", "--set", "pid.ki=0.3", "--test-run")
    assert found["parameters"] == {"pid.kp": 2, "pid.ki": 0.3}
    assert found["files"] == [f"results/heat{end}" for end in (".h", ".c", "_test.c")]
    assert "synthetic" not in Path("results/heat_test.c").read_text("utf-8")
    subprocess.run(["cc", "-std=c99", *found["files"][1:], "-lm"], check=True)
    assert subprocess.check_output("./a.out", text=True).endswith("passed\n")


@needs_compiler
def test_an_fmu_starts_at_the_operating_point(command):
    pytest.importorskip("fmpy")
    words = "--format", "fmu", "--set", "pid.ki=0.3", "--at", "r=4", "--fixed"
    assert command("export", *CUT, *words)["parameters"] == {}
    d = Diagram()
    d["u"] = FMU("results/ctl.fmu")()
    assert simulate(d, [0, 5])["u"] == pytest.approx([4, 4])
    assert command("export", *CUT, *words, "--start", "rest")["start_outputs"] == [0]


def test_a_simulink_model_is_exported(command):
    write("tank.slx", loop())
    Path("setup.m").write_text("Kp = 3; Ti = 5; K = 1; T = 5; L = 0.5;")
    words = "--script", "setup.m", "--period", "0.1", "--format", "fmu", "--sources-only"
    assert command("export", "tank.slx", *words)["period"] == 0.1
    folders = {name.split("/")[0] for name in zipfile.ZipFile("results/ctl.fmu").namelist()}
    assert folders == {"modelDescription.xml", "sources"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.py"], "There is no file"),
        (["loop.py"], "--period"),
        ([*CUT, "--period", "nan"], "period is nan"),
        ([*CUT, "--output", "v"], "no signal 'v'"),
        ([*CUT[:1], *CUT[3:]], "also reads 'r'. Add it to --input,"),
        ([*CUT, "--name", "../up"], "cannot name C files"),
        ([*CUT, "--name", "../up", "--format", "fmu"], "cannot name C files"),
        ([*CUT, "--parameter", "pid.kq"], "no parameter 'kq'"),
        ([*CUT, "--at", "r=warm"], "'warm'"),
        ([*CUT, "--deviations"], "--deviations needs an operating point. Give --at INPUT=VALUE"),
        ([*CUT, "--sources-only"], "Add --format fmu"),
        ([*CUT, "--out", "step.csv"], "Cannot write"),
        ([*CUT, "--out", "step.csv", "--format", "fmu", "--sources-only"], "Cannot write"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(words, message, capsys):
    assert main(["export", *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("results").exists()
