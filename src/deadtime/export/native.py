"""Compiling exported C with this machine's compiler, and calling it from Python."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array
from deadtime.checks import as_number, unknown_name
from deadtime.errors import DiagramError, FileError
from deadtime.model import Block, Bus, Clock, Netlist, Wire, require_width

_DRIVER = """
#include <stddef.h>
#include "{name}.h"
size_t deadtime_size(void) {{ return sizeof({name}_state); }}
unsigned deadtime_faults(const {name}_state *state) {{ return state->faults; }}
void deadtime_run({name}_state *state, size_t ticks, const {real} *inputs, {real} *outputs)
{{
    for (size_t k = 0; k < ticks; k++)
        {name}_step(state, inputs + k * {NAME}_INPUTS, outputs + k * {NAME}_OUTPUTS);
}}
"""


def compiler() -> list[str] | None:
    """The command of a C compiler that takes GCC's options: $CC, or the first that is installed."""
    given = shlex.split(os.environ.get("CC", ""))
    commands = [given] if given else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in commands if shutil.which(command[0])), None)


def build(files: Mapping[str, str], folder: Path, *options: str) -> Path:
    """Write the files into the folder, and compile them there into a shared library."""
    if (command := compiler()) is None:
        raise FileError("No C compiler was found. Install GCC or Clang, or name one in CC.")
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8")
    command += ["-std=c99", "-O2", "-shared", "-fPIC", *options, "-o", "library.so"]
    command += [file for file in files if file.endswith(".c")] + ["-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise FileError(f"{command[0]} failed. Name another compiler in CC.\n{done.stderr[:2000]}")
    return folder / "library.so"


class Library:
    """Exported C, compiled and loaded. `offsets` are those of the inputs and of the outputs."""

    def __init__(
        self,
        files: Mapping[str, str],
        name: str,
        real: str,
        parameters: list[str],
        offsets: tuple[Array, Array],
    ) -> None:
        driver = _DRIVER.format(name=name, NAME=name.upper(), real=real)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            built = build({**files, "deadtime-driver.c": driver}, Path(folder))
            self.functions = ctypes.CDLL(str(built))
        self.functions.deadtime_size.restype = ctypes.c_size_t
        self.name, self.parameters, self.offsets = name, parameters, offsets
        self.real: Any = ctypes.c_double if real == "double" else ctypes.c_float


class Instance:
    """One state of a compiled controller, fresh from `init`. Offsets are taken out and put back."""

    def __init__(self, library: Library, start: Array) -> None:
        self._library, self._start, functions = library, start, library.functions
        self._state = (ctypes.c_double * (functions.deadtime_size() // 8 + 1))()
        functions[f"{library.name}_init"](self._state)

    @property
    def faults(self) -> int:
        return int(self._library.functions.deadtime_faults(self._state))

    def set(self, parameter: str, value: float) -> bool:
        """Whether the C took the new value."""
        library = self._library
        if parameter not in library.parameters:
            raise unknown_name("run-time parameter", parameter, library.parameters)
        arguments = library.parameters.index(parameter), library.real(as_number(value))
        return bool(library.functions[f"{library.name}_set"](self._state, *arguments))

    def run(self, inputs: ArrayLike) -> Array:
        """A row of outputs for each row of inputs, which is one tick."""
        library, given = self._library, np.asarray(inputs, dtype=float)
        before, after = library.offsets
        if given.ndim != 2 or given.shape[1] != len(before):
            raise DiagramError(
                f"inputs has the shape {given.shape}. Give a row of {len(before)} for each tick."
            )
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(given - before, dtype=library.real)
        outputs = np.empty((len(rows), len(after)), dtype=library.real)
        ticks = ctypes.c_size_t(len(rows))
        library.functions.deadtime_run(self._state, ticks, rows.ctypes, outputs.ctypes)
        return outputs + after

    def step(self, t: float, inputs: Array) -> Array:
        return self.run([inputs])[0]

    def equilibrium(self, inputs: Array) -> Array:
        """The C starts where it was exported, whatever its inputs are."""
        return self._start


@dataclass(frozen=True)
class CompiledController(Block):
    """Exported C as a block, which calls its step function once each `period` seconds.

    With start="steady", the rest of the diagram starts in equilibrium with the outputs `start`.
    """

    library: Library
    period: float
    start: Mapping[str, float]

    arity = (0, inf)
    elementwise = False

    @property
    def width(self) -> int:
        return len(self.start)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(self.start)

    def instance(self) -> Instance:
        """A fresh state, to `run` on recorded inputs and to `set` parameters in."""
        return Instance(self.library, np.array([*self.start.values()]))

    def lower(self, net: Netlist, *inputs: Wire) -> Bus:
        require_width(net, inputs, len(self.library.offsets[0]))
        return net.sampled(self.instance, inputs, Clock(self.period), self.width)

    def describe(self) -> str:
        return f"{self.library.name}.c, every {self.period:g} s"
