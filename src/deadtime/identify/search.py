"""The global search: every delay is tried at once, by correlation, for each guess at the shape."""

from functools import cache

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import orth

from deadtime.arrays import Array
from deadtime.identify.problem import Problem, main_lag
from deadtime.identify.regression import Solution

ROUGH = 1e-4  # a relative change of the cost that is enough to rank minima
_BEST_SHAPES, _OTHER_DELAYS = 2, 2  # starting points of each kind
_CELLS_PER_LAG, _FEWEST_CELLS = 8, 250
_HOPELESS = 10.0  # times the least cost: no refinement makes up for that


def best_fit(problem: Problem, *known: Array) -> list[Solution[Problem]]:
    """Rough local minima, best first, from the `known` points and the best of a grid."""
    return minima(problem, [*known, *starting_points(problem)])


def minima(problem: Problem, points: list[Array]) -> list[Solution[Problem]]:
    """The rough minimum near each point, best first."""
    return sorted((problem.solve(x, ROUGH) for x in points), key=lambda fit: fit.cost)


class _Grid:
    """The record's rows, averaged over cells of equal length."""

    def __init__(self, problem: Problem, cell: float) -> None:
        self.problem = problem
        cells = np.rint(problem.record.times[problem.rows] / cell).astype(int)
        counts = np.bincount(cells)
        self.root = np.sqrt(counts)
        self.weighted = np.bincount(cells, problem.target) / np.maximum(self.root, 1)
        self.fixed = [np.bincount(cells, each) / np.maximum(counts, 1) for each in problem.fixed]
        self.times = np.arange(len(counts), dtype=float) * cell
        self.shifts = min(int(np.ptp(problem.delays) / cell) + 1, len(counts))
        self.size = next_fast_len(len(counts) + self.shifts, real=True)
        self.count_spectrum = rfft(counts, self.size)

    def costs(self, guess: Array) -> Array:
        """The least sum of squares at the shortest delay, and at each whole cell more."""
        problem, size, shape = self.problem, self.size, self.problem.shape
        others = self.fixed + problem.free(guess, np.maximum(self.times - problem.skip, 0))
        basis = orth((np.array(others) * self.root).T, rcond=1e-8).T
        shares = basis @ self.weighted
        forced = shape.forced(guess, problem.source, self.times - problem.delays[0])
        spectra = rfft(np.r_[[self.weighted - shares @ basis], basis] * self.root, size)
        match, *overlaps = irfft(spectra * rfft(forced, size).conj(), size)[:, : self.shifts]
        energy = irfft(self.count_spectrum * rfft(forced**2, size).conj(), size)[: self.shifts]
        energy = np.maximum(energy - np.square(overlaps).sum(axis=0), 1e-9 * energy.max() + 1e-30)
        gain = match / energy if problem.gain is None else problem.gain
        total = problem.target @ problem.target - shares @ shares
        return total - 2 * gain * match + gain**2 * energy


def starting_points(problem: Problem) -> list[Array]:
    """The best shapes at their best delays, and the deepest dips at other delays."""
    record = problem.record
    cell = max(1.0, record.span / (4 * len(record.times)))  # longer only if the record has gaps
    grid = cache(lambda stride: _Grid(problem, stride * cell))
    guesses = np.array(problem.shape.guesses(record.span))
    shifts = grid(1).shifts
    by_shape, by_shift, shapes = [], np.full(shifts, np.inf), np.zeros(shifts, int)
    for row, guess in enumerate(guesses):
        # A slow shape needs only long cells, so the whole ladder costs about as much as its foot.
        longest = min(main_lag(np.r_[guess, 0]) / _CELLS_PER_LAG, record.span / _FEWEST_CELLS)
        stride = 2 ** int(np.log2(max(longest / cell, 1)))
        costs = grid(stride).costs(guess)
        cost = costs[np.minimum(np.arange(shifts) // stride, len(costs) - 1)]
        by_shape.append((cost.min(), row, int(cost.argmin())))
        shapes[cost < by_shift] = row
        by_shift = np.minimum(cost, by_shift)
    padded = np.r_[np.inf, by_shift, np.inf]
    dips = np.flatnonzero((by_shift < padded[:-2]) & (by_shift <= padded[2:]))
    dips = dips[by_shift[dips].argsort()][1 : 1 + _OTHER_DELAYS]
    points = [(row, shift) for _, row, shift in sorted(by_shape)[:_BEST_SHAPES]]
    points += [(shapes[k], k) for k in dips.tolist() if by_shift[k] < _HOPELESS * by_shift.min()]
    return [
        problem.encode(np.r_[guesses[row], problem.delays[0] + shift * cell])
        for row, shift in dict.fromkeys(points)
    ]
