"""Continuous linear blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deadtime.model import (
    MAX_ORDER,
    Block,
    Bus,
    LinearBlock,
    Matrices,
    Netlist,
    Polynomial,
    Ratio,
    RationalBlock,
    Rows,
    Wire,
    as_wire,
    combine,
    require_width,
)
from deadtime.model.primitives import Clamp, Latch


def check_ratio(block: Block) -> None:
    """Store a block's `num` and `den` without leading zeros, and require them to be proper."""
    num, den = (_without_leading_zeros(block.checked_array(p, 1).tolist()) for p in ("num", "den"))
    if den == (0.0,):
        raise block.refuse("den is all zeros. Give at least one coefficient that is not zero.")
    if len(num) > len(den):
        raise block.refuse(
            f"it is improper: num has degree {len(num) - 1} and den {len(den) - 1}. Add a filter "
            "pole to den; coefficients run from the highest power down."
        )
    if len(den) > MAX_ORDER:
        raise block.refuse(f"den has degree {len(den) - 1}. The limit is {MAX_ORDER}.")
    block.store("num", num)
    block.store("den", den)


def _without_leading_zeros(values: list[float]) -> Polynomial:
    return tuple(next((values[k:] for k, value in enumerate(values) if value), [0.0]))


@dataclass(frozen=True)
class _Started(RationalBlock):
    """One ratio, which has rested at the output `initial` before the run."""

    initial: float = field(default=0.0, kw_only=True)

    def check_initial(self) -> None:
        self.check_numbers("initial")
        ((num, _),) = self.factors()
        if self.initial and not num[-1]:
            raise self.refuse(
                f"initial is {self.initial:g}, but its steady gain is 0, so it rests at 0 alone. "
                "Leave initial out, or give a StateSpace its initial state."
            )

    def lower(self, net: Netlist, u: Wire) -> Wire:
        if not self.initial:
            return super().lower(net, u)
        ((num, den),) = self.factors()
        return super().lower(net, u - self.initial * den[-1] / num[-1]) + self.initial


@dataclass(frozen=True)
class TransferFunction(_Started):
    """Y = num(s)/den(s) e^(−s × delay) U.

    Coefficients run from the highest power of s down, and num's degree is at most den's.
    The delay is in seconds. Before the run, the block has rested at the output `initial`.
    """

    num: Any
    den: Any
    delay: float = 0.0

    def __post_init__(self) -> None:
        check_ratio(self)
        self.check_numbers("delay", at_least=0)
        self.check_initial()

    def factors(self) -> list[Ratio]:
        return [(self.num, self.den)]

    @property
    def dead_time(self) -> float:
        return self.delay


@dataclass(frozen=True)
class FOPDT(_Started):
    """Y = gain e^(−s × delay)/(lag s + 1) U, with lag ≥ 0 and delay ≥ 0 in seconds.

    Before the run, the block has rested at the output `initial`, under the input initial/gain.
    """

    gain: float
    lag: float
    delay: float = 0.0

    def __post_init__(self) -> None:
        self.check_numbers("gain")
        self.check_numbers("lag", "delay", at_least=0)
        self.check_initial()

    def factors(self) -> list[Ratio]:
        return [((self.gain,), (self.lag, 1.0) if self.lag else (1.0,))]

    @property
    def dead_time(self) -> float:
        return self.delay


@dataclass(frozen=True)
class LeadLag(_Started):
    """Y = gain (lead s + 1) e^(−s × delay)/(lag s + 1) U, with lag > 0 and delay ≥ 0 in seconds.

    Before the run, the block has rested at the output `initial`, under the input initial/gain.
    """

    gain: float
    lead: float
    lag: float
    delay: float = 0.0

    def __post_init__(self) -> None:
        self.check_numbers("gain", "lead")
        self.check_numbers("lag", above=0)
        self.check_numbers("delay", at_least=0)
        self.check_initial()

    def factors(self) -> list[Ratio]:
        slope = self.gain * self.lead
        return [((slope, self.gain) if slope else (self.gain,), (self.lag, 1.0))]

    @property
    def dead_time(self) -> float:
        return self.delay


@dataclass(frozen=True)
class Derivative(RationalBlock):
    """Y = gain s/(lag s + 1) U: the input's rate per second, filtered with lag > 0 in seconds.

    `history` is the input before the run. An input that starts elsewhere gives a kick.
    """

    lag: float
    gain: float = 1.0
    history: float = 0.0

    def __post_init__(self) -> None:
        self.check_numbers("lag", above=0)
        self.check_numbers("gain", "history")

    def factors(self) -> list[Ratio]:
        return [((self.gain, 0.0), (self.lag, 1.0))]

    def lower(self, net: Netlist, u: Wire) -> Wire:
        return super().lower(net, u - self.history)


