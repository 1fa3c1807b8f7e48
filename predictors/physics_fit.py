"""Fitting the physical model, from inlet to target, to the training part of a record."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.errors import AnalysisError
from deadtime.predictors.runtime.features import FeatureFilter
from deadtime.predictors.runtime.physics import Physics
from deadtime.predictors.runtime.record import Record
from deadtime.predictors.runtime.scaling import RESIDUAL, Scaling

_SPANS_IN_RESPONSE = 20  # a change is taken over this share of the delay and lag
_MOST_SPANS = 300  # of the training part's end are fitted; more would only take longer
_BETTER = 0.9  # a richer form must cut the error to this share


class Candidate(NamedTuple):
    physics: Physics
    error: float  # the RMS of the residual's change over one span


def physics_for(record: Record, physics: Any, between: str, split: tuple[float, float]) -> Physics:
    """The given physical model, or the simplest fitted form that no other clearly beats."""
    if isinstance(physics, Physics):
        return physics
    if not (isinstance(physics, str) and physics == "fit"):
        return Physics.of(physics, between=between)
    candidates = fitted_forms(record, between, split)
    least = min(each.error for each in candidates)
    return next((x for x in candidates if _BETTER * x.error <= least), candidates[0]).physics


def fitted_forms(record: Record, between: str, split: tuple[float, float]) -> list[Candidate]:
    """The first-order, second-order and attenuator forms, of which the last two may fail to fit.

    Those two are fitted to the signals' changes. Fitted to their levels, they would spend their
    freedom on slow drift, which a predictor removes anyway.
    """
    from deadtime.identify import fit_fopdt, fit_sopdt, fit_tfa

    assert record.inlet is not None
    t, inlet, target = (
        x[: record.split_points(split)[0]] for x in (record.t, record.inlet, record.target)
    )
    read = np.isfinite(inlet + target)
    first = fit_fopdt(t[read], inlet[read], target[read], between=between)
    response = min(first.delay + first.lag, t[-1] - t[0]) / record.sample_time
    span = max(round(response / _SPANS_IN_RESPONSE), 1)

    def change(x: Array) -> Array:
        return x[span:] - x[:-span]

    def candidate(form: str, fit: Any) -> Candidate:
        model = Physics.of(fit, between=between)
        unscaled = FeatureFilter(model, Scaling.none(0), record.sample_time, record.sample_time)
        residual = unscaled.advance(np.column_stack([inlet, target])).scores[:, RESIDUAL]
        values = ", ".join(f"{name} {x:.4g}" for name, x in fit.parameters.items())
        notes = f"The physics is {form}: {values}.", *(n for n in fit.notes if "fit_model" not in n)
        error = float(np.sqrt(np.mean(change(residual)[rows] ** 2))) if len(rows) else 0.0
        return Candidate(replace(model, offset=float(residual[read].mean()), notes=notes), error)

    rows = np.flatnonzero(np.isfinite(change(inlet + target)))[-_MOST_SPANS * max(span, 5) :]
    changes = t[span:][rows], change(inlet)[rows], change(target)[rows]
    found = [candidate("of first order", first)]
    for form, fit in ("of second order", fit_sopdt), ("an attenuator of six stages", fit_tfa):
        with suppress(AnalysisError):
            found.append(candidate(form, fit(*changes, between=between)))
    return found
