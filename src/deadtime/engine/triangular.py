"""Changing the states' basis so that each depends only on those before it.

States in series are left as they are, which keeps a long cascade exact. Only those that feed each
other are mixed, by a balanced Schur decomposition.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from deadtime.errors import SimulationError
from deadtime.graph import components
from deadtime.model import Disagreement, State, Varied, Wire, combine

MAX_COUPLED_STATES = 3000
_FEW_STATES = 20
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
    """As `_schur`. If the matrix differs between a sweep's cases, so do the results."""
    entries = [entry for row in matrix for entry in row]
    if len(matrix) > _FEW_STATES:
        return _schur(matrix)
    if Varied not in map(type, entries):
        return _cached_schur(matrix)
    columns = np.broadcast_arrays(*[x.values if type(x) is Varied else x for x in entries])
    if len(columns) * len(columns[0]) > _MOST_VARIED_ENTRIES:
        raise Disagreement(np.arange(len(columns[0])) * 2 // len(columns[0]))  # two halves
    cases = np.stack(columns, axis=-1).reshape(-1, len(matrix), len(matrix))
    return [
        [[Varied(entry) for entry in row] for row in np.stack(part, axis=-1)]
        for part in zip(*map(_schur, cases), strict=True)
    ]


def _schur(matrix: Matrix | np.ndarray) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Poles as (real, imaginary), the coupling between modes, and the basis and its inverse."""
    from scipy.linalg import matrix_balance, schur

    balanced, (scale, _) = matrix_balance(np.array(matrix), permute=False, separate=True)
    upper, rotation = schur(balanced)
    stretch = np.ones(len(upper))
    poles = np.column_stack([np.diag(upper), np.zeros(len(upper))])
    coupling = np.triu(upper, 1)
    for k in np.flatnonzero(np.diag(upper, -1)).tolist():
        above, below = upper[k, k + 1], upper[k + 1, k]
        frequency = math.sqrt(-above * below)
        stretch[k + 1] = -frequency / above
        poles[k : k + 2] = upper[k, k], frequency
        coupling[k, k + 1] = 0.0
    coupling *= stretch / stretch[:, None]
    basis = scale[:, None] * rotation * stretch
    inverse = rotation.T / scale / stretch[:, None]
    return poles.tolist(), coupling.tolist(), basis.tolist(), inverse.tolist()


_cached_schur = lru_cache(maxsize=256)(_schur)
