"""`fit_model`: a fit whose form the record decides."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array, column, rising_times
from deadtime.errors import AnalysisError
from deadtime.identify.choice import best_of, candidates, choice_report, chosen, whitened_fits
from deadtime.identify.closed_loop import Loop, MismatchError
from deadtime.identify.estimate import polished
from deadtime.identify.fits import fit_of
from deadtime.identify.matrix_fit import fit_matrix
from deadtime.identify.problem import Problem
from deadtime.identify.report import Interval, Report, pose
from deadtime.identify.shapes import FirstOrder
from deadtime.threads import one_thread

# Of the delays that a lone input may have. With more, one input's moves pass for another's.
_LONGEST_AMONG_MANY = 1 / 3
_MISMATCH = (
    "The controller was not used: round the fitted plant, it does not give the logged u. Check its "
    "sign and units, and the setpoint's."
)


def fit_model(
    t: ArrayLike,
    u: ArrayLike | Mapping[str, ArrayLike],
    y: ArrayLike | Mapping[str, ArrayLike],
    *,
    controller: Any = None,
    setpoint: ArrayLike | None = None,
    delay: float | Interval | None = None,
    between: str | None = None,
    start: str | None = None,
    u_before: ArrayLike | None = None,
    name: str | None = None,
) -> Any:
    """Fit the simplest model with dead time that the record supports.

    It tries first and second order, integrating and unstable forms, and a zero.

    Parameters
    ----------
    t, u, y : array_like
        As for `fit_fopdt`. For several inputs or outputs, give a column each, or a dict by name.
    controller : Block, optional
        For a record taken in closed loop: the `PID`, or a block from the error to u.
    setpoint : array_like, optional
        That controller's setpoint at the times `t`. It must move.
    delay, between, start, u_before, name
        As for `fit_fopdt`. With several inputs, `u_before` has a value for each.

    Returns
    -------
    Fit or MatrixFit
        A block with the members of every fit, and its `form`, `rivals` and `uncertainty` near
        crossover. For several inputs or outputs, a `TransferMatrix` of such fits.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import fit_model
    >>> t = np.arange(100.0)
    >>> fit = fit_model(t, t >= 10, 0.5 * np.maximum(t - 13.5, 0))
    >>> fit.form, round(fit.gain, 3), round(fit.delay, 3)
    ('integrating', 0.5, 3.5)
    """
    t = rising_times(t)
    inputs, outputs = _signals("u", u, len(t)), _signals("y", y, len(t))
    closed = controller is not None or setpoint is not None
    befores: Any = [None] * len(inputs) if u_before is None else np.ravel(u_before).tolist()
    if len(befores) != len(inputs):
        raise AnalysisError(f"u_before is {u_before!r:.60}. Give one value for each input.")

    def posed(source: str, target: str) -> tuple[Problem, str | None, bool]:
        before = befores[list(inputs).index(source)]
        arguments = inputs[source], outputs[target], None, delay, between, start, before
        problem, known_start, known_between = pose(FirstOrder(), t, *arguments)
        if delay is None and len(inputs) > 1:
            problem = replace(problem, delays=(0.0, _LONGEST_AMONG_MANY * problem.delays[1]))
        return problem, known_start, known_between

    with one_thread():
        if len(inputs) * len(outputs) > 1:
            if closed:
                raise AnalysisError(
                    "controller and setpoint go with one input and one output. Leave them out: "
                    "feedback is then allowed for where the record shows it."
                )
            return fit_matrix(inputs, outputs, posed, name)
        problem, start, known = posed(*inputs, *outputs)
        if not closed:
            return fit_of(_open_loop(problem, start, known), name)
        loop = Loop.of(controller, setpoint, problem.record, between)
        try:
            return fit_of(_closed_loop(problem, start, loop), name)
        except MismatchError:
            return fit_of(_open_loop(problem, start, known, _MISMATCH), name)


def _open_loop(problem: Problem, start: str | None, known: bool, *remarks: str) -> Report:
    rough = candidates(problem, start, known)
    found = whitened_fits(rough)
    return choice_report(problem.record, polished(chosen(found), known), found, rough, *remarks)


def _closed_loop(problem: Problem, start: str | None, loop: Loop) -> Report:
    # Joined by lines, u would reach y before its own row, and the controller's inverse would fit.
    rough = candidates(
        replace(problem, feedback=True, between="hold"), start, between_is_known=True
    )
    direct = best_of(whitened_fits(rough))
    found = whitened_fits(rough, loop.instrumented(direct))
    return choice_report(problem.record, loop.unbiased(chosen(found)), found, rough)


def _signals(letter: str, given: Any, rows: int) -> dict[str, Array]:
    """One signal or several, by name."""
    named = given
    if not hasattr(given, "columns") and not isinstance(given, Mapping):
        try:
            array = np.asarray(given)
        except ValueError:  # of unequal lengths
            array = np.array(given, object)
        named = {letter: given}
        if array.ndim == 2 and min(array.shape) > 1:
            each = array.T if len(array) == rows or len(array) > array.shape[1] else array
            named = {f"{letter}{k}": signal for k, signal in enumerate(each, 1)}
    if not len(named):
        raise AnalysisError(f"{letter} is empty. Give at least one signal.")
    return {str(key): column(str(key), signal, rows) for key, signal in named.items()}
