"""Write docs/api.md from the docstrings: `python docs/generate_api.py`."""

import inspect
import re
import textwrap
from annotationlib import Format
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGES = (
    "analysis",
    "bridges",
    "export",
    "identify",
    "logs",
    "metrics",
    "predictors",
    "simulink",
    "tuning",
    "testing",
)
HEAD = """# API reference

`python docs/generate_api.py` makes this page from the docstrings, whose examples run in the tests.
Blocks have [their own reference](blocks.md)."""


def public_names():
    """Each module's functions and classes. One that `deadtime` has is listed only there."""
    found, seen = {}, set()
    for name in ("deadtime", *(f"deadtime.{package}" for package in PACKAGES)):
        module = import_module(name)
        members = [getattr(module, each) for each in module.__all__]
        found[name] = [x for x in members if is_ours(x) and x not in seen]
        seen.update(found[name])
    return found


def is_ours(member):
    defined = inspect.isfunction(member) or inspect.isclass(member)
    return defined and member.__module__.startswith("deadtime.")


def sections(member):
    """A numpydoc docstring's sections by heading. The opening text has the heading ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member) or "", flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries(section):
    """Each unindented line, and the text under it."""
    return [
        (term, " ".join(text.split()))
        for term, text in re.findall(r"^(\S.*)((?:\n(?: .*)?$)*)", section, re.MULTILINE)
    ]


def parameters(function):
    return inspect.signature(function, annotation_format=Format.STRING).parameters.values()


def call(name, function):
    """The signature without its types, which the text gives in words."""
    bare = [p.replace(annotation=p.empty) for p in parameters(function) if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def heading_of(member):
    """`margins` and `Margins` need different anchors."""
    return "class " * inspect.isclass(member) + member.__name__


def describe(member):
    yield f"### {heading_of(member)}"
    if inspect.isfunction(member):
        lines = textwrap.wrap(call(member.__name__, member), 100, subsequent_indent="    ")
        yield "\n".join(["```text", *lines, "```"])
    for heading, text in sections(member).items():
        if heading == "Examples":
            yield f"```pycon\n{text}\n```"
        elif heading in ("Parameters", "Returns", "Raises", "Attributes"):
            items = (f"- `{term}`" + f": {words}" * bool(words) for term, words in entries(text))
            yield f"{heading}:\n\n" + "\n".join(items)
        else:
            yield text
    if inspect.isclass(member) and (listed := list(members(member))):
        yield "Members:\n\n" + "\n".join(listed)


def members(cls):
    """The fields, then each property and method with its summary."""
    if fields := [x for x in inspect.get_annotations(cls, format=Format.STRING) if x[0] != "_"]:
        yield "- " + ", ".join(f"`{name}`" for name in fields)
    for name, member in vars(cls).items():
        method = inspect.isfunction(member)
        if name[0] != "_" and (method or isinstance(member, property)):
            summary = " ".join(inspect.cleandoc(member.__doc__ or "").split("\n\n")[0].split())
            yield f"- `{call(name, member) if method else name}`" + f": {summary}" * bool(summary)


def page():
    parts = [HEAD]
    for module, found in public_names().items():
        found.sort(key=lambda member: (inspect.isclass(member), member.__name__))
        anchors = {x.__name__: heading_of(x).lower().replace(" ", "-") for x in found}
        links = ", ".join(f"[{name}](#{anchor})" for name, anchor in anchors.items())
        parts += [f"## {module}", textwrap.fill(links, 100, break_on_hyphens=False)]
        parts += [part for member in found for part in describe(member)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
