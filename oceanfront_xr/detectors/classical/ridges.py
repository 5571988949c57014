"""Cells where the gradient is greater than on either side, across the front."""

import numba
import numpy as np

from oceanfront_xr._grid.metrics import Metrics
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.sobel import Part, scene_gradients

_index = numba.uintp
_ZERO, _HALF, _QUARTER = np.float32(0), np.float32(0.5), np.float32(0.25)
# Gradients this close are equal, so that rounding neither doubles a line nor makes it wander.
_TIE = np.float32(1.002)


def uphill(scenes: np.ndarray, metrics: Metrics) -> tuple[np.ndarray, np.ndarray]:
    """The way that the field rises fastest on the sphere, in columns and in rows.

    The metrics apply twice: from differences to a slope east and north, and from that direction
    back to cells.
    """
    if metrics.cells is None:
        squared = Metrics(metrics.rows**2, metrics.columns**2, None)
    else:
        east_x, east_y, north_x, north_y = metrics.cells
        mixed = east_x * east_y + north_x * north_y
        cells = np.stack([east_x**2 + north_x**2, mixed, mixed, east_y**2 + north_y**2])
        squared = metrics._replace(cells=cells)
    return (
        scene_gradients(scenes, squared, Part.EASTWARD),
        scene_gradients(scenes, squared, Part.NORTHWARD),
    )


@numba.njit(inline="always")
def _rise(flat: np.ndarray, k: int, offset: int) -> np.float32:
    rise = flat[_index(k + offset)] - flat[_index(k)]
    return rise if rise == rise else _ZERO


@numba.njit(inline="always")
def _bend(flat: np.ndarray, k: int, offset: int) -> np.float32:
    return _rise(flat, k, offset) + _rise(flat, k, -offset)


@kernel(error_model="numpy")
def across_crests(strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the field: the way that the gradient bends down most, or zero in a trough.

    References
    ----------
    Haralick (1983). Ridges and valleys on digital images. Computer Vision, Graphics, and Image
        Processing 22, 28-38.
    """
    flat, pitch = strength.ravel(), strength.shape[2]
    columns, rows = np.zeros_like(flat), np.zeros_like(flat)
    for k in range(pitch + 1, len(flat) - pitch - 1):
        # The Hessian, from second differences.
        xx, yy = _bend(flat, k, 1), _bend(flat, k, pitch)
        xy = _QUARTER * (_bend(flat, k, pitch + 1) - _bend(flat, k, pitch - 1))
        # Its eigenvector of the lower eigenvalue, in whichever of its two forms cannot vanish.
        excess = _HALF * abs(xx - yy)
        major = -excess - np.sqrt(excess * excess + xy * xy)
        crest = xx + yy < 0
        columns[_index(k)] = (major if xx < yy else xy) if crest else _ZERO
        rows[_index(k)] = (xy if xx < yy else major) if crest else _ZERO
    return columns.reshape(strength.shape), rows.reshape(strength.shape)


@numba.njit(inline="always")
def _beside(
    flat: np.ndarray, k: int, east: int, north: int, steep: bool, rising: bool, slant: float
) -> float:
    """The gradient one cell along a direction; NaN if a gap just past it has weakened it."""
    row, column = flat[_index(k + north)], flat[_index(k + east)]
    next_row, next_column = flat[_index(k + 2 * north)], flat[_index(k + 2 * east)]
    both = flat[_index(k + north + east)]
    back_east, back_north = flat[_index(k + north - east)], flat[_index(k - north + east)]
    straight, beyond = (row, next_row) if steep else (column, next_column)
    diagonal = both if rising else (back_east if steep else back_north)
    # The direction passes between a straight and a diagonal neighbour: interpolate.
    change = slant * (diagonal - straight)
    return straight + (change if change == change else _ZERO) + _ZERO * beyond


@kernel(error_model="numpy")
def ridges(
    strength: np.ndarray, columns: np.ndarray, rows: np.ndarray, least: np.float32
) -> np.ndarray:
    """Maxima of at least ``least`` along a direction given in columns and rows. Reaches 2 cells.

    This is Canny's non-maximum suppression.

    References
    ----------
    Canny (1986). A computational approach to edge detection. IEEE Transactions on Pattern Analysis
        and Machine Intelligence 8, 679-698.
    """
    flat, pitch = strength.ravel(), strength.shape[2]
    along, across = columns.ravel(), rows.ravel()
    found = np.zeros(len(flat), np.bool_)
    for k in range(2 * pitch + 2, len(flat) - 2 * pitch - 2):
        x, y, here = along[_index(k)], across[_index(k)], flat[_index(k)]
        # The octant of the direction, and how far it leans towards the diagonal.
        steep, rising = abs(y) * _TIE > abs(x), (x > 0) == (y > 0)
        slant = (abs(x) if steep else abs(y)) / (abs(y) if steep else abs(x))
        ahead = _beside(flat, k, 1, pitch, steep, rising, slant)
        behind = _beside(flat, k, -1, -pitch, steep, rising, slant)
        # Strict on one side only, so that of two equal cells exactly one is kept.
        peak = (here > behind * _TIE) & (here * _TIE >= ahead)
        found[_index(k)] = peak & (here >= least) & (slant == slant)
    return found.reshape(strength.shape)
