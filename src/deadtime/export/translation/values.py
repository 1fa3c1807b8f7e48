"""A translated expression, and the operators that join two of them."""

import ast
import math
import operator
from dataclasses import dataclass, replace
from typing import Any

from deadtime.export.translation.kinds import BOOL, Array, Kind, Number, TranslationError

# C's precedence, loosest first.
CHOICE, OR, AND, BITS, COMPARISON, SUM, PRODUCT, UNARY, ATOM = range(9)
OPERATORS: dict[type, tuple[str, int, Any]] = {
    ast.Add: ("+", SUM, operator.add),
    ast.Sub: ("-", SUM, operator.sub),
    ast.Mult: ("*", PRODUCT, operator.mul),
    ast.Div: ("/", PRODUCT, operator.truediv),
    ast.BitAnd: ("&", BITS, operator.and_),
    ast.BitOr: ("|", BITS, operator.or_),
    ast.Eq: ("==", COMPARISON, operator.eq),
    ast.NotEq: ("!=", COMPARISON, operator.ne),
    ast.Lt: ("<", COMPARISON, operator.lt),
    ast.LtE: ("<=", COMPARISON, operator.le),
    ast.Gt: (">", COMPARISON, operator.gt),
    ast.GtE: (">=", COMPARISON, operator.ge),
}


@dataclass(eq=False)
class Storage:
    """What may be written. A pointer to an array that a function leaves alone is `const`."""

    written: bool = False


@dataclass(frozen=True)
class Value:
    """An array's text is a pointer. That of an object behind a pointer starts with `*`."""

    text: str
    kind: Kind
    level: int = ATOM
    constant: Any = None  # the number, where it is known at translation
    storage: Storage | None = None
    items: tuple[Value, ...] = ()  # of a tuple that is written out

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    @property
    def number(self) -> Number:
        if not isinstance(self.kind, Number):
            raise TranslationError(f"{self.text or self.kind} is not a number.")
        return self.kind

    @property
    def shape(self) -> tuple[int, ...]:
        if not (isinstance(self.kind, Array) and self.kind.shape):
            raise TranslationError(f"{self.text or self.kind} is not an array of known size.")
        return self.kind.shape

    def reshaped(self, *shape: int) -> Value:
        """As in NumPy: one length may be −1."""
        size, known = math.prod(self.shape), abs(math.prod(shape))
        shape = tuple(size // known if length < 0 else length for length in shape)
        if not isinstance(self.kind, Array) or math.prod(shape) != size:
            raise TranslationError(f"{self.text} has shape {self.shape}, and needs {shape}.")
        return replace(self, kind=Array(self.kind.item, shape))

    @property
    def in_memory(self) -> bool:
        """Whether it may read something that a call or an assignment elsewhere can change."""
        return any(mark in self.text for mark in ("->", "[", "("))

    @property
    def passed(self) -> str:
        """An object's address."""
        return self.text[1:] if self.text.startswith("*") else f"&{self.text}"

    @property
    def truth(self) -> Value:
        return self if self.number is BOOL else binary(ast.NotEq, self, whole(0), BOOL)


def whole(number: int) -> Value:
    text = "INT64_MIN" if number == -(2**63) else str(number)
    return Value(text, Number.INT, UNARY if number < 0 else ATOM, number)


def boolean(truth: bool) -> Value:
    return Value("true" if truth else "false", BOOL, constant=truth)


def binary(op: type, left: Value, right: Value, kind: Kind) -> Value:
    if op not in OPERATORS:
        raise TranslationError(f"The operator {op.__name__} is outside the subset.")
    symbol, level, function = OPERATORS[op]
    # Compilers warn of what is clear without brackets only to those who know the table.
    first, second = {BITS: (ATOM, ATOM), COMPARISON: (SUM, SUM)}.get(level, (level, level + 1))
    known = left.constant is not None and right.constant is not None
    constant = function(left.constant, right.constant) if known else None
    return Value(f"{left.within(first)} {symbol} {right.within(second)}", kind, level, constant)


def joined(conditions: list[Value], level: int) -> Value:
    """With `&&` at the level AND, and with `||` at OR."""
    needed = [each for each in conditions if each.constant != (level == AND)]
    if len(needed) < 2:
        return needed[0] if needed else boolean(level == AND)
    symbol = " && " if level == AND else " || "
    return Value(symbol.join(each.within(BITS) for each in needed), BOOL, level)
