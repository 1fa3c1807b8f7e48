"""Indents and wraps lines of C."""

import re
import textwrap

WIDTH = 100


def comment(text: str) -> str:
    return f"/* {' '.join(text.replace('*/', '* /').split())} */"


def wrapped(line: str, depth: int = 0) -> str:
    indent = "    " * depth
    hanging = indent + ("   " if line.startswith("/*") else "    ")
    if line.startswith("static"):  # a heading or data, which break only after a comma
        line = re.sub("(?<!,) ", "\N{NO-BREAK SPACE}", line)
    return textwrap.fill(
        line,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\N{NO-BREAK SPACE}", " ")


def laid_out(lines: list[str]) -> str:
    """A line that ends with { opens a block, and one that starts with } closes it."""
    depth, done = 0, list[str]()
    for line in lines:
        depth -= line.startswith("}")
        if line.startswith("else") and done[-1].endswith("}"):
            done[-1] += " " + wrapped(line, depth).lstrip()
        else:
            done.append(wrapped(line, depth))
        depth += line.endswith("{")
    return "\n".join(done)
