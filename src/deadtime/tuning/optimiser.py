"""`tune_pid`: the least IAE under a bound on Ms, for a PID inside any diagram."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deadtime.analysis import Margins, Names, as_names, margins
from deadtime.arrays import Array
from deadtime.blocks import PID
from deadtime.checks import finite_number
from deadtime.errors import AnalysisError
from deadtime.tuning.affine import AffineLoop
from deadtime.tuning.objective import Objective
from deadtime.tuning.pid_loop import diagram_and_pid, pid_loop
from deadtime.tuning.result import Tuning
from deadtime.tuning.rules import has_derivative
from deadtime.tuning.search import SLACK, Search
from deadtime.tuning.starts import OutOfReach, stabilising_starts
from deadtime.tuning.variations import Variations, varied

_SMALL = 1e-2
"""A correction to Ms below this share needs no new simulation."""
_MOST_CORRECTIONS = 8
_PAYS = 2e-4
"""A derivative is kept if it saves more than this share of the IAE."""


def tune_pid(
    diagram: Any,
    pid: str | None = None,
    *,
    ms: float = 1.6,
    terms: str | None = None,
    source: str | None = None,
    target: str | None = None,
    signal: Names | None = None,
    variations: Variations = (),
    at: Mapping[str, Any] | None = None,
    size: float = 1.0,
    duration: float | None = None,
) -> Tuning:
    """The stabilising gains with the least IAE among those whose Ms is at most `ms`.

    It needs no starting guess. The gains found share one sign.

    Parameters
    ----------
    diagram
        A diagram, or a plant or a fit, which is put in a `feedback_loop`.
    pid
        The PID's name, if there are several; "subsystem.name" for one in a subsystem.
    ms
        The bound on the sensitivity's peak: 1.4 is cautious and 2 is aggressive.
    terms
        "PI" or "PID". By default "PID" only if the block has a derivative gain.
    source, target
        The IAE is that of `target` after a step in `source`. By default the step is a load on the
        PID's output, and the target is the PID's error.
    signal
        Where the loop is broken for Ms: one signal or several. By default, the PID's output.
    variations
        Changes to the plant, each such as {"heater.delay": 6}, or "intervals" for the plants at
        the ends of a fit's intervals. The bound then holds for the diagram and for every
        variation, and their mean IAE is minimised.
    at, size, duration
        As for `step_metrics`. Ms is taken at the operating point `at`.

    Returns
    -------
    Tuning
        The tuned `pid`, the `diagram` with it in place, and its `ms`, `iae`, margins and metrics.

    Examples
    --------
    >>> from deadtime import tune_pid
    >>> from deadtime.blocks import FOPDT
    >>> tuned = tune_pid(FOPDT(gain=2, lag=10, delay=3), ms=1.4)
    >>> round(tuned.iae), round(tuned.ms, 2)
    (14, 1.4)
    """
    ms = finite_number("ms", ms, above=1)
    diagram, path = diagram_and_pid(diagram, pid)
    loops = [pid_loop(each, path) for each in varied(diagram, variations)]
    block = loops[0].pid
    derivative = bool(block.kd) if terms is None else has_derivative(terms)
    tied = not block.kd and block.filter_pole == PID.filter_pole
    signals = as_names(loops[0].output if signal is None else signal)
    if not signals:
        raise AnalysisError("signal is empty. Name at least one signal at which to bound Ms.")
    plants = [AffineLoop(loop, signals, at, tied) for loop in loops]
    objective = Objective(plants, source, target, size, duration)

    search, gains = _best(plants, objective, ms, derivative)
    tuned, exact = _verified(plants, objective, ms, search, gains)
    changes = {f"{path}.{name}": getattr(tuned, name) for name in ("kp", "ki", "kd", "filter_pole")}
    return Tuning(
        tuned.renamed(path.rpartition(".")[2] if path not in diagram.blocks else path),
        diagram.with_parameters(changes),
        tuple(exact),
        tuple(objective.metrics(loop, tuned) for loop in objective.loops),
    )


def _best(
    plants: Sequence[AffineLoop], objective: Objective, ms: float, derivative: bool
) -> tuple[Search, Array]:
    """The better of the best PID and the best PI: a filtered derivative does not always pay."""
    best, to_beat, refusals = None, math.inf, []
    for with_derivative in (True, False) if derivative else (False,):
        try:
            starts = stabilising_starts(plants, ms, with_derivative)
            search = Search(plants, starts.winding, ms)
            found = search.best(starts, objective, to_beat)
        except OutOfReach as refusal:
            refusals.append(refusal)
            continue
        if found and found.cost <= to_beat * (1 + _PAYS):
            best, to_beat = (search, found.gains), found.cost
    if best is None:
        raise AnalysisError(str(refusals[0]))
    return best


def _verified(
    plants: Sequence[AffineLoop], objective: Objective, ms: float, search: Search, gains: Array
) -> tuple[PID, list[Margins]]:
    """The PID and its exact margins, after any correction for a peak between the grid's points."""
    for corrections_left in reversed(range(_MOST_CORRECTIONS)):
        pid = plants[0].pid(gains)
        exact = [_worst_margins(plant, pid) for plant in plants]
        peaks = np.array([each.ms for each in exact])
        if peaks.max() <= ms or not corrections_left:
            break
        for k in np.flatnonzero(peaks > ms).tolist():
            # These cover the steps of the grid on both sides of the peak.
            plants[k].add_frequencies(exact[k].ms_frequency * np.linspace(0.98, 1.02, 41))
            search.bounds[k] *= 1 - SLACK
            if math.isinf(exact[k].ms_frequency):  # no frequency can be added there
                search.bounds[k] *= ms / peaks[k]
        small = peaks.max() < ms * (1 + _SMALL)
        gains = search.project(gains) if small else search.descend(gains, objective).gains
    if peaks.max() > ms or not all(each.stable for each in exact):
        raise AnalysisError(
            f"The search for gains of {pid.label} ended at {pid.describe()}, which is unstable or "
            f"passes the bound (Ms {peaks.max():.6g}). Try a smaller ms."
        )
    return pid, exact


def _worst_margins(plant: AffineLoop, pid: PID) -> Margins:
    diagram = plant.loop.with_pid(pid)
    return max((margins(diagram, s, at=plant.at) for s in plant.signals), key=lambda m: m.ms)
