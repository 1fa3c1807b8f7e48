"""Every page's examples run, in order, in one namespace and a scratch folder.

A `python` block runs, unless its first line is `# NAME.py`: then it is saved as that file. In a
`console` block, each `$ deadtime` or `$ pytest` line runs, and must print the lines under it.
"""

import importlib
import inspect
import re
import runpy
import shlex
import sys
import textwrap
import types
from pathlib import Path

import matplotlib
import pytest
from simulink_models import loop, write

from deadtime import blocks
from deadtime.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OPTIONAL = {"tensorflow", "keras", "control", "bdsim", "dask", "distributed", "fmpy"}
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(text):
    """Each block's language and text, padded so that a traceback gives the page's lines."""
    return [
        (block[2], "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3]))
        for block in FENCE.finditer(text)
        if block[2] in ("python", "console")
    ]


def is_among(shown, printed):
    """Whether some printed line has the same words, and the same figures to 2 %."""

    def parts(line):
        return NUMBER.sub("#", line).split(), [float(x) for x in NUMBER.findall(line)]

    words, figures = parts(shown)
    return (words, pytest.approx(figures, rel=0.02)) in map(parts, printed.splitlines())


def run_console(block, monkeypatch, capsys):
    for session in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = session.splitlines()
        words = shlex.split(command, comments=True)
        capsys.readouterr()
        with monkeypatch.context() as patch:
            while "=" in words[0]:
                patch.setenv(*words.pop(0).split("="))
            if words[0] == "deadtime":
                assert main(words[1:]) == 0, command
            elif words[0] == "pytest" and Path(words[-1]).is_file():
                tests = [f for name, f in runpy.run_path(words[-1]).items() if name[:5] == "test_"]
                assert [test() for test in tests]
            else:
                continue
        printed = capsys.readouterr().out
        assert [line for line in shown if line and not is_among(line, printed)] == [], printed


def page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text("utf-8"))], ids=page_id
)
def test_examples_run(page, tmp_path, monkeypatch, request, capsys):
    sources = examples(page.read_text("utf-8"))
    if any("../shared/data" in block for _, block in sources):
        (tmp_path / "shared").symlink_to(request.getfixturevalue("shared_data").parent)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    if page.name == "simulink.md":  # the model that it describes, and the script that it shows
        write("tank.slx", loop(), StopTime="60")
        script = next(x[3] for x in FENCE.finditer(page.read_text("utf-8")) if x[2] == "matlab")
        Path("setup.m").write_text(script)
    monkeypatch.syspath_prepend(tmp_path / "work")
    # A real module, because dataclasses and pickle look a class's module up by name.
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    matplotlib.use("Agg")
    try:
        for language, block in sources:
            if language == "console":
                run_console(block, monkeypatch, capsys)
            elif file := re.match(r"\n*# ((\w+)\.py)\n", block):
                Path(file[1]).write_text(block, "utf-8")
                sys.modules.pop(file[2], None)
                importlib.invalidate_caches()
            else:
                exec(compile(block, str(page), "exec"), vars(module))
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"the page needs {error.name}")
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_sh_blocks_are_not_run_and_examples_keep_their_line_numbers():
    page = "text\n```sh\nls\n```\n1. item\n   ```python\n   x = 1\n   ```\n"
    assert examples(page) == [("python", "\n" * 6 + "x = 1\n")]


def test_a_shown_line_must_match_in_words_and_figures():
    assert is_among("lag  138 s", "gain 1\nlag 138.09 s")
    assert not is_among("lag 150 s", "lag 138.09 s")
    assert not is_among("delay 138 s", "lag 138 s")


@pytest.mark.parametrize("name", blocks.__all__)
def test_the_block_reference_gives_each_blocks_parameters_and_defaults(name):
    page = (ROOT / "docs" / "blocks.md").read_text("utf-8")
    written = re.search(rf"`{name}\((.*?)\)`", page)[1]
    documented = inspect.signature(eval(f"lambda {written}: None")).parameters
    actual = dict(inspect.signature(getattr(blocks, name)).parameters)
    actual.pop("name", None)
    for option in set(actual) - set(documented):
        assert actual.pop(option).kind is inspect.Parameter.KEYWORD_ONLY
        assert f"`{option}`" in page
    assert [(p.name, p.default) for p in documented.values()] == [
        (p.name, p.default) for p in actual.values()
    ]
