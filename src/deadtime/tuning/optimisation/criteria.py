"""Costs and constraints, as formulas in the figures that experiments give."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from deadtime.errors import AnalysisError

_SIGNS = {"add": "+", "subtract": "−", "multiply": "×", "divide": "/", "power": "**"}
_AT_MOST, _AT_LEAST = (np.less_equal, np.less), (np.greater_equal, np.greater)
_FARTHEST = 1e3  # an infinite margin, or a response that never settles, is this far from its bound


class Figure(NamedTuple):
    """One of an experiment's figures, by name."""

    experiment: Any
    name: str


class Criterion(NDArrayOperatorsMixin):
    """A number that depends on a trial's diagram.

    Arithmetic and NumPy's functions make other criteria. `<=` and `>=` make a `Constraint`.
    """

    def __init__(self, label: str, source: Figure | np.ufunc, *operands: Any) -> None:
        self.label, self._source, self._operands = label, source, operands

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        inputs = tuple(x[()] if isinstance(x, np.ndarray) else x for x in inputs)  # NumPy's numbers
        if method != "__call__" or not all(isinstance(x, Criterion | Real) for x in inputs):
            return NotImplemented
        if ufunc in (*_AT_MOST, *_AT_LEAST):
            first, second = inputs
            if not isinstance(first, Criterion):
                return Constraint(second, first, at_most=ufunc in _AT_LEAST)
            return Constraint(first, second, at_most=ufunc in _AT_MOST)
        if ufunc in (np.equal, np.not_equal):
            raise AnalysisError(f"{self} is compared for equality. Bound it with <= and >=.")
        if sign := _SIGNS.get(ufunc.__name__):
            label = f" {sign} ".join(_text(x, bracket=sign != "+") for x in inputs)
        else:
            label = f"{ufunc.__name__}({', '.join(map(_text, inputs))})"
        return Criterion(label, ufunc, *inputs)

    def figures(self) -> Iterator[Figure]:
        """Those that it reads."""
        if isinstance(self._source, Figure):
            yield self._source
        for operand in self._operands:
            yield from _figures_of(operand)

    def value(self, read: Callable[[Figure], float]) -> float:
        """Given what each figure came to."""
        if isinstance(self._source, Figure):
            return read(self._source)
        with np.errstate(all="ignore"):
            return float(self._source(*(_value_of(x, read) for x in self._operands)))

    def __repr__(self) -> str:
        return self.label


@dataclass(frozen=True, repr=False, eq=False)
class Constraint:
    """`criterion <= bound`, or `>=`. The bound is a number or another criterion."""

    criterion: Criterion
    bound: Criterion | float
    at_most: bool

    def figures(self) -> Iterator[Figure]:
        """Those that it reads."""
        yield from self.criterion.figures()
        yield from _figures_of(self.bound)

    def slack(self, read: Callable[[Figure], float]) -> float:
        """How far it is from being broken, as a share of the bound. Below 0, it is broken."""
        value, bound = self.criterion.value(read), _value_of(self.bound, read)
        share = (bound - value) / (abs(bound) if 0 < abs(bound) < math.inf else 1.0)
        return float(np.clip(share if self.at_most else -share, -_FARTHEST, _FARTHEST))

    def __bool__(self) -> bool:
        # Python would drop half of a chain such as 1 <= x <= 2, and one side of `and` or `max`.
        raise AnalysisError(
            f"{self} is neither true nor false until a trial is run. List each bound as a "
            "constraint of its own, and use np.maximum and np.minimum for max and min."
        )

    def __repr__(self) -> str:
        return f"{self.criterion} {'≤' if self.at_most else '≥'} {_text(self.bound)}"


def _figures_of(operand: Criterion | float) -> Iterator[Figure]:
    return operand.figures() if isinstance(operand, Criterion) else iter(())


def _value_of(operand: Criterion | float, read: Callable[[Figure], float]) -> float:
    return operand.value(read) if isinstance(operand, Criterion) else float(operand)


def _text(operand: Criterion | float, bracket: bool = False) -> str:
    if not isinstance(operand, Criterion):
        return f"{float(operand):g}"
    return f"({operand})" if bracket and operand._operands else operand.label
