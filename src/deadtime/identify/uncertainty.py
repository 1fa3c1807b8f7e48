"""Confidence intervals for least-squares estimates whose residuals are correlated.

To first order an estimate's error is a weighted sum of the noise, so its variance follows from
the noise's spectrum, here that of an autoregression. The slow part of that sum is the delicate
one: the fit absorbs slow noise, so the residuals understate it, and a record holds few cycles of
it. That part is found from block means and calibrated by a bootstrap.
"""

from itertools import pairwise, starmap

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import orth
from scipy.special import erf

from deadtime.arrays import Array

LEVEL = 0.95
NORMAL_QUANTILE = 1.959964
_BLOCKS, _DRAWS = 128, 100  # of the bootstrap
_SHORT_RECORD = 1000  # rows
_LOWEST_ORDER, _HIGHEST_ORDER = 4, 24  # of an autoregression
# The smooth error of a wrong form looks like noise of which the record holds less than a cycle.
# It is taken to hold four independent errors at least, for which Student's t²/4 gives this.
_LARGEST_RISE = 1.93  # of the sum of squares
_LEAST_SHARED_FACTOR = 0.1  # noises that cancel better than this are not relied on
ROUNDING = 1e-7  # of the output's spread: no record is taken to be cleaner than this


def autoregression(series: Array, order: int | None = None) -> tuple[Array, Array]:
    """Burg's fit to each row: the whitening filters (1, a1, a2, ...) and the variances left.

    Without an `order`, the first row's is chosen by the corrected Akaike criterion.
    """
    forward = backward = np.atleast_2d(series)
    count = forward.shape[1]
    filters, variances = np.ones((len(forward), 1)), np.mean(forward**2, axis=1) + 1e-60
    fits = [(filters, variances)]
    for _ in range(min(_HIGHEST_ORDER, count // 10) if order is None else order):
        forward, backward = forward[:, 1:], backward[:, :-1]
        power = np.vecdot(forward, forward) + np.vecdot(backward, backward) + 1e-60
        reflection = (-2 * np.vecdot(forward, backward) / power).clip(-0.9999, 0.9999)[:, None]
        forward, backward = forward + reflection * backward, backward + reflection * forward
        filters = np.pad(filters, ((0, 0), (0, 1)))
        filters = filters + reflection * filters[:, ::-1]
        variances = variances * (1 - reflection[:, 0] ** 2)
        fits.append((filters, variances))
    if order is not None:
        return fits[-1]
    scores = [np.log(v[0]) + 2 * (k + 1) / (count - k - 2) for k, (_, v) in enumerate(fits)]
    return fits[int(np.argmin(scores))]


def whitened(series: Array, order: int) -> Array:
    """What an autoregression cannot predict of a series."""
    centred = series - series.mean()
    return np.convolve(centred, autoregression(centred, order)[0][0], "valid")


def half_widths(
    wanted: Array, others: Array, errors: Array, masks: list[np.ndarray] | None = None
) -> tuple[Array, Array]:
    """Half the interval of each estimate, and the rise in the sum of squares at its ends.

    `wanted` and `others` are the errors' sensitivities to the estimates and to other unknowns.
    The errors may be several series in a row, each with noise of its own. `masks` then has an
    array for each record, which marks by signal and by row where there is an error.
    """
    basis = orth((others / _lengths(others)).T, rcond=1e-9).T
    own = wanted - (wanted @ basis.T) @ basis
    left, singular, right = np.linalg.svd(own / _lengths(wanted), full_matrices=False)
    influence = (left / np.maximum(singular, 1e-10)) @ right / _lengths(wanted)
    fitted = np.r_[basis, right]

    parts, first = [], 0
    for mask in masks or [np.ones((1, len(errors)), bool)]:
        edges = first + np.cumsum([0, *mask.sum(axis=1)])
        record, first = slice(first, edges[-1]), edges[-1]
        factor = _shared_noise_factor(influence[:, record], errors[record], mask)
        for k in starmap(slice, pairwise(edges)):
            parts.append(factor * _squared_widths(influence[:, k], fitted[:, k], errors[k]))
    plain, calibrated = np.swapaxes(parts, 0, 1)
    # Errors in the series' variances average out, as in Welch and Satterthwaite's formula.
    shares = plain / (plain.sum(axis=0) + 1e-300)
    squares = (plain + shares * (calibrated - plain)).sum(axis=0)
    lengths = _lengths(influence)[:, 0]
    rises = np.minimum(squares / lengths**2, _LARGEST_RISE * errors @ errors) + ROUNDING**2
    return np.sqrt(rises) * lengths, rises


def _squared_widths(influence: Array, fitted: Array, errors: Array) -> Array:
    """What one series adds to each half-width's square. The fit takes out the rows `fitted`.

    The first row takes the estimated variance as known, and the second allows for its error.
    """
    edges = np.linspace(0, len(errors), min(_BLOCKS, len(errors)) + 1).astype(int)
    sizes = np.diff(edges)
    slow = np.add.reduceat(influence, edges[:-1], axis=1)
    steps = np.repeat(slow / sizes, sizes, axis=1)
    size = 2 * next_fast_len(len(errors) + _HIGHEST_ORDER, real=True)
    spectrum = _spectra(*autoregression(errors), size)
    # Under coloured noise the two parts are correlated, and the fast one carries that share.
    whole, blocked = (_variances(weights, spectrum)[0] for weights in (influence, steps))
    fast_variance = np.maximum(whole - blocked, 0)
    # Other series hold the fit too. This one then loses only its share of the noise's variance.
    shares, directions = np.linalg.eigh(fitted @ fitted.T)
    fitted = (directions / np.sqrt(1 + np.sqrt(np.maximum(1 - shares, 0)))).T @ fitted
    fitted = np.add.reduceat(fitted, edges[:-1], axis=1)
    slow_widths = _bootstrap(slow, fitted, sizes, np.add.reduceat(errors, edges[:-1]) / sizes)
    return NORMAL_QUANTILE**2 * fast_variance + slow_widths**2


def _shared_noise_factor(influence: Array, errors: Array, mask: np.ndarray) -> Array | float:
    """Each estimate's variance over what it would be, were the signals' noises independent.

    They are not when one disturbance reaches both, or a controller passes noise on. Their cross
    spectra are those of a vector autoregression.
    """
    signals, rows = mask.shape
    order = min(_LOWEST_ORDER, rows // (10 * signals))
    if signals == 1:
        return 1.0
    weights, noise = np.zeros((len(influence), *mask.shape)), np.zeros(mask.shape)
    weights[:, mask], noise[mask] = influence, errors
    for series, known in zip(noise, mask, strict=True):
        series[:] = np.interp(np.arange(rows), np.flatnonzero(known), series[known])
    lagged = np.array([noise[:, order - back : rows - back] for back in range(order + 1)])
    now, past = lagged[0], lagged[1:].reshape(order * signals, rows - order)
    taps = np.linalg.lstsq(past.T, now.T, rcond=1e-8)[0].T
    surprises = np.cov(now - taps @ past)
    filters = np.c_[np.eye(signals), -taps].reshape(signals, order + 1, signals)
    size = 2 * next_fast_len(rows, real=True)
    responses = np.linalg.pinv(rfft(filters, size, axis=1).transpose(1, 0, 2))
    spectra = responses @ surprises @ responses.conj().mT
    spectra[0] = spectra[1]  # as in `_spectra`
    weights = rfft(weights, size)
    together = np.einsum("eif,fij,ejf->e", weights.conj(), spectra, weights).real
    apart = np.einsum("eif,fii->e", np.abs(weights) ** 2, spectra).real
    return np.maximum((together + 1e-200) / (apart + 1e-200), _LEAST_SHARED_FACTOR)


def _lengths(rows: Array) -> Array:
    return np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30


def _spectra(filters: Array, variances: Array, size: int) -> Array:
    """Power at the frequencies of a real FFT. Noise slower than the record is only an offset."""
    power = variances[:, None] / (np.abs(rfft(filters, size)) ** 2 + 1e-30)
    power[:, 0] = power[:, 1]
    return power


def _variances(weights: Array, spectra: Array) -> Array:
    """The variance of each weighted sum (columns) under each spectrum (rows)."""
    size = 2 * (spectra.shape[1] - 1)
    return spectra @ (np.abs(rfft(weights, size)) ** 2).T * 2 / size


def _bootstrap(influence: Array, fitted: Array, sizes: Array, residuals: Array) -> Array:
    """Half-widths calibrated by drawing noise, taking out what a fit would, and estimating anew.

    The first row corrects only the bias of the variance, and the second gives the right coverage.
    """
    count = len(residuals)
    size = 4 * count
    white = rfft(np.random.default_rng(0).standard_normal((_DRAWS, size)))
    chosen = autoregression(residuals)[0].shape[1] - 1
    order = min(max(_LOWEST_ORDER, chosen), count // 6)

    def estimates_of(spectrum: Array) -> Array:
        noise = irfft(white * np.sqrt(spectrum), size)[:, :count]
        left_over = noise - (noise @ fitted.T) @ (fitted / sizes)
        return _spectra(*autoregression(left_over, order), size)

    # Draw from the spectrum whose estimates typically come out as the residuals' did.
    seen = _spectra(*autoregression(residuals, order), size)
    spectrum = seen * seen / np.median(estimates_of(seen), axis=0)
    actual = _variances(influence, spectrum) + 1e-200
    ratios = np.sqrt(_variances(influence, estimates_of(spectrum)) / actual)
    factors = np.geomspace(1, 100, 60)
    coverage = erf(factors[:, None, None] * ratios / np.sqrt(2)).mean(axis=1)
    needed = [np.interp(LEVEL, column, factors) for column in coverage.T]
    # The draws come from an estimate that falls short by about the same share as theirs do. That
    # leaves the share squared on a long record. The power for short ones is set by step tests.
    bias = np.mean(ratios**2, axis=0)
    shortfall = np.clip(1 - bias, 0, 0.9)
    power = 2 if sizes.sum() > _SHORT_RECORD else 1.5
    multiples = [NORMAL_QUANTILE / np.sqrt(np.maximum(bias, 0.1)), needed / (1 - shortfall**power)]
    return np.array(multiples) * np.sqrt(_variances(influence, seen)[0])
