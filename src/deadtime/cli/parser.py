"""The arguments of the `deadtime` command. It imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from deadtime import options as shared
from deadtime import scenarios

_REPEATED: dict[str, Any] = {"action": "append", "default": []}
_FILE = (
    "a Python file with build() or one Diagram; FILE.py:NAME; a shipped name such as system_c; "
    "or a Simulink model"
)
_COLUMNS = "A column is given by name, or by number (the file's first column is 0)."
_EXIT_CODES = "Exit codes: 0 done, 2 bad input, 130 interrupted."


def command_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="deadtime",
        description="Identify, tune and simulate control loops with exact dead time.",
        epilog=f"See deadtime COMMAND --help. Times are in seconds. {_EXIT_CODES}",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for add in (
        _identify,
        _tune,
        _train,
        _feedforward,
        _simulate,
        _compare,
        _report,
        _draw,
        _convert,
        _export,
        _paper,
    ):
        summary, *examples = HELP[add.__name__[1:]]
        command = commands.add_parser(
            add.__name__[1:],
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="examples:" + "".join(f"\n  deadtime {each}" for each in examples),
            formatter_class=RawDescriptionHelpFormatter,
        )
        _add_results(command)
        add(command)
    return parser


def file_parser(description: str | None) -> ArgumentParser:
    """The options of `deadtime simulate`, for a diagram file that is run as a script."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    _add_results(parser)
    _add_simulation(parser)
    return parser


HELP = {
    "identify": (
        "fit a model with dead time to a logged test",
        "identify step_test.csv",
        "identify rig.xlsx --input heater --output T1 --model auto",
        "identify rig.csv --input Q1 --input Q2 --output T1 --output T2",
    ),
    "tune": (
        "tune a PID for a logged test, a plant or a diagram",
        "tune step_test.csv --terms PID",
        "tune --plant 2 10 3 --rule simc",
        "tune loop.py --ms 1.4",
    ),
    "train": (
        "train a disturbance predictor on a log, and score it against baselines",
        "train rig.csv --target heater_inlet --inlet inlet --horizon 5",
    ),
    "feedforward": (
        "design adaptive feedforward from a log, and report its gain over the PID",
        "feedforward rig.csv --target heater_inlet --inlet inlet --plant 0.017 1.6 5 --pid 20 6",
    ),
    "simulate": (
        "run a diagram, and save its signals and their plot",
        "simulate loop.py --input 'r=Step(at=10, final=2)' --until 300 --set pid.kp=4",
        "simulate system_c --log rig.csv --column d_i=inlet --start steady",
    ),
    "compare": (
        "set several loops side by side",
        "compare system_a system_b system_c --source d_i",
        "compare loop.py:before loop.py:after",
    ),
    "report": (
        "write one HTML page with a diagram, its margins, responses and metrics",
        "report loop.py",
        "report loop.py --at r=22.2 --source load --size 0.5",
    ),
    "draw": ("draw a diagram", "draw loop.py --format png"),
    "convert": (
        "write a Simulink model as a Python diagram file",
        "convert loop.slx --script setup.m",
        "convert rig.mdl --define Kp=3 --replace 'Plant/Valve=FOPDT(1, 4)'",
    ),
    "export": (
        "write a controller as C code or as an FMU",
        "export loop.py --input r --input y --output u --period 0.1",
        "export controller.slx --format fmu --name heater",
    ),
    "paper": (
        "make the paper's figures and tables, on synthetic data",
        "paper",
        "paper study --jobs 4",
    ),
}


def _identify(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, metavar="LOG", help="a CSV, text, Excel, MAT or TDMS file"
    )
    _add_fit(parser)