@dataclass(frozen=True)
class MatrixBlock(Block):
    """What continuous and discrete state-space blocks share."""

    a: Any
    b: Any
    c: Any
    d: Any = 0.0

    arity = (1, math.inf)
    elementwise = False

    def check_matrices(self, initial: Any) -> None:
        a, b, c, d = (self.checked_array(parameter, 2) for parameter in "abcd")
        order = len(a)
        if np.ndim(self.b) == 1 and b.size == order:
            b = b.T
        if np.ndim(self.d) == 0 and not self.d:
            d = np.zeros((len(c), b.shape[1]))
        wanted = [(order, order), (order, b.shape[1]), (len(c), order), (len(c), b.shape[1])]
        if [m.shape for m in (a, b, c, d)] != wanted or not 0 < order <= MAX_ORDER:
            raise self.refuse(
                f"a, b, c and d have shapes {a.shape}, {b.shape}, {c.shape} and {d.shape}. Give "
                f"(n, n), (n, inputs), (outputs, n) and (outputs, inputs), n up to {MAX_ORDER}."
            )
        for parameter, matrix in zip("abcd", (a, b, c, d), strict=True):
            self.store(parameter, tuple(map(tuple, matrix.tolist())))
        if initial is not None:
            start = self.checked_array("initial", 1)
            if len(start) != order:
                raise self.refuse(f"initial has {len(start)} values. Give one per state: {order}.")
            self.store("initial", tuple(start.tolist()))

    def matrices_for(self, net: Netlist, inputs: Bus) -> tuple[Rows, Rows, Rows, Rows]:
        require_width(net, inputs, len(self.d[0]))
        return self.a, self.b, self.c, self.d

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.d), len(self.d[0])

    @property
    def width(self) -> int:
        return len(self.c)

    def describe(self) -> str:
        return f"{len(self.a)} states, {len(self.d[0])} in, {self.width} out"


@dataclass(frozen=True)
class StateSpace(MatrixBlock, LinearBlock):
    """x' = a x + b u(t − delay), y = c x + d u(t − delay), from x = initial (0 by default).

    It takes one vector or several signals, and gives a vector if c has several rows.
    """

    initial: Any = None
    delay: float = 0.0

    def __post_init__(self) -> None:
        self.check_matrices(self.initial)
        self.check_numbers("delay", at_least=0)

    def realization(self) -> Matrices:
        return np.array(self.a), np.array(self.b), np.array(self.c), np.array(self.d)

    @property
    def dead_time(self) -> float:
        return self.delay

    def lower(self, net: Netlist, *inputs: Wire) -> Any:
        delayed = [net.delay(u, self.delay) for u in inputs]
        return net.state_space(self.matrices_for(net, inputs), delayed, self.initial)


@dataclass(frozen=True)
class MatrixGain(Block):
    """y = matrix × u, for a vector u."""

    matrix: Any
    arity = (1, math.inf)
    elementwise = False

    def __post_init__(self) -> None:
        self.store("matrix", tuple(map(tuple, self.checked_array("matrix", 2).tolist())))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.matrix), len(self.matrix[0])

    @property
    def width(self) -> int:
        return len(self.matrix)

    def lower(self, net: Netlist, *inputs: Wire) -> Sequence[Wire]:
        require_width(net, inputs, len(self.matrix[0]))
        return [combine(zip(row, inputs, strict=True)) for row in self.matrix]


@dataclass(frozen=True)
class Integrator(Block):
    """y' = gain × u from y = initial, stopping at `limits` = (low, high) if given.

    With the input `reset=`, y returns to `initial` each time that signal rises above 0.
    """

    gain: float = 1.0
    initial: float = 0.0
    limits: tuple[float, float] | None = None
    ports = ("reset",)

    def __post_init__(self) -> None:
        self.check_numbers("gain", "initial")
        if self.limits is not None:
            low, high = self.checked_limits(self.limits)
            self.store("limits", (low, high))
            if not low <= self.initial <= high:
                raise self.refuse(f"initial is {self.initial:g}. Give a value within the limits.")

    def lower(self, net: Netlist, u: Wire, reset: Wire | None = None) -> Wire:
        x = net.state(self.initial)
        shift = as_wire(0.0)
        if reset is not None:
            shift = self.initial - net.channel(Latch(self.initial), net.select(-reset, 0.0, 1.0), x)
        rate = u * self.gain
        if self.limits is not None:
            rate = net.channel(Clamp(*self.limits), rate, x + shift, shift)
        net.drive(x, rate)
        return x + shift
