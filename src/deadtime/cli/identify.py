"""`deadtime identify`."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deadtime.cli.result import Result, picture, waiting
from deadtime.cli.values import parse
from deadtime.errors import DeadtimeError
from deadtime.identify import Fit, MatrixFit, as_code, fit_fopdt, fit_model, fit_sopdt, fit_tfa
from deadtime.logs import Log
from deadtime.options import given, open_log

_FITS: dict[str, Callable[..., Any]] = {
    "fopdt": fit_fopdt,
    "sopdt": fit_sopdt,
    "tfa": fit_tfa,
    "auto": fit_model,
}


def run(options: Namespace) -> Result:
    fit, result = fit_log(options.log, options)
    path = options.out / f"{options.log.stem}_fit.png"
    with picture(path):
        fit.plot()
    return Result([*result.paragraphs, f"As a block: {as_code(fit.block)}"], result.data, [path])


def fit_log(path: Path, options: Namespace) -> tuple[Fit | MatrixFit, Result]:
    model = _model(options)
    known = given(options, "gain", "delay", "u_before", "stages")
    log = open_log(path, options)
    inputs, outputs = _columns(log, options)
    # A historian logs a command only when it changes. An attenuator's inlet is no command.
    held = [k for k in inputs if model != "tfa" and not log.sampled(k).all()]
    notes = [*log.notes, *(f"{log.names[k]!r} is held between its own samples" for k in held)]
    u: Any = {column_label(log, k): log.numbers(k, hold=k in held) for k in inputs}
    y: Any = {column_label(log, k): log.numbers(k) for k in outputs}
    heading = f"From {' and '.join(u)} to {' and '.join(y)} of {log.path.name}"
    data: dict[str, Any] = {
        "log": str(log.path),
        "input": inputs,
        "output": outputs,
        "log_notes": notes,
    }
    if len(u) == len(y) == 1:
        (u,), (y,) = u.values(), y.values()
        data |= {"input": inputs[0], "output": outputs[0]}
    if options.controller:
        known["controller"] = parse(options.controller)
        known["setpoint"] = log.numbers(options.setpoint, hold=True)
    with waiting("Fitting"):
        fit = _FITS[model](log.t, u, y, **known)
    text = "\n".join([heading, *(f"  note: {note}" for note in notes), repr(fit)])
    return fit, Result([text], data | fit.as_dict())


def _model(options: Namespace) -> str:
    """The model asked for, or the only one that the other options go with."""
    if (options.controller is None) != (options.setpoint is None):
        raise DeadtimeError("--controller and --setpoint describe the loop together. Give both.")
    general = options.controller or max(len(options.input), len(options.output)) > 1
    model = options.model or ("auto" if general else "fopdt")
    if general and model != "auto":
        raise DeadtimeError(
            f"--model {model} takes one input, one output and no controller. Use --model auto."
        )
    if options.stages is not None and model != "tfa":
        raise DeadtimeError("--stages counts an attenuator's stages. Add --model tfa.")
    if options.gain is not None and model == "auto":
        raise DeadtimeError("--gain differs in meaning between forms. Name one with --model.")
    return model


def _columns(log: Log, options: Namespace) -> tuple[list[int], list[int]]:
    """The inputs and the outputs. They need no naming if they are u and y, or all that there is."""
    keys = [options.input, options.output]
    if not any(keys) and "u" in log and "y" in log:
        keys = [["u"], ["y"]]
    inputs, outputs = ([log.index(key) for key in each] for each in keys)
    loop = [log.index(options.setpoint)] if options.setpoint else []
    rest = [index for index in log.signals if index not in inputs + outputs + loop]
    if not (inputs and outputs) and len(rest) != (not inputs) + (not outputs):
        raise DeadtimeError(f"Name the columns with --input COLUMN --output COLUMN.\n{log!r}")
    inputs, outputs = inputs or rest[:1], outputs or rest[-1:]
    if both := set(inputs) & set(outputs):
        raise DeadtimeError(f"--input and --output are both column {min(both)}. Name two.\n{log!r}")
    return inputs, outputs


def column_label(log: Log, index: int) -> str:
    number, name = f"column {index}", log.names[index]
    return number if name == number else f"{number} ({name})"
