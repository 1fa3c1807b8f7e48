"""The public interface is documented, and its examples run."""

import doctest
import inspect
import re
import runpy
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import deadtime
from deadtime.model import Block

ROOT = Path(__file__).resolve().parents[1]
OPTIONAL = {"tensorflow", "keras", "control", "bdsim"}
api = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
PUBLIC = {x.__name__: x for found in api["public_names"]().values() for x in found}
MODELS = {PUBLIC[x] for x in ("Diagram", "Predictor", "Criterion")}  # which are no results
FUNCTIONS = [name for name, x in PUBLIC.items() if inspect.isfunction(x)]


def returned_classes():
    """The classes that public functions are declared to return, but for plain blocks."""
    returns = (inspect.get_annotations(PUBLIC[x], format=Format.STRING) for x in FUNCTIONS)
    for function, annotations in zip(FUNCTIONS, returns, strict=True):
        for name in re.findall(r"\w+", annotations["return"]):
            cls = PUBLIC.get(name) or PUBLIC[function].__globals__.get(name)
            ours = inspect.isclass(cls) and api["is_ours"](cls)
            if ours and (name in PUBLIC or not issubclass(cls, Block)):
                yield cls


def modules_with_examples():
    folders = ("src/deadtime", "blocks", "diagrams", "predictors", "scenarios")
    for file in sorted(file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        if ">>> " in file.read_text("utf-8"):
            parts = file.relative_to(ROOT).with_suffix("").parts
            yield ".".join(["deadtime", *(x for x in parts if x not in ("src", "deadtime"))])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_has_parameters_returns_and_examples(name):
    sections = api["sections"](PUBLIC[name])
    assert sections.get("Returns")
    assert ">>> " in sections.get("Examples", "")
    terms = [term.split(":")[0] for term, _ in api["entries"](sections.get("Parameters", ""))]
    documented = re.findall(r"\w+", " ".join(terms))
    assert sorted(documented) == sorted(p.name for p in api["parameters"](PUBLIC[name]))


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    try:
        # With no globals, an example has to import what it uses.
        found = doctest.testmod(import_module(name), globs={}, raise_on_error=True)
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gave {failure.got}not {failure.example.want}")
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        if isinstance(error, ModuleNotFoundError) and error.name in OPTIONAL:
            pytest.skip(f"an example needs {error.name}")
        raise error from None
    assert found.attempted


def test_every_result_has_as_dict():
    results = set(returned_classes()) - MODELS
    assert {deadtime.Run, deadtime.Sweep, PUBLIC["Margins"], PUBLIC["FOPDTFit"]} < results
    assert sorted(cls.__name__ for cls in results if not hasattr(cls, "as_dict")) == []


def test_the_reference_is_current():
    current = api["PAGE"].read_text("utf-8") == api["page"]()
    assert current, "Run: python docs/generate_api.py"
