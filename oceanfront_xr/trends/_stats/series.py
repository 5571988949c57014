"""Small kernels on one monthly series, and on its parts between known steps."""

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.trends._stats.ranks import present

# Differences below this share of the values are rounding errors.
ROUNDING = 1e-9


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
def in_two(split: int, count: int) -> np.ndarray:
    """Of a series in two parts, of which the second may be empty."""
    edges = np.zeros(3, np.int64)
    edges[1], edges[2] = split, count
    return edges


@kernel
def summary(values: np.ndarray) -> tuple[float, float, float]:
    """The least, the mean and the most. NumPy's reductions would compile for seconds."""
    least, total, most = np.inf, 0.0, -np.inf
    for value in values:
        least, most = min(least, value), max(most, value)
        # Summed from the first value, so that a constant's mean is exact.
        total += value - values[0]
    return least, values[0] + total / len(values), most


@kernel
def largest_size(values: np.ndarray) -> float:
    least, _, most = summary(values)
    return max(-least, most)


@kernel
def off_levels(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The values less their mean between each two edges."""
    residuals = np.empty(len(values))
    for part in range(len(edges) - 1):
        if edges[part + 1] > edges[part]:
            level = summary(values[edges[part] : edges[part + 1]])[1]
            for index in range(edges[part], edges[part + 1]):
                residuals[index] = values[index] - level
    return residuals
