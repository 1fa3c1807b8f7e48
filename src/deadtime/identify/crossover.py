"""A fit's response near its phase crossover, which decides a loop's margins, and its doubt."""

import numpy as np
from numpy.typing import NDArray

from deadtime.arrays import Array
from deadtime.identify.diagnosis import SHIFTS, with_copies
from deadtime.identify.problem import Problem
from deadtime.identify.regression import Solution
from deadtime.identify.uncertainty import half_widths

_GAIN_MARGIN = 3.0  # a loop's gain typically crosses 1 this far below the phase crossover
_NUDGE = 1e-6
_LEAST_SLOW_POWER = 1e-3  # of u's, up to twice the band's lowest frequency


def response(fit: Solution[Problem], w: Array, estimates: Array | None = None) -> NDArray:
    """At the frequencies `w` in rad/s, for the fit's own estimates or others."""
    block = fit.problem.block(fit.estimates if estimates is None else estimates)
    ((num, den),) = block.factors()
    return np.polyval(num, 1j * w) / np.polyval(den, 1j * w) * np.exp(-1j * w * block.dead_time)


def band(fit: Solution[Problem]) -> Array:
    """Frequencies from a typical gain crossover up to where the phase falls through −180°.

    A controller that samples as the record does adds half a step of delay.
    """
    record = fit.problem.record
    w = np.geomspace(0.1 / record.span, np.pi, 400) / record.step
    block = fit.problem.block(np.r_[1.0, fit.estimates[1:]])
    phase = -w * (block.dead_time + record.step / 2)
    for num, den in block.factors():
        phase += np.angle(np.polyval(num, 1j * w)) - np.angle(np.polyval(den, 1j * w))
    crossover = w[phase > -np.pi].max(initial=w[phase.argmax()])
    return crossover * np.geomspace(1 / _GAIN_MARGIN, 1, 8)


def difference(fit: Solution[Problem], reference: Solution[Problem], w: Array) -> float:
    """The largest gap between two responses, as a share of the reference's."""
    return float(np.abs(response(fit, w) / response(reference, w) - 1).max())


def spread(fit: Solution[Problem], w: Array) -> float:
    """The largest half-width of the response's linearised interval, as a share of the response."""
    wanted, others = fit.sensitivities
    moving = np.flatnonzero(fit.moving)
    here, slopes = response(fit, w), []
    for nudge in _NUDGE * np.eye(len(wanted))[moving]:
        up, down = (response(fit, w, fit.estimates + each) for each in (nudge, -nudge))
        sides = 1 if (up == here).all() or (down == here).all() else 2  # one is past a bound
        slopes.append((up - down) / here / (sides * _NUDGE))
    own = wanted[moving].T - others.T @ np.linalg.lstsq(others.T, wanted[moving].T)[0]
    lengths = np.linalg.norm(own, axis=0) + 1e-30
    influence = (np.transpose(slopes) / lengths) @ np.linalg.pinv(own / lengths, rcond=1e-7)
    worst = influence[np.linalg.norm(influence, axis=1).argmax()]
    # The noise's colour matters most along the main axis of the error's ellipse.
    axis = np.linalg.svd([worst.real, worst.imag], full_matrices=False)[2][:1]
    return float(np.sqrt(half_widths(axis, others, fit.errors)[1][0]) * np.linalg.norm(worst))


def misfit(fit: Solution[Problem], w: Array) -> float:
    """The response's largest error at the frequencies `w`, where the residuals show one."""
    per_step = w * fit.problem.record.step
    # Copies under a step apart are alike at the samples, and would get wild weights.
    shifts = SHIFTS * max(np.pi / per_step[-1], 1 / np.abs(SHIFTS).min())
    wider = with_copies(fit, shifts)
    if wider is None:
        return 0.0
    copies = np.exp(-1j * np.outer(per_step, shifts)) @ wider.weights[2 : 2 + len(shifts)]
    return float(np.abs((wider.weights[0] + copies) / fit.weights[0] - 1).max())


def is_unexcited(fit: Solution[Problem], w: Array) -> bool:
    """Whether u holds nothing near the band's low end, as when it repeats a quick cycle."""
    record = fit.problem.record
    u = np.diff(record.input("hold").integral(np.linspace(0, record.span, len(record.t))))
    power = np.abs(np.fft.rfft((u - u.mean()) * np.hanning(len(u)))) ** 2
    slow = 2 * np.pi * np.arange(len(power)) / (record.span * record.step) <= 2 * w[0]
    return bool(power[slow].sum() < _LEAST_SLOW_POWER * power.sum())
