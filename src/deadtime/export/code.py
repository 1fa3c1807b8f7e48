"""`export_c`: a controller as C99."""

import re
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.checks import listing
from deadtime.engine import Run
from deadtime.errors import DiagramError, FileError
from deadtime.export.controller import SampledController
from deadtime.export.native import CompiledController, Library, compiler
from deadtime.export.notation import checked_prefix
from deadtime.export.parameters import with_symbols
from deadtime.export.self_test import Vectors, test_file, vectors
from deadtime.export.sources import MARK, Sources
from deadtime.files import replacing
from deadtime.model import Block, Diagram, Nested, as_diagram
from deadtime.names import split

_REALS = {"double": "double", "single": "float"}
_ALLOWED = {"double": 1e-9, "single": 1e-4}  # of an output's range, in the self-test
_MARGIN = 4  # over the error that was measured here, for a target that rounds in another order
_COARSE = 0.01  # of an output's range


class CCode:
    """A controller's C, and the diagrams in which to try it.

    Attributes
    ----------
    name, period, precision
        The prefix of the C names, the seconds between ticks, and "double" or "single".
    files
        The text of the header and of the source, by file name.
    inputs, outputs
        The name of each element of the C arrays.
    start_inputs, start_outputs
        Their values before the first tick, which with `deviations` are the offsets.
    parameters
        The values of those that can be changed at run time, in the order of their numbers.
    sampled
        The block that the C equals.
    """

    def __init__(
        self,
        sampled: SampledController,
        parameters: list[str] | None,
        precision: str,
        deviations: bool,
        test: Run | None,
    ) -> None:
        self.sampled, self.name = sampled, checked_prefix(sampled.name)
        self.precision, self.deviations, self._test = precision, deviations, test
        self._real = _REALS[precision]
        _, self.period, inputs, outputs, _ = sampled.equations
        self.inputs, self.start_inputs = list(inputs), list(inputs.values())
        self.outputs, self.start_outputs = list(outputs), list(outputs.values())
        self._offsets = (
            np.array(self.start_inputs) * deviations,
            np.array(self.start_outputs) * deviations,
        )
        write = partial(
            Sources,
            title=sampled.diagram.name,
            prefix=self.name,
            real=self._real,
            deviations=deviations,
        )
        sources, self.parameters = with_symbols(sampled, parameters, write)
        self.files = sources.files

    def compiled(self) -> CompiledController:
        """The C as a block, built with this machine's compiler."""
        start = self.sampled.equations.outputs
        return CompiledController(self._library, self.period, start, name=self.name)

    @cached_property
    def _library(self) -> Library:
        return Library(self.files, self.name, self._real, list(self.parameters), self._offsets)

    def loop(self, block: Block | None = None) -> Diagram:
        """The user's diagram with `block` in the controller's place: by default, `sampled`."""
        d = self.sampled.diagram.copy()
        block = self.sampled if block is None else block
        results = block(*(_read(d, name) for name in self.sampled.inputs))
        by_signal: dict[str, list[Any]] = {}
        for k, name in enumerate(self.outputs):
            signal, index = split(name, d.signals)
            if index is not None and signal not in self.sampled.outputs:
                raise DiagramError(
                    f"{name!r} is only a part of a signal. Export all of {signal!r}."
                )
            by_signal.setdefault(signal, []).append(results[k] if self.outputs[1:] else results)
        order = dict.fromkeys(d.definitions, 0)
        for signal in by_signal:  # whatever read the old node now reads the signal's name
            node = d.node_of(signal)
            d.nodes[node] = d.nodes[node]._replace(what=signal, inputs=(), ports=())
            del d[signal]
        for signal, parts in by_signal.items():
            d[signal] = parts if parts[1:] else parts[0]
        d.definitions = order | d.definitions
        return d

    @cached_property
    def _vectors(self) -> Vectors:
        return vectors(self.sampled, self._test)

    @cached_property
    def errors(self) -> dict[str, float]:
        """Each output's largest difference from `simulate` in the test. It compiles the C."""
        errors = abs(self.compiled().instance().run(self._vectors.inputs) - self._vectors.outputs)
        return dict(zip(self.outputs, errors.max(0).tolist(), strict=True))

    @property
    def _measured(self) -> bool:
        return self.precision == "single" and compiler() is not None

    def self_test(self) -> str:
        """The text of the self-test's file."""
        test, (before, after) = self._vectors, self._offsets
        shifted = test._replace(inputs=test.inputs - before, outputs=test.outputs - after)
        rounding = 16 * np.finfo(self.precision).eps * abs(shifted.outputs).max(0)
        # A network computes in floats at either precision, and sums in another order than NumPy.
        has_floats = re.search(r"(?m)^ +float ", self.files[f"{self.name}.h"])
        allowed = _ALLOWED["single" if has_floats else "double"] * test.ranges + rounding
        if self._measured:
            allowed = np.maximum(allowed, _MARGIN * np.array([*self.errors.values()]))
        allowed = np.minimum(allowed, self._coarse)
        return test_file(self.name, self._real, shifted, allowed, self.outputs)

    @property
    def _coarse(self) -> Array:
        return np.where(self._vectors.ranges, _COARSE * self._vectors.ranges, np.inf)

    def write(self, folder: str | PathLike[str]) -> None:
        """Write the header, the source and the self-test, or nothing if a file is in the way."""
        texts = self.files | {f"{self.name}_test.c": self.self_test()}
        paths = {Path(folder, file): text for file, text in texts.items()}
        for path in paths:
            _require_replaceable(path)
        for path, text in paths.items():
            with replacing(path) as scratch:
                scratch.write_text(text, encoding="utf-8")

    def warn_if_coarse(self) -> None:
        """Warn the export's caller if single precision loses over 1 % of an output's range."""
        if self._measured and (np.array([*self.errors.values()]) > self._coarse).any():
            warnings.warn(
                f"Single precision is too coarse here: {'; '.join(self._error_lines())}. Give at= "
                "and deviations=True to take offsets out, or keep double precision.",
                stacklevel=3,
            )

    def _error_lines(self) -> list[str]:
        origin = "synthetic steps" if self._vectors.synthetic else "the test run"
        return [
            f"{name!r} is off by up to {error:.2g} in a range of {span:.3g}, on {origin}"
            for (name, error), span in zip(self.errors.items(), self._vectors.ranges, strict=True)
        ]

    def as_dict(self) -> dict[str, Any]:
        """The interface, and in single precision the `errors`."""
        keys = ["name", "period", "precision", "deviations", "inputs", "outputs", "parameters"]
        keys += ["start_inputs", "start_outputs"] + ["errors"] * self._measured
        return {key: getattr(self, key) for key in keys}

    def __repr__(self) -> str:
        lines = [f"{self.name}.c: a step every {self.period:g} s, in {self.precision} precision"]
        for kind in ("inputs", "outputs", "parameters"):
            lines.append(f"{kind:<11}{listing(getattr(self, kind)) or 'none'}")
        if self._measured:
            lines += [f"error      {line}" for line in self._error_lines()]
        elif self.precision == "single":
            lines.append("error      not measured, for want of a C compiler. Run the self-test.")
        return "\n  ".join(lines)