def _tune(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument(
        "file", nargs="?", metavar="FILE", help="a log to fit a plant to, a diagram file or a model"
    )
    subject.add_argument(
        "--plant", type=float, nargs=3, metavar=("GAIN", "LAG", "DELAY"), help="instead of a file"
    )
    group = parser.add_argument_group("the controller")
    group.add_argument("--terms", type=str.upper, choices=("PI", "PID"), help="(default: PI)")
    group.add_argument(
        "--ms", type=float, help="the highest peak sensitivity; lower is more robust (default: 1.6)"
    )
    group.add_argument(
        "--rule",
        type=str.lower,
        choices=("simc", "amigo", "lambda", "ziegler-nichols"),
        help="use this rule, instead of searching for the least IAE within --ms",
    )
    group.add_argument("--pid", metavar="NAME", help="the block to tune, if a diagram has several")
    group.add_argument(
        "--vary",
        **_REPEATED,
        nargs="+",
        metavar="BLOCK.PARAMETER=VALUE",
        help="another plant on which --ms must hold, as plant.delay=6; repeatable",
    )
    group.add_argument(
        "--intervals",
        action="store_true",
        default=None,
        help="hold --ms on the plants at the ends of the fit's intervals too",
    )
    _add_signals(parser).add_argument("--size", type=float, help="of the step (default: 1)")
    _add_changes(parser)
    _add_fit(parser)


def _add_record(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, metavar="LOG", help="a CSV, text, Excel, MAT or TDMS file"
    )
    columns = parser.add_argument_group("the signals", _COLUMNS)
    columns.add_argument("--target", metavar="COLUMN", help="the signal to forecast")
    columns.add_argument("--inlet", metavar="COLUMN", help="an upstream signal that drives it")
    columns.add_argument("--extra", **_REPEATED, metavar="COLUMN", help="more inputs; repeatable")
    columns.add_argument("--hold", action="store_true", help="the inlet is held between rows")


def _feedforward(parser: ArgumentParser) -> None:
    _add_record(parser)
    group = parser.add_argument_group("the loop")
    group.add_argument(
        "--plant",
        type=float,
        nargs=3,
        required=True,
        metavar=("GAIN", "LAG", "DELAY"),
        help="the actuator, from command to outlet",
    )
    group.add_argument(
        "--pid", type=float, nargs="+", required=True, metavar="GAIN", help="KP KI, or KP KI KD"
    )
    group.add_argument("--period", type=float, metavar="SECONDS", help="of a sampled PID")
    group.add_argument("--sample-time", type=float, metavar="SECONDS", help="(default: the log's)")
    shared.add_reading_options(parser)


def _train(parser: ArgumentParser) -> None:
    _add_record(parser)
    group = parser.add_argument_group("the predictor")
    group.add_argument(
        "--model",
        **_REPEATED,
        metavar="NAME",
        help="ridge (the default), a network such as physics-cnn-lstm, or all; repeatable",
    )
    group.add_argument(
        "--horizon", type=float, metavar="SECONDS", help="how far ahead (default: 5)"
    )
    group.add_argument("--window", type=int, metavar="N", help="samples looked at (default: 30)")
    group.add_argument("--sample-time", type=float, metavar="SECONDS", help="(default: the log's)")
    group.add_argument("--epochs", type=int, metavar="N", help="of a network (default: 40)")
    group.add_argument("--seed", type=int, metavar="N", help="of a network (default: 0)")
    shared.add_reading_options(parser)


def _simulate(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE)
    _add_simulation(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=_FILE)
    group = _add_signals(parser)
    group.add_argument("--size", type=float, default=1.0, help="of the steps (default: 1)")
    group.add_argument(
        "--band",
        **_REPEATED,
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="in Hz, for the rejection; repeatable (default: three decades)",
    )
    _add_changes(parser)


def _report(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE)
    group = _add_signals(parser, repeatable=True)
    group.add_argument("--size", type=float, default=1.0, help="of the steps (default: 1)")
    _add_changes(parser)
    _add_run(parser)


def _draw(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE)
    parser.add_argument(
        "--format", choices=("svg", "png", "pdf"), default="svg", help="(default: svg)"
    )
    _add_changes(parser)


def _convert(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="MODEL", help="an .slx or .mdl file")
    parser.add_argument("--force", action="store_true", help="replace a file of the same name")
    _add_model(parser)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE)
    parser.add_argument("--format", choices=("c", "fmu"), default="c", help="(default: c)")
    parser.add_argument("--name", default="ctl", help="of the files and in the C (default: ctl)")
    parser.add_argument("--sources-only", action="store_true", help="an FMU with no binary")
    group = parser.add_argument_group("the controller")
    group.add_argument(
        "--input",
        **_REPEATED,
        metavar="SIGNAL",
        help="to read, where the loop is cut; repeatable (default: the diagram's inputs)",
    )
    group.add_argument(
        "--output", **_REPEATED, metavar="SIGNAL", help="to put out; repeatable (default: all)"
    )
    group.add_argument("--period", type=float, metavar="SECONDS", help="(default: the diagram's)")
    group.add_argument("--at", **_REPEATED, metavar="INPUT=VALUE", help="the operating point")
    group.add_argument(
        "--start", choices=("rest", "steady"), help="(default: steady, given an operating point)"
    )
    tunable = group.add_mutually_exclusive_group()
    tunable.add_argument(
        "--parameter",
        **_REPEATED,
        metavar="BLOCK.PARAMETER",
        help="can be changed at run time; repeatable (default: the named blocks' gains)",
    )
    tunable.add_argument("--fixed", action="store_true", help="no parameter can be changed")
    group.add_argument(
        "--precision", choices=("double", "single"), default="double", help="(default: double)"
    )
    group.add_argument("--deviations", action="store_true", help="from the operating point")
    group.add_argument(
        "--test-run", action="store_true", help="test on what `deadtime simulate FILE` runs"
    )
    _add_changes(parser)


