"""Fits of a form that the user names."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.checks import whole_number
from deadtime.errors import AnalysisError
from deadtime.identify.diagnosis import structure
from deadtime.identify.estimate import estimate
from deadtime.identify.fits import FOPDTFit, SOPDTFit, TFAFit
from deadtime.identify.report import Interval, Report, pose, report_on
from deadtime.identify.shapes import Attenuator, FirstOrder, SecondOrder, Shape
from deadtime.threads import one_thread

MAX_STAGES = 12
_NOTICEABLE = 0.01  # a share of the response
_TRY_OTHERS = (
    "The residuals follow u, by {:.0%} of the response. Try other forms with fit_model "
    "(--model auto on the command line)."
)


def _fit_form(shape: Shape, *arguments: Any) -> Report:
    problem, start, between_is_known = pose(shape, *arguments)
    with one_thread():
        fits = estimate(problem, start, between_is_known)
        missed = structure(fits[0])
        remarks = [_TRY_OTHERS.format(missed)] if missed > _NOTICEABLE else []
        return report_on(problem.record, fits, *remarks)


def fit_fopdt(
    t: ArrayLike,
    u: ArrayLike,
    y: ArrayLike,
    *,
    gain: float | None = None,
    delay: float | Interval | None = None,
    between: str | None = None,
    start: str | None = None,
    u_before: float | None = None,
    name: str | None = None,
) -> FOPDTFit:
    """Fit y = gain e^(−delay s)/(lag s + 1) u + bias to a step test, a PRBS or operating data.

    No guess is needed, and wild readings are left out.

    Parameters
    ----------
    t, u, y : array_like
        Times in seconds, which may be uneven; the input; the output. NaN is a failed reading.
    gain : float, optional
        A known gain, to be held.
    delay : float or (float, float), optional
        A known delay, to be held, or the shortest and longest to search.
    between : {"hold", "linear"}, optional
        Whether u was held or ran in lines between samples. The two differ by about half a sample
        of delay. By default the record decides.
    start : {"steady", "free"}, optional
        Whether the plant was at rest at the first row, or its initial state is to be fitted. By
        default it was at rest, unless the record plainly shows otherwise.
    u_before : float, optional
        The value at which u had been resting, if it changed at the first row.
    name : str, optional
        The block's name in a diagram.

    Returns
    -------
    FOPDTFit
        An `FOPDT` block that also has `intervals`, `undetermined`, `notes` and `residuals`.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import fit_fopdt
    >>> t = np.arange(100.0)
    >>> y = 20 + 2 * (1 - np.exp(-np.maximum(t - 13.5, 0) / 8))
    >>> fit = fit_fopdt(t, t >= 10, y)
    >>> round(fit.gain, 3), round(fit.lag, 3), round(fit.delay, 3)
    (2.0, 8.0, 3.5)
    """
    report = _fit_form(FirstOrder(), t, u, y, gain, delay, between, start, u_before)
    return FOPDTFit.of(report, name)


def fit_sopdt(
    t: ArrayLike,
    u: ArrayLike,
    y: ArrayLike,
    *,
    gain: float | None = None,
    delay: float | Interval | None = None,
    between: str | None = None,
    start: str | None = None,
    u_before: float | None = None,
    name: str | None = None,
) -> SOPDTFit:
    """Fit y = gain e^(−delay s)/(lag² s² + 2 damping lag s + 1) u + bias.

    The plant may oscillate or not.

    Parameters
    ----------
    t, u, y, gain, delay, between, start, u_before, name
        As for `fit_fopdt`.

    Returns
    -------
    SOPDTFit
        A `TransferFunction` block with the members of every fit, and `lags`.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import fit_sopdt
    >>> t = np.arange(100.0)
    >>> since = np.maximum(t - 13.5, 0)
    >>> y = 1 - 1.5 * np.exp(-since / 12) + 0.5 * np.exp(-since / 4)
    >>> [round(lag, 2) for lag in fit_sopdt(t, t >= 10, y).lags]
    [12.0, 4.0]
    """
    report = _fit_form(SecondOrder(), t, u, y, gain, delay, between, start, u_before)
    return SOPDTFit.of(report, name)


def fit_tfa(
    t: ArrayLike,
    u: ArrayLike,
    y: ArrayLike,
    *,
    stages: int = 6,
    gain: float | None = None,
    delay: float | Interval | None = None,
    between: str | None = None,
    start: str | None = None,
    u_before: float | None = None,
    name: str | None = None,
) -> TFAFit:
    """Fit a cascaded attenuator of 1 to 12 `stages` to its inlet u and outlet y.

    In the paper's terms `bypass` is α, `bypass_lag` is Tc and `mixing_lag` is Tm/(1 − β); no
    record can separate Tm from β.

    Parameters
    ----------
    t, u, y, gain, delay, between, start, u_before, name
        As for `fit_fopdt`. Pass `gain=1` for an attenuator that loses no heat.
    stages : int
        The number of equal stages.

    Returns
    -------
    TFAFit
        A `CascadedTFA` block with the members of every fit.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import fit_tfa
    >>> t = np.arange(100.0)
    >>> since = np.maximum(t - 13.5, 0)
    >>> y = 1 - 0.7 * np.exp(-since / 12) - 0.3 * np.exp(-since / 2)
    >>> fit = fit_tfa(t, t >= 10, y, stages=1)
    >>> round(fit.mixing_lag, 2), round(fit.bypass, 2)
    (12.0, 0.3)
    """
    shape = Attenuator(whole_number("stages", stages, 1, MAX_STAGES))
    report = _fit_form(shape, t, u, y, gain, delay, between, start, u_before)
    values = report.values
    if values["gain"] <= 0:
        raise AnalysisError(
            f"The best gain is {values['gain']:.3g}, and an attenuator's is above 0. Check that "
            "u is its inlet and y its outlet."
        )
    lags = shape.lags(np.array([values["mixing_lag"], values["bypass_lag"]]))
    values["bypass_lag"] = float(lags[1])
    return TFAFit.of(report, name)
