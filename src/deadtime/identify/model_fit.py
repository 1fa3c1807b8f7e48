"""`fit_model`."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from deadtime.identify.choice import candidates, chosen, score
from deadtime.identify.crossover import band, difference, spread
from deadtime.identify.estimate import Minima, polished
from deadtime.identify.fits import Fit, FOPDTFit, SOPDTFit, TransferFunctionFit
from deadtime.identify.record import Record
from deadtime.identify.report import Interval, Rival, pose, report_on
from deadtime.identify.shapes import FirstOrder, SecondOrder
from deadtime.threads import one_thread

_CLASSES: dict[type, type[Fit]] = {FirstOrder: FOPDTFit, SecondOrder: SOPDTFit}


def fit_model(
    t: ArrayLike,
    u: ArrayLike,
    y: ArrayLike,
    *,
    delay: float | Interval | None = None,
    between: str | None = None,
    start: str | None = None,
    u_before: float | None = None,
    name: str | None = None,
) -> Any:
    """Fit the simplest model with dead time that the record supports.

    Parameters
    ----------
    t, u, y, delay, between, start, u_before, name
        As for `fit_fopdt`.

    Returns
    -------
    Fit
        A block with the members of every fit, and its `form` and `rivals`.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime.identify import fit_model
    >>> t = np.arange(100.0)
    >>> fit = fit_model(t, t >= 10, 0.5 * np.maximum(t - 13.5, 0))
    >>> fit.form, round(fit.gain, 3), round(fit.delay, 3)
    ('integrating', 0.5, 3.5)
    """
    problem, start, known = pose(FirstOrder(), t, u, y, None, delay, between, start, u_before)
    with one_thread():
        found = candidates(problem, start, known)
        return as_fit(problem.record, polished(chosen(found), known), found, name)


def as_fit(given: Record, fits: Minima, found: list[Minima], name: str | None) -> Fit:
    best, w = fits[0], band(fits[0])
    others = sorted((f[0] for f in found if f[0].problem.shape != best.problem.shape), key=score)
    tried = [best, *others]
    least = min(map(score, tried))
    rivals = tuple(
        Rival(
            fit.problem.shape.name,
            fit.problem.block(fit.estimates),
            float(fit.residuals.std() * fit.problem.record.y_scale),
            score(fit) - least,
            difference(fit, best, w),
        )
        for fit in tried
    )
    report = replace(report_on(given, fits), rivals=rivals, uncertainty=spread(best, w))
    return _CLASSES.get(type(report.shape), TransferFunctionFit).of(report, name)