def _add_model(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for a Simulink model (repeatable)")
    group.add_argument(
        "--script", **_REPEATED, type=Path, metavar="FILE", help="a .m, .mlx or .mat file"
    )
    group.add_argument("--define", **_REPEATED, metavar="NAME=VALUE", help="as Kp=3")
    group.add_argument(
        "--replace", **_REPEATED, metavar="PATH=BLOCK", help="a stand-in, as 'Valve=FOPDT(1, 4)'"
    )


def _paper(parser: ArgumentParser) -> None:
    scenarios.add_part_options(parser)


def _add_results(parser: ArgumentParser) -> None:
    shared.add_out_option(parser)
    shared.add_json_option(parser)


def _add_fit(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the fit",
        f"{_COLUMNS}\nBy default they are those named u and y, or the only two in their order.",
    )
    group.add_argument("--input", **_REPEATED, metavar="COLUMN", help="the command; repeatable")
    group.add_argument(
        "--output", **_REPEATED, metavar="COLUMN", help="the measurement; repeatable"
    )
    group.add_argument(
        "--model",
        type=str.lower,
        choices=("fopdt", "sopdt", "tfa", "auto"),
        help="first order, second order, a cascaded attenuator, or the form that the log supports "
        "(default: fopdt; auto for several columns or a controller)",
    )
    group.add_argument("--setpoint", metavar="COLUMN", help="of a log taken in closed loop")
    group.add_argument(
        "--controller", metavar="BLOCK", help="that ran the loop, as 'PID(2, 0.1, period=1)'"
    )
    group.add_argument("--stages", type=int, metavar="N", help="of an attenuator (default: 6)")
    group.add_argument("--gain", type=float, help="a known gain, to be held")
    group.add_argument("--delay", type=float, metavar="SECONDS", help="a known delay, to be held")
    group.add_argument(
        "--u-before", type=float, metavar="VALUE", help="the command before a step in the first row"
    )
    shared.add_reading_options(parser)


def _add_changes(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("changing the diagram (repeatable)")
    group.add_argument("--set", **_REPEATED, metavar="BLOCK.PARAMETER=VALUE", help="as pid.kp=4")
    group.add_argument("--build", **_REPEATED, metavar="NAME=VALUE", help="an argument of build()")
    _add_model(parser)


def _add_signals(parser: ArgumentParser, repeatable: bool = False) -> Any:
    group = parser.add_argument_group("the diagram's signals" + " (repeatable)" * repeatable)
    kind: dict[str, Any] = {"metavar": "SIGNAL", **(_REPEATED if repeatable else {})}
    group.add_argument("--source", **kind, help="where a step enters")
    group.add_argument("--target", **kind, help="where it is measured (default: the output)")
    group.add_argument("--loop", **kind, help="where margins are taken (default: the PID's output)")
    group.add_argument("--at", **_REPEATED, metavar="INPUT=VALUE", help="the operating point")
    return group


def _add_simulation(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("csv", "mat"), default="csv", help="(default: csv)")
    _add_changes(parser)
    _add_run(parser)


def _add_run(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the run", "These override the file's RUN, if it has one.")
    group.add_argument(
        "--input",
        **_REPEATED,
        metavar="NAME=VALUE",
        help="a number or a source, as r=1 or 'r=Sine(2, hz=0.1)'; repeatable",
    )
    group.add_argument(
        "--output", dest="outputs", action="append", metavar="SIGNAL", help="to keep; repeatable"
    )
    group.add_argument("--until", type=float, metavar="SECONDS", help="the run's end")
    group.add_argument("--points", type=int, metavar="N", help="output times (default: 2001)")
    group.add_argument(
        "--start", choices=("rest", "steady"), help="from zero (the default), or in equilibrium"
    )
    group.add_argument("--tolerance", type=float, help="the relative error (default: 1e-6)")
    shared.add_engine_option(parser)
    logged = parser.add_argument_group("inputs from a log", _COLUMNS)
    logged.add_argument("--log", type=Path, metavar="FILE", help="its times become the run's")
    logged.add_argument("--column", **_REPEATED, metavar="INPUT=COLUMN", help="repeatable")
    logged.add_argument("--hold", action="store_true", help="hold values between rows")
    logged.add_argument("--skip-failed", action="store_true", help="bridge failed readings")
    shared.add_reading_options(parser)