def generate_c(
    diagram: Diagram | Block,
    name: str = "ctl",
    outputs: Iterable[str] | None = None,
    *,
    inputs: Iterable[str] | None = None,
    period: float | None = None,
    at: Mapping[str, Any] | None = None,
    parameters: Iterable[str] | None = None,
    precision: str = "double",
    deviations: bool = False,
    test: Run | None = None,
) -> CCode:
    """As `export_c`, with the files kept in memory.

    Parameters
    ----------
    diagram, name, outputs, inputs, period, at, parameters, precision, deviations, test
        As for `export_c`.

    Returns
    -------
    CCode
        Its `files` has the text of each, and `write(folder)` writes them.

    Examples
    --------
    >>> from deadtime.blocks import PID
    >>> from deadtime.export import generate_c
    >>> list(generate_c(PID(2, 0.5, period=0.1)).files)
    ['ctl.h', 'ctl.c']
    """
    if isinstance(diagram, Nested):
        outputs = diagram.outputs if outputs is None else outputs
        diagram = diagram.diagram
    diagram = as_diagram(diagram)
    if not isinstance(diagram, Diagram):
        raise DiagramError(f"{diagram!r:.60} is not a Diagram. Wire it into one first.")
    if precision not in tuple(_REALS):
        raise DiagramError(f"precision is {precision!r:.60}. Give 'double' or 'single'.")
    if deviations and at is None:
        raise DiagramError("deviations=True needs an operating point. Give at=, as {'r': 22.2}.")
    if not isinstance(at, Mapping | None):
        raise DiagramError(f"at is {at!r:.60}. Give the inputs' values, as {{'r': 22.2}}.")
    read = _names("inputs", diagram.inputs if inputs is None else inputs)
    written = _names("outputs", diagram.definitions if outputs is None else outputs)
    if not written:
        raise DiagramError("There are no outputs. Name the signals to put out, as outputs=['u'].")
    sampled = SampledController(
        diagram.copy(), read, written, period, at, name=checked_prefix(name)
    )
    asked = None if parameters is None else list(_names("parameters", parameters))
    return CCode(sampled, asked, precision, bool(deviations), test)


