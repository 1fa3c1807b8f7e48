"""The types of translated code, and how they are read off values and annotations."""

from annotationlib import Format, get_annotations
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from deadtime.errors import DeadtimeError


class TranslationError(DeadtimeError):
    """The source is outside the subset."""


class Number(IntEnum):
    """In the order of promotion."""

    BOOL, INT, SINGLE, REAL = range(4)


@dataclass(frozen=True)
class Array:
    """Flat in C, by rows. The shape of a bare sequence is not known, and is ()."""

    item: Kind
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Struct:
    owner: type
    fields: tuple[tuple[str, Kind], ...]

    @property
    def by_value(self) -> bool:
        return issubclass(self.owner, tuple) and all(is_value(kind) for _, kind in self.fields)


@dataclass(frozen=True, eq=False)
class Known:
    """None, a string, a module, a function or a `Final` field. It takes no room in the state."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> Any:
        return repr(self.value) if isinstance(self.value, str | int | float) else id(self.value)


@dataclass(frozen=True)
class Foreign:
    """An object may hold one, so long as translated code leaves it alone."""

    name: str


type Kind = Number | Array | Struct | Known | Foreign

BOOL, INT, SINGLE, REAL = Number
NOTHING = Known(None)
_NUMBERS = {bool: BOOL, int: INT, float: REAL}
_NUMBERS |= {np.bool_: BOOL, np.int64: INT, np.float32: SINGLE, np.float64: REAL}


def is_value(kind: Kind) -> bool:
    return isinstance(kind, Number) or (isinstance(kind, Struct) and kind.by_value)


def tuple_of(kinds: Sequence[Kind]) -> Struct:
    return Struct(tuple, tuple((f"item{k}", kind) for k, kind in enumerate(kinds)))


def members(value: Any) -> dict[str, Any]:
    if isinstance(value, np.void):
        return {name: value[name] for name in value.dtype.names or ()}
    if isinstance(value, tuple):
        names = getattr(value, "_fields", [f"item{k}" for k in range(len(value))])
        return dict(zip(names, value, strict=True))
    names = getattr(value, "__slots__", None) or getattr(value, "__dict__", ())
    return {name: getattr(value, name) for name in names}


def kind_of(value: Any, package: str = "") -> Kind:
    """Objects are looked into if their class is from the package of the outermost one."""
    if type(value) in _NUMBERS:
        return _NUMBERS[type(value)]
    if value is None or isinstance(value, str) or hasattr(value, "__name__"):
        return Known(value)
    if isinstance(value, np.ndarray) and value.size and value.dtype != object:
        return Array(kind_of(value.flat[0]), value.shape)
    if isinstance(value, list):
        kinds = {kind_of(item, package) for item in value}
        if len(kinds) == 1 and isinstance(item := kinds.pop(), Number | Struct):
            return Array(item, (len(value),))
        return Foreign("list that is empty, nested or of mixed types")
    home = type(value).__module__.partition(".")[0]
    if not isinstance(value, tuple | np.void):
        package = package or home
        if home != package or home in ("builtins", "numpy"):
            return Foreign(type(value).__name__)
    hints = ChainMap(*(get_annotations(c, format=Format.STRING) for c in type(value).__mro__))
    fields = {
        name: Known(each) if hints.get(name, "").startswith("Final") else kind_of(each, package)
        for name, each in members(value).items()
    }
    return Struct(type(value), tuple(fields.items()))


def annotated(hint: Any) -> Kind:
    if hint in _NUMBERS:
        return _NUMBERS[hint]
    if get_origin(hint) is Sequence:
        return Array(annotated(get_args(hint)[0]), ())
    if hasattr(hint, "_fields"):
        return Struct(hint, tuple((k, annotated(v)) for k, v in get_type_hints(hint).items()))
    raise TranslationError(f"The type {hint} has no form in C.")
