"""Python's statements in C: the body of one function."""

import ast
import inspect
import math
import re
import textwrap
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from types import FunctionType
from typing import TYPE_CHECKING

from deadtime.export.translation import library
from deadtime.export.translation.expressions import Expressions, check_fits, common
from deadtime.export.translation.kinds import (
    INT,
    NOTHING,
    REAL,
    Array,
    Kind,
    Known,
    Number,
    Struct,
    TranslationError,
    is_value,
)
from deadtime.export.translation.layout import comment, laid_out
from deadtime.export.translation.values import ATOM, OPERATORS, Storage, Value, whole

if TYPE_CHECKING:
    from deadtime.export.translation.translator import Translator


@dataclass
class _Variable:
    name: str
    value: Value
    block: tuple[int, ...]  # the blocks around its first assignment, each by its first line
    line: int | None  # of that assignment; None if the declaration is elsewhere
    read: bool = False
    escapes: bool = False  # whether it is used outside that block


class Body(Expressions):
    def __init__(self, unit: Translator, function: FunctionType, kinds: Sequence[Kind]) -> None:
        super().__init__(unit, function)
        self._function = function
        source = textwrap.dedent(inspect.getsource(function))
        tree = ast.parse(source).body[0]
        if not isinstance(tree, ast.FunctionDef) or tree.name != function.__name__:
            raise TranslationError(
                f"{function.__qualname__} is not a `def`, or its file has changed since it was "
                "imported. Restart Python."
            )
        if function.__closure__ or tree.args.vararg:
            raise TranslationError(f"{function.__qualname__} is a closure, or variadic.")
        self._tree = tree
        tokens = tokenize.generate_tokens(StringIO(source).readline)
        self._comments = [t for t in tokens if t.type == tokenize.COMMENT]
        self._lines: list[str] = []
        self._block: tuple[int, ...] = ()
        self._scope: dict[str, _Variable] = {}
        self._variables: list[_Variable] = []
        self._returned: Kind | None = None
        self.parameters = []
        for argument, kind in zip(tree.args.args + tree.args.kwonlyargs, kinds, strict=True):
            if isinstance(kind, Number) and getattr(argument.annotation, "id", "") == "float":
                kind = REAL
            given = Value("", kind, storage=Storage())
            self.parameters.append(self._declare(argument.arg, given, None))

    @property
    def returns(self) -> Kind:
        return NOTHING if self._returned is None else self._returned

    def translated(self) -> str:
        """All of the function from its opening bracket on."""
        if not self._statements(self._tree.body) and self.returns != NOTHING:
            raise TranslationError(f"{self._function.__qualname__} may end without a value.")
        code = " ".join(line for line in self._lines if not line.startswith("/*"))
        used = set(re.findall(r"(?<![>.\w])\w+", code))  # members aside
        top = [self.unit.declared(k, v) for k, v in self.constants.items() if k in used]
        for each in self._variables:
            if isinstance(each.value.kind, Known):
                continue
            if each.line is not None and each.escapes:
                zero = "{0}" if isinstance(each.value.kind, Struct) else "0"
                top.append(f"{self._typed(each)}{each.name} = {zero};")
            elif each.line is not None:
                self._lines[each.line] = self._typed(each) + self._lines[each.line]
            if not each.read and each.line is not None:
                self._lines[each.line] += f" (void){each.name};"
            elif each.name not in used and each in self.parameters:
                top.append(f"(void){each.name};")
        parameters = [
            self._typed(each) + "restrict " * isinstance(each.value.kind, Array) + each.name
            for each in self.parameters
            if not isinstance(each.value.kind, Known)
        ]
        return f"({', '.join(parameters) or 'void'})\n{laid_out(['{', *top, *self._lines, '}'])}"

    def variable(self, name: str) -> Value | None:
        if found := self._visit(name):
            found.read = True
        return found.value if found else None

    def _visit(self, name: str) -> _Variable | None:
        if found := self._scope.get(name):
            found.escapes |= self._block[: len(found.block)] != found.block
        return found

    def _declare(self, name: str, value: Value, line: int | None) -> _Variable:
        own = self.unit.local_name(name, [each.name for each in self._scope.values()])
        text = f"*{own}" if isinstance(value.kind, Struct) and not value.kind.by_value else own
        held = Value(text, value.kind, storage=value.storage)
        self._scope[name] = variable = _Variable(own, held, self._block, line)
        self._variables.append(variable)
        return variable

    def _typed(self, variable: _Variable) -> str:
        kind, storage = variable.value.kind, variable.value.storage
        if not isinstance(kind, Array):
            return self.unit.type_name(kind) + (" " if is_value(kind) else " *")
        const = isinstance(kind.item, Number) and not (storage and storage.written)
        return f"{'const ' * const}{self.unit.type_name(kind.item)} *"

    def _statements(self, nodes: list[ast.stmt]) -> bool:
        """Whether they always leave the block, so that what follows cannot be reached."""
        for node in nodes:
            while self._comments and self._comments[0].start[0] <= node.lineno:
                self._lines.append(comment(self._comments.pop(0).string.lstrip("# ")))
            try:
                if self._statement(node):
                    return True
            except TranslationError as error:
                line = self._function.__code__.co_firstlineno + node.lineno - 1
                error.add_note(f"in {self._function.__qualname__}, line {line}")
                raise
        return False

    def _nested(self, opening: str, nodes: list[ast.stmt]) -> bool:
        self._lines.append(opening + " {")
        outer, self._block = self._block, (*self._block, len(self._lines))
        leaves = self._statements(nodes)
        self._block = outer
        self._lines.append("}")
        return leaves

    def _statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(value):
                self._lines.append(f"{self.value(value).text};")
            case ast.Assign([target], value):
                self._assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                self._update(target, type(op), *self.operands([target, value]))
            case ast.If():
                return self._branch(node, "if")
            case ast.While(test, body, []):
                self._nested(f"while ({self.condition(test).text})", body)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [_] | [_, _] as ends), _, []):
                self._count(name, self.operands(ends), node.body)
            case ast.Break() | ast.Continue():
                self._lines.append(f"{type(node).__name__.lower()};")
                return True
            case ast.Return(None):
                self._lines.append("return;")
                return True
            case ast.Return(value) if value:
                result = self.value(value)
                before = result.kind if self._returned is None else self._returned
                self._returned = common(result.kind, before)
                self._lines.append(f"return {result.text};")
                return True
            case _:
                raise TranslationError(f"This {type(node).__name__} is outside the subset.")
        return False

    def _branch(self, node: ast.If, opening: str) -> bool:
        test = self.condition(node.test)
        if test.constant is not None:
            taken = node.body if test.constant else node.orelse
            return self._statements(taken) if opening == "if" else self._nested("else", taken)
        leaves = self._nested(f"{opening} ({test.text})", node.body)
        match node.orelse:
            case []:
                return False
            case [ast.If() as following]:
                return self._branch(following, "else if") and leaves
        return self._nested("else", node.orelse) and leaves

    def _count(self, name: str, ends: list[Value], body: list[ast.stmt]) -> None:
        start, stop = [whole(0), *ends][-2:]
        stored = [n for each in body for n in ast.walk(each) if isinstance(n, ast.Name)]
        if name in self._scope or any(n.id == name and type(n.ctx) is ast.Store for n in stored):
            raise TranslationError(f"{name} counts a loop, and must be assigned nowhere else.")
        if stop.constant is None:
            stop = self._temporary("end", stop)
        k = self._declare(name, Value("", INT), None).name
        self._nested(f"for (int64_t {k} = {start.text}; {k} < {stop.text}; {k}++)", body)
        del self._scope[name]

    def _temporary(self, name: str, value: Value) -> Value:
        variable = self._declare(f"{name} {len(self._variables)}", value, len(self._lines))
        variable.read = True
        self._lines.append(f"{variable.name} = {value.text};")
        return variable.value

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple):
            self._assign_each(target.elts, value)
        elif isinstance(target, ast.Name):
            self._bind(target.id, value)
        elif isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Slice):
            self._lines.append(f"{self._copy(self.value(target).reshaped(-1), value)};")
        else:
            self._store(self.value(target), value)

    def _copy(self, place: Value, value: Value) -> str:
        if isinstance(value.kind, Number):
            return self.invoke(library.fill, [place, value], {}).text
        value = value.reshaped(*place.shape)
        if value.kind != place.kind:
            return self.invoke(library.convert, [place, value], {}).text
        self.write(place)
        size = f"{place.shape[0]} * sizeof *{place.within(ATOM)}"
        return f"memmove({place.text}, {value.text}, {size})"

    def _update(self, target: ast.expr, op: type, place: Value, change: Value) -> None:
        if isinstance(place.kind, Array) and op is ast.Add:
            rows = [place.reshaped(-1, math.prod(change.shape)), change.reshaped(-1)]
            self._lines.append(f"{self.invoke(library.add_to_rows, rows, {}).text};")
            return
        self._assign(target, self.arithmetic(op, place, change))
        if op in OPERATORS:
            self._lines[-1] = f"{place.text} {OPERATORS[op][0]}= {change.text};"

    def _assign_each(self, targets: list[ast.expr], value: Value) -> None:
        if not value.items and "(" in value.text:
            value = self._temporary("result", value)
        items = self.unpacked(value)
        if len(items) != len(targets):
            raise TranslationError(f"{len(items)} values cannot go to {len(targets)} names.")
        # Python works out every value before it assigns any.
        for k, item in enumerate(items):
            if is_value(item.kind) and any(self._alters(each, item) for each in targets[:k]):
                items[k] = self._temporary("next", item)
        for target, item in zip(targets, items, strict=True):
            self._assign(target, item)

    def _alters(self, target: ast.expr, value: Value) -> bool:
        if not isinstance(target, ast.Name):
            return value.in_memory
        known = self._scope.get(target.id)
        return known is not None and known.name in re.findall(r"\w+", value.text)

    def _bind(self, name: str, value: Value) -> None:
        if known := self._visit(name):
            if not is_value(value.kind):
                raise TranslationError(f"{name} is an array or an object, so it is bound once.")
            check_fits(value, known.value.kind, name)
            self._lines.append(f"{known.name} = {value.text};")
        elif isinstance(value.kind, Known):
            raise TranslationError(f"{name} must be a number, a tuple, an array or an object.")
        else:
            own = self._declare(name, value, len(self._lines))
            text = value.passed if own.value.text.startswith("*") else value.text
            self._lines.append(f"{own.name} = {text};")

    def _store(self, place: Value, value: Value) -> None:
        if not is_value(place.kind):
            raise TranslationError(f"{place.text or 'That'} is not a number or a tuple.")
        check_fits(value, place.kind, place.text)
        self.write(place)
        self._lines.append(f"{place.text} = {value.text};")
