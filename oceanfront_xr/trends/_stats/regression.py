"""Least squares for rows with gaps, with errors that allow for memory of unknown length."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft, special

LEAST_FREEDOM = 6
# Two years of monthly values span this many days. In less, a trend and the seasons look alike.
LEAST_DAYS_FOR_SEASONS = 695
# The noise is white noise and an AR(1) process, which holds one of these shares of the variance.
_SLOW_SHARES = np.array([1, 0.9, 0.6, 0.3, 0.1])
_SHARE_PRIOR = np.array([0.4, 0.2, 0.2, 0.1, 0.1])
_MEMORIES = 14
# Its memory runs from so many steps to this share of the record, or in a short one so many steps.
_SHORTEST_MEMORY, _LONGEST_MEMORY, _LEAST_LONGEST = 0.25, 0.25, 15
_SLOWEST_WAVES, _BAND_RATIO = 96, 6
_ROUNDING = 1e-10


def regress_rows(
    rows: np.ndarray, x: np.ndarray, days: np.ndarray, levels: np.ndarray, alpha: float
) -> np.ndarray:
    """Each row's slope on ``x``, its interval, p-value, correlation and count.

    ``levels`` (steps x terms) are fitted too: a constant, and perhaps the seasons.
    """
    table = np.full((len(rows), 6), np.nan)
    for chosen, steps, values in _without_gaps(np.where(np.isfinite(x), rows, np.nan)):
        basis = _orthonormal(levels[steps])
        across, rest = _less(x[steps], basis), _less(values, basis)
        size = np.linalg.norm(across, axis=1)
        size = np.where((size > 0) & _can_fit(basis, days[steps]), size, np.nan)
        unit = np.nan_to_num(across / size[:, None])
        rise = (rest * unit).sum(axis=1)
        error, freedom = _error(rest - rise[:, None] * unit, unit, basis)
        margin = -special.stdtrit(freedom, alpha / 2) * error
        spread = np.linalg.norm(rest, axis=1)
        table[chosen, :5] = np.column_stack(
            [
                rise / size,
                (rise - margin) / size,
                (rise + margin) / size,
                2 * special.stdtr(freedom, -np.abs(rise) / np.maximum(error, 1e-100)) + 0 * size,
                rise / np.where(spread > 0, spread, np.nan) + 0 * size,
            ]
        )
    table[:, 5] = (np.isfinite(rows) & np.isfinite(x)).sum(axis=1)
    return table


def anomaly_rows(rows: np.ndarray, days: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The rows less their ``levels``, which are fitted with a line so that the trend stays."""
    anomalies = np.full(rows.shape, np.nan)
    for chosen, steps, values in _without_gaps(rows):
        basis, time = _orthonormal(levels[steps]), days[steps]
        across, rest = _less(time, basis), _less(values, basis)
        run = (across**2).sum(axis=1)
        slope = (rest * across).sum(axis=1) / np.where(
            (run > 0) & _can_fit(basis, time), run, np.nan
        )
        line = time - time.mean(axis=1, keepdims=True)
        anomalies[chosen[:, None], steps] = rest + slope[:, None] * (line - across)
    return anomalies


