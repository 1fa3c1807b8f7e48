"""Blocks made from the user's own Python functions."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array
from deadtime.blocks.discrete import clock_of
from deadtime.blocks.linear import MAX_ORDER
from deadtime.model import Block, Bus, Netlist, Wire, keywords, lower_function
from deadtime.model.primitives import Previous


@dataclass(frozen=True)
class _PythonBlock(Block):
    parameters: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)

    arity = (0, math.inf)
    elementwise = False

    def check_parameters(self, function: Callable[..., Any]) -> None:
        if not isinstance(self.parameters, Mapping):
            raise self.refuse(
                f"parameters is {self.parameters!r:.60}. Give a dict such as {{'ua': 4.0}}."
            )
        for name in self.parameters:
            if not (isinstance(name, str) and name.isidentifier()) or name in vars(self):
                raise self.refuse(
                    f"{name!r} cannot name a parameter. Give a Python name that is none of the "
                    "block's own arguments."
                )
        if self.parameters:
            try:
                inspect.signature(function).bind_partial(**self.parameters)
            except TypeError as error:
                raise self.refuse(
                    f"its function {error}. Give it an argument for each of the parameters."
                ) from None
            except ValueError:  # a compiled function has no signature to check
                pass
        named = self.parameters.items()
        self.store("parameters", {name: self.checked_values(name, v) for name, v in named})

    def checked_values(self, name: str, given: Any) -> Any:
        """A float, or a tuple of them for a list."""
        if isinstance(given, Real) or not (isinstance(given, list | tuple) or np.ndim(given)):
            return self.checked_number(name, given)
        return tuple([self.checked_number(f"{name}[{k}]", x) for k, x in enumerate(given)])

    def parameter_values(self) -> dict[str, Any]:
        return super().parameter_values() | dict(self.parameters)

    def with_parameters(self, changes: dict[str, Any]) -> Self:
        own = self.whole_changes(changes)
        named = {name: own.pop(name) for name in self.parameters if name in own}
        return replace(self, **own | {"parameters": own.get("parameters", self.parameters) | named})

    def check_callable(self, parameter: str) -> None:
        if not callable(getattr(self, parameter)):
            raise self.refuse(f"{parameter} is {getattr(self, parameter)!r:.60}. Give a function.")

    def describe(self) -> str:
        names = (getattr(value, "__name__", "") for value in vars(self).values() if callable(value))
        return next(names, "").replace("<lambda>", "")


@dataclass(frozen=True)
class Function(_PythonBlock):
    """y = function(u1, u2, ...), with one number for each element of the inputs.

    It returns `outputs` numbers, and must keep no state: it is called at any times, in any order.
    A function of arithmetic, comparisons and NumPy's math functions runs at compiled speed.

    `parameters` maps names to numbers or lists of them. The function gets them by keyword, as
    floats or arrays, and "block.name" then reaches each one as it does any block's parameter.
    """

    function: Callable[..., Any]
    outputs: int = 1

    def __post_init__(self) -> None:
        self.check_callable("function")
        self.check_parameters(self.function)
        self.check_count("outputs", 1, MAX_ORDER)

    @property
    def width(self) -> int:
        return self.outputs

    def lower(self, net: Netlist, *inputs: Wire) -> Bus:
        return lower_function(net, self.function, inputs, self.outputs, self.parameters)


@dataclass(frozen=True)
class ODE(_PythonBlock):
    """x' = rate(x, u1, u2, ...) per second, from x = initial. The output is x.

    x is a number if `initial` is one, else an array. For the time, wire in `Time()`. What holds
    for a `Function` holds for `rate` and its `parameters`.
    """

    rate: Callable[..., Any]
    initial: Any = 0.0

    def __post_init__(self) -> None:
        self.check_callable("rate")
        self.check_parameters(self.rate)
        self.store("initial", self.checked_values("initial", self.initial))

    @property
    def width(self) -> int:
        return len(self.initial) if isinstance(self.initial, tuple) else 1

    def lower(self, net: Netlist, *inputs: Wire) -> Bus:
        order = self.width
        is_vector = isinstance(self.initial, tuple)
        states = tuple(map(net.state, self.initial if is_vector else [self.initial]))

        def vector_rate(*values: Any, **parameters: Any) -> Any:
            return self.rate(np.array(values[:order]), *values[order:], **parameters)

        rate = vector_rate if is_vector else self.rate
        rates = lower_function(net, rate, (*states, *inputs), order, self.parameters)
        for state, wire in zip(states, rates, strict=True):
            net.drive(state, wire)
        return states


@dataclass(frozen=True)
class Sampled(_PythonBlock):
    """state, y = update(state, u1, u2, ...), called exactly once at each tick.

    Ticks are at offset + k × period seconds. y is `outputs` numbers, held until the next tick and
    0 before the first. `update` may be any Python; each run starts from its own copy of `state`.
    For start="steady", `at_rest(u1, u2, ...)` gives the (state, y) that constant inputs lead to.

    A block with no feedthrough gives `output`. At each tick, y = output(state), and then
    state = update(state, u1, u2, ...). So it closes no algebraic loop. Before the first tick, y is
    the output of the initial state.

    `update` and `at_rest` get `parameters` by keyword, as a `Function` does.
    """

    update: Callable[..., tuple[Any, Any]]
    period: float
    state: Any = None
    outputs: int = 1
    offset: float = 0.0
    at_rest: Callable[..., tuple[Any, Any]] | None = None
    output: Callable[[Any], Any] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.check_callable("update")
        self.check_parameters(self.update)
        if self.output is not None:
            self.check_callable("output")
        self.check_count("outputs", 1, MAX_ORDER)
        clock_of(self)

    @property
    def width(self) -> int:
        return self.outputs

    def lower(self, net: Netlist, *inputs: Wire) -> Sequence[Wire]:
        stepper = _Updater if self.at_rest is None else _RestingUpdater
        clock = clock_of(self)
        results = net.sampled(partial(stepper, self), inputs, clock, self.outputs)
        if self.output is None:
            return results
        # The results are those of the next state, and so are put out at the next tick.
        pairs = zip(self._first_outputs(self.output), results, strict=True)
        return [net.channel(Previous(clock, first), wire) for first, wire in pairs]

    def _first_outputs(self, output: Callable[[Any], Any]) -> list[float]:
        given = output(copy.deepcopy(self.state))
        values = np.ravel(given)
        if values.size != self.outputs or values.dtype.kind not in "biuf":
            raise self.refuse(f"output returned {given!r:.60}. Return {self.outputs} number(s).")
        return [float(value) for value in values]


class _Updater:
    def __init__(self, block: Sampled) -> None:
        self.block: Any = block
        self.state = copy.deepcopy(block.state)
        self.parameters = keywords(block.parameters)

    def take_over(self, old: Any) -> None:
        """When a running simulation changes the named parameters, the state goes on."""
        before = getattr(old, "block", None)
        if isinstance(before, Sampled) and before.parameters != self.block.parameters:
            self.state = old.state if before.update is self.block.update else self.state

    def step(self, t: float, inputs: Array) -> ArrayLike:
        result = self.block.update(self.state, *inputs.tolist(), **self.parameters)
        if self.block.output is not None:
            result = result, self.block.output(result)
        return self._keep_state(result)

    def _keep_state(self, result: Any) -> Any:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise self.block.refuse(f"it returned {result!r:.60}. Return the pair (state, output).")
        self.state = result[0]
        return result[1]


class _RestingUpdater(_Updater):
    def equilibrium(self, inputs: Array) -> ArrayLike:
        return self._keep_state(self.block.at_rest(*inputs.tolist(), **self.parameters))
