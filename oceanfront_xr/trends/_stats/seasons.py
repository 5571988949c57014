"""Kernels that take the seasonal cycle out of one monthly series."""

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.trends._stats.ranks import ranked
from oceanfront_xr.trends._stats.series import (
    ROUNDING,
    in_two,
    largest_size,
    off_levels,
    summary,
)


@kernel
def is_mostly_floor(values: np.ndarray) -> bool:
    """Whether over half of the values are the lowest, as where fronts are rare."""
    least, ties = summary(values)[0], 0
    for value in values:
        ties += value == least
    return 2 * ties > len(values)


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
    least, _, most = summary(result)
    if most - least <= ROUNDING * largest_size(values):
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
    residuals = off_levels(values, in_two(count, count))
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
