"""From bounds alone to a diagram's best parameters, and to the other minima met on the way.

Local solves begin at the best of some points spread over the ranges, until they agree. Each
parameter is then scanned alone, which shows the many minima that a delay or a frequency has.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.errors import AnalysisError
from deadtime.identify.diagram_problem import DiagramProblem, Rig
from deadtime.identify.outliers import spikes
from deadtime.identify.regression import Solution

type Minima = list[Solution[DiagramProblem]]

_POINTS_PER_PARAMETER, _FEWEST_POINTS = 4, 16
_MORE_POINTS, _MOST_POINTS = 8, 5000  # if too few of them run, or if the fit is poor
_FEWEST_RUNNING = 8
_RUNAWAY = 1e8  # times the least cost; a point beyond it has no shape worth following
_ROUGH = 1e-3  # the share of the cost that a step must save
_FINE = 0.01  # the same, in variances of the noise
_LEAST_DIP = 1e-6  # a share of the cost
_SAME_COST = 0.02  # a share
_GOOD, _FAIR = 0.01, 0.1  # the share of the signals' variance that a fit leaves
_HOPELESS = 10.0  # times the cost of a flat line, as where a loop is unstable
_SCANS = 12, 96, 768  # points; a finer scan follows while one shows several minima
_MOST_DIPS, _MOST_ROUNDS = 3, 6
_SETTLED_WEIGHTS = 0.03  # a share of each
_WILD = 6.0  # times the RMSE
_LEAST_NOISE = 1e-6  # of a signal's spread
_MOST_BLOCK_VALUES = 20_000_000  # that are held at once


class Choices(NamedTuple):
    """See `fit_diagram`."""

    noise: dict[str, float]
    drop_wild: bool
    starts: int | None
    seed: int
    progress: bool


def best_fits(rig: Rig, choices: Choices) -> Minima:
    """Best first."""
    noise, drop_wild, starts, seed, _ = choices
    used = _tame(rig, None) if drop_wild else [np.isfinite(r.readings) for r in rig.records]
    spreads = _spreads(rig, used)
    problem = DiagramProblem(rig, used, spreads)
    if noise:
        problem = _weighted(problem, np.array([noise[signal] for signal in spreads]), spreads)
    fits = _search(problem, starts, seed) if rig.names else [_first(problem, np.empty((1, 0)))]
    best = fits[0]
    for _ in range(_MOST_ROUNDS):
        if drop_wild:
            used = _tame(rig, [each[0] for each in rig.outputs(problem.natural(best.x)[None])])
        settled = all(map(np.array_equal, used, problem.used, strict=True))
        problem = replace(problem, used=used)
        if len(spreads) > 1 and not noise:
            before, problem = problem.divisors, _reweighted(problem.project(best.x), spreads)
            settled &= np.allclose(before, problem.divisors, rtol=_SETTLED_WEIGHTS, atol=0)
        start, best = best, problem.solve(best.x, _FINE / len(problem.target))
        if settled and best.cost > (1 - _SAME_COST) * start.cost:
            break
    return _ranked([best, *(problem.project(fit.x) for fit in fits[1:])])


def held_at(best: Solution[DiagramProblem], index: int, value: float) -> Solution[DiagramProblem]:
    """The best fit with one parameter at that value, or at the nearest on the way that runs."""
    problem, values = best.problem, best.problem.natural(best.x)
    values[index] = value
    x = problem.unknowns(values)
    while not np.isfinite(problem.project(x).cost):
        x = (x + best.x) / 2
    return problem.solve(x, _FINE / len(problem.target), held=index)


def _tame(rig: Rig, modelled: list[Array] | None) -> list[np.ndarray]:
    """The readings, less the spikes that the model does not explain."""
    masks = []
    for k, record in enumerate(rig.records):
        masks.append(np.isfinite(record.readings))
        for j, (readings, used) in enumerate(zip(record.readings, masks[-1], strict=True)):
            wild = spikes(readings, modelled[k][j] if modelled else np.zeros(len(readings)))
            if modelled:  # a dip that is no worse than the model's other errors may well be real
                errors = np.abs(readings - modelled[k][j])
                wild &= errors > _WILD * np.sqrt(np.mean(errors[used & ~wild] ** 2))
            used &= ~wild
    return masks


def _spreads(rig: Rig, used: list[np.ndarray]) -> dict[str, float]:
    """Each signal's standard deviation, or its size if it is constant."""
    readings: dict[str, list[Array]] = {}
    for record, mask in zip(rig.records, used, strict=True):
        for signal, values, kept in zip(record.signals, record.readings, mask, strict=True):
            readings.setdefault(signal, []).append(values[kept])
    joined = {signal: np.concatenate(parts) for signal, parts in readings.items()}
    return {s: float(v.std() if np.ptp(v) else abs(v[0]) or 1) for s, v in joined.items()}


def _reweighted(fit: Solution[DiagramProblem], spreads: dict[str, float]) -> DiagramProblem:
    """Each signal over its own residuals' size, which leads to the most likely parameters."""
    problem = fit.problem
    squares = np.bincount(problem.signals, (fit.residuals * problem.divisors) ** 2)
    return _weighted(problem, np.sqrt(squares / np.bincount(problem.signals)), spreads)


def _weighted(problem: DiagramProblem, noise: Array, spreads: dict[str, float]) -> DiagramProblem:
    """The sizes are in proportion to the noise, and on the whole those of the spreads."""
    spread = np.array([*spreads.values()])
    shares = np.maximum(noise / spread, _LEAST_NOISE)
    sizes = spread * shares / shares.mean()
    return replace(problem, sizes=dict(zip(spreads, sizes.tolist(), strict=True)))


