"""Python's expressions in C."""

import ast
import builtins
import math
from dataclasses import replace
from functools import reduce
from inspect import getattr_static, isfunction, signature
from itertools import pairwise
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from deadtime.export.translation import library
from deadtime.export.translation.kinds import (
    BOOL,
    INT,
    REAL,
    SINGLE,
    Array,
    Foreign,
    Kind,
    Known,
    Number,
    Struct,
    TranslationError,
    annotated,
    is_value,
    kind_of,
    tuple_of,
)
from deadtime.export.translation.values import (
    AND,
    ATOM,
    CHOICE,
    COMPARISON,
    OR,
    PRODUCT,
    SUM,
    UNARY,
    Storage,
    Value,
    binary,
    boolean,
    joined,
    whole,
)

if TYPE_CHECKING:
    from deadtime.export.translation.translator import Translator

_CASTS = {bool: BOOL, int: INT, np.float32: SINGLE, float: REAL}
_EXTREMES = {min: library.least, max: library.greatest}


class Expressions:
    """The expressions of one function."""

    def __init__(self, unit: Translator, function: FunctionType) -> None:
        self.unit, self.globals = unit, vars(builtins) | function.__globals__
        self.constants: dict[str, Any] = {}
        self.effects = 0  # the writes to memory so far, those of calls included

    def variable(self, name: str) -> Value | None:
        raise NotImplementedError

    def constant(self, name: str, value: Any) -> Value:
        """A module's constant keeps its name."""
        if not is_value(kind := kind_of(value)):
            return self.unit.literal(value, name)
        own = name.lstrip("_").upper()
        while self.constants.setdefault(own, value) is not value:
            own += "_"
        return Value(own, kind, constant=value if isinstance(kind, Number) else None)

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(constant):
                return self.unit.literal(constant)
            case ast.Name(name):
                if found := self.variable(name):
                    return found
                if name not in self.globals:
                    raise TranslationError(f"{name} has no value here.")
                return self.constant(name, self.globals[name])
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(owner, index):
                return self.subscript(self.value(owner), index)
            case ast.Tuple(nodes):
                items = self.operands(nodes)
                return self.packed(tuple_of([item.kind for item in items]), items)
            case ast.BinOp(left, op, right):
                return self.arithmetic(type(op), *self.operands([left, right]))
            case ast.UnaryOp(ast.USub(), operand):
                value = self.value(operand)
                constant = None if value.constant is None else -value.constant
                return Value(f"-{value.within(ATOM)}", max(value.number, INT), UNARY, constant)
            case ast.UnaryOp(ast.Not(), operand):
                value = self.condition(operand)
                if value.constant is not None:
                    return boolean(not value.constant)
                if value.level == COMPARISON and value.text.endswith(" != 0"):
                    return replace(value, text=value.text.removesuffix("!= 0") + "== 0")
                return Value(f"!{value.within(ATOM)}", BOOL, UNARY)
            case ast.BoolOp():
                return self.condition(node, as_value=True)
            case ast.Compare(left, ops, others):
                before, values = self.effects, self.operands([left, *others])
                if len(ops) > 1 and self.effects > before:
                    raise TranslationError("A call in a chained comparison changes state.")
                pairs = zip(ops, pairwise(values), strict=True)
                return joined([_compared(type(op), *pair) for op, pair in pairs], AND)
            case ast.IfExp(test, body, orelse):
                return self.choice(self.condition(test), body, orelse)
            case ast.Call():
                return self.call(node)
        raise TranslationError(f"{type(node).__name__} is outside the subset.")

    def operands(self, nodes: list[ast.expr]) -> list[Value]:
        """Values that C may work out in any order."""
        values, changing = [], []
        for node in nodes:
            before = self.effects
            starred = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node)
            if starred and not value.items and "(" in value.text:
                raise TranslationError("Give a call's result a name before spreading it.")
            values += self.unpacked(value) if starred else [value]
            changing += [value] * (self.effects > before)
        reading = [value for value in values if is_value(value.kind) and value.in_memory]
        if changing and any(value is not changing[0] for value in reading):
            raise TranslationError("A call here changes state. Give it a statement of its own.")
        return values

    def condition(self, node: ast.expr, as_value: bool = False) -> Value:
        if not isinstance(node, ast.BoolOp):
            value = self.value(node)
            if as_value and value.kind is not BOOL:
                raise TranslationError("Outside a condition, `and` and `or` need bools.")
            return value.truth
        level, conditions = AND if isinstance(node.op, ast.And) else OR, []
        for operand in node.values:
            conditions.append(self.condition(operand, as_value))
            if conditions[-1].constant == (level == OR):
                break
        return joined(conditions, level)

    def choice(self, test: Value, body: ast.expr, orelse: ast.expr) -> Value:
        if test.constant is not None:
            return self.value(body if test.constant else orelse)
        yes, no = self.value(body), self.value(orelse)
        text = f"{test.within(OR)} ? {yes.within(OR)} : {no.text}"
        return Value(text, common(yes.kind, no.kind), CHOICE)

    def arithmetic(self, op: type, left: Value, right: Value) -> Value:
        if op is ast.MatMult:
            vectors = [each.reshaped(left.shape[0]) for each in (left, right)]
            return self.invoke(library.inner_product, vectors, {})
        kind = max(left.number, right.number)
        if op is ast.Pow:
            return self.libm("pow", [left, right], kind)
        if op is ast.Mod:
            if kind > INT or not (right.constant or 0) > 0:
                raise TranslationError("% needs a whole number, and a positive constant after it.")
            wrapped = f"({left.within(PRODUCT)} % {right.constant} + {right.constant})"
            return Value(f"{wrapped} % {right.constant}", INT, PRODUCT)
        if op is ast.Div and kind <= INT:
            left, kind = self.cast(left, REAL), REAL
        return binary(op, left, right, kind if op in (ast.BitAnd, ast.BitOr) else max(kind, INT))

    def cast(self, value: Value, kind: Number) -> Value:
        if value.number is kind or kind is BOOL:
            return value.truth if kind is BOOL else value
        if value.constant is not None and kind is REAL:
            return self.unit.literal(float(value.constant))
        return Value(f"({self.unit.type_name(kind)}){value.within(UNARY)}", kind, UNARY)

    def libm(self, name: str, arguments: list[Value], kind: Number) -> Value:
        kind = kind if kind > INT else REAL
        name += "f" * (self.unit.type_name(kind) == "float")
        return Value(f"{name}({', '.join(each.text for each in arguments)})", kind)

    def attribute(self, owner: Value, name: str) -> Value:
        match owner.kind:
            case Known(known) if hasattr(known, name):
                return self.unit.literal(getattr(known, name), name)
            case Struct(_, fields) as struct if name in dict(fields):
                if owner.items:
                    return owner.items[list(dict(fields)).index(name)]
                if isinstance(kind := dict(fields)[name], Foreign):
                    raise TranslationError(f"{name} is a {kind.name}, which has no form in C.")
                if isinstance(kind, Known):
                    return self.unit.literal(kind.value, name)
                member = self.unit.member(struct, name)
                path = f"{owner.passed}->" if owner.text[0] == "*" else f"{owner.within(ATOM)}."
                return Value(path + member, kind, storage=Storage())
            case Struct(cls) if isinstance(found := getattr_static(cls, name, None), property):
                return self.invoke(found.fget, [owner], {})
        raise TranslationError(f"The attribute {name} is outside the subset.")

    def subscript(self, owner: Value, index: ast.expr) -> Value:
        if isinstance(owner.kind, Struct):
            key = self.value(index)
            if isinstance(key.kind, Known):
                return self.attribute(owner, key.kind.value)
            return self.attribute(owner, owner.kind.fields[self.fixed(key)][0])
        if not isinstance(owner.kind, Array):
            raise TranslationError(f"{owner.text or owner.kind} is not an array.")
        if not isinstance(index, ast.Slice):
            return _indexed(owner, self.operands(getattr(index, "elts", [index])))
        if index.step:
            raise TranslationError("A slice cannot have a step.")
        ends = index.lower, index.upper
        start, stop = (self.fixed(self.value(end)) if end else None for end in ends)
        length, *rest = owner.shape
        rows = range(length)[start:stop]
        kind = Array(owner.kind.item, (len(rows), *rest))
        return _shifted(owner, whole(rows.start * math.prod(rest)), kind)

    def fixed(self, value: Value) -> int:
        if value.constant is None:
            raise TranslationError(f"{value.text} must be known at translation.")
        return int(value.constant)

    def packed(self, struct: Struct, items: list[Value]) -> Value:
        for (name, kind), item in zip(struct.fields, items, strict=True):
            check_fits(item, kind, name)
        fields = ", ".join(item.text for item in items)
        text = f"({self.unit.type_name(struct)}){{{fields}}}" if struct.by_value else ""
        return Value(text, struct, items=tuple(items))

    def unpacked(self, value: Value) -> list[Value]:
        match value.kind:
            case Struct(owner, fields) if issubclass(owner, tuple):
                return [self.attribute(value, name) for name, _ in fields]
            case Array(_, (length, *_)):
                return [_indexed(value, [whole(k)]) for k in range(length)]
        raise TranslationError(f"{value.text or value.kind} cannot be unpacked.")

    def call(self, node: ast.Call) -> Value:
        values = self.operands([*node.args, *(each.value for each in node.keywords)])
        count = len(values) - len(node.keywords)
        given = values[:count]
        named = {str(k.arg): v for k, v in zip(node.keywords, values[count:], strict=True)}
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            if isinstance(owner.kind, Array) and name == "tolist":
                return owner
            match owner.kind:
                case Struct(cls) if hasattr(cls, name):
                    return self.invoke(getattr(cls, name), [owner, *given], named)
                case Known(known) if isfunction(method := getattr(type(known), name, None)):
                    return self.invoke(method, [owner, *given], named)
        if not isinstance(callee := self.value(node.func).kind, Known):
            raise TranslationError(f"{ast.unparse(node.func)} is not a function.")
        if hasattr(callee.value, "_fields") and isinstance(kind := annotated(callee.value), Struct):
            return self.packed(kind, self.bound(callee.value, given, named))
        if callee.value is np.maximum and list(named.values()) == given[:1] and "out" in named:
            return self.invoke(library.raise_to, [given[0].reshaped(-1), *given[1:]], {})
        built_in = None if named else self.built_in(callee.value, given)
        return built_in or self.invoke(callee.value, given, named)

    def built_in(self, function: Any, given: list[Value]) -> Value | None:
        match given:
            case [Value(kind=Array(_, (length, *_)))] if function is len:
                return whole(length)
            case [a, b, out] if function is np.dot:
                a, b = a.reshaped(-1, a.shape[-1]), b.reshaped(a.shape[-1], -1)
                matrices = [a, b, out.reshaped(a.shape[0], b.shape[1])]
                return self.invoke(library.matrix_product, matrices, {})
            case [value] if function in _CASTS:
                return self.cast(value, _CASTS[function])
            case [value] if function in library.TESTS:
                # The macros give any number but 0 for true.
                return Value(f"{library.TESTS[function]}({self.cast(value, REAL).text})", INT).truth
            case [value] if function is abs and value.number <= INT:
                return self.invoke(library.magnitude, given, {})
            case _ if function in library.LIBM:
                result = self.libm(library.LIBM[function], given, max(v.number for v in given))
                return self.cast(result, INT) if function is math.floor else result
            case [_, _, *_] if function in (min, max):
                kind, rule = max(each.number for each in given), _EXTREMES[function]
                alike = [replace(each, kind=kind) for each in given]
                return reduce(lambda a, b: self.invoke(rule, [a, b], {}), alike)
        return None

    def bound(self, function: Any, given: list[Value], named: dict[str, Value]) -> list[Value]:
        arguments = signature(function).bind(*given, **named)
        arguments.apply_defaults()
        values = arguments.arguments.values()
        return [each if isinstance(each, Value) else self.unit.literal(each) for each in values]

    def invoke(self, function: Any, given: list[Value], named: dict[str, Value]) -> Value:
        function = getattr(function, "py_func", function)  # from under Numba
        if not isfunction(function):
            raise TranslationError(f"{function!r} is outside the subset.")
        arguments = self.bound(function, given, named)
        callee = self.unit.function(function, *(each.kind for each in arguments))
        self.effects += callee.changes_state
        texts = []
        for argument, storage in zip(arguments, callee.storages, strict=True):
            if storage.written:
                self.write(argument)
            if not isinstance(argument.kind, Known):
                by_address = isinstance(argument.kind, Struct) and not argument.kind.by_value
                texts.append(argument.passed if by_address else argument.text)
        return Value(f"{callee.name}({', '.join(texts)})", callee.returns)

    def write(self, place: Value) -> None:
        if place.storage is None:
            raise TranslationError(f"{place.text} cannot be changed.")
        place.storage.written = True
        self.effects += 1


