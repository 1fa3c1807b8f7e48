"""What `python scenarios/NAME.py` and `deadtime paper` run."""

import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from deadtime.checks import unknown_name
from deadtime.console import run_cleanly, show
from deadtime.errors import DeadtimeError
from deadtime.options import add_out_option

if TYPE_CHECKING:
    from deadtime.scenarios.study_runs import Study

FIGURES = ("figure_2", "figures_4_5", "figure_13")
EXTRAS = ("fair_comparison", "feedforward_drift")
STUDIES = ("figures_7_12", "tables_1_3", "horizon_sweep", "closed_loop", "conclusions", "study")

# The networks are too small to gain from threads, and TensorFlow's start-up notes are noise.
_TENSORFLOW_SETTINGS = {
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}


def run_figure_file(run: Callable[..., str], description: str | None) -> NoReturn:
    parser = ArgumentParser(description=description)
    add_out_option(parser)
    if _takes_hard(run):
        add_hard_option(parser)
    options = parser.parse_args()
    hard = getattr(options, "hard", False)
    folder = options.out / ("hard" * hard)

    def action() -> None:
        show(f"{_run_untrained(run, folder, hard)}\n\nWritten to {folder}", as_json=False)

    sys.exit(run_cleanly(action))


def add_hard_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--hard",
        action="store_true",
        help="the harder synthetic Cases 4-6 in place of 1-3; files go to the subfolder hard",
    )


def _takes_hard(run: Callable[..., str]) -> bool:
    return "hard" in signature(run).parameters


def _run_untrained(run: Callable[..., str], folder: Path, hard: bool) -> str:
    return run(folder, hard) if _takes_hard(run) else run(folder)


def run_study_file(run: Callable[[Study], str], description: str | None) -> NoReturn:
    parser = ArgumentParser(description=description)
    add_out_option(parser)
    _add_study_options(parser)
    options = parser.parse_args()

    def action() -> None:
        with _open_study(options) as study:
            show(f"{run(study)}\n\nWritten to {study.folder}", as_json=False)

    sys.exit(run_cleanly(action))


def add_part_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"by default {', '.join(FIGURES)}, which take seconds. Beyond the paper: "
        f"{', '.join(EXTRAS)}. These train networks, and resume if stopped: "
        f"{', '.join(STUDIES)} (everything)",
    )
    _add_study_options(parser)


def run_parts(options: Namespace) -> tuple[dict[str, str], Path]:
    """The text of each part that the options name, and the folder of their files."""
    parts = dict.fromkeys(options.parts or FIGURES)
    for part in parts:
        if part not in (known := (*FIGURES, *EXTRAS, *STUDIES)):
            raise unknown_name("part", part, known)
    with _open_study(options) as study:
        runs = {part: import_module(f"deadtime.scenarios.{part}").run for part in parts}
        return {
            part: run(study) if part in STUDIES else _run_untrained(run, study.folder, study.hard)
            for part, run in runs.items()
        }, study.folder


def _add_study_options(parser: ArgumentParser) -> None:
    add_hard_option(parser)
    parser.add_argument("--seeds", type=int, metavar="N", help="of each network (default: 10)")
    parser.add_argument(
        "--quick", action="store_true", help="2 seeds of 2 epochs: a trial run, not a result"
    )
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="processes that train (default: 1)"
    )


@contextmanager
def _open_study(options: Namespace) -> Iterator[Study]:
    """The study that the options describe. A hard or a quick one has its own subfolder."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from deadtime.scenarios.study_runs import Study

    for name, count in ("jobs", options.jobs), ("seeds", options.seeds):
        if count is not None and count < 1:
            raise DeadtimeError(f"--{name} is {count}. Give 1 or more.")
    for name, value in _TENSORFLOW_SETTINGS.items():
        os.environ.setdefault(name, value)
    spawn = get_context("spawn")  # TensorFlow does not survive a fork
    pool = ProcessPoolExecutor(options.jobs, spawn, _end_with_parent) if options.jobs > 1 else None
    folder = options.out / ("hard" * options.hard)
    study = Study.quick(folder / "quick") if options.quick else Study(folder)
    with pool or nullcontext():
        yield replace(study, seeds=options.seeds or study.seeds, executor=pool, hard=options.hard)


def _end_with_parent() -> None:
    """A worker ends at Ctrl-C without a traceback, and never outlives a study that is killed."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
