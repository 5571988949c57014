"""Kernels that part one monthly series into season, trend and noise, and score it on the noise."""

from enum import IntEnum

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.trends._stats.ranks import (
    kendall,
    kendall_within,
    pettitt_split,
    present,
    ranked,
)
from oceanfront_xr.trends._stats.slopes import median_slope

LEAST_SEGMENT = 24
MOST_PERSISTENCE = 0.95
_ROUNDING = 1e-9


class Fit(IntEnum):
    """The rows of a table from ``score_rows``."""

    WHOLE = 0
    BEFORE = 1
    AFTER = 2
    ADJUSTED = 3
    CHANGE = 4


class Measure(IntEnum):
    """Its columns. The variance is the score's for independent values; noise inflates it."""

    ESTIMATE = 0
    SCORE = 1
    VARIANCE = 2
    INFLATION = 3
    PERSISTENCE = 4


_TABLE_SHAPE = len(Fit), len(Measure)


@kernel
def _summary(values: np.ndarray) -> tuple[float, float, float]:
    """The least, the mean and the most. NumPy's reductions would compile for seconds."""
    least, total, most = np.inf, 0.0, -np.inf
    for value in values:
        least, most = min(least, value), max(most, value)
        # Summed from the first value, so that a constant's mean is exact.
        total += value - values[0]
    return least, values[0] + total / len(values), most


@kernel
def _size(values: np.ndarray) -> float:
    least, _, most = _summary(values)
    return max(-least, most)


@kernel
def is_mostly_floor(values: np.ndarray) -> bool:
    """Whether over half of the values are the lowest, as where fronts are rare."""
    least, ties = _summary(values)[0], 0
    for value in values:
        ties += value == least
    return 2 * ties > len(values)


@kernel
def in_decades(row: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, ...]:
    """A series' months, times and values without its gaps, and the edges of its known steps."""
    decades, edges = np.empty(len(row)), np.zeros(len(breaks) + 2, np.int64)
    for month in range(len(row)):
        decades[month] = month / 120
    indices, times, values = present(decades, row)
    for which in range(len(breaks)):
        for month in indices:
            edges[which + 1] += month < breaks[which]
    edges[-1] = len(indices)
    return indices, times, values, edges


