"""Plants as the tuning rules see them, and the standard loop round one."""

import math
from typing import Any, NamedTuple

import numpy as np

from deadtime.analysis import margins
from deadtime.blocks import PID, RationalBlock
from deadtime.errors import AnalysisError
from deadtime.model import Block, Diagram

_REAL = 0.02
"""Rounding splits a repeated real root into complex ones, by up to this share of its size."""


class Lags(NamedTuple):
    """gain e^(−s × delay)/((first s + 1)(second s + 1)), or, where first is inf, the integrating
    plant gain e^(−s × delay)/(s (second s + 1)).
    """

    gain: float
    first: float
    second: float
    delay: float

    @property
    def slope(self) -> float:
        """The steepest rate of the first-order step response."""
        return self.gain if math.isinf(self.first) else self.gain / self.first


def as_block(plant: Any) -> Block:
    """The plant itself, or the block that a test found. A fit that explains nothing is refused."""
    if hasattr(plant, "check_usable"):
        plant.check_usable()
    block = plant if isinstance(plant, Block) else getattr(plant, "block", plant)
    if not isinstance(block, Block) or block.arity[0] != 1:
        raise AnalysisError(
            f"The plant is {plant!r:.60}. Give a block with one input, such as FOPDT, or a fit."
        )
    return block


def feedback_loop(plant: Any, pid: PID) -> Diagram:
    """u = pid(r, y) and y = plant(u + d), with the blocks named "pid" and "plant".

    Parameters
    ----------
    plant
        A block with one input, or a fit.
    pid
        The controller.

    Returns
    -------
    Diagram
        Its inputs are the setpoint r and the load d.

    Examples
    --------
    >>> from deadtime.blocks import FOPDT, PID
    >>> from deadtime.tuning import feedback_loop
    >>> feedback_loop(FOPDT(2, 10, 1), PID(2.5, 0.3)).signals
    ['r', 'd', 'u', 'y']
    """
    d = Diagram("feedback loop", inputs=["r", "d"])
    d["u"] = pid.renamed("pid")(d["r"], d["y"])
    d["y"] = as_block(plant).renamed("plant")(d["u"] + d["d"])
    return d


def ultimate_point(plant: Any, near: float) -> tuple[float, float]:
    """The gain nearest to `near` at which a P loop just oscillates, and the period."""
    found = margins(feedback_loop(plant, PID(near)), "u")
    if not 0 < found.gain_frequency < math.inf:
        raise AnalysisError(
            f"No gain makes a loop round {as_block(plant).label} oscillate. Include the real delay "
            "(at least half the sample time; a fit takes it as delay=)."
        )
    return near * found.gain, math.tau / found.gain_frequency


def reduced(plant: Any, order: int) -> Lags:
    """The plant with `order` lags, 1 or 2, by Skogestad's half rule.

    The largest lag left out goes half to the smallest one kept and half to the delay. Smaller
    lags and right-half-plane zeros go to the delay.
    """
    block = as_block(plant)

    def refuse(problem: str) -> AnalysisError:
        return AnalysisError(
            f"{block.label} {problem}, which the tuning rules do not cover. Give tune_pid the "
            "plant, or give the rule a fit_fopdt of its step response."
        )

    if not isinstance(block, RationalBlock):
        raise refuse("is not a transfer function")
    gain, delay = 1.0, block.dead_time
    lags: list[float] = []
    for num, den in block.factors():
        if not any(num):
            raise AnalysisError(f"{block.label} has a gain of 0. No controller can move it.")
        zeros, poles = np.roots(num), np.roots(den)
        if (zeros.real <= 0).any() or zeros.imag.any():
            raise refuse("has a lead or a complex zero")
        if (poles.real > 0).any() or (abs(poles.imag) > _REAL * abs(poles)).any():
            raise refuse("is unstable or oscillates")
        gain *= num[-1] / next(value for value in reversed(den) if value)
        delay += float((1 / zeros.real).sum())
        lags += [float((-1 / pole).real) if pole else math.inf for pole in poles]
    if lags.count(math.inf) > 1:
        raise refuse("has more than one integrator")
    lags = [*sorted(lags, reverse=True), 0.0, 0.0, 0.0]
    kept, half = [*lags[:order], 0.0], lags[order] / 2
    kept[order - 1] += half
    first, second = sorted(kept[:2], reverse=True)
    return Lags(gain, first, second, delay + half + sum(lags[order + 1 :]))
