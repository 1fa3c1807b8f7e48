"""Tuning rules. Each takes a plant or a fit, and gives a PID block named "pid".

A derivative term is filtered at a tenth of its time.
"""

import math
from collections.abc import Callable
from typing import Any

from deadtime.blocks import PID
from deadtime.checks import finite_number
from deadtime.errors import AnalysisError
from deadtime.tuning.plants import Lags, reduced, ultimate_point
from deadtime.tuning.relay import RelayTest

FILTER_RATIO = 10.0


def has_derivative(terms: str) -> bool:
    if str(terms).upper() not in ("PI", "PID"):
        raise AnalysisError(f"terms is {terms!r}. Give 'PI' or 'PID'.")
    return terms.upper() == "PID"


def simc(plant: Any, terms: str = "PI", closed_loop_time: float | None = None) -> PID:
    """Skogestad's rule.

    The derivative cancels a second lag, so a first-order plant gets none.

    Parameters
    ----------
    plant
        A block of real lags and a delay, or a fit.
    terms
        "PI" or "PID".
    closed_loop_time
        In seconds; by default, the delay.

    Returns
    -------
    PID
        A block named "pid".

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.tuning import simc
    >>> pid = simc(FOPDT(gain=2, lag=10, delay=1))
    >>> round(pid.kp, 3), round(pid.ki, 3)
    (2.5, 0.312)
    """
    model = reduced(plant, 1 + has_derivative(terms))
    span = _response_time("SIMC", model, closed_loop_time, model.delay) + model.delay
    if not model.first:
        return _pid(0.0, 1 / (model.gain * span))
    kc, ti = 1 / (model.slope * span), min(model.first, 4 * span)
    return _series(kc, kc / ti, model.second)


def amigo(plant: Any, terms: str = "PI") -> PID:
    """Åström and Hägglund's rule, which aims at the best load rejection with Ms near 1.4.

    Parameters
    ----------
    plant
        A block of real lags and a delay, or a fit.
    terms
        "PI" or "PID".

    Returns
    -------
    PID
        A block named "pid".

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.tuning import amigo
    >>> pid = amigo(FOPDT(gain=2, lag=10, delay=1))
    >>> round(pid.kp, 3), round(pid.ki, 3)
    (1.412, 0.232)
    """
    model = _with_delay("AMIGO", reduced(plant, 1))
    gain, lag, _, delay = model
    if math.isinf(lag):
        kc, ti, td = (0.45, 8.0, 0.5) if has_derivative(terms) else (0.35, 13.4, 0.0)
        return _ideal(kc / (gain * delay), ti * delay, td * delay)
    ratio = lag / delay
    if has_derivative(terms):
        kc = 0.2 + 0.45 * ratio
        ti, td = (0.4 + 0.8 * ratio) / (1 + 0.1 * ratio), 0.5 * ratio / (0.3 + ratio)
    else:
        kc = 0.15 + (0.35 - ratio / (1 + ratio) ** 2) * ratio
        ti, td = 0.35 + 13 * ratio**2 / (ratio**2 + 12 * ratio + 7), 0.0
    return _ideal(kc / gain, ti * delay, td * delay)


def lambda_tuning(plant: Any, terms: str = "PI", closed_loop_time: float | None = None) -> PID:
    """The rule for a setpoint response with the time constant `closed_loop_time`.

    Parameters
    ----------
    plant
        A block of real lags and a delay, or a fit.
    terms
        "PI" or "PID".
    closed_loop_time
        In seconds; by default the plant's lag or three delays, whichever is longer.

    Returns
    -------
    PID
        A block named "pid".

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.tuning import lambda_tuning
    >>> pid = lambda_tuning(FOPDT(gain=2, lag=10, delay=1))
    >>> round(pid.kp, 3), round(pid.ki, 3)
    (0.455, 0.045)
    """
    model = reduced(plant, 1)
    gain, lag, _, delay = model
    usual = 3 * delay if math.isinf(lag) else max(lag, 3 * delay)
    time = _response_time("Lambda tuning", model, closed_loop_time, usual)
    lead = delay / 2 if has_derivative(terms) else 0.0
    ki = 1 / (gain * (time + delay - lead))
    if math.isinf(lag):
        ki /= time + delay - lead
        lag = 2 * time + delay - lead
    return _series(ki * lag, ki, lead)


def ziegler_nichols(plant: Any, terms: str = "PI") -> PID:
    """The ultimate-cycle rule, from the gain and the period at which a P loop oscillates.

    Parameters
    ----------
    plant
        A block of real lags and a delay, a fit, or a `relay_test`.
    terms
        "PI" or "PID".

    Returns
    -------
    PID
        A block named "pid".

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.tuning import ziegler_nichols
    >>> pid = ziegler_nichols(FOPDT(gain=2, lag=10, delay=1))
    >>> round(pid.kp, 3), round(pid.ki, 3)
    (3.679, 1.147)
    """
    if isinstance(plant, RelayTest):
        ultimate, period = plant.ultimate_gain, plant.ultimate_period
    else:
        model = _with_delay("Ziegler-Nichols", reduced(plant, 2))
        # With this gain the margin is of the order of 10.
        cautious = 0.1 / (model.slope * model.delay if model.first > model.delay else model.gain)
        ultimate, period = ultimate_point(plant, cautious)
    if has_derivative(terms):
        return _ideal(0.6 * ultimate, period / 2, period / 8)
    return _ideal(0.45 * ultimate, period / 1.2, 0.0)


RULES: dict[str, Callable[..., PID]] = {
    "simc": simc,
    "amigo": amigo,
    "lambda": lambda_tuning,
    "ziegler-nichols": ziegler_nichols,
}


def _with_delay(rule: str, model: Lags) -> Lags:
    if not model.delay:
        raise AnalysisError(
            f"{rule} gives an infinite gain for a plant with no delay. Include the real delay "
            "(at least half the sample time; a fit takes it as delay=), or use simc "
            "with a closed_loop_time."
        )
    return model


def _response_time(rule: str, model: Lags, given: float | None, usual: float) -> float:
    if given is not None:
        return finite_number("closed_loop_time", given, above=0)
    if not usual:
        _with_delay(rule, model)
    return usual


def _series(kp: float, ki: float, td: float) -> PID:
    """(kp + ki/s)(td s + 1)."""
    return _pid(kp + ki * td, ki, kp * td)


def _ideal(kc: float, ti: float, td: float) -> PID:
    return _pid(kc, kc / ti, kc * td)


def _pid(kp: float, ki: float, kd: float = 0.0) -> PID:
    if kd:
        return PID(kp, ki, kd, filter_pole=FILTER_RATIO * kp / kd, name="pid")
    return PID(kp, ki, name="pid")
