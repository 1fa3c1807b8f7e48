"""Changing the states' basis so that each depends only on those before it.

States in series are left as they are, which keeps a long cascade exact. Only those that feed each
other are mixed, by a balanced Schur decomposition.
"""

import math
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.errors import SimulationError
from deadtime.graph import components
from deadtime.model import Disagreement, State, Varied, Wire, combine, derived

MAX_COUPLED_STATES = 3000
_FEW_STATES = 20
_POLES, _COUPLING = 0, 1  # the first parts of a decomposition
_MOST_VARIED_ENTRIES = 1_000_000  # over all cases, which bounds the memory
Matrix = tuple[tuple[float, ...], ...]


class Mode(NamedTuple):
    """z' = (pole + j frequency) z + drive. A complex z takes two modes: real, then imaginary."""

    variable: int
    pole: float
    frequency: float
    drive: Wire
    initial: float
    owner: str


def triangular(states: list[State], size: int) -> tuple[list[Mode], dict[int, Wire]]:
    """The modes, and each mixed state in terms of them. New variables are numbered from `size`.

    The drives still name the old states.
    """
    by_variable = {state.variable: state for state in states}
    modes: list[Mode] = []
    mixed: dict[int, Wire] = {}
    for loop in components({state.variable: state.rate.terms for state in states}):
        members = [by_variable[variable] for variable in sorted(loop)]
        if len(members) == 1:
            variable, rate, initial, owner = members[0]
            terms = dict(rate.terms)
            modes.append(Mode(variable, terms.pop(variable, 0.0), 0.0, Wire(terms), initial, owner))
        else:
            modes.extend(_mix(members, size + len(modes), mixed))
    return modes, mixed


def _mix(members: list[State], first: int, mixed: dict[int, Wire]) -> list[Mode]:
    if len(members) > MAX_COUPLED_STATES:
        raise SimulationError(
            f"{len(members):,} states feed each other with no delay between them, from "
            f"{members[0].owner} on. The limit is {MAX_COUPLED_STATES:,}; use a coarser model."
        )
    old = [state.variable for state in members]
    new = range(first, first + len(old))
    matrix = tuple([tuple([state.rate.terms.get(v, 0.0) for v in old]) for state in members])
    poles, coupling, basis, inverse = _decomposed(matrix)
    inside = set(old)
    outside = [
        Wire({v: weight for v, weight in state.rate.terms.items() if v not in inside})
        for state in members
    ]
    driven = [j for j, wire in enumerate(outside) if wire.terms]
    started = [(j, state.initial) for j, state in enumerate(members) if state.initial]
    for variable, row in zip(old, basis, strict=True):
        mixed[variable] = Wire({v: weight for v, weight in zip(new, row, strict=True) if weight})
    modes = []
    for variable, pole, row, to_mode in zip(new, poles, coupling, inverse, strict=True):
        drive = combine([(to_mode[j], outside[j]) for j in driven])
        drive.terms.update({v: weight for v, weight in zip(new, row, strict=True) if weight})
        initial = sum([to_mode[j] * value for j, value in started])
        modes.append(Mode(variable, pole[0], pole[1], drive, initial, members[0].owner))
    return modes


def _decomposed(matrix: Matrix) -> Any:
    """As `_schur`, in lists. If the matrix differs between a sweep's cases, so do the results."""
    size, entries = len(matrix), [entry for row in matrix for entry in row]
    varied: list[Any] = [entry for entry in entries if type(entry) is Varied]
    if size > _FEW_STATES:
        return _plain_schur(matrix)
    if not varied:
        return _cached_schur(matrix)
    if len(entries) * (cases := len(varied[0].values)) > _MOST_VARIED_ENTRIES:
        raise Disagreement(np.arange(cases) * 2 // cases)  # two halves
    parts = derived(_schur_of_entries, *entries)

    def entry(part: int, i: int, j: int) -> Any:
        if part == _COUPLING and j <= i:
            return 0.0
        number = derived(itemgetter((slice(None), part, i, j)), parts)
        within_pair = part == _COUPLING and j == i + 1 and entry(_POLES, i, 1)
        number.dense = part != _POLES and not within_pair
        return number

    return [
        [[entry(part, i, j) for j in range(2 if part == _POLES else size)] for i in range(size)]
        for part in range(4)
    ]


def _schur_of_entries(*entries: Any) -> Array:
    size = math.isqrt(len(entries))
    matrices = np.empty((max(map(np.size, entries)), size * size))
    for k, entry in enumerate(entries):
        matrices[:, k] = entry
    return _schur(matrices.reshape(-1, size, size))


def _plain_schur(matrix: Matrix) -> Any:
    return _schur(np.array([matrix]))[0].tolist()


_cached_schur = lru_cache(maxsize=256)(_plain_schur)


def _schur(matrices: Array) -> Array:
    """For each matrix: its poles, the coupling between modes, and the basis and its inverse.

    A pole's real and imaginary parts begin its row.
    """
    from scipy.linalg.lapack import dgebal, dgees  # SciPy's own wrappers take five times as long

    parts = np.zeros((len(matrices), 4, *matrices.shape[1:]))
    for matrix, (poles, coupling, basis, inverse) in zip(matrices, parts, strict=True):
        if not np.isfinite(matrix).all():
            poles[:] = np.nan
            continue
        balanced, _, _, scale, _ = dgebal(matrix, scale=1)
        upper, _, poles[:, 0], imaginary, rotation, _, _ = dgees(lambda *_: None, balanced)
        coupling[:], basis[:], inverse[:] = upper, scale[:, None] * rotation, rotation.T / scale
        for k in np.flatnonzero(imaginary > 0).tolist():
            poles[k : k + 2, 1] = imaginary[k]
            stretch = -imaginary[k] / upper[k, k + 1]
            coupling[k, k + 1] = 0.0
            coupling[:, k + 1] *= stretch
            coupling[k + 1] /= stretch
            basis[:, k + 1] *= stretch
            inverse[k + 1] /= stretch
    parts[:, _COUPLING] = np.triu(parts[:, _COUPLING], 1)
    return parts
