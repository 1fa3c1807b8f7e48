"""One C file's worth of translated functions, with their types, constants and data."""

import math
import re
from collections.abc import Collection
from itertools import count
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from deadtime.export.translation import library
from deadtime.export.translation.kinds import (
    BOOL,
    INT,
    NOTHING,
    REAL,
    SINGLE,
    Array,
    Kind,
    Known,
    Number,
    Struct,
    TranslationError,
    annotated,
    is_value,
    kind_of,
    members,
)
from deadtime.export.translation.layout import comment, laid_out, wrapped
from deadtime.export.translation.statements import Body
from deadtime.export.translation.values import ATOM, UNARY, Storage, Value, boolean, whole

_KEYWORDS = """auto bool case char const default do double enum extern false float goto inline int
long register restrict short signed sizeof static struct switch true typedef union unsigned void
volatile memmove far near"""
_RESERVED = {*_KEYWORDS.split(), *library.TESTS.values()}
_RESERVED |= {name + suffix for name in library.LIBM.values() for suffix in ("", "f")}


class Function(NamedTuple):
    name: str
    returns: Kind
    storages: list[Storage]  # of its arguments
    changes_state: bool


class Translator:
    """The names of functions and types start with `prefix`. A Python float becomes a `real`.

    Ask for `types` and `definitions` last, since they hold only what has been used.
    """

    def __init__(self, prefix: str, real: str = "double") -> None:
        self._prefix = prefix
        self._types: dict[Kind, str] = {BOOL: "bool", INT: "int64_t", SINGLE: "float", REAL: real}
        self._types[NOTHING] = "void"
        self._taken = {f"{prefix}_{name}" for name in ("state", "init", "step", "get", "set")}
        self._members: set[tuple[Struct, str]] = set()
        self._functions: dict[tuple[Any, ...], Function | None] = {}
        self._definitions: list[str] = []
        self._tables: dict[Known, str] = {}
        self._instances: dict[str, Any] = {}

    def function(self, function: Any, *kinds: Kind) -> Function:
        """The arguments' types are by default those of the annotations."""
        if not kinds:
            hints = get_type_hints(function)
            kinds = tuple(annotated(hint) for name, hint in hints.items() if name != "return")
        body = Body(self, function, kinds)
        key = function, *(each.value.kind for each in body.parameters)
        if key not in self._functions:
            self._functions[key] = None
            text = body.translated()
            name = self._global_name(function.__qualname__)
            heading, block = f"static inline {self.type_name(body.returns)} {name}{text}".split(
                "\n", 1
            )
            about = [wrapped(comment(function.__doc__))] if function.__doc__ else []
            self._definitions.append("\n".join([*about, wrapped(heading), block]))
            storages = [each.value.storage or Storage() for each in body.parameters]
            self._functions[key] = Function(name, body.returns, storages, body.effects > 0)
        if (done := self._functions[key]) is None:
            raise TranslationError(f"{function.__qualname__} calls itself.")
        return done

    def instance(self, value: Any) -> str:
        """The name of a constant that holds an object as it is when `definitions` is called."""
        name = self._global_name(f"initial_{type(value).__name__}")
        self._instances[name] = value
        return name

    def type_name(self, kind: Kind) -> str:
        if kind not in self._types:
            if not isinstance(kind, Struct):
                raise TranslationError(f"{kind} has no form in C.")
            if kind.by_value:
                for name, _ in kind.fields:
                    self.member(kind, name)
            unnamed = {tuple: f"tuple{len(kind.fields)}", np.void: "record"}
            name = unnamed.get(kind.owner, kind.owner.__name__)
            self._types[kind] = self._global_name(name, "_t")
        return self._types[kind]

    def types(self) -> str:
        """The typedefs. They need <stdbool.h> and <stdint.h>."""
        code, done = "\n".join(self._definitions), dict[Struct, str]()

        def define(kind: Kind) -> None:
            kind = kind.item if isinstance(kind, Array) else kind
            if isinstance(kind, Struct) and kind not in done:
                lines = []
                for name, each in self._used(kind).items():
                    define(each)
                    lines.append(f"{self._declaration(self.member(kind, name), each)};")
                closing = f"}} {self.type_name(kind)};"
                done[kind] = laid_out(["typedef struct {", *(lines or ["char unused;"]), closing])

        used = set(re.findall(r"\w+", code))
        for kind in [kind for kind, name in self._types.items() if name in used]:
            define(kind)
        return "".join(f"{text}\n\n" for text in done.values())

    def definitions(self) -> str:
        """The tables, functions and instances, all static. They need <math.h> and <string.h>."""
        used = set(re.findall(r"\w+", "".join(self._definitions)))
        tables = [self._static(name, x.value) for x, name in self._tables.items() if name in used]
        instances = [self._static(*each) for each in self._instances.items()]
        return "".join(f"{text}\n\n" for text in [*tables, *self._definitions, *instances])

    def literal(self, value: Any, name: str = "table") -> Value:
        """A value that never changes. An array of numbers becomes a table, called `name`."""
        kind, known = kind_of(value), Known(value)
        if isinstance(kind, Array) and isinstance(kind.item, Number):
            if known not in self._tables:
                self._tables[known] = self._global_name(name)
            return Value(self._tables[known], kind)
        if not isinstance(kind, Number):
            return Value("", known)
        if kind <= INT:
            return boolean(bool(value)) if kind is BOOL else whole(int(value))
        with np.errstate(over="ignore"):
            single = self._types[kind] == "float"
            text = str(np.float32(value) if single else float(value))
        if math.isfinite(float(text)):
            text += "f" * single
        text = text.replace("inf", "INFINITY").replace("nan", "NAN")
        return Value(text, kind, UNARY if text[0] == "-" else ATOM, value)

    def declared(self, name: str, value: Any) -> str:
        """The definition of a constant."""
        kind = kind_of(value)
        return f"const {self._declaration(name, kind)} = {self._initialiser(value, kind, [])};"

    def member(self, struct: Struct, name: str) -> str:
        """Marks a field as used. It loses its leading underscore, unless another has that name."""
        others = dict(struct.fields).keys() - {name}
        own = name if name.lstrip("_") in others else _unique(name.lstrip("_"), _RESERVED)
        self._members.add((struct, name))
        return own

    def local_name(self, name: str, others: Collection[str]) -> str:
        return _unique(name.split()[0].lstrip("_").lower() or "unused", _RESERVED.union(others))

    def _global_name(self, name: str, suffix: str = "") -> str:
        words = "_".join(re.findall(r"[A-Z]?[a-z0-9]+", name)).lower()
        name = _unique(f"{self._prefix}_{words}", self._taken, suffix)
        self._taken.add(name)
        return name

    def _used(self, struct: Struct) -> dict[str, Kind]:
        return {name: kind for name, kind in struct.fields if (struct, name) in self._members}

    def _static(self, name: str, value: Any) -> str:
        return wrapped(f"static {self.declared(name, value)}")

    def _declaration(self, name: str, kind: Kind) -> str:
        if isinstance(kind, Array):
            return f"{self.type_name(kind.item)} {name}[{' * '.join(map(str, kind.shape))}]"
        return f"{self.type_name(kind)} {name}"

    def _initialiser(self, value: Any, kind: Kind, seen: list[Any]) -> str:
        if not (is_value(kind) or isinstance(value, np.void)):
            _check_unshared(value, seen)
        if isinstance(kind, Array):
            items = value if isinstance(value, list) else value.flat
            texts = [self._initialiser(item, kind.item, seen) for item in items]
            zeros = isinstance(kind.item, Number) and not np.any(value)
            return f"{{{', '.join(texts[:1] if zeros else texts)}}}"
        if not isinstance(kind, Struct):
            return self.literal(value).text
        values, seen = members(value), [] if isinstance(value, np.void) else seen
        fields = [
            f".{self.member(kind, name)} = {self._initialiser(values[name], each, seen)}"
            for name, each in self._used(kind).items()
        ]
        return f"{{{', '.join(fields) or '0'}}}"


def _unique(name: str, taken: Collection[str], suffix: str = "") -> str:
    names = (f"{name}_{k}{suffix}" if k > 1 else name + suffix for k in count(1))
    return next(each for each in names if each not in taken)


def _check_unshared(value: Any, seen: list[Any]) -> None:
    """In C each field has a copy of its own, so a change through one would not show in another."""
    arrays = [each for each in seen if isinstance(each, np.ndarray)]
    overlaps = isinstance(value, np.ndarray) and any(np.shares_memory(value, a) for a in arrays)
    if overlaps or any(value is each for each in seen):
        raise TranslationError(f"A {type(value).__name__} shares its memory with another field.")
    seen.append(value)
