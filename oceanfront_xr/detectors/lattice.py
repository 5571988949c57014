"""Carry a tile to the cells that a network sees, and its answer back.

The lattice runs north and east whatever the input's order, has cells of the detection scale, and
is fixed to the Earth, so neither chunks nor cuts nor the longitude convention move it.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from oceanfront_xr.fields.screen import Screen, screened
from oceanfront_xr.grid import Axis

# A cell needs half of its area observed, less a margin for rounding.
_LEAST_COVER = 0.49
_index = numba.uintp


class Taps(NamedTuple):
    """For each output cell, the input cells that it averages (-1 for none) and their weights."""

    indices: np.ndarray
    weights: np.ndarray


class Window(NamedTuple):
    """A stretch of the lattice along one axis; ``nearest`` holds indices of the whole grid.

    ``start`` counts lattice cells from the equator or longitude zero. ``cells`` is ``nearest``
    carried on past the grid's ends, with ties settled to the north and east.
    """

    to_lattice: Taps
    to_grid: Taps
    nearest: np.ndarray
    step: float
    start: int
    cells: np.ndarray


def halo(step: float, stride: int, reach: int) -> int:
    """How many cells of the grid a window can extend past those it answers for."""
    return math.ceil((reach + stride + 1) * step) + 3


def window(axis: Axis, wanted: range, held: range, step: float, stride: int, reach: int) -> Window:
    """The lattice cells that decide the ``wanted`` indices, in a block with the ``held`` ones."""
    origin = axis.origin if step != 1 else math.floor(axis.origin) + 0.5
    if axis.periodic:
        origin -= (math.floor(origin) + axis.direction * wanted.start) // axis.size * axis.size

    def cell_at(index: np.ndarray) -> np.ndarray:
        return (origin + axis.direction * index) / step - 0.5

    def aligned(cells: np.ndarray) -> tuple[int, int]:
        first, last = math.floor(cells.min()), math.ceil(cells.max())
        return first // stride * stride, (last // stride + 1) * stride

    targets = cell_at(np.array(wanted))
    start, stop = aligned(targets)
    start, stop = start - reach, stop + reach
    if not axis.periodic:
        first, end = aligned(cell_at(np.array([0, axis.size - 1])))
        start, stop = max(start, first), min(stop, end)

    centres = ((np.arange(start, stop) + 0.5) * step - origin) * axis.direction
    nearest = np.rint(centres).astype(np.intp)
    if step == 1:
        indices, weights = nearest[:, None], np.ones((len(nearest), 1))
        to_grid = _taps(np.rint(targets - start)[:, None], np.ones((len(targets), 1)))
    else:
        indices, weights = _cell_means(centres, step)
        below = np.floor(targets)
        above = targets - below
        pairs = np.minimum((below - start)[:, None] + [0, 1], stop - start - 1)
        to_grid = _taps(pairs, np.stack([1 - above, above], axis=1))

    local = indices - held.start
    if axis.periodic:
        local = np.where((local >= 0) & (local < len(held)), local, local % axis.size)
    local[(local < 0) | (local >= len(held))] = -1
    nearest = nearest % axis.size if axis.periodic else nearest.clip(0, axis.size - 1)
    cells = np.rint(centres + 1e-6 * axis.direction).astype(np.intp)
    return Window(_taps(local, weights), to_grid, nearest, step, start, cells)


def with_margin(window: Window, axis: Axis, margin: int) -> Window:
    """The window with so many missing cells added at each end."""

    def extended(array: np.ndarray, before: float, after: float) -> np.ndarray:
        longer = np.empty((len(array) + 2 * margin, *array.shape[1:]), array.dtype)
        longer[:margin], longer[margin:-margin], longer[-margin:] = before, array, after
        return longer

    indices, weights = window.to_lattice
    cells = extended(window.cells, window.cells[0], window.cells[-1])
    return Window(
        Taps(extended(indices, -1, -1), extended(weights, 0, 0)),
        window.to_grid._replace(indices=window.to_grid.indices + margin),
        cells % axis.size if axis.periodic else cells.clip(0, axis.size - 1),
        window.step,
        window.start - margin,
        cells,
    )


def gather(
    scenes: np.ndarray, screen: Screen, y: Window, x: Window
) -> tuple[np.ndarray, Window, Window]:
    """A screened copy of just the cells that ``to_lattice`` reads, and windows onto that copy."""
    read, windows = [], []
    for window in (y, x):
        used, places = np.unique(window.to_lattice.indices, return_inverse=True)
        read.append(used)
        windows.append(window._replace(to_lattice=window.to_lattice._replace(indices=places)))
    copy = _pick(scenes, screen.limits(scenes.dtype), read[0], _runs(read[1]))
    return copy, windows[0], windows[1]


def to_lattice(scenes: np.ndarray, screen: Screen, y: Window, x: Window) -> np.ndarray:
    """Means over the lattice's cells, NaN where less than half of a cell is observed."""
    return _resample(scenes, screen, y.to_lattice, x.to_lattice, _LEAST_COVER)