def _can_fit(basis: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Whether each row has values enough to tell a slope from the seasons, if those are fitted."""
    _, count, terms = basis.shape
    freedom = count - (basis**2).sum(axis=(1, 2)).round() - 1
    is_enough = (np.ptp(days, axis=1) >= LEAST_DAYS_FOR_SEASONS) & (freedom >= LEAST_FREEDOM)
    return is_enough | (terms == 1)


def _without_gaps(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows with equally many values: their numbers, their steps (once, if alike) and values."""
    finite = np.isfinite(rows)
    counts = finite.sum(axis=1)
    for count in np.unique(counts[counts > 1]):
        chosen = np.flatnonzero(counts == count)
        own = finite[chosen]
        steps = np.nonzero(own[:1] if (own == own[0]).all() else own)[1].reshape(-1, count)
        yield chosen, steps, rows[chosen][own].reshape(-1, count)


def _orthonormal(terms: np.ndarray) -> np.ndarray:
    """A basis for rows x steps x terms. Terms that the gaps leave redundant become zero."""
    sizes, turns = np.linalg.eigh(terms.mT @ terms)
    sizes = np.where(sizes > _ROUNDING * sizes[:, -1:], sizes, np.inf)
    return terms @ (turns / np.sqrt(sizes)[:, None])


def _less(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the basis leaves of each row, or zero if that is only rounding."""
    rest = values - values.mean(axis=1, keepdims=True)
    rest -= (rest[:, None] @ basis @ basis.mT)[:, 0]
    return rest * (np.abs(rest).max(axis=1) > _ROUNDING * np.abs(values).max(axis=1))[:, None]


def _error(
    residuals: np.ndarray, unit: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The standard error of the residuals' sum along ``unit``, and its degrees of freedom.

    Cosine amplitudes of stationary noise are nearly independent, so each candidate spectrum has a
    simple likelihood and gives a variance. A short record cannot choose among them, and its best
    fit has too little memory. So all count by their likelihood, and their spread sets the freedom.

    References
    ----------
    Whittle (1953). Estimation and information in stationary time series. Arkiv för Matematik 2,
        423-434.
    """
    power, weight, taken = (fft.dct(a, norm="ortho", axis=1) ** 2 for a in (residuals, unit, basis))
    # The share of each wave that the fit left in the residuals.
    left = 1 - weight - taken.sum(axis=2)
    # Fast waves are many and say little about slow ones, so a long record has several bands.
    count, edges = residuals.shape[1], [0]
    while (edge := max(_SLOWEST_WAVES, _BAND_RATIO * edges[-1])) <= count - _SLOWEST_WAVES / 4:
        edges.append(edge)
    bands = [
        _band(power[:, start:stop], weight[:, start:stop], left[:, start:stop], stop)
        for start, stop in pairwise([*edges, count])
    ]
    variances, spreads = np.swapaxes(bands, 0, 1)
    variance = variances.sum(axis=0)
    spread = ((variances / variance) ** 2 * spreads).sum(axis=0)
    # Student's t, whose log variance has this mean and this spread.
    freedom = (1 + np.sqrt(1 + 2 * spread)) / spread
    return np.sqrt(variance) * np.exp(-1 / (2 * freedom)), freedom


def _band(
    power: np.ndarray, weight: np.ndarray, left: np.ndarray, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """The variance that the waves up to ``stop`` give the sum, and that of its logarithm."""
    freedom = left.sum(axis=1, keepdims=True).round()
    freedom[freedom < LEAST_FREEDOM] = np.nan
    *tables, prior = _candidates(stop)
    spectra, log_spectra = (each[-power.shape[1] :] for each in tables)
    scale = np.log(np.maximum(power @ (1 / spectra) / freedom, 1e-200))
    likelihood = -(freedom * scale + left @ log_spectra) / 2
    belief = prior * np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
    belief /= belief.sum(axis=1, keepdims=True)
    log_variance = scale + np.log(np.maximum(weight @ spectra, 1e-100))
    mean = (belief * log_variance).sum(axis=1)
    spread = (belief * (log_variance - mean[:, None]) ** 2).sum(axis=1)
    freedom = freedom[:, 0]
    return np.exp(mean + 1 / freedom), spread + 2 / freedom + 2 / freedom**2


@lru_cache(maxsize=16)
def _candidates(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spectra as waves x candidates, their logarithms, and the candidates' prior weights."""
    longest = max(_LONGEST_MEMORY * count, min(count / 2, _LEAST_LONGEST))
    lags = np.arange(count)[:, None]
    covariance = np.exp(-lags / np.geomspace(_SHORTEST_MEMORY, longest, _MEMORIES))
    # The exact variance of each cosine's amplitude, which the ends of a short record lower.
    tapered, plain = (
        fft.rfft(each, 2 * count, axis=0)[1:count]
        for each in (covariance * (count - lags), covariance)
    )
    slow = 2 * (tapered.real + plain.imag / np.sin(np.pi * lags[1:] / count)) / count - 1
    slow = np.vstack([slow[:1], slow])
    spectra = (slow[..., None] * _SLOW_SHARES + 1 - _SLOW_SHARES).reshape(count, -1)
    return spectra, np.log(spectra), np.tile(_SHARE_PRIOR, _MEMORIES)
