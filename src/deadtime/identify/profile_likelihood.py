"""Intervals where one parameter is too uncertain for the model to be linear in it.

A lag that is lost in the noise can stand in for some delay, and a slow one for some gain. The
profile likelihood follows that: the least certain parameter is stepped, the others are fitted anew
at each step, and the intervals hold every point that noise could explain.
"""

import numpy as np

from deadtime.arrays import Array
from deadtime.identify.regression import Solution
from deadtime.identify.uncertainty import half_widths

_NEARLY_LINEAR = 0.25  # a half-width, relative to the value
_LONGEST_FIRST_STRIDE, _MOST_STEPS = 0.7, 10  # strides are in the parameter's logarithm
_TOLERANCE = 0.02  # of the rise in cost that ends an interval
_JUST_INSIDE, _JUST_OUTSIDE = 0.97, 1.1  # distances near enough to an interval's end, which is 1


def interval_ends(best: Solution, most: int = 1) -> list[Array]:
    """Values of `best.estimates` that span the intervals, from at `most` so many profiles."""
    problem = best.problem
    relative = [
        width / (1.0 if parameter.logarithmic else value) if parameter.is_scale else 0.0
        for parameter, value, width in zip(
            problem.parameters, best.estimates[1:], best.widths[1:], strict=True
        )
    ]
    weakest = np.argsort(np.negative(relative), stable=True)[:most].tolist()
    weak = [k for k in weakest if relative[k] >= _NEARLY_LINEAR]
    if not weak or best.significance < 1:
        return [best.estimates - best.widths, best.estimates + best.widths]
    return [end for k in weak for end in _profile_ends(best, k, relative[k])]


def _profile_ends(best: Solution, weakest: int, relative_width: float) -> list[Array]:
    wanted, others = best.sensitivities
    rest = best.moving & (np.arange(len(wanted)) != weakest + 1)
    widths = np.zeros(len(wanted))
    if rest.any():
        widths[rest] = half_widths(wanted[rest], others, best.errors, best.problem.masks)[0]
    allowed = best.allowed_rises[weakest + 1]
    stride = min(relative_width, _LONGEST_FIRST_STRIDE)
    points = [best, *(p for way in (-1, 1) for p in _walk(best, weakest, way * stride, allowed))]
    ends = []
    for point in points:
        room = np.sqrt(np.clip(1 - (point.cost - best.cost) / allowed, 0, 1))
        ends += [point.estimates - room * widths, point.estimates + room * widths]
    return ends


def _walk(best: Solution, index: int, stride: float, allowed: float) -> list[Solution]:
    """Points of the profile, up to where the cost has risen by `allowed` or the search ends.

    Strides double until one passes the end. False position then closes in, in at most four steps
    that each cover 0.3 of the gap or more, so that a steep far side cannot stall it.
    """
    problem = best.problem
    parameter = problem.parameters[index]
    limits = np.transpose([(p.low, p.high) for p in problem.parameters])
    tangent = _tangent(best, index)

    def solved_at(value: float, near: Solution) -> Solution:
        """From the nearest point, or from the profile's tangent there if that fits better."""
        values = near.values
        starts = []
        for way in (np.eye(len(values))[index], tangent):
            moved = np.clip(values + (value - values[index]) * way, *limits)
            starts.append(problem.project(np.r_[problem.encode(moved), near.x[len(values) :]]))
        start = min(starts, key=lambda solution: solution.cost).x
        return problem.solve(start, _TOLERANCE * allowed / max(best.cost, allowed), held=index)

    def distance(point: Solution) -> float:
        return float(np.sqrt(max(point.cost - best.cost, 0) / allowed))

    points = [best]
    for step in range(_MOST_STEPS):
        inner = points[-1]
        here = inner.values[index]
        there = np.clip(here * np.exp(stride), parameter.low, parameter.high)
        outer = solved_at(there, inner)
        if distance(outer) > 1:
            for _ in range(4):  # false position; the distance is near to linear in the parameter
                if distance(inner) > _JUST_INSIDE or distance(outer) < _JUST_OUTSIDE:
                    break
                share = (1 - distance(inner)) / (distance(outer) - distance(inner))
                middle = solved_at(here + max(share, 0.3) * (there - here), inner)
                if distance(middle) > 1:
                    outer, there = middle, middle.values[index]
                else:
                    inner, here = middle, middle.values[index]
                    points.append(middle)
            stopped_short = distance(inner) < _JUST_INSIDE and distance(outer) < 2
            return [*points, outer] if stopped_short else points
        points.append(outer)
        if there in (parameter.low, parameter.high):
            break
        stride *= 2 if step else 1
    return points


def _tangent(best: Solution, index: int) -> Array:
    """How each parameter's value changes with that of one, for the least change of the errors."""
    wanted, others = best.sensitivities
    rest = best.moving & (np.arange(len(wanted)) != index + 1)
    slopes = np.eye(len(wanted))[index + 1]
    slopes[rest] = -np.linalg.lstsq(np.r_[wanted[rest], others].T, wanted[index + 1])[0][
        : rest.sum()
    ]
    slopes = slopes[1:] * np.where(best.problem.logarithmic, best.values, 1)
    return slopes / slopes[index]
