"""A fit's response near its phase crossover, which decides a loop's margins, and its doubt."""

import numpy as np
from numpy.typing import NDArray

from deadtime.arrays import Array
from deadtime.identify.problem import Problem
from deadtime.identify.regression import Solution

_GAIN_MARGIN = 3.0  # a loop's gain typically crosses 1 this far below the phase crossover
_NUDGE = 1e-6


def response(problem: Problem, estimates: Array, w: Array) -> NDArray:
    """At the frequencies `w` in rad/s."""
    block = problem.block(estimates)
    ((num, den),) = block.factors()
    return np.polyval(num, 1j * w) / np.polyval(den, 1j * w) * np.exp(-1j * w * block.dead_time)


def band(fit: Solution[Problem]) -> Array:
    """Frequencies from a typical gain crossover up to where the phase falls through −180°.

    A controller that samples as the record does adds half a step of delay.
    """
    record = fit.problem.record
    w = np.geomspace(0.1 / record.span, np.pi, 400) / record.step
    block = fit.problem.block(np.r_[1.0, fit.estimates[1:]])
    ((num, den),) = block.factors()
    phase = np.angle(np.polyval(num, 1j * w)) - np.angle(np.polyval(den, 1j * w))
    phase -= w * (block.dead_time + record.step / 2)
    crossover = w[phase > -np.pi].max(initial=w[phase.argmax()])
    return crossover * np.geomspace(1 / _GAIN_MARGIN, 1, 8)


def difference(fit: Solution[Problem], reference: Solution[Problem], w: Array) -> float:
    """The largest gap between two responses, as a share of the reference's."""
    ours, theirs = (response(each.problem, each.estimates, w) for each in (fit, reference))
    return float(np.abs(ours / theirs - 1).max())


def spread(fit: Solution[Problem], w: Array) -> float:
    """The largest half-width of the response's linearised interval, as a share of the response."""
    wanted, others = fit.sensitivities
    moving = np.flatnonzero(fit.moving)
    here = response(fit.problem, fit.estimates, w)
    slopes = []
    for nudge in _NUDGE * np.eye(len(wanted))[moving]:
        up, down = (response(fit.problem, fit.estimates + n, w) for n in (nudge, -nudge))
        # At a bound, one side does not move.
        sides = 1 if (up == here).all() or (down == here).all() else 2
        slopes.append((up - down) / here / (sides * _NUDGE))
    own = wanted[moving].T - others.T @ np.linalg.lstsq(others.T, wanted[moving].T)[0]
    lengths = np.linalg.norm(own, axis=0) + 1e-30
    per_error = (np.transpose(slopes) / lengths) @ np.linalg.pinv(own / lengths, rcond=1e-7)
    return float(
        np.sqrt(np.median(fit.allowed_rises[moving])) * np.linalg.norm(per_error, axis=1).max()
    )
