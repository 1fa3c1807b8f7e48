"""Parameters as symbols, so that each compiled coefficient is known as a formula of them.

A diagram already compiles with a `Varied` in place of a number. A `Symbol` serves as its values:
it stands for all that the parameter may become, and records what is done with it.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from deadtime.model import ONE, Disagreement, System, Varied, Wire, as_wire, value_of
from deadtime.model.primitives import FUNCTIONS

RELATIONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FUNCTIONS = (*FUNCTIONS, "expm1", "absolute", "copysign")


class Symbols:
    """Parameters, then functions of earlier symbols. A formula is a `Wire` over their numbers."""

    def __init__(self, parameters: dict[str, float]) -> None:
        self.parameters = parameters
        self.values = [1.0, *parameters.values()]
        """Each symbol's present value, after that of `ONE`."""
        self.operations: dict[int, tuple[str, tuple[Wire, ...]]] = {}
        self.conditions: list[tuple[Wire, str, Wire]] = []
        """The comparisons that held while the diagram compiled, and so must go on holding."""
        self._known: dict[Any, int] = {}

    def stand_ins(self) -> dict[str, Any]:
        symbols: list[Any] = [Symbol(self, Wire({k: 1.0})) for k in range(1, len(self.values))]
        return dict(zip(self.parameters, map(Varied, symbols), strict=False))

    def applied(self, function: str, *operands: Wire) -> Wire:
        """A symbol for a NumPy function's value. "positive" only gives a formula a symbol."""
        key = function, *(frozenset(operand.terms.items()) for operand in operands)
        if key not in self._known:
            self._known[key] = len(self.values)
            self.operations[len(self.values)] = function, operands
            with np.errstate(all="ignore"):
                value = getattr(np, function)(*(value_of(x, self.values) for x in operands))
            self.values.append(float(value))
        return Wire({self._known[key]: 1.0})

    def behind(self, formulas: list[Wire]) -> list[int]:
        """The symbols that the formulas need, in order."""
        needed = {symbol for formula in formulas for symbol in formula.terms}
        for symbol, (_, operands) in reversed(self.operations.items()):
            if symbol in needed:
                needed.update(*(operand.terms for operand in operands))
        return sorted(needed - {ONE})

    def parameters_behind(self, formulas: list[Wire]) -> list[str]:
        needed = self.behind(formulas)
        return [name for k, name in enumerate(self.parameters, 1) if k in needed]


class Symbol(NDArrayOperatorsMixin):
    """A formula of parameters. To ask for one of its values raises `Disagreement`."""

    dtype = float

    def __init__(self, symbols: Symbols, formula: Wire) -> None:
        self.symbols, self.formula = symbols, formula

    def item(self, _: int) -> float:
        return value_of(self.formula, self.symbols.values)

    def __getitem__(self, _: Any) -> NoReturn:
        raise Disagreement(self)  # type: ignore[arg-type]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Any:
        name, symbols = ufunc.__name__, self.symbols
        operands = [x.formula if isinstance(x, Symbol) else as_wire(x) for x in inputs]
        a, b = operands[0], operands[-1]
        match name:
            case "equal" | "not_equal":  # by chance alone, so a gain of 0 keeps its terms
                return np.array([(a.terms == b.terms) == (name == "equal")])
            case "isfinite" | "isinf" | "isnan":
                return ufunc([self.item(0)])
            case _ if name in RELATIONS:
                left, right = value_of(a, symbols.values), value_of(b, symbols.values)
                holds, relation = ufunc(left, right), RELATIONS[name]
                if np.isfinite([left, right]).all() and (a - b).constant is None:
                    symbols.conditions.append((a, relation if holds else _OPPOSITES[relation], b))
                return np.array([holds])
            case "add" | "subtract":
                formula = a + b if name == "add" else a - b
            case "negative":
                formula = -a
            case "multiply" if a.constant is not None:
                formula = b * a.constant
            case "multiply" | "divide" if b.constant is not None:
                formula = a * float(ufunc(1.0, b.constant))
            case _ if name in _FUNCTIONS:
                formula = symbols.applied(name, *operands)
            case _:
                self[0]
        return Symbol(symbols, formula)


def formula_of(number: Any) -> Wire:
    symbol: Any = number.values if type(number) is Varied else None
    return symbol.formula if isinstance(symbol, Symbol) else as_wire(present(number))


def present(number: Any) -> Any:
    """A symbol's present value. Anything else stays as it is."""
    is_symbol = type(number) is Varied and isinstance(number.values, Symbol)
    return number.values.item(0) if is_symbol else number


def present_wire(wire: Wire) -> Wire:
    return Wire({variable: present(weight) for variable, weight in wire.terms.items()})


def present_primitive(primitive: Any) -> Any:
    if not is_dataclass(primitive) or isinstance(primitive, type):
        return primitive
    values = {field.name: getattr(primitive, field.name) for field in fields(primitive)}
    return replace(primitive, **{name: present(value) for name, value in values.items()})


def present_system(system: System) -> System:
    """The system's equations in plain numbers, with no signals."""
    states = [
        state._replace(rate=present_wire(state.rate), initial=present(state.initial))
        for state in system.states
    ]
    channels = [
        channel._replace(
            primitive=present_primitive(channel.primitive),
            arguments=tuple(map(present_wire, channel.arguments)),
        )
        for channel in system.channels
    ]
    return System(system.size, states, channels, {})
