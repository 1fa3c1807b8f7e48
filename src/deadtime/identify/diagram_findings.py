"""What a fitted diagram can be trusted for: intervals, and what the logs leave open or deny."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orth
from scipy.signal import lfilter
from scipy.special import fdtrc

from deadtime.arrays import Array
from deadtime.checks import listing
from deadtime.engine import simulate
from deadtime.graph import components
from deadtime.identify.diagram_problem import DiagramProblem
from deadtime.identify.diagram_search import Minima
from deadtime.identify.profile_likelihood import interval_ends
from deadtime.identify.record import resolution
from deadtime.identify.regression import Solution
from deadtime.identify.uncertainty import autoregression

_MOST_PROFILES = 3
_PLAINLY_WORSE = 0.25  # the share by which a minimum costs more
_NEAR_BOUND = 1e-3  # of the range
_NO_EFFECT = 1e-7  # of the signals' spread, for a change of the parameter that matters
_WIDEST_SHARE = 0.5  # of the range
_WIDEST_RATIO, _ALL_BUT_ZERO = 3.0, 0.05  # of an interval's ends, unless it is that share of range
# How many times wider an interval is than it would be were the other parameters known.
_ENTANGLED, _INSEPARABLE = 10.0, 1e4
_LINKED = 0.3  # a correlation of two estimates
_BY_CHANCE = 1e-4  # that noise alone follows the inputs so closely
_FEWEST_INDEPENDENT = 12.0  # errors, on which an interval may rest
_EXACT = 1e-5  # of a signal's spread: residuals below this may be the engine's own error
_ROWS_PER_PROBE = 5
_LATE_START = 0.1  # of a log's length


@dataclass(frozen=True)
class Findings:
    intervals: dict[str, tuple[float, float]]
    undetermined: tuple[str, ...]
    inseparable: tuple[tuple[str, ...], ...]
    at_bounds: tuple[str, ...]
    misfit: tuple[str, ...]
    notes: tuple[str, ...]


def findings(fits: Minima) -> Findings:
    best, problem = fits[0], fits[0].problem
    rig, names = problem.rig, np.array(problem.rig.names, dtype=object)
    if not len(names):
        return Findings({}, (), (), (), (), tuple(_circumstances(problem)))
    slopes = best.sensitivities[0][1:]
    sizes = np.linalg.norm(slopes, axis=1)
    inert = sizes * problem.scales(best.x) < _NO_EFFECT * np.sqrt(len(best.errors))
    inflation, linked = _entanglement(slopes / (sizes[:, None] + 1e-300), inert)
    lost = inert | (inflation > _INSEPARABLE)

    first, last = problem.bounds
    gap = np.minimum(best.x - first, last - best.x)
    bounded = (gap < _NEAR_BOUND * (last - first)) & ((gap * sizes) ** 2 < 0.1 * best.variance)
    bounded &= ~inert
    low, high, rivalled = _intervals(fits, frozenset(names[(rig.low >= 0) & ~bounded & ~lost]))
    low[lost], high[lost] = rig.low[lost], rig.high[lost]

    share = (high - low) / (rig.high - rig.low)
    in_ratio = (low >= 0) & (high > _WIDEST_RATIO * low)
    wide = (share > _WIDEST_SHARE) | (in_ratio & (problem.logarithmic | (share > _ALL_BUT_ZERO)))
    entangled = np.flatnonzero(inflation > _ENTANGLED).tolist()
    groups = components({k: [j for j in entangled if linked[k, j]] for k in entangled})
    groups = sorted(sorted(group) for group in groups if len(group) > 1 and wide[group].any())
    weak = wide & ~inert & ~rivalled
    weak[[k for group in groups for k in group]] = False

    misfit, notes = _misfit(best, slopes[~inert])
    notes += [
        f"The data cannot tell {listing(names[group])} apart: a change of one is made up for by "
        "the rest. Hold one at a known value, or measure another signal."
        for group in groups
    ]
    for which, finding in [
        (inert, "The measured signals do not change smoothly with {}, if at all. Hold it."),
        (weak, "The data says little about {}. Test for longer, or with larger changes."),
        (rivalled, "Quite other values of {} fit as well. Narrow the range, or vary the input."),
        (bounded, "The fit ends on a bound of {}. Widen it, unless it is a physical limit."),
    ]:
        notes += [finding.format(listing(names[which]))] if which.any() else []
    return Findings(
        dict(zip(rig.names, zip(low.tolist(), high.tolist(), strict=True), strict=True)),
        tuple(names[wide | rivalled]),
        tuple(tuple(names[group]) for group in groups),
        tuple(names[bounded]),
        misfit,
        (*notes, *_circumstances(problem)),
    )


def _intervals(fits: Minima, profiled: frozenset[str]) -> tuple[Array, Array, np.ndarray]:
    """They hold every minimum that fits as well. Also gives which reach far for that reason."""
    best, problem = fits[0], fits[0].problem
    ends = interval_ends(replace(problem, profiled=profiled).project(best.x), _MOST_PROFILES)
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    rivalled = np.zeros(len(low), bool)
    for rival in fits[1:]:
        alike = rival.cost - best.cost < np.minimum(best.allowed_rises, _PLAINLY_WORSE * best.cost)
        apart = alike & (np.abs(2 * rival.estimates - low - high) > 2 * (high - low))
        ends += [
            np.where(apart, rival.estimates + k * best.widths, best.estimates) for k in (-1, 1)
        ]
        ends.append(np.where(alike, rival.estimates, best.estimates))
        rivalled |= apart
    values = problem.natural(np.array(ends)[:, 1:].clip(*problem.bounds))
    values = values.clip(problem.rig.low, problem.rig.high)
    return values.min(axis=0), values.max(axis=0), rivalled[1:]


def _entanglement(directions: Array, inert: np.ndarray) -> tuple[Array, np.ndarray]:
    """How much the other parameters widen each interval, and which estimates move together."""
    gram = directions @ directions.T * np.outer(~inert, ~inert) + np.diag(inert)
    covariance = np.linalg.inv(gram + np.eye(len(gram)) / (100 * _INSEPARABLE) ** 2)
    inflation = np.sqrt(np.abs(np.diag(covariance)))
    return inflation, np.abs(covariance) > _LINKED * np.outer(inflation, inflation)


def _misfit(best: Solution[DiagramProblem], slopes: Array) -> tuple[tuple[str, ...], list[str]]:
    """The signals whose residuals are no mere noise, and the notes that say so."""
    problem, rig = best.problem, best.problem.rig
    following, patterned, first = dict[str, None](), dict[str, None](), 0
    fitted = rig.with_values(problem.natural(best.x))
    for record, used, (diagram, inputs) in zip(rig.records, problem.used, fitted, strict=True):
        settings = rig.settings_of(record)._asdict()
        run = simulate(diagram, record.t, inputs, [*diagram.inputs, *record.signals], **settings)
        drivers = np.column_stack([run[name] for name in (*diagram.inputs, *record.signals)])
        for signal, mask in zip(record.signals, used, strict=True):
            rows, first = slice(first, first + mask.sum()), first + mask.sum()
            errors, own = best.errors[rows], run[signal] - run[signal].mean()
            if errors.std() < max(_EXACT, resolution(problem.target[rows]) / 3):
                continue
            probes = _probes(np.column_stack([drivers, own**2]), record.t)[:, mask]
            if _chance(errors, slopes[:, rows], probes) < _BY_CHANCE:
                following[signal] = None
            elif _is_more_than_noise(errors, best.columns[0, rows]):
                patterned[signal] = None
    notes = [
        f"The residuals of {listing(following)} follow the inputs, so the diagram lacks something "
        "or a logged input reacts to the noise. The intervals hold for no true values. Add what is "
        "missing, such as a lag, a delay, an offset or the controller."
    ] * bool(following)
    notes += [
        f"The residuals of {listing(patterned)} hold a pattern, from an error in the diagram or "
        "from a disturbance. The intervals allow for a disturbance only. Check the plot."
    ] * bool(patterned)
    return tuple(following | patterned), notes


def _probes(drivers: Array, t: Array) -> Array:
    """Each driver as it is, and through lags of 1, 4, 16 and more rows."""
    drivers = (drivers - drivers[0]).T
    poles = np.exp(-(0.25 ** np.arange(np.log(len(t)) / np.log(4))))
    return np.vstack([drivers, *(lfilter([1 - pole], [1, -pole], drivers) for pole in poles)])


def _chance(errors: Array, slopes: Array, probes: Array) -> float:
    """How likely noise is to follow the probes this closely: an F test, after whitening."""
    whitening = autoregression(errors)[0][0]
    rows = np.vstack([slopes, errors, np.ones(len(errors)), probes])
    rows = lfilter(whitening, 1, rows)[:, len(whitening) - 1 :]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
    fitted, rest = orth(rows[: len(slopes)].T, rcond=1e-6), rows[len(slopes) :].T
    rest -= fitted @ (fitted.T @ rest)
    basis = orth(rest[:, 1:], rcond=1e-4)[:, : len(rest) // _ROWS_PER_PROBE]
    explained, count = np.sum((rest[:, 0] @ basis) ** 2), basis.shape[1]
    freedom = len(rest) - count - fitted.shape[1] - len(whitening)
    if min(count, freedom) < 1:
        return 1.0
    left = max(rest[:, 0] @ rest[:, 0] - explained, 1e-300)
    return float(fdtrc(count, freedom, explained / count / (left / freedom)))


def _is_more_than_noise(errors: Array, model: Array) -> bool:
    """Whether the errors are too slow to average out, or have more pattern than the model has."""
    (whitening,), (white,) = autoregression(errors)
    power = np.mean(errors**2)
    spectrum = np.abs(np.fft.rfft(errors)) ** 2
    # The count of independent errors as their mean sees it, and as their variance does.
    by_mean = len(errors) * power * whitening.sum() ** 2 / white
    by_variance = 4 * spectrum.sum() ** 2 / (spectrum @ spectrum)
    too_slow = min(by_mean, by_variance) < min(_FEWEST_INDEPENDENT, len(errors) / 8)
    return bool(too_slow or power - white > max(model.var(), white))


def _circumstances(problem: DiagramProblem) -> list[str]:
    notes, rig = [], problem.rig
    for record, used in zip(rig.records, problem.used, strict=True):
        t, where = record.t, f" of {record.name}" if len(rig.records) > 1 else ""
        if rig.settings_of(record).start_time is None and t[0] > _LATE_START * np.ptp(t):
            notes.append(
                f"The run{where} begins at 0, and its first row is at {t[0]:.8g} s. If initial "
                "states are meant for that row, give it as start_time."
            )
        for signal, readings, mask in zip(record.signals, record.readings, used, strict=True):
            if len(wild := np.flatnonzero(np.isfinite(readings) & ~mask)):
                notes.append(
                    f"{signal!r}{where} has a wild reading in {len(wild)} of {len(t)} rows, first "
                    f"{readings[wild[0]]:g} at {t[wild[0]]:.8g} s; they are left out."
                )
    return notes