@kernel
def without_season(
    times: np.ndarray, values: np.ndarray, months: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """The values less their seasonal cycle, with their own mean."""
    if is_mostly_floor(values):
        season = _median_season(values, months)
    else:
        season = _fitted_season(times, values, months, edges)
    result, shift = np.empty(len(values)), 0.0
    for month in months:
        shift += season[month] / len(values)
    for index in range(len(values)):
        result[index] = values[index] - season[months[index]] + shift
    # Ranks would find a trend in the rounding errors of a pure cycle.
    least, _, most = _summary(result)
    if most - least <= _ROUNDING * _size(values):
        result.fill(result[0])
    return result


@kernel
def _median_season(values: np.ndarray, months: np.ndarray) -> np.ndarray:
    """For a series mostly at its floor, whose zeros monthly means would untie."""
    season, own = np.zeros(12), np.empty(len(values))
    for month in range(12):
        years = 0
        for index in range(len(values)):
            own[years] = values[index]
            years += months[index] == month
        if years:
            season[month] = ranked(own[:years], (years - 1) // 2)
    return season


@kernel
def _fitted_season(
    times: np.ndarray, values: np.ndarray, months: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """The mean cycle, fitted in turns with a line and its known steps so that no trend leaks in.

    Residuals are clipped, so that one wild month does not shift that month in every year.
    """
    count = len(values)
    residuals = off_levels(values, _edges(count, count))
    season, years, limit = np.zeros(12), np.zeros(12), np.inf
    for month in months:
        years[month] += 1
    # Backfitting: the cycle from what the line leaves, then the line from what the cycle leaves.
    for _ in range(8):
        shift = np.zeros(12)
        for index in range(count):
            shift[months[index]] += min(max(residuals[index], -limit), limit)
        for month in range(12):
            shift[month] /= max(years[month], 1)
            season[month] += shift[month]
        for index in range(count):
            residuals[index] -= shift[months[index]]
        _remove_line(times, residuals, edges, limit)
        limit = 0.0
        for residual in residuals:
            limit += 4 * abs(residual) / count
    return season


@kernel
def _remove_line(times: np.ndarray, values: np.ndarray, edges: np.ndarray, limit: float) -> None:
    """Subtract the clipped values' least-squares line, with a level between each two edges."""
    offsets = np.empty(len(values))
    rise = run = 0.0
    for part in range(len(edges) - 1):
        start, stop = edges[part], edges[part + 1]
        level = centre = 0.0
        for index in range(start, stop):
            level += min(max(values[index], -limit), limit)
            centre += times[index]
        level, centre = level / max(stop - start, 1), centre / max(stop - start, 1)
        for index in range(start, stop):
            offsets[index] = times[index] - centre
            rise += offsets[index] * min(max(values[index], -limit), limit)
            run += offsets[index] ** 2
            values[index] -= level
    for index in range(len(values)):
        values[index] -= offsets[index] * (rise / run if run else 0.0)


@kernel
def _edges(split: int, count: int) -> np.ndarray:
    """Of a series in two parts, of which the second may be empty."""
    edges = np.zeros(3, np.int64)
    edges[1], edges[2] = split, count
    return edges


@kernel
def score_rows(
    rows: np.ndarray, adjusted: np.ndarray, breaks: np.ndarray, waves: np.ndarray, refine: bool
) -> tuple[np.ndarray, np.ndarray]:
    """``_score_series`` for each row: its tables, and how much better a step fits than a line."""
    tables, step_gain = np.full((len(rows), *_TABLE_SHAPE), np.nan), np.empty(len(rows))
    for row in range(len(rows)):
        _, times, values, edges = in_decades(rows[row], breaks)
        its_adjusted = in_decades(adjusted[row], breaks)[2]
        step_gain[row] = _score_series(
            times, values, its_adjusted, edges, waves[row], refine, tables[row]
        )
    return tables, step_gain


@numba.njit(inline="always")
def _score_series(
    times: np.ndarray,
    values: np.ndarray,
    adjusted: np.ndarray,
    edges: np.ndarray,
    waves: int,
    refine: bool,
    table: np.ndarray,
) -> float:
    """Fill in each ``Measure`` of each ``Fit``. Returns twice the log odds of a step over a line.

    ``adjusted`` is the series for the test that allows for steps at the inner ``edges``.
    ``refine`` moves the change from Pettitt's date to the one that best parts its two levels.

    References
    ----------
    Mann (1945). Nonparametric tests against trend. Econometrica 13, 245-259.
    Sen (1968). Estimates of the regression coefficient based on Kendall's tau. Journal of the
        American Statistical Association 63, 1379-1389.
    Pettitt (1979). A non-parametric approach to the change-point problem. Applied Statistics 28,
        126-135.
    """
    count = len(values)
    cosines = slow_cosines(count, waves)
    # The whole record: Mann-Kendall and Theil-Sen. The noise is what the line leaves, as ranks,
    # since the scores are sums over ranks.
    whole = _edges(count, count)
    score, variance, _, ranks = kendall(values)
    slope, off_line = _off_line(times, values, whole)
    _record(
        table[Fit.WHOLE.value], slope, score, variance, slow_memory(kendall(off_line)[3], cosines)
    )

    # The change point: Pettitt's test.
    statistic, split = pettitt_split(ranks)
    halves = _edges(split, count)
    # The step is taken out, or it would pass for memory and hide itself.
    memory = slow_memory(off_levels(ranks, halves), cosines)
    if refine and split:
        halves[1] = split = _refined_split(values, split)
    # U(t) sums twice the ranks, so this is the scale of its square.
    spread = 4 * count * _lag_one(ranks)[0]
    _record(table[Fit.CHANGE.value], split, statistic, spread, memory)

    # Each side of the change.
    before, off_before = _off_line(times[:split], values[:split], _edges(split, split))
    rest = count - split
    after, off_after = _off_line(times[split:], values[split:], _edges(rest, rest))
    off_lines = np.empty(count)
    for index in range(count):
        off_lines[index] = off_before[index] if index < split else off_after[index - split]
    # One side alone is too short to show its noise.
    memory = slow_memory(kendall(off_lines)[3], cosines)
    for side in range(2):
        if split and halves[side + 1] - halves[side] >= LEAST_SEGMENT:
            score, variance = kendall_within(values, halves[side : side + 2])
            _record(
                table[Fit.BEFORE.value + side], after if side else before, score, variance, memory
            )

    # Allowing for known steps: only pairs that no step parts.
    if len(edges) > 2:
        slope, off_steps = _off_line(times, adjusted, edges)
        score, variance = kendall_within(adjusted, edges)
        _record(
            table[Fit.ADJUSTED.value],
            slope,
            score,
            variance,
            slow_memory(kendall(off_steps)[3], cosines),
        )
    # Line against step: the ratio of Gaussian likelihoods under AR(1) noise.
    misfits = _innovation(off_line), _innovation(off_levels(values, halves))
    return count * (np.log(misfits[0]) - np.log(misfits[1]))


@kernel
def _refined_split(values: np.ndarray, split: int) -> int:
    """Pettitt's date leans to the middle of the record, by months even for a clean step."""
    # A few wild months must move neither the levels nor the date.
    tail = len(values) // 40 + 1
    tamed = values.copy()
    low, high = ranked(tamed, tail), ranked(tamed, len(values) - 1 - tail)
    for index in range(len(values)):
        tamed[index] = min(max(values[index], low), high)
    for _ in range(2):
        # Given the two levels, the least-squares date is where this sum is lowest.
        before, after = _summary(tamed[:split])[1], _summary(tamed[split:])[1]
        total = least = 0.0
        for index in range(len(values) - 1):
            total += (tamed[index] - (before + after) / 2) * (after - before)
            if total < least:
                least, split = total, index + 1
    return split


@kernel
def _record(
    row: np.ndarray, estimate: float, score: float, variance: float, memory: tuple[float, float]
) -> None:
    row[0], row[1], row[2], row[3], row[4] = estimate, score, variance, memory[0], memory[1]


@kernel
def _off_line(times: np.ndarray, values: np.ndarray, edges: np.ndarray) -> tuple[float, np.ndarray]:
    """The Theil-Sen slope and the residuals from it."""
    slope = median_slope(times, values, edges)
    if np.isnan(slope):
        return slope, np.zeros(len(values))
    tilted = np.empty(len(values))
    for index in range(len(values)):
        tilted[index] = values[index] - slope * times[index]
    residuals = off_levels(tilted, edges)
    # The pair that gives the slope ties, as does all of an exact line: rounding must not rank them.
    unit = _ROUNDING * _size(values) + 1e-300
    for index in range(len(values)):
        residuals[index] = np.rint(residuals[index] / unit) * unit
    return slope, residuals


@kernel
def off_levels(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The values less their mean between each two edges."""
    residuals = np.empty(len(values))
    for part in range(len(edges) - 1):
        if edges[part + 1] > edges[part]:
            level = _summary(values[edges[part] : edges[part + 1]])[1]
            for index in range(edges[part], edges[part + 1]):
                residuals[index] = values[index] - level
    return residuals


@kernel
def _lag_one(residuals: np.ndarray) -> tuple[float, float]:
    """The mean square and the correlation of neighbours."""
    squares, products = residuals[0] ** 2, 0.0
    for index in range(1, len(residuals)):
        squares += residuals[index] ** 2
        products += residuals[index] * residuals[index - 1]
    return squares / len(residuals), products / squares if squares else 0.0


@kernel
def _innovation(residuals: np.ndarray) -> float:
    """The variance that an AR(1) process leaves unexplained."""
    variance, correlation = _lag_one(residuals)
    return max(variance * (1 - correlation**2), 1e-300)


@kernel
def slow_cosines(count: int, waves: int) -> np.ndarray:
    """The slowest cosines after the half wave, which a trend or a step takes for itself."""
    cosines = np.empty((waves + 2, count))
    for index in range(count):
        cosines[0, index], cosines[1, index] = 1.0, np.cos(np.pi * (index + 0.5) / count)
    # Chebyshev's recurrence, which is far cheaper than a cosine for each value.
    for wave in range(2, waves + 2):
        half, last, before, this = cosines[1], cosines[wave - 1], cosines[wave - 2], cosines[wave]
        for index in range(count):
            this[index] = 2 * half[index] * last[index] - before[index]
    return cosines[2:]


@kernel(fastmath={"reassoc"})
def slow_memory(residuals: np.ndarray, cosines: np.ndarray) -> tuple[float, float]:
    """How many times memory inflates the variance of a long sum, and the lag-one correlation.

    The inflation is the power of the slowest waves. A fitted AR(1) would miss a weak, slow swing
    under monthly noise; here it only carries each wave's power on to zero frequency.

    References
    ----------
    Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice. Journal of
        Business and Economic Statistics 36, 541-559.
    """
    count = len(residuals)
    variance, correlation = _lag_one(residuals)
    if variance == 0:
        return 1.0, 0.0
    # A fitted line and a finite record both bias the correlation low.
    persistence = min(max(correlation + (2 + 4 * correlation) / count, 0.0), MOST_PERSISTENCE)
    # The correlation a season apart shows memory that white noise hides at lag one.
    distant = 0.0
    for index in range(4, count):
        distant += residuals[index] * residuals[index - 4]
    distant /= count * variance
    slow = min(max(persistence, max(distant, 0.0) ** 0.25), MOST_PERSISTENCE)
    # The equal-weighted cosine estimate of the long-run variance.
    power = 0.0
    for wave in range(len(cosines)):
        cosine, amplitude = cosines[wave], 0.0
        for index in range(count):
            amplitude += cosine[index] * residuals[index]
        # How far an AR(1) spectrum has fallen from zero frequency to this wave.
        fall = 4 * slow * np.sin(np.pi * (wave + 2) / (2 * count)) ** 2
        power += 2 * amplitude**2 / count * (1 + fall / (1 - slow) ** 2)
    return power / len(cosines) / variance, persistence
