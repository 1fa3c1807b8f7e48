"""Stand-ins for numbers, which record what a Python function does with them."""

import dis
import math
import operator
import sys
from collections.abc import Callable
from functools import partial
from numbers import Real
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from deadtime.model.operators import MATH

Operation = tuple[Any, ...]
"""A NumPy function's name and its operands' numbers, or ("input", k) or ("constant", value)."""

_COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
_MOST_BRANCHES = 100


class NoFormula(Exception):
    """The function does something that only a real number would answer rightly."""


class Formula:
    """The operations of one function, over every path through it. Operands come first."""

    def __init__(self) -> None:
        self.operations: dict[Operation, int] = {}
        self._path: dict[int, bool] = {}
        """For each value that the present call has asked about, whether it is taken to be ≥ 0."""
        self.refused = False
        """Stays set even if the function catches the exception."""
        self._may_be_undefined: set[int] = set()
        self._branches = 0

    def trace(self, call: Callable[[], Any], path: dict[int, bool]) -> list[int]:
        """The results of one call, which starts along `path` and adds to it."""
        self._path = path
        return [self.operand(value) for value in np.array(call(), dtype=object).ravel()]

    def refuse(self) -> NoReturn:
        self.refused = True
        raise NoFormula

    def number(self, *operation: Any) -> int:
        return self.operations.setdefault(operation, len(self.operations))

    def operand(self, value: Any) -> int:
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if type(value) is StandIn:
            return value.number
        if not (isinstance(value, Real | np.bool) and math.isfinite(value)):
            self.refuse()
        return self.number("constant", float(value))

    def apply(self, function: str, *values: Any) -> StandIn:
        operands = [self.operand(value) for value in values]
        number = self.number(function, *operands)
        has_gaps = _has_gaps(function, values[-1])
        if has_gaps and function in ("divide", "power") and self._is_guarded():
            self.refuse()
        if has_gaps or not self._may_be_undefined.isdisjoint(operands):
            self._may_be_undefined.add(number)
        return StandIn(self, number)

    def at_least(self, a: Any, b: Any) -> bool:
        """Whether a ≥ b on the present path. A new question is answered with yes."""
        margin = self.apply("subtract", a, b).number
        if margin not in self._path:
            self._branches += 1
            # A switch watches its condition at all times, also those when Python would not ask.
            if self._branches > _MOST_BRANCHES or (self._path and margin in self._may_be_undefined):
                self.refuse()
        return self._path.setdefault(margin, True)

    def _is_guarded(self) -> bool:
        """Whether some caller has an `except`, which might stand for a division by zero."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not Formula.trace.__code__:
            if dis.opmap["POP_EXCEPT"] in frame.f_code.co_code[::2]:
                return True
            frame = frame.f_back
        return False


def _has_gaps(function: str, last_operand: Any) -> bool:
    """Whether the function is undefined for some values of its stand-ins."""
    if type(last_operand) is not StandIn:
        return function == "power" and (last_operand < 0 or last_operand % 1 != 0)
    return function in ("divide", "power", "sqrt", "log", "log10", "tan", "arcsin", "arccos")


def _arithmetic(function: str, swapped: bool = False) -> Callable[[StandIn, Any], Any]:
    def method(self: StandIn, other: Any) -> Any:
        operands = (other, self) if swapped else (self, other)
        if type(other) in (StandIn, float, int):  # far quicker than by way of NumPy
            return self.formula.apply(function, *operands)
        return getattr(np, function)(*operands)

    return method


class StandIn:
    """Passes for a float. Whatever would need its value, but for a comparison, is refused."""

    __slots__ = ("formula", "number")

    def __init__(self, formula: Formula, number: int) -> None:
        self.formula, self.number = formula, number

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float  # for `isinstance`

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, formula = ufunc.__name__, self.formula
        if method != "__call__" or options:
            formula.refuse()
        if any(type(value) in (np.ndarray, list, tuple) for value in inputs):
            arrays = (np.array(value, dtype=object) for value in inputs)
            return np.frompyfunc(ufunc, ufunc.nin, 1)(*arrays)
        if name in _COMPARISONS:
            a, b = (StandIn(formula, formula.operand(value)) for value in inputs)
            return np.bool(_COMPARISONS[name](a, b))
        if name not in (*MATH, "add", "subtract", "negative"):
            formula.refuse()
        return formula.apply(name, *inputs)

    def __getattr__(self, name: str) -> Any:
        if name in MATH:  # how NumPy applies a function to an array of objects
            return partial(self.formula.apply, name, self)
        if hasattr(float, name):
            self.formula.refuse()
        raise AttributeError(name)

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __truediv__, __rtruediv__ = _arithmetic("divide"), _arithmetic("divide", True)
    __pow__, __rpow__ = _arithmetic("power"), _arithmetic("power", True)

    def __neg__(self) -> StandIn:
        return self.formula.apply("negative", self)

    def __pos__(self) -> StandIn:
        return self

    def __abs__(self) -> StandIn:
        return self.formula.apply("absolute", self)

    def __ge__(self, other: Any) -> bool:
        return self.formula.at_least(self, other)

    def __le__(self, other: Any) -> bool:
        return self.formula.at_least(other, self)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __eq__(self, other: object) -> bool:
        return self >= other and self <= other

    def __bool__(self) -> bool:
        return self != 0

    def _refuse(self, *_: Any) -> NoReturn:
        self.formula.refuse()

    __hash__ = __float__ = __int__ = __complex__ = __round__ = __trunc__ = _refuse
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __rdivmod__ = _refuse
    __format__ = __repr__ = _refuse
