"""The base of every block."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from deadtime.arrays import Array
from deadtime.checks import as_number, suggestion
from deadtime.errors import DiagramError
from deadtime.model.netlist import Netlist
from deadtime.model.varied import Varied, as_float
from deadtime.model.wire import Bus, Wire

if TYPE_CHECKING:
    from deadtime.model.signal import Operand, Signal

Matrices = tuple[Array, Array, Array, Array]
_ELEMENT = re.compile(r"(.+)\[([0-9]{1,9})\]")


class WidthError(DiagramError):
    """A block was given a vector of the wrong width."""


def require_width(net: Netlist, inputs: Bus, width: int) -> None:
    if len(inputs) != width:
        raise WidthError(
            f"{net.owner} takes {width} input(s) but gets {len(inputs)}. Give a vector of that "
            "width, or that many signals."
        )


def _operator(symbol: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Block, other: Any) -> Any:
        from deadtime.model.algebra import operate  # its results are blocks

        return operate(symbol, other, self) if reflected else operate(symbol, self, other)

    return method


@dataclass(frozen=True)
class Block:
    """An immutable value that maps signals to a signal when called.

    A subclass is a frozen dataclass that checks its parameters in `__post_init__` and writes its
    equations in `lower`. Arithmetic on linear blocks is that of their transfer functions.
    """

    name: str | None = field(default=None, kw_only=True)

    arity: ClassVar[tuple[int, float]] = (1, 1)
    """The fewest and the most positional inputs."""
    ports: ClassVar[tuple[str, ...]] = ()
    """Optional inputs, given by keyword."""
    elementwise: ClassVar[bool] = True
    """Whether a vector passes through one copy of the block per element. If not, `lower` gets
    the elements of all inputs in a row."""

    def __call__(self, *inputs: Operand, **ports: Operand) -> Signal:
        from deadtime.model.signal import apply  # signals are made of blocks

        return apply(self, inputs, ports)

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __matmul__, __rmatmul__ = __mul__, __rmul__

    def __neg__(self) -> Any:
        return -1.0 * self

    def __pos__(self) -> Any:
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        from deadtime.model.algebra import operate_as_numpy

        return operate_as_numpy(ufunc, inputs) if method == "__call__" else NotImplemented

    def lower(self, net: Netlist, *inputs: Any, **ports: Any) -> Wire | Sequence[Wire]:
        """Write the block's equations into `net`: input wires in, output wires out."""
        raise NotImplementedError

    def connect(self, net: Netlist, inputs: list[Bus], ports: tuple[str, ...]) -> Bus:
        """Lower the block for whole signals. The last inputs are those that `ports` names."""
        if not ports and len(inputs) == 1 and len(inputs[0]) == 1:  # by far the commonest
            result = self.lower(net, inputs[0][0])
            return (result,) if isinstance(result, Wire) else tuple(result)
        if not self.elementwise:
            rows = [[wire for bus in inputs for wire in bus]]
        else:
            width = max(map(len, inputs), default=1)
            if width > 1 and any(len(bus) not in (1, width) for bus in inputs):
                raise WidthError(
                    f"{net.owner} gets vectors of widths {[len(bus) for bus in inputs]}. Give it "
                    "vectors of one width, or scalars."
                )
            rows = [[bus[k % len(bus)] for bus in inputs] for k in range(width)]
        outputs: list[Wire] = []
        for row in rows:
            split = len(row) - len(ports)
            result = self.lower(net, *row[:split], **dict(zip(ports, row[split:], strict=True)))
            outputs.extend((result,) if isinstance(result, Wire) else result)
        return tuple(outputs)

    @property
    def width(self) -> int | None:
        """The number of outputs, where the parameters alone fix it."""
        return None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of outputs and of inputs, as a transfer matrix has them."""
        return self.width or 1, 1

    @property
    def output_names(self) -> tuple[str, ...]:
        return ()

    @property
    def label(self) -> str:
        """The block as messages name it."""
        kind = type(self).__name__
        return kind if self.name is None else f"{kind} {self.name!r}"

    def with_parameters(self, changes: dict[str, Any]) -> Self:
        """A copy with other values for some parameters, or for elements such as "initial[1]"."""
        return replace(self, **self.whole_changes(changes))

    def parameter_values(self) -> dict[str, Any]:
        """Each parameter by name."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "name"}

    def parameter(self, name: str) -> Any:
        """The value of a parameter, or of one element."""
        return self._look_up(name, self.parameter_values())

    def _look_up(self, name: str, values: dict[str, Any]) -> Any:
        if name in values:
            return values[name]
        if not (element := _ELEMENT.fullmatch(name)):
            hint = suggestion("parameter", name, self.parameter_values())
            raise DiagramError(f"{self.label} has no parameter {name!r}. {hint}")
        whole, index = self._look_up(element[1], values), int(element[2])
        if not isinstance(whole, list | tuple | np.ndarray) or index >= len(whole):
            raise DiagramError(
                f"{self.label} has no parameter {name!r}: {element[1]} is {whole!r:.60}. Only a "
                "list has elements, and they count from 0."
            )
        return whole[index]

    def whole_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The changed parameters, with each changed element put into its list."""
        present, whole = self.parameter_values(), dict[str, Any]()
        for name in sorted(changes, key=len):  # a list before its elements
            value = changes[name]
            self._look_up(name, present)
            while element := _ELEMENT.fullmatch(name):
                name, index = element[1], int(element[2])
                elements = list(self._look_up(name, present))
                elements[index] = value
                value = tuple(elements)
            present[name] = whole[name] = value
        return whole

    def renamed(self, name: str | None) -> Self:
        return replace(self, name=name)

    def describe(self) -> str:
        """The parameters that differ from their defaults, as short text."""
        return ", ".join(
            f"{f.name}={value:.6g}" if isinstance(value, float) else f"{f.name}={value!r}"
            for f in fields(self)
            if f.repr and f.name != "name"
            for value in [getattr(self, f.name)]
            if f.default is MISSING or not np.array_equal(value, f.default)
        )

    def refuse(self, problem: str) -> DiagramError:
        return DiagramError(f"{self.label}: {problem}")

    def store(self, parameter: str, value: object) -> None:
        """Put a parameter into its normal form, from `__post_init__`."""
        object.__setattr__(self, parameter, value)

    def check_numbers(
        self, *parameters: str, at_least: float = -math.inf, above: float = -math.inf
    ) -> None:
        """Require each parameter to be a finite number within the bounds, and make it a float."""
        for parameter in parameters:
            given = getattr(self, parameter)
            value = self.checked_number(parameter, given)
            if value < at_least or value <= above:
                bound = f"of at least {at_least:g}" if value < at_least else f"above {above:g}"
                raise self.refuse(f"{parameter} is {value:g}. Give a number {bound}.")
            if value is not given:
                self.store(parameter, value)

    def checked_number(self, parameter: str, given: Any) -> float:
        value = given if type(given) is float else _number(given)
        if not abs(value) < math.inf:
            raise self.refuse(f"{parameter} is {given!r}. Give a finite number.")
        return value

    def check_count(self, parameter: str, least: int, most: float) -> None:
        given = getattr(self, parameter)
        value = as_number(given)
        if not (least <= value <= most and value.is_integer()):
            raise self.refuse(
                f"{parameter} is {given!r}. Give a whole number from {least} to {most:,}."
            )
        self.store(parameter, int(given))

    def check_choice(self, parameter: str, *choices: str) -> None:
        given = getattr(self, parameter)
        if given not in choices:
            raise self.refuse(f"{parameter} is {given!r}. {suggestion('choice', given, choices)}")

    def checked_limits(self, limits: Any) -> tuple[float, float]:
        """(low, high) as floats, with None for no limit on that side."""
        try:
            low, high = limits
        except TypeError, ValueError:
            raise self.refuse(f"the limits are {limits!r}. Give a pair (low, high).") from None
        low = -math.inf if low is None else _number(low)
        high = math.inf if high is None else _number(high)
        if not low < high:
            raise self.refuse(f"the limits are {limits!r}. Give two numbers, the lower first.")
        return low, high

    def checked_array(self, parameter: str, dimensions: int) -> Array:
        """A copy of the parameter as finite numbers with so many dimensions."""
        given = getattr(self, parameter)
        try:
            array = np.array(given, ndmin=dimensions).astype(float, casting="same_kind")
        except TypeError, ValueError:
            array = None
        if array is None or array.ndim != dimensions:
            shape = "list" if dimensions == 1 else "matrix"
            raise self.refuse(f"{parameter} is {given!r:.80}. Give a {shape} of real numbers.")
        if not np.isfinite(array).all():
            where = np.argwhere(~np.isfinite(array))[0]
            raise self.refuse(
                f"{parameter}{where.tolist()} is {array[tuple(where)]}. Give a finite number "
                "there, or leave that entry out."
            )
        return array

    def check_rising(self, parameter: str, values: Array, repeats: bool = False) -> None:
        steps = np.diff(values)
        wrong = np.flatnonzero(steps < 0 if repeats else steps <= 0)
        if wrong.size:
            k = wrong[0] + 1
            raise self.refuse(
                f"{parameter}[{k}] is {values[k]:g}, after {values[k - 1]:g}. Sort the entries so "
                f"that {parameter} rises."
            )


def _number(given: Any) -> Any:
    return as_float(given) if type(given) is Varied else as_number(given)


@dataclass(frozen=True)
class LinearBlock(Block):
    """A continuous block G(s) e^(−s × dead_time) with one input and one output.

    The delay acts on the input, so the block's states start from rest and stay there until the
    input arrives.
    """

    def realization(self) -> Matrices:
        """A, B, C and D of G(s), the part without the delay."""
        raise NotImplementedError

    @property
    def dead_time(self) -> float:
        return 0.0

    def lower(self, net: Netlist, u: Wire) -> Wire:
        return self.lower_without_delay(net, net.delay(u, self.dead_time))

    def lower_without_delay(self, net: Netlist, u: Wire) -> Wire:
        a, b, c, d = self.realization()
        return net.state_space((a.tolist(), b.tolist(), c.tolist(), d.tolist()), [u])[0]
