"""What `python diagrams/system_*.py` runs: the options of the paper's main job."""

import atexit
import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from deadtime import options as shared
from deadtime.console import run_cleanly, show
from deadtime.errors import DeadtimeError
from deadtime.scenarios.study_command import add_hard_option

if TYPE_CHECKING:
    from deadtime.scenarios.disturbances import Disturbance
    from deadtime.scenarios.schemes import Build


def run_feedback_file(system: str, build: Build, description: str | None) -> NoReturn:
    """Run the job of system "a", "b" or "c" on the diagram that `build` makes."""

    def job(options: Namespace) -> object:
        from deadtime.scenarios.main_job import feedback

        return feedback(
            system, build, _disturbances(options), options.out, shared.simulator(options)
        )

    _run(ArgumentParser(description=description), job)


def run_feedforward_file(build: Build, description: str | None) -> NoReturn:
    """Compare the feedforward schemes that `build` makes with the PID alone."""

    def job(options: Namespace) -> object:
        from deadtime.blocks import FOPDT, PID
        from deadtime.scenarios.main_job import feedforward

        disturbances, simulate = _disturbances(options), shared.simulator(options)
        own: dict[str, object] = {}
        if options.heater is not None:
            own["heater"] = FOPDT(*options.heater)
        if options.pid is not None:
            own["pid"] = PID(*shared.pid_gains(options.pid))
        return feedforward(
            partial(build, **own),
            disturbances,
            options.out,
            simulate,
            options.predictor,
            options.limits,
        )

    parser = ArgumentParser(description=description)
    parser.add_argument(
        "--predictor", metavar="FILE", help="a saved predictor, to run beside the PID alone"
    )
    parser.add_argument(
        "--limits",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="of the heater's whole command, about its steady value",
    )
    parser.add_argument(
        "--heater",
        type=float,
        nargs=3,
        metavar=("GAIN", "LAG", "DELAY"),
        help="(default: 0.017 1.6 5)",
    )
    parser.add_argument(
        "--pid", type=float, nargs="+", metavar="GAIN", help="KP KI, or KP KI KD (default: 20 6)"
    )
    parser.add_argument(
        "--extra", action="append", metavar="COLUMN", help="a further sensor in --log; repeatable"
    )
    _run(parser, job)


def _run(parser: ArgumentParser, job: Callable[[Namespace], object]) -> NoReturn:
    shared.add_out_option(parser)
    shared.add_json_option(parser)
    shared.add_engine_option(parser)
    add_hard_option(parser)
    group = parser.add_argument_group(
        "your own recording",
        "Give one column or both, by name or by number (the file's first column is 0).",
    )
    group.add_argument("--log", type=Path, metavar="FILE", help="replaces the synthetic cases")
    group.add_argument("--inlet", metavar="COLUMN", help="temperature before the attenuator")
    group.add_argument("--heater-inlet", metavar="COLUMN", help="temperature before the heater")
    shared.add_reading_options(parser)
    options = parser.parse_args()
    options.out /= "hard" * options.hard
    # Importing, compiling and exiting would spend a tenth of the job in search of garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.exit(run_cleanly(lambda: show(job(options), options.json)))


def _disturbances(options: Namespace) -> list[Disturbance]:
    from deadtime.scenarios import disturbances

    extras = getattr(options, "extra", None) or ()
    if options.log is None:
        if options.inlet is not None or options.heater_inlet is not None or extras:
            raise DeadtimeError(
                "--inlet, --heater-inlet and --extra name columns of a log. Add --log FILE."
            )
        return disturbances.synthetic(options.hard)
    if options.hard:
        raise DeadtimeError("--hard and --log both choose the disturbance. Give one of them.")
    log = shared.open_log(options.log, options)
    if options.inlet is None and options.heater_inlet is None:
        raise DeadtimeError(
            f"Say which column to use, with --inlet COLUMN, --heater-inlet COLUMN or both.\n{log!r}"
        )
    return [disturbances.logged(log, options.inlet, options.heater_inlet, extras)]
