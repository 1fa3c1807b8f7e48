"""A parameter that has a value for each case of a sweep, so that all cases compile at once.

It behaves as a number. Wherever code needs one answer and the cases give several, as when a gain
is 0 in some of them, it raises `Disagreement`, and the sweep compiles each kind of case apart.

A `Tape` records what a compilation does with such parameters, and repeats that for other values.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_NEUTRAL: dict[np.ufunc, float] = {np.add: 0.0, np.multiply: 1.0}


class Disagreement(BaseException):
    """The cases differ in `answers`. It is no Exception, so that no block's own code catches it."""

    def __init__(self, answers: np.ndarray) -> None:
        self.answers = answers


def common(answers: np.ndarray) -> Any:
    """The one answer that all cases give."""
    if (answers != answers[0]).any():
        raise Disagreement(answers)
    return answers.item(0)


class Tape:
    """Steps, each a function of earlier steps' results or of numbers. The first are parameters."""

    def __init__(self, values: np.ndarray) -> None:
        self.parameters = [Varied(np.array([v]), self, k) for k, v in enumerate(values)]
        self._steps: dict[tuple[Any, ...], int] = {}
        self._answers: dict[int, bool] = {}

    def step(self, function: Callable[..., Any], *operands: Any) -> int:
        """The number of a step. In its key, an int stands for a step and a float for itself."""
        key = (function, *[x.step if type(x) is Varied else float(x) for x in operands])
        return self._steps.setdefault(key, len(self.parameters) + len(self._steps))

    def rely_on(self, step: int, answer: bool) -> None:
        self._answers[step] = answer

    def replay(self, rows: np.ndarray, wanted: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """For each row of parameters: the wanted results, and whether it would compile alike."""
        results = list(rows.T)
        with np.errstate(all="ignore"):
            for function, *operands in self._steps:
                results.append(function(*[results[x] if type(x) is int else x for x in operands]))
        answers = np.array([results[k] for k in self._answers], bool).reshape(-1, len(rows)).T
        found = np.array([results[k] for k in wanted]).reshape(-1, len(rows)).T
        alike = (answers == list(self._answers.values())).all(axis=1)
        return found, alike & np.isfinite(found).all(axis=1)


def derived(function: Callable[..., Any], *operands: Any) -> Varied:
    """function(*operands), which gets an array of cases for each operand that is `Varied`."""
    varied = [x for x in operands if type(x) is Varied]
    tape = varied[0].tape
    result = Varied(function(*[x.values if type(x) is Varied else x for x in operands]), tape)
    result.step = tape.step(function, *operands) if tape else 0
    result.dense = any(x.dense for x in varied)
    return result


class Varied(NDArrayOperatorsMixin):
    """Arithmetic goes case by case. A comparison or a conversion needs the cases to agree."""

    __slots__ = ("dense", "step", "tape", "values")

    def __init__(self, values: np.ndarray, tape: Tape | None = None, step: int = 0) -> None:
        self.values, self.tape, self.step = values, tape, step
        self.dense = False
        """Whether a 0, or a match in some cases only, is chance. It then counts as unequal."""

    def _one_value(self) -> Any:
        if self.tape:  # what is done with a plain number cannot be recorded
            raise Disagreement(self.values)
        return common(self.values)

    def _answer(self) -> bool:
        answer: bool = common(self.values)
        if self.tape:
            self.tape.rely_on(self.step, answer)
        return answer

    @property  # type: ignore[misc]  # for `isinstance` to answer as it does in a single run
    def __class__(self) -> Any:
        return type(self.values.item(0))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if type(options.get("out", [None])[0]) is Varied:  # `x += y` makes a new number
            del options["out"]
        if method != "__call__" or options or not all(isinstance(x, Real) for x in inputs):
            raise Disagreement(self.values)
        if ufunc in _NEUTRAL and self.values.dtype == float:
            other = inputs[inputs[0] is self]
            if type(other) is float and other == _NEUTRAL[ufunc]:
                return self
        result = derived(ufunc, *inputs)
        unequal = ufunc is np.not_equal
        if result.dense and (unequal or ufunc is np.equal):
            with_plain_number = not all(type(x) is Varied for x in inputs)
            if with_plain_number or (result.values == unequal).any():
                return unequal
        return result._answer() if result.values.dtype == bool else result

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._one_value(), dtype)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return float(self._one_value())

    def __hash__(self) -> int:
        return hash(self._one_value())

    def __format__(self, specification: str) -> str:
        return format(self._one_value(), specification)

    def __repr__(self) -> str:
        return repr(self._one_value())

    def __index__(self) -> int:
        raise Disagreement(self.values)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.values.item(0), name):
            raise AttributeError(name)
        return getattr(self._one_value(), name)

    @property
    def real(self) -> Varied:
        return self

    @property
    def imag(self) -> float:
        return 0.0


def as_float(value: Any) -> Any:
    """`float(value)`, case by case."""
    return value * 1.0 if type(value) is Varied else float(value)