def common(first: Kind, second: Kind) -> Kind:
    if isinstance(first, Number) and isinstance(second, Number):
        return max(first, second)
    if first != second or not is_value(first):
        raise TranslationError("The branches must give numbers, or tuples of the same types.")
    return first


def check_fits(value: Value, kind: Kind, name: str) -> None:
    """A number may be widened, or rounded to single precision."""
    if isinstance(kind, Number) and (value.number <= kind or kind is SINGLE):
        return
    if value.kind != kind:
        raise TranslationError(f"{name} would change its type. Start it with the wider one.")


def _compared(op: type, left: Value, right: Value) -> Value:
    known = isinstance(left.kind, Known) or isinstance(right.kind, Known)
    if known and op in (ast.Is, ast.Eq, ast.IsNot, ast.NotEq):
        return boolean((left.kind == right.kind) == (op in (ast.Is, ast.Eq)))
    if not (isinstance(left.kind, Number) and isinstance(right.kind, Number)):
        raise TranslationError("Only numbers, strings and None can be compared.")
    return binary(op, left, right, BOOL)


def _indexed(array: Value, indices: list[Value]) -> Value:
    assert isinstance(array.kind, Array)
    item, shape = array.kind.item, array.kind.shape
    if len(indices) > max(len(shape), 1) or any(index.number > INT for index in indices):
        raise TranslationError(f"{array.text} needs at most one whole number for each axis.")
    terms = []
    for axis, index in enumerate(indices):
        if (index.constant or 0) < 0:
            if not shape:
                raise TranslationError(f"The end of {array.text} is not known.")
            index = whole(shape[axis] + index.constant)
        stride = math.prod(shape[axis + 1 :])
        terms.append(index if stride == 1 else binary(ast.Mult, index, whole(stride), INT))
    offset = reduce(lambda a, b: binary(ast.Add, a, b, INT), terms)
    if rest := shape[len(indices) :]:
        return _shifted(array, offset, Array(item, rest))
    return Value(f"{array.within(ATOM)}[{offset.text}]", item, storage=array.storage)


def _shifted(array: Value, offset: Value, kind: Array) -> Value:
    if offset.constant == 0:
        return replace(array, kind=kind)
    return Value(f"{array.text} + {offset.within(PRODUCT)}", kind, SUM, storage=array.storage)
