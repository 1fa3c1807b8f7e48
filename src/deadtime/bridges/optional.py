"""The neighbouring libraries, which are installed only on request."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

from deadtime.checks import require


def new_bdsim_diagram(name: str | None = None) -> Any:
    """An empty bdsim diagram whose `runtime` leaves sys.argv alone, and shows nothing."""
    runtime = require("bdsim").BDSim(
        sysargs=False, quiet=True, toolboxes=False, graphics=False, progress=False
    )
    return runtime.blockdiagram(name)


def bdsim_name(text: str) -> str:
    """The name that bdsim gives a block for this text. It fails on a decomposed accent."""
    return str(import_module("bdsim.components")._fixname(unicodedata.normalize("NFKC", text)))


@contextmanager
def quietly() -> Iterator[io.StringIO]:
    """Catch what bdsim prints, and raise a block's own error in place of its "Fatal failure"."""
    with redirect_stdout(io.StringIO()) as printed:
        try:
            yield printed
        except RuntimeError as error:
            if str(error) == "Fatal failure" and error.__cause__:
                raise error.__cause__ from None
            raise
