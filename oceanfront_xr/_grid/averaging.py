"""Weighted means of what is observed, along the rows and columns of scenes."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.screen import Screen, screened

# A cell needs half of its area observed, less a margin for rounding.
LEAST_COVER = 0.49
_LEAST_WEIGHT = np.float32(1e-6)
_ZERO = np.float32(0)
_index = numba.uintp


@dataclass(frozen=True, eq=False)
class Taps:
    """For each output cell, the input cells that it averages (-1 for none) and their weights."""

    indices: np.ndarray
    weights: np.ndarray

    @cached_property
    def runs(self) -> np.ndarray:
        """The first cell of each, as runs."""
        return _runs(self.indices[:, 0])

    @cached_property
    def compact(self) -> tuple[np.ndarray, np.ndarray, "Taps"]:
        """The cells that are read, listed and as runs, and the taps onto a copy of just those."""
        read, places = np.unique(self.indices, return_inverse=True)
        return read, _runs(read), Taps(places, self.weights)


def gather(scenes: np.ndarray, screen: Screen, y: Taps, x: Taps) -> tuple[np.ndarray, Taps, Taps]:
    """A screened copy of just the cells that the taps read, and the taps onto that copy."""
    (rows, _, y), (_, runs, x) = y.compact, x.compact
    return _pick(scenes, screen.limits(scenes.dtype), rows, runs), y, x


def average(scenes: np.ndarray, screen: Screen, y: Taps, x: Taps) -> np.ndarray:
    """The means, NaN where less than half of the weight is observed."""
    limits = screen.limits(scenes.dtype)
    if y.indices.shape[1] == x.indices.shape[1] == 1:
        return _pick(scenes, limits, y.indices.ravel(), x.runs)
    _, runs, x = x.compact
    return _average(scenes, limits, y.indices, y.weights, runs, x.indices, x.weights)


def interpolate(scenes: np.ndarray, y: Taps, x: Taps) -> np.ndarray:
    """The float32 means over pairs of cells, NaN where none is observed."""
    scenes = np.ascontiguousarray(scenes, np.float32)
    return _interpolate(scenes, y.indices, y.weights, x.indices, x.weights)


def _runs(indices: np.ndarray) -> np.ndarray:
    """Indices as rows of (first, count), over which loops vectorise. A first of -1 is no cell."""
    absent = indices < 0
    continues = np.where(absent[1:], absent[:-1], (np.diff(indices) == 1) & ~absent[:-1])
    starts = np.flatnonzero(np.r_[True, ~continues])
    return np.stack([indices[starts], np.diff(starts, append=len(indices))], axis=1)


@numba.njit(inline="always")
def _read_row(
    scenes: np.ndarray, t: int, i: int, runs: np.ndarray, limits: tuple[float, ...], row: np.ndarray
) -> None:
    start = 0
    for run in range(len(runs)):
        first, count = runs[run, 0], runs[run, 1]
        if i < 0 or first < 0:
            for j in range(count):
                row[_index(start + j)] = np.nan
        else:
            for j in range(count):
                row[_index(start + j)] = screened(scenes[t, _index(i), _index(first + j)], limits)
        start += count


@kernel
def _pick(
    scenes: np.ndarray, limits: tuple[float, ...], rows: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    result = np.empty((len(scenes), len(rows), runs[:, 1].sum()), scenes.dtype)
    for t in range(len(scenes)):
        for i in range(len(rows)):
            _read_row(scenes, t, rows[i], runs, limits, result[t, i])
    return result


@kernel(error_model="numpy")
def _average(
    scenes: np.ndarray,
    limits: tuple[float, ...],
    rows: np.ndarray,
    row_weights: np.ndarray,
    runs: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    """Weighted means of what is observed: down the rows first, then along what ``runs`` read."""
    result = np.empty((len(scenes), len(rows), len(columns)), scenes.dtype)
    row = np.empty(runs[:, 1].sum(), scenes.dtype)
    totals, covers = np.empty(len(row)), np.empty(len(row))
    for t in range(len(scenes)):
        for i in range(len(rows)):
            totals[:], covers[:] = 0, 0
            for tap in range(rows.shape[1]):
                weight = np.float64(row_weights[i, tap])
                if weight == 0:
                    continue
                _read_row(scenes, t, rows[i, tap], runs, limits, row)
                for j in range(len(row)):
                    totals[j] += weight * row[j] if row[j] == row[j] else 0.0
                    covers[j] += weight if row[j] == row[j] else 0.0
            for j in range(len(columns)):
                total = cover = 0.0
                for tap in range(columns.shape[1]):
                    total += column_weights[j, tap] * totals[_index(columns[j, tap])]
                    cover += column_weights[j, tap] * covers[_index(columns[j, tap])]
                result[t, i, j] = total / cover if cover >= LEAST_COVER else np.nan
    return result


@kernel(error_model="numpy")
def _interpolate(
    scenes: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    """Along the few coarse rows first, so that the loop over the many fine ones vectorises."""
    width = len(columns)
    result = np.empty((len(scenes), len(rows), width), np.float32)
    totals, covers = np.empty((2, scenes.shape[1], width), np.float32)
    values, seen = np.empty((2, scenes.shape[2]), np.float32)
    for t in range(len(scenes)):
        for i in range(rows.min(), rows.max() + 1):
            for j in range(len(values)):
                value = scenes[t, _index(i), j]
                values[j], seen[j] = (value if value == value else _ZERO), value == value
            for j in range(width):
                left, right = _index(columns[j, 0]), _index(columns[j, 1])
                near, far = column_weights[j, 0], column_weights[j, 1]
                totals[_index(i), j] = near * values[left] + far * values[right]
                covers[_index(i), j] = near * seen[left] + far * seen[right]
        for i in range(len(rows)):
            below, above = _index(rows[i, 0]), _index(rows[i, 1])
            near, far = row_weights[i, 0], row_weights[i, 1]
            for j in range(width):
                total = near * totals[below, j] + far * totals[above, j]
                cover = near * covers[below, j] + far * covers[above, j]
                result[t, i, j] = total / cover if cover >= _LEAST_WEIGHT else np.float32(np.nan)
    return result
