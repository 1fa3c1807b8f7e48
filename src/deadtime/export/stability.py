"""Refusing a period at which a loop inside the controller would no longer settle.

A block's own poles stay stable at any period. A loop that is closed through a held input, as
anti-windup and tracking are, needs a period that is short against it.
"""

import numpy as np

from deadtime.export.discretization import Group
from deadtime.export.rewriting import refusal
from deadtime.export.symbols import present, present_system, present_wire
from deadtime.graph import components
from deadtime.model import System, Wire, combine
from deadtime.model import primitives as p

_MARGIN = 1e-9


def require_stable(system: System, groups: list[Group], period: float) -> None:
    """Checked with all limits clear, and with all reached. Smooth functions are left out."""
    system = present_system(system)
    owners = {state.variable: state.owner for state in system.states}
    ramps, whole, early = (dict[int, Wire]() for _ in range(3))
    for group in groups:
        members = [state.variable for state in group.states]
        for k, x in enumerate(members):
            ramps[x] = present_wire(group.ramps[k])
            whole[x], early[x] = (
                Wire(dict(zip(members, map(present, rows[k]), strict=True)))
                for rows in (group.whole, group.early)
            )
    for limited in (False, True):
        slopes = _slopes(system, limited)
        rates = {state.variable: _through(state.rate, slopes) for state in system.states}
        moves = {x: _through(ramp, slopes) for x, ramp in ramps.items()}
        for loop in components({x: rate.terms for x, rate in rates.items()}):
            a, r, first, second = (
                np.array([[rows[x].terms.get(v, 0.0) for v in loop] for x in loop])
                for rows in (rates, moves, whole, early)
            )
            poles = np.linalg.eigvals(a) * period
            changes = np.linalg.eigvals(first @ a @ np.linalg.pinv(np.eye(len(a)) - second @ r))
            settled = ((poles.real < -_MARGIN) | (abs(poles) < _MARGIN)).all()
            if settled and ((abs(1 + changes) > 1 - _MARGIN) & (abs(changes) > 1e-6)).any():
                fastest = abs(poles).max() / period
                raise refusal(
                    owners[min(loop)],
                    f"a loop through it acts at {fastest:.3g} rad/s, and would not settle at a "
                    f"period of {period:g} s. Give a period under {1 / fastest:.3g} s, or slow the "
                    "loop, as with a lower tracking_gain or back_calculation.",
                )


def _slopes(system: System, limited: bool) -> dict[int, Wire]:
    """How each variable moves at once with the states."""
    slopes = {state.variable: Wire({state.variable: 1.0}) for state in system.states}
    for primitive, arguments, outputs, _ in system.channels:
        if isinstance(primitive, p.Select):
            arguments = tuple(wire for wire in arguments[1:] if wire.constant is None)
        passing = p.Excess if limited else p.Saturate | p.Slew
        if arguments and isinstance(primitive, passing | p.Select | p.Clamp | p.Tracking):
            slopes[outputs[0]] = _through(arguments[0], slopes)
    return slopes


def _through(wire: Wire, slopes: dict[int, Wire]) -> Wire:
    return combine((weight, slopes[v]) for v, weight in wire.terms.items() if v in slopes)
