"""Turning a user's function into primitives, so that the engine need not call Python.

The function is called on stand-ins, once for each path through it. Each comparison becomes a
switch. If it asks for more than a stand-in can tell, it stays a Python function.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from deadtime.model.formula import Formula, StandIn
from deadtime.model.netlist import Netlist
from deadtime.model.operators import Math
from deadtime.model.primitives import FUNCTIONS, PythonFunction
from deadtime.model.varied import Disagreement, Varied
from deadtime.model.wire import Bus, Wire, as_wire

_TRIAL_SIZES = 0.61, 7.3, 431.0, -2.9  # unremarkable, and within most functions' domains


def lower_function(
    net: Netlist,
    function: Callable[..., Any],
    inputs: Bus,
    outputs: int,
    parameters: Mapping[str, Any] | None = None,
) -> Bus:
    """The wires of function(*inputs, **parameters): primitives for a formula, else Python.

    A parameter is a number, or a tuple of them that the function gets as an array.
    """
    named, count = dict(parameters or {}), len(inputs)
    numbers = [x for value in named.values() for x in (value if type(value) is tuple else [value])]
    varied: list[Any] = [number for number in numbers if type(number) is Varied]

    def with_varied(*values: Any) -> Any:
        """What differs between a sweep's cases is traced as further inputs."""
        rest = iter(values[count:])
        filled = keywords(named, lambda number: next(rest) if type(number) is Varied else number)
        return function(*values[:count], **filled)

    if varied:
        if wires := _traced(net, with_varied, (*inputs, *map(as_wire, varied)), outputs):
            return wires
        raise Disagreement(varied[0].values)  # with plain numbers it may still be a formula
    bound = partial(function, **keywords(named)) if named else function
    wires = _traced(net, bound, inputs, outputs)
    return wires or net.channels(PythonFunction(bound, outputs), inputs, outputs)


def keywords(
    parameters: Mapping[str, Any], fill: Callable[[Any], Any] = lambda number: number
) -> dict[str, Any]:
    """The parameters as a user's function gets them."""
    return {
        name: np.array([*map(fill, value)]) if type(value) is tuple else fill(value)
        for name, value in parameters.items()
    }


def _traced(net: Netlist, function: Callable[..., Any], inputs: Bus, outputs: int) -> Bus | None:
    formula = Formula()
    stand_ins = [StandIn(formula, formula.number("input", k)) for k in range(len(inputs))]
    try:
        results = _follow(formula, lambda: function(*stand_ins), {})
    except Exception:  # a real fault shows again, with its traceback, when it gets numbers
        results = []
    if formula.refused or len(results) != outputs or _differs(formula, results, function, inputs):
        return None
    return _lower(net, formula, results, inputs)


def _follow(formula: Formula, call: Callable[[], Any], known: dict[int, bool]) -> list[int]:
    """The results over all paths that start with the `known` answers."""
    path = dict(known)
    results = formula.trace(call, path)
    while len(path) > len(known):
        condition, _ = path.popitem()
        otherwise = _follow(formula, call, path | {condition: False})
        results = [
            yes if yes == no else formula.number("select", condition, yes, no)
            for yes, no in zip(results, otherwise, strict=True)
        ]
    return results


def _differs(formula: Formula, results: list[int], function: Any, inputs: Bus) -> bool:
    """Try both on real numbers, which finds a function that is random or looks at types."""
    trials = np.outer(1 + np.arange(len(inputs)) / (len(inputs) + np.pi), _TRIAL_SIZES)
    values: list[Any] = []
    with np.errstate(all="ignore"):
        for name, *operands in formula.operations:
            if name in ("input", "constant"):
                values.append(trials[operands[0]] if name == "input" else operands[0])
            elif name == "select":
                condition, yes, no = (values[k] for k in operands)
                values.append(np.where(condition >= 0, yes, no))
            else:
                values.append(getattr(np, name)(*(values[k] for k in operands)))
        expected = np.array([np.broadcast_to(values[k], len(_TRIAL_SIZES)) for k in results])
        for arguments, traced in zip(trials.T.tolist(), expected.T, strict=True):
            try:
                if (np.abs(np.ravel(function(*arguments)) - traced) > 1e-9 * np.abs(traced)).any():
                    return True
            except Exception:
                if np.isfinite(traced).all():
                    return True
    return False


def _lower(net: Netlist, formula: Formula, results: list[int], inputs: Bus) -> Bus:
    needed = set(results)
    for (name, *operands), number in reversed(formula.operations.items()):
        if number in needed and name not in ("input", "constant"):
            needed.update(operands)
    wires: dict[int, Wire] = {}
    for operation, number in formula.operations.items():
        match operation:
            case _ if number not in needed:
                pass
            case "input", k:
                wires[number] = inputs[k]
            case "constant", value:
                wires[number] = as_wire(value)
            case "add", a, b:
                wires[number] = wires[a] + wires[b]
            case "subtract", a, b:
                wires[number] = wires[a] - wires[b]
            case "negative", a:
                wires[number] = -wires[a]
            case "select", condition, a, b:
                wires[number] = net.select(wires[condition], wires[a], wires[b])
            case name, *operands:
                wires[number] = _applied(net, name, [wires[k] for k in operands])
    return tuple(wires[number] for number in results)


def _applied(net: Netlist, name: str, operands: list[Wire]) -> Wire:
    """A function of constants is computed now, so that what it multiplies stays linear."""
    constants = [wire.constant for wire in operands]
    if name in FUNCTIONS and all(constant is not None for constant in constants):
        with np.errstate(all="ignore"):
            value = getattr(np, name)(*constants)
        if np.isfinite(value):
            return as_wire(value)
    if name == "power" and type(constants[1]) is float and constants[1] in (3, 4):
        square = net.multiply(operands[0], operands[0])  # far quicker, as for radiation
        return net.multiply(square, square if constants[1] == 4 else operands[0])
    return Math(name).lower(net, *operands)
