"""A `transfer` as one of python-control's models."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.analysis import (
    LinearSystem,
    Transfer,
    default_frequencies,
    discretize,
    on_its_clock,
    subdivided,
    transfer,
)
from deadtime.arrays import Array
from deadtime.checks import require
from deadtime.errors import AnalysisError
from deadtime.model import Block, Netlist, Wire, as_diagram

MAX_PADE_ORDER = 40
_TURN = 0.2
"""The most radians that the delays may turn between two default frequencies."""
_MOST_PHASE = 400
"""The default frequencies end where the delays have turned so many radians."""


def to_frd(model: Transfer | Block, omega: ArrayLike | None = None) -> Any:
    """The exact frequency response, as a `control.FrequencyResponseData`.

    Parameters
    ----------
    model
        A `transfer`, a `loop_transfer`, or a linear block with one input.
    omega
        Frequencies in rad/s. By default they cover the model's dynamics, closely enough to follow
        the phase.

    Returns
    -------
    control.FrequencyResponseData
        For a model that is discrete throughout, this is G(z), and `dt` is its period.

    Examples
    --------
    >>> import control
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.bridges import to_frd
    >>> print(f"{control.margin(to_frd(FOPDT(2, 5, 1)))[0]:.3f}")
    4.251
    """
    control, model = require("control"), _as_transfer(model)
    if _is_discrete(model.system):
        model = Transfer(on_its_clock(model.system), model.source, model.target)
    given = np.atleast_1d(_frequencies(model) if omega is None else omega)
    if given.dtype.kind not in "iuf" or given.ndim != 1 or not given.size or (given < 0).any():
        raise AnalysisError(f"omega is {omega!r:.60}. Give real frequencies from 0, in rad/s.")
    w = np.unique(given).astype(float)
    values = np.reshape(model(1j * w), (len(w), *model.shape))
    if not np.isfinite(values).all():
        pole = w[np.isfinite(values).all(axis=(1, 2)).argmin()]
        raise AnalysisError(f"The model has a pole at {pole:g} rad/s. Leave that frequency out.")
    # Not smooth=True: that spline runs on outside the data, and plots would show it as the model.
    title = f"{model.source} to {model.target}"
    return control.frd(
        np.moveaxis(values, 0, -1), w, model.system.period or 0, sysname=title, **_labels(model)
    )


def to_discrete(model: Transfer | Block, period: float) -> Any:
    """The exact model from inputs held for `period` seconds to outputs read at the ticks.

    Parameters
    ----------
    model
        A `transfer`, or a linear block with one input. Delays may be any part of a period; one
        inside a continuous loop has no finite discrete model, and is refused.
    period
        The sample time in seconds.

    Returns
    -------
    control.StateSpace
        A discrete model, with a state for each period of delay.

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.bridges import to_discrete
    >>> to_discrete(FOPDT(2, 5, 1), period=0.4).nstates
    4
    """
    control, model = require("control"), _as_transfer(model)
    system = discretize(model.system, period).absorbed()
    return control.ss(system.a, system.b, system.c, system.d, system.period, **_labels(model))


def to_pade(model: Transfer | Block, order: int) -> Any:
    """A `control.StateSpace` with the (order, order) Padé approximant in place of each delay.

    Parameters
    ----------
    model
        A continuous `transfer`, or a linear block with one input.
    order
        From 0, which drops the delays, to 40.

    Returns
    -------
    control.StateSpace
        A continuous model, with `order` states for each delay.

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.bridges import to_pade
    >>> to_pade(FOPDT(2, 5, 1), order=3).nstates
    4
    """
    from scipy.signal import besselap

    control, model = require("control"), _as_transfer(model)
    if not (isinstance(order, Integral) and 0 <= order <= MAX_PADE_ORDER):
        raise AnalysisError(f"order is {order!r}. Give a whole number from 0 to {MAX_PADE_ORDER}.")
    if model.system.period:
        raise AnalysisError("The model is discrete, so it has no continuous form. Use to_frd.")
    if model.system.clocked:
        raise AnalysisError(
            f"{model.system.owners[model.system.clocked[0]]} runs on a clock, so there is no "
            "continuous model. Use to_discrete or to_frd."
        )
    # The approximant's poles are a Bessel filter's. As all-pass stages it is well conditioned.
    poles = 2 * besselap(order, norm="delay")[1]

    def all_pass(net: Netlist, u: Wire, time: float) -> Wire:
        for pole in (poles[poles.imag >= 0] / time).tolist():
            size, root = abs(pole), math.sqrt(-pole.real * (4 if pole.imag else 2))
            pair = [[2 * pole.real, size], [-size, 0]], [[root], [0]], [[-root, 0]], [[1]]
            single = [[pole.real]], [[root]], [[root]], [[-1]]
            (u,) = net.state_space(pair if pole.imag else single, [u])
        return u

    system = model.system.without_delays(all_pass)
    return control.ss(system.a, system.b, system.c, system.d, 0, **_labels(model))


def _as_transfer(model: Transfer | Block) -> Transfer:
    if isinstance(model, Transfer):
        return model
    if not isinstance(model, Block):
        raise AnalysisError(
            f"A {type(model).__name__} cannot be converted. Give transfer(diagram, source, target) "
            "or a block with one input."
        )
    return transfer(as_diagram(model), "u", "y")


def _labels(model: Transfer) -> dict[str, list[str]]:
    """The signals' names, where python-control allows them."""
    sides = zip(("outputs", "inputs"), (model.target, model.source), model.shape, strict=True)
    return {
        side: names
        for side, text, count in sides
        if len(set(names := text.split(", "))) == len(names) == count and "." not in text
    }


def _is_discrete(system: LinearSystem) -> bool:
    """Whether a system has no continuous state, and samplers alone read its inputs."""
    unclocked = [row for k, row in enumerate(system.rows) if k not in system.clocked]
    reads_inputs = any(j >= len(system.rows) for row in (*unclocked, *system.outputs) for j in row)
    return bool(system.clocked) and not system.order and not reads_inputs


def _frequencies(model: Transfer) -> Array:
    """From two decades below the slowest pole or delay to one above the fastest."""
    (slowest, fastest), delay = model.span, model.system.total_delay
    if not delay:
        return default_frequencies(model, slowest / 100, 10 * fastest)
    high = min(10 * max(fastest, math.pi / delay), _MOST_PHASE / delay)
    return subdivided(default_frequencies(model, slowest / 100, high), _TURN / delay)