def _costs(problem: DiagramProblem, points: Array) -> Array:
    """Two rows: the cost at each point, and what the best gain and offset would leave of it."""
    costs, centred = [], problem.target - problem.target.mean()
    count = min(1 + len(points) * len(centred) // _MOST_BLOCK_VALUES, len(points))
    for block in np.array_split(points, count):
        models = problem.models(block)
        shapes = models - models.mean(axis=1, keepdims=True)
        explained = (shapes @ centred) ** 2 / (np.vecdot(shapes, shapes) + 1e-300)
        costs.append([((models - problem.target) ** 2).sum(axis=1), centred @ centred - explained])
    return np.nan_to_num(np.hstack(costs), nan=np.inf)


def _first(problem: DiagramProblem, points: Array) -> Solution[DiagramProblem]:
    """At the first point, which must run."""
    if np.isfinite((solution := problem.project(points[0])).cost):
        return solution
    errors = [trials.error for trials in problem.rig.trials if trials.error]
    error = errors[0] if errors else AnalysisError("The diagram's signals grow without bound.")
    if problem.parameters:
        error.add_note("Every trial of the fit failed. Check the diagram, or narrow the ranges.")
    raise error


def _search(problem: DiagramProblem, starts: int | None, seed: int) -> Minima:
    rig = problem.rig
    guess = np.where(np.isfinite(rig.guess), rig.guess, (rig.low + rig.high) / 2)
    if starts == 1:
        return [problem.solve(_first(problem, problem.unknowns(guess[None])).x, _ROUGH)]
    most = starts or 8 + 2 * len(guess)
    count = max(_FEWEST_POINTS + _POINTS_PER_PARAMETER * len(guess), 4 * (starts or 0))
    fits: Minima = []
    for more in 1, _MORE_POINTS:
        found: Minima = []
        for point in _promising(problem, guess, more * count, seed)[:most]:
            found = _ranked([*found, problem.solve(point, _ROUGH)])
            if not starts and _agree(found):
                break
        fits = _ranked(fits + _with_scans(found))
        if starts or fits[0].cost < _FAIR * len(problem.target):
            break
    return fits


def _ranked(fits: Minima) -> Minima:
    return sorted(fits, key=lambda fit: fit.cost)


def _promising(problem: DiagramProblem, guess: Array, count: int, seed: int) -> Array:
    """Points that run, by turns the closest and the best in shape.

    The closest alone would often be those at which the model hardly moves.
    """
    spread = [bounds.spread(count, seed + k) for k, bounds in enumerate(problem.rig.bounds)]
    points = problem.unknowns(np.vstack([guess, np.hstack(spread)]))
    costs = _costs(problem, points)
    runs = np.isfinite(costs[0])
    if runs.sum() < _FEWEST_RUNNING and count * _MORE_POINTS < _MOST_POINTS:
        return _promising(problem, guess, count * _MORE_POINTS, seed)
    if not runs.any():
        _first(problem, points)
    costs[1, costs[0] > _RUNAWAY * costs[0].min()] = np.inf
    order = np.argsort(costs[:, runs], stable=True).T.ravel()
    return points[runs][[*dict.fromkeys(order.tolist())]]


def _with_scans(fits: Minima) -> Minima:
    for _ in range(_MOST_ROUNDS):
        best = fits[0]
        dips = [x for k in range(len(best.x)) for x in _dips(best, k)]
        fits = _ranked(fits + [best.problem.solve(x, _ROUGH) for x in dips])
        if fits[0].cost > (1 - _SAME_COST) * best.cost:
            break
    return fits


def _agree(fits: Minima) -> bool:
    """The more of the signals the best fit leaves unexplained, the more solves must end at it."""
    unexplained = fits[0].cost / len(fits[0].errors)
    needed = 2 if unexplained < _GOOD else 3 if unexplained < _FAIR else 6
    least = (1 + _SAME_COST) * fits[0].cost + _LEAST_NOISE**2 * len(fits[0].errors)
    return sum(fit.cost <= least for fit in fits) >= needed


def _dips(best: Solution[DiagramProblem], index: int) -> Array:
    """The deepest other minima along one parameter's range.

    While a delay is wrong, so is the gain, and often its sign. So if the scan is ragged and the
    fit poor, the places where the model has the best shape count too.
    """
    problem = best.problem
    low, high = (bound[index] for bound in problem.bounds)
    for count in _SCANS:
        points = np.tile(best.x, (count + 1, 1))
        points[:, index] = np.sort(np.r_[np.linspace(low, high, count), best.x[index]])
        elsewhere = points[:, index] != best.x[index]
        costs, shape_costs = _costs(problem, points)
        elsewhere &= costs < _HOPELESS * max(best.cost, len(best.errors))
        dips = _minima(costs, elsewhere)
        if len(dips) < count // _SCANS[0]:
            break
    chosen = dips[:_MOST_DIPS]
    if count > _SCANS[0] and best.cost > _GOOD * len(best.errors):
        chosen = np.union1d(chosen, _minima(shape_costs, elsewhere)[: 2 * _MOST_DIPS])
    return points[chosen]


def _minima(costs: Array, allowed: np.ndarray) -> np.ndarray:
    """The places that lie below both neighbours, lowest first."""
    sides = np.minimum(np.r_[np.inf, costs[:-1]], np.r_[costs[1:], np.inf])
    places = np.flatnonzero((costs < (1 - _LEAST_DIP) * sides) & allowed)
    return places[np.argsort(costs[places])]
