"""`deadtime tune`."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

from deadtime import margins, step_metrics
from deadtime.blocks import FOPDT
from deadtime.cli import roles
from deadtime.cli.identify import fit_log
from deadtime.cli.loading import blaming, load, names_a_diagram
from deadtime.cli.result import Result, picture, waiting
from deadtime.cli.values import settings
from deadtime.errors import DeadtimeError
from deadtime.identify import as_code
from deadtime.options import given
from deadtime.tuning import RULES, Tuning, feedback_loop, tune_pid

_FOR_DIAGRAMS = ("pid", "set", "build", "script", "define", "replace")
_FOR_LOGS = (
    *("input", "output", "setpoint", "controller"),
    *("stages", "gain", "delay", "u_before", "between"),
)
_FOR_THE_SEARCH = ("ms", "source", "target", "loop", "at", "size", "vary", "intervals")


def run(options: Namespace) -> Result:
    found = Result([], {})
    if options.plant:
        _refuse(options, "--plant", *_FOR_DIAGRAMS, *_FOR_LOGS)
        stem, tuning = "plant", _tune_plant(FOPDT(*options.plant), options)
    elif names_a_diagram(options.file):
        _refuse(options, "a diagram file", "rule", *_FOR_LOGS)
        file = load(options.file, options)
        with blaming(file.path):
            options.loop = options.loop or file.loops or None
            # With one loop, y is what matters: inside a Smith predictor, the PID's error is not.
            if len(roles.loops(file.diagram)) == 1 and "y" in file.diagram:
                options.target = options.target or "y"
            at = roles.operating_inputs(file, options)
            stem, tuning = file.stem, _search(file.diagram, at, options)
    else:
        _refuse(options, "a log", *_FOR_DIAGRAMS)
        if max(len(options.input), len(options.output)) > 1:
            raise DeadtimeError("A PID is tuned for one --input and one --output. Give one each.")
        fit, found = fit_log(Path(options.file), options)
        stem, tuning = Path(options.file).stem, _tune_plant(fit, options)
        if fit.undetermined:
            names = " and ".join(fit.undetermined).replace(
                "crossover", "the response near crossover"
            )
            warnings.warn(
                f"The log does not determine {names}, so doubt these gains.", stacklevel=1
            )
    path = options.out / f"{stem}_tuning.png"
    with picture(path):
        tuning.plot()
    return Result(
        [*found.paragraphs, repr(tuning), f"As a block: {as_code(tuning.pid)}"],
        tuning.as_dict() | ({"fit": found.data} if found.data else {}),
        [path],
    )


def _refuse(options: Namespace, subject: str, *names: str) -> None:
    """An option that would be ignored is refused, lest the result be taken for what was asked."""
    for name in names:
        if getattr(options, name) not in (None, []):
            option = name.replace("_", "-")
            raise DeadtimeError(f"--{option} does not go with {subject}. Leave one of them out.")


def _tune_plant(plant: Any, options: Namespace) -> Tuning:
    if options.rule is None:
        return _search(plant, settings("--at", options.at), options)
    _refuse(options, "--rule", *_FOR_THE_SEARCH)
    pid = RULES[options.rule](plant, options.terms or "PI")
    loop = feedback_loop(plant, pid)
    return Tuning(pid, loop, (margins(loop, "u"),), (step_metrics(loop, "d", "y"),))


def _search(subject: Any, at: dict[str, Any], options: Namespace) -> Tuning:
    variations: Any = [settings("--vary", each) for each in options.vary]
    if options.intervals:
        _refuse(options, "--intervals", "vary")
        variations = "intervals"
    with waiting("Tuning"):
        return tune_pid(
            subject,
            options.pid,
            terms=options.terms,
            source=options.source,
            target=options.target,
            signal=options.loop,
            variations=variations,
            at=at,
            **given(options, "ms", "size"),
        )