def to_grid(scenes: np.ndarray, y: Window, x: Window) -> np.ndarray:
    """Lattice values interpolated to the wanted cells of the grid."""
    return _resample(scenes, Screen(), y.to_grid, x.to_grid, 1e-6)


def _resample(
    scenes: np.ndarray, screen: Screen, y: Taps, x: Taps, least_cover: float
) -> np.ndarray:
    limits = screen.limits(scenes.dtype)
    if y.indices.shape[1] == x.indices.shape[1] == 1:
        return _pick(scenes, limits, y.indices.ravel(), _runs(x.indices[:, 0]))
    used = x.indices >= 0
    read, place = np.unique(x.indices[used], return_inverse=True)
    places = np.zeros_like(x.indices)
    places[used] = place
    return _average(scenes, limits, *y, _runs(read), places, x.weights * used, least_cover)


def _runs(indices: np.ndarray) -> np.ndarray:
    """Indices as rows of (first, count), over which loops vectorise. A first of -1 is no cell."""
    absent = indices < 0
    continues = np.where(absent[1:], absent[:-1], (np.diff(indices) == 1) & ~absent[:-1])
    starts = np.flatnonzero(np.r_[True, ~continues])
    return np.stack([indices[starts], np.diff(starts, append=len(indices))], axis=1)


def _taps(indices: np.ndarray, weights: np.ndarray) -> Taps:
    return Taps(np.ascontiguousarray(indices, np.intp), np.ascontiguousarray(weights, np.float32))


def _cell_means(centres: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights for the mean of the linear interpolant over each cell: exact on a ramp."""
    indices = np.floor(centres - step / 2).astype(np.intp)[:, None] + np.arange(math.ceil(step) + 2)

    def area_under_hat(up_to: np.ndarray) -> np.ndarray:
        offset = (up_to[:, None] - indices).clip(-1, 1)
        return offset - offset * np.abs(offset) / 2

    return indices, (area_under_hat(centres + step / 2) - area_under_hat(centres - step / 2)) / step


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


@numba.njit(cache=True, nogil=True)
def _pick(
    scenes: np.ndarray, limits: tuple[float, ...], rows: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    result = np.empty((len(scenes), len(rows), runs[:, 1].sum()), scenes.dtype)
    for t in range(len(scenes)):
        for i in range(len(rows)):
            _read_row(scenes, t, rows[i], runs, limits, result[t, i])
    return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _average(
    scenes: np.ndarray,
    limits: tuple[float, ...],
    rows: np.ndarray,
    row_weights: np.ndarray,
    runs: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    least_cover: float,
) -> np.ndarray:
    """Weighted means of what is observed: down the rows first, then along what ``runs`` read."""
    result = np.empty((len(scenes), len(rows), len(columns)), scenes.dtype)
    row = np.empty(runs[:, 1].sum(), scenes.dtype)
    totals, covers = np.empty(len(row)), np.empty(len(row))
    for t in range(len(scenes)):
        for i in range(len(rows)):
            totals[:], covers[:] = 0, 0
            for tap in range(rows.shape[1]):
                _read_row(scenes, t, rows[i, tap], runs, limits, row)
                weight = np.float64(row_weights[i, tap])
                for j in range(len(row)):
                    totals[j] += weight * row[j] if row[j] == row[j] else 0.0
                    covers[j] += weight if row[j] == row[j] else 0.0
            for j in range(len(columns)):
                total = cover = 0.0
                for tap in range(columns.shape[1]):
                    total += column_weights[j, tap] * totals[_index(columns[j, tap])]
                    cover += column_weights[j, tap] * covers[_index(columns[j, tap])]
                result[t, i, j] = total / cover if cover >= least_cover else np.nan
    return result