def export_c(
    diagram: Diagram | Block,
    folder: str | PathLike[str],
    name: str = "ctl",
    outputs: Iterable[str] | None = None,
    *,
    inputs: Iterable[str] | None = None,
    period: float | None = None,
    at: Mapping[str, Any] | None = None,
    parameters: Iterable[str] | None = None,
    precision: str = "double",
    deviations: bool = False,
    test: Run | None = None,
) -> CCode:
    """Write a controller as C99: a header, a source file and a self-test.

    Parameters
    ----------
    diagram
        The controller, or a loop that holds it. A block runs from "u" to "y".
    folder
        Where to write. A file there is replaced only if an export wrote it.
    name
        Of the files, and the prefix of every C name.
    outputs
        The signals to put out; by default all that the diagram defines.
    inputs
        The signals to read; by default the diagram's inputs. Any other signal here cuts the loop,
        and whatever lies before it is left out.
    period
        Seconds between two ticks, at which continuous parts are discretised. By default, the
        longest that suits the diagram's clocks.
    at
        Values of the diagram's inputs. The controller starts from the equilibrium under them.
    parameters
        Those that can be changed at run time, as "pid.kp". By default, the named blocks' `kp`,
        `ki`, `kd` and `gain` that are not 0.
    precision
        "double" or "single". The error of "single" is measured, if there is a C compiler.
    deviations
        Whether the C reads, keeps and puts out deviations from the equilibrium `at`.
    test
        A run of `simulate` whose signals the self-test replays; by default, synthetic steps.

    Returns
    -------
    CCode
        Its `sampled` is the block that the C equals, `compiled()` is the C itself as a block, and
        `loop()` puts either in the controller's place.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from deadtime.diagrams import smith_predictor
    >>> from deadtime.export import export_c
    >>> with TemporaryDirectory() as folder:
    ...     export_c(smith_predictor.build(), folder, "ctl", ["u"], inputs=["r", "y"], period=0.5)
    ctl.c: a step every 0.5 s, in double precision
      inputs     'r', 'y'
      outputs    'u'
      parameters 'pid.kp', 'pid.ki', 'model.gain'
    """
    code = generate_c(
        diagram,
        name,
        outputs,
        inputs=inputs,
        period=period,
        at=at,
        parameters=parameters,
        precision=precision,
        deviations=deviations,
        test=test,
    )
    code.write(folder)
    code.warn_if_coarse()
    return code


def _names(argument: str, given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise DiagramError(f"{argument} is {given!r:.60}. Give a list of names.")
    return names


def _read(diagram: Diagram, name: str) -> Any:
    signal, index = split(name, diagram.signals)
    return diagram[signal] if index is None else diagram[signal][index]


def _require_replaceable(path: Path) -> None:
    try:
        with path.open("rb") as file:
            ours = file.read(len(MARK)) == MARK.encode()
    except FileNotFoundError:
        ours = not path.is_symlink()
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    if not ours:
        raise FileError(
            f"{path} was not written by an export, so it is not replaced, and nothing was written. "
            "Move it, or choose another folder or name."
        )
