"""`export_fmu`: a controller's C as an FMI 2 co-simulation FMU."""

import re
import tempfile
import uuid
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from deadtime.checks import require
from deadtime.errors import DiagramError, FileError
from deadtime.export.code import CCode, generate_c
from deadtime.export.fmu_description import model_description
from deadtime.export.native import build, compiler
from deadtime.export.notation import checked_prefix, quoted
from deadtime.files import replacing
from deadtime.model import Block, Diagram

_MARK = b"Exported by deadtime"
_WRAPPER = "fmu-wrapper.c"  # no controller's name has a hyphen
_MODEL = """\
/* What {wrapper} needs to know about this controller. */
#include "{name}.h"

typedef {name}_state Controller;
typedef {real} Number;
#define INIT {name}_init
#define STEP {name}_step
#define SET {name}_set
#define GET {name}_get
#define GUID "{guid}"
#define DEVIATIONS {deviations:d}
#define PERIOD {period!r}
enum {{ INPUTS = {inputs}, OUTPUTS = {outputs}, PARAMETERS = {parameters} }};

/* Each list has a spare last entry, since C has no empty arrays. */
static const double startInputs[] = {{{start_inputs}}};
static const double startOutputs[] = {{{start_outputs}}};
static const char *const parameterNames[] = {{{names}}};
"""


def export_fmu(
    diagram: Diagram | Block,
    path: str | PathLike[str],
    outputs: Iterable[str] | None = None,
    *,
    name: str | None = None,
    binary: bool = True,
    **options: Any,
) -> CCode:
    """Write a controller as an FMI 2 co-simulation FMU, which needs no Python to run.

    Parameters
    ----------
    diagram, outputs
        As for `export_c`.
    path
        The .fmu file. One that exists is replaced only if an export wrote it.
    name
        The model identifier, and the prefix of the C names. By default it follows the file's name.
    binary
        Whether to add a binary for this platform to the sources. That takes a C compiler, and the
        FMI headers that come with the extra `fmu`.
    options
        `inputs`, `period`, `at`, `parameters`, `precision`, `deviations` and `test`, as for
        `export_c`. The FMU's variables are absolute values, even with `deviations`.

    Returns
    -------
    CCode
        The C inside the FMU, as `export_c` gives it.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from deadtime import export_fmu
    >>> from deadtime.blocks import PID
    >>> with TemporaryDirectory() as folder:
    ...     export_fmu(PID(2, 0.5, period=0.1), f"{folder}/pi.fmu", binary=False).period
    0.1
    """
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() != ".fmu":
        raise FileError(f"path is {path!r:.80}. Give a file name that ends in .fmu.")
    target = Path(path)
    _require_replaceable(target)
    code = generate_c(diagram, _name_of(target) if name is None else name, outputs, **options)
    sources = code.files | {_WRAPPER: (files(__package__) / "fmu_wrapper.c").read_text("utf-8")}
    # The same controller gets the same GUID, and any other gets another.
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, ascii([sources, _model_header(code, '')]))}}}"
    sources["fmu-model.h"] = _model_header(code, guid)
    members = {"modelDescription.xml": model_description(code, guid, [f"{code.name}.c", _WRAPPER])}
    members |= {f"sources/{file}": text.encode() for file, text in sources.items()}
    if binary and compiler():
        members |= _binary(code.name, sources)
    elif binary:
        warnings.warn(
            f"No C compiler was found, so {target.name} has sources only, which its importer must "
            "compile. Install GCC or Clang, or name one in CC.",
            stacklevel=2,
        )
    with replacing(target) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.comment = _MARK
        for member, contents in members.items():
            entry = zipfile.ZipInfo(member)  # which has no date, so that exports can be compared
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    code.warn_if_coarse()
    return code


def _name_of(path: Path) -> str:
    try:
        return checked_prefix(re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_"))
    except DiagramError:
        return "ctl"


def _require_replaceable(path: Path) -> None:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.comment == _MARK:
            return
    if path.exists(follow_symlinks=False):
        raise FileError(
            f"{path} was not written by an export, so it is not replaced. Move it, or choose "
            "another name."
        )


def _model_header(code: CCode, guid: str) -> str:
    def numbers(values: list[float]) -> str:
        return ", ".join(repr(float(value)) for value in [*values, 0])

    return _MODEL.format(
        wrapper=_WRAPPER,
        name=code.name,
        real="float" if code.precision == "single" else "double",
        guid=guid,
        period=float(code.period),
        inputs=len(code.inputs),
        outputs=len(code.outputs),
        parameters=len(code.parameters),
        deviations=code.deviations,
        start_inputs=numbers(code.start_inputs),
        start_outputs=numbers(code.start_outputs),
        names=", ".join(map(quoted, [*code.parameters, ""])),
    )


def _binary(name: str, sources: dict[str, str]) -> dict[str, bytes]:
    fmpy = require("fmpy", "fmu")
    headers = Path(fmpy.__path__[0], "c-code")
    with tempfile.TemporaryDirectory() as folder:
        library = build(sources, Path(folder), f"-I{headers}", "-fvisibility=hidden")
        return {
            f"binaries/{fmpy.platform}/{name}{fmpy.sharedLibraryExtension}": library.read_bytes()
        }
