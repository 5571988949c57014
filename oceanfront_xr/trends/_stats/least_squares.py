"""Least-squares slopes, for series such as the frequency of a front.

Where most months have no front, most pairs of months tie. Their median slope is then zero, however
much the mean has changed.
"""

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.trends._stats.noise import Fit, slow_cosines, slow_memory
from oceanfront_xr.trends._stats.series import off_levels


@kernel
def fit_lines(
    months: np.ndarray,
    values: np.ndarray,
    adjusted: np.ndarray,
    edges: np.ndarray,
    split: int,
    waves: int,
    table: np.ndarray,
) -> None:
    """Fill in each line's slope per decade, its standard error and the noise's persistence.

    ``months`` are the indices of the values, and the other arguments are as for ``_score_series``.
    """
    count = len(values)
    cosines = slow_cosines(count, waves)
    _fit(months, values, np.array([0, count]), True, cosines, table[Fit.WHOLE.value :])
    _fit(months, values, np.array([0, split, count]), False, cosines, table[Fit.BEFORE.value :])
    _fit(months, adjusted, edges, True, cosines, table[Fit.ADJUSTED.value :])


@kernel(error_model="numpy")
def _fit(
    months: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    is_shared: bool,
    cosines: np.ndarray,
    table: np.ndarray,
) -> None:
    """Lines with a level for each calendar month between two edges, and one slope or one each."""
    # Time in decades from the mean of its own calendar month, which takes the levels out of the
    # fit.
    offsets = np.empty(len(values))
    for part in range(len(edges) - 1):
        sums, years = np.zeros(12), np.zeros(12)
        for index in range(edges[part], edges[part + 1]):
            sums[months[index] % 12] += months[index]
            years[months[index] % 12] += 1
        for index in range(edges[part], edges[part + 1]):
            month = months[index] % 12
            offsets[index] = (months[index] - sums[month] / years[month]) / 120
    residuals = off_levels(values, edges)
    lines = 1 if is_shared else len(edges) - 1
    for line in range(lines):
        start, stop = (0, len(values)) if is_shared else (edges[line], edges[line + 1])
        rise = run = squares = 0.0
        for index in range(start, stop):
            rise += offsets[index] * residuals[index]
            run += offsets[index] ** 2
        slope = rise / run if run else 0.0
        for index in range(start, stop):
            residuals[index] -= slope * offsets[index]
            squares += residuals[index] ** 2
        table[line, 0], table[line, 1] = slope, np.sqrt(squares / (stop - start) / run)
    # The standard errors so far are for independent months.
    inflation, persistence = slow_memory(residuals, cosines)
    for line in range(lines):
        table[line, 1] *= np.sqrt(inflation)
        table[line, 2] = persistence
