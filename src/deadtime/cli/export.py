"""`deadtime export`."""

import re
from argparse import Namespace
from dataclasses import replace

from deadtime.cli.loading import blaming, load
from deadtime.cli.parser import file_parser
from deadtime.cli.result import Result
from deadtime.cli.simulate import simulate_file
from deadtime.cli.values import settings
from deadtime.errors import DeadtimeError
from deadtime.export import export_c, export_fmu

# The library's remedies, where the command's option is not simply the keyword.
_OPTIONS = {
    r"\b(input|output|parameter)s=(\[[^]]*\])?": r"--\1",
    r"\bdeviations=True": "--deviations",
    r"\bat=, as \{[^}]*\}": "--at INPUT=VALUE",
}


def run(options: Namespace) -> Result:
    if options.sources_only and options.format != "fmu":
        raise DeadtimeError("--sources-only is for an FMU. Add --format fmu.")
    file = load(options.file, options)
    at = file.at | settings("--at", options.at)
    start = options.start or ("steady" if at else "rest")
    chosen = {
        "name": options.name,
        "outputs": options.output or None,
        "inputs": options.input or None,
        "period": options.period,
        "at": at if start == "steady" else None,
        "parameters": [] if options.fixed else options.parameter or None,
        "precision": options.precision,
        "deviations": options.deviations,
    }
    try:
        with blaming(file.path):
            if options.test_run:
                every_signal = replace(file, run=file.run and file.run | {"outputs": None})
                chosen["test"], _ = simulate_file(every_signal, file_parser(None).parse_args([]))
            if options.format == "fmu":
                files = [options.out / f"{options.name}.fmu"]
                binary = not options.sources_only
                code = export_fmu(file.diagram, files[0], binary=binary, **chosen)
            else:
                code = export_c(file.diagram, options.out, **chosen)
                files = [options.out / name for name in (*code.files, f"{code.name}_test.c")]
    except DeadtimeError as error:
        text = str(error)
        for keyword, option in _OPTIONS.items():
            text = re.sub(keyword, option, text)
        raise DeadtimeError(text) from error
    return Result([repr(code)], code.as_dict(), files)
