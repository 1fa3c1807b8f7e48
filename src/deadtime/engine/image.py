"""A program as the one block of memory that the kernel runs on."""

from copy import copy
from itertools import accumulate, starmap
from operator import attrgetter
from struct import Struct
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.engine import layout
from deadtime.engine.program import Program
from deadtime.engine.schedule import schedule
from deadtime.model import Varied

# Errors add up over steps and grow where signals cancel. At this order the margin is cheap.
_SAFETY = 1e-3
_FINEST_TOLERANCE = 1e-15  # a few roundings
_MOST_NODES_WITH_MATRICES = 5000  # matrices that overflow the processor's cache are no gain
_FEWEST_AUDITED_STEPS = 100  # so that a run with few output times still reads its functions often


def _packer(record: Any, names: list[str]) -> Struct:
    """Writes a whole record from those fields, the rest being 0. NumPy takes five times as long."""
    codes = {"i": "q", "f": "d"}
    fields = ((record[name], name in names) for name in record.names)
    return Struct("".join(codes[f.kind] if given else f"{f.itemsize}x" for f, given in fields))


_settings = attrgetter(*layout.NODE_SETTINGS)
_NODE = _packer(layout.NODE, layout.NODE_SETTINGS)
_RUN = _packer(layout.RUN, layout.RUN_SETTINGS)


def word_of(number: int, field: str) -> int:
    """Where in the memory a field of that node starts."""
    return layout.RUN_WORDS + number * layout.NODE_WORDS + layout.word_in(layout.NODE, field)


class Image:
    """`memory` holds the RUN record and then the `layout.SECTIONS`, in words of 8 bytes.

    The cases of a sweep share one image. Case k has `patch_values[k]` in the words `patches`.
    """

    def __init__(
        self, program: Program, t: Array, tolerance: float, max_step: float, cases: int = 1
    ) -> None:
        self.program, self.times, self.cases = program, program.elapsed(t), cases
        self.lists = lists = schedule(program)
        self.matrix_words = _place_matrices(program)
        integers: list[int] = []
        bounds = []
        for name in layout.LISTS:
            bounds += [len(integers), len(integers) + len(lists[name])]
            integers += lists[name]
        sizes = len(program.nodes) * layout.NODE_WORDS, len(integers), *[len(program.sources)] * 2
        self.sections = list(accumulate(sizes, initial=layout.RUN_WORDS))
        """Where each section starts."""
        max_step = min(max_step, program.max_step)
        if lists["audited"]:
            max_step = min(max_step, program.end / _FEWEST_AUDITED_STEPS)

        self._varied: dict[int, Varied] = {}
        if cases > 1:
            self._note_varied(program)
            (max_step,) = self._noted([max_step], layout.word_in(layout.RUN, "max_step"))
        self.patches = np.array(list(self._varied), dtype=np.int64)
        self.patch_values = np.array([v.values for v in self._varied.values()], float).T.copy()
        self.patch_steps = [number.step for number in self._varied.values()]
        """Where a `Tape` has each patch."""

        slots = layout.SLOTS if self.matrix_words > 2 * layout.SLOTS else 0
        tolerance = max(tolerance * _SAFETY, _FINEST_TOLERANCE)
        run = _RUN.pack(*bounds, program.line_end, slots, program.end, tolerance, max_step)
        records = b"".join([run, *starmap(_NODE.pack, map(_settings, program.nodes))])
        words = np.frombuffer(records), np.array(integers + program.sources, np.int64).view(float)
        self.memory = np.concatenate([*words, program.weights, *program.numbers], dtype=float)

    def _note_varied(self, program: Program) -> None:
        for number, node in enumerate(program.nodes):
            for field in layout.NODE_NUMBERS:
                setattr(node, field, *self._noted([getattr(node, field)], word_of(number, field)))
        *_, weights, word = self.sections
        program.weights = self._noted(program.weights, weights)
        for k, column in enumerate(program.numbers):
            if not isinstance(column, np.ndarray) or column.dtype == object:
                program.numbers[k] = self._noted(column, word)
            word += len(column)

    def _noted(self, numbers: Any, first_word: int) -> list[float]:
        """The numbers, with each one that varies left for a patch to fill in."""
        for word, number in enumerate(numbers, first_word):
            if type(number) is Varied:
                self._varied[word] = number
        return [0.0 if type(number) is Varied else number for number in numbers]

    def with_cases(self, patch_values: Array) -> Image:
        """The same program for other cases. It counts as several, and so is never used up."""
        other = copy(self)
        other.cases, other.patch_values = max(len(patch_values), 2), patch_values.copy()
        return other

    def case(self, k: int) -> Image:
        """An image of one case, with its own memory."""
        one = copy(self)
        one.memory, one.cases, one.patches = self.memory.copy(), 1, self.patches[:0]
        if len(self.patches):
            one.memory[self.patches] = self.patch_values[k]
        return one

    @property
    def run(self) -> Any:
        return self.memory[: layout.RUN_WORDS].view(layout.RUN)[0]

    @property
    def nodes(self) -> Any:
        return self.memory[self.sections[0] : self.sections[1]].view(layout.NODE)


def _place_matrices(program: Program) -> int:
    """Give each node that keeps matrices its place, and count the words that they take."""
    keeping = [node for node in program.nodes if node.kind in (layout.STATE, layout.SINE)]
    end = 2 * layout.SLOTS
    if len(keeping) <= _MOST_NODES_WITH_MATRICES:
        for node in keeping:
            node.line = end
            end += layout.SLOTS * layout.MATRIX_SIZE
    return end
