"""`deadtime identify`."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deadtime.cli.result import Result, picture, waiting
from deadtime.errors import DeadtimeError
from deadtime.identify import Fit, as_code, fit_fopdt, fit_sopdt, fit_tfa
from deadtime.logs import Log
from deadtime.options import given, open_log

_FITS: dict[str, Callable[..., Any]] = {"fopdt": fit_fopdt, "sopdt": fit_sopdt, "tfa": fit_tfa}


def run(options: Namespace) -> Result:
    fit, result = fit_log(options.log, options)
    path = options.out / f"{options.log.stem}_fit.png"
    with picture(path):
        fit.plot()
    return Result([*result.paragraphs, f"As a block: {as_code(fit.block)}"], result.data, [path])


def fit_log(path: Path, options: Namespace) -> tuple[Fit, Result]:
    known = given(options, "gain", "delay", "u_before", "stages")
    if "stages" in known and options.model != "tfa":
        raise DeadtimeError("--stages counts an attenuator's stages. Add --model tfa.")
    log = open_log(path, options)
    u, y = _columns(log, options)
    # A historian logs a command only when it changes. An attenuator's inlet is no command.
    held = options.model != "tfa" and not log.sampled(u).all()
    notes = [*log.notes, *[f"{log.names[u]!r} is held between its own samples"] * held]
    with waiting("Fitting"):
        fit = _FITS[options.model](log.t, log.numbers(u, hold=held), log.numbers(y), **known)
    columns = f"From {column_label(log, u)} to {column_label(log, y)} of {log.path.name}"
    data = {"log": str(log.path), "input": u, "output": y, "log_notes": notes}
    text = "\n".join([columns, *(f"  note: {note}" for note in notes), repr(fit)])
    return fit, Result([text], data | fit.as_dict())


def _columns(log: Log, options: Namespace) -> tuple[int, int]:
    """The input and the output. They need no naming if they are u and y, or all that there is."""
    keys = [options.input, options.output]
    if keys == [None, None] and "u" in log and "y" in log:
        keys = ["u", "y"]
    named = [log.index(key) for key in keys if key is not None]
    rest = [index for index in log.signals if index not in named]
    if len(named) < 2 and len(named) + len(rest) != 2:
        raise DeadtimeError(f"Name the columns with --input COLUMN --output COLUMN.\n{log!r}")
    u, y = (rest.pop(0) if key is None else log.index(key) for key in keys)
    if u == y:
        raise DeadtimeError(f"--input and --output are both column {u}. Name two.\n{log!r}")
    return u, y


def column_label(log: Log, index: int) -> str:
    number, name = f"column {index}", log.names[index]
    return number if name == number else f"{number} ({name})"
