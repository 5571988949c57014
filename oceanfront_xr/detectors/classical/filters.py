"""Filters that neither fill a gap nor spread it, and leave a ramp as it is."""

import math
from typing import Any

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel

_index = numba.uintp
_ZERO = np.float32(0)
_NAN = np.float32(np.nan)
_INFINITY: Any = np.float32(np.inf)
_GAUSSIAN_WIDTHS = 3


def gaussian_radius(sigma: float) -> int:
    return math.ceil(_GAUSSIAN_WIDTHS * sigma)


def gaussian_change(scenes: np.ndarray, sigma: float) -> np.ndarray:
    """What Gaussian smoothing adds to each cell, which no offset such as 273.15 rounds away.

    If either of two opposite cells is missing, both take the centre's value: averaging only what
    is there would flatten every slope beside a cloud.
    """
    radius = gaussian_radius(sigma)
    weights = np.exp(-0.5 * (np.arange(radius + 1) / max(sigma, 0.01)) ** 2)
    weights = (weights / (2 * weights.sum() - 1)).astype(np.float32)
    flat = scenes.ravel()
    # A Gaussian is separable: along the rows, then across them.
    change = _smoothing(flat, np.zeros_like(flat), 1, weights)
    return _smoothing(flat, change, scenes.shape[2], weights).reshape(scenes.shape)


@kernel
def _smoothing(flat: np.ndarray, so_far: np.ndarray, step: int, weights: np.ndarray) -> np.ndarray:
    """Add one direction of smoothing to the change ``so_far``, as weighted second differences."""
    change = so_far.copy()
    for distance in range(1, len(weights)):
        offset, weight = distance * step, weights[distance]
        for k in range(len(flat) - 2 * offset):
            here, after = _index(k + offset), _index(k + 2 * offset)
            bend = (flat[k] - flat[here]) + (flat[after] - flat[here])
            bend += (so_far[k] - so_far[here]) + (so_far[after] - so_far[here])
            change[here] += weight * bend if bend == bend else _ZERO
    return change


@numba.njit(inline="always")
def _or_centre(flat: np.ndarray, k: int, centre: float) -> float:
    value = flat[_index(k)]
    return value if value == value else centre


@numba.njit(inline="always")
def _low(a: float, b: float) -> float:
    return a if a < b else b


@numba.njit(inline="always")
def _high(a: float, b: float) -> float:
    return a if a > b else b


@numba.njit(inline="always")
def _middle(a: float, b: float, c: float) -> float:
    return _high(_low(a, b), _low(_high(a, b), c))


@numba.njit(inline="always")
def _sorted_row(flat: np.ndarray, k: int, centre: float) -> tuple[float, float, float]:
    a = _or_centre(flat, k - 1, centre)
    b = _or_centre(flat, k, centre)
    c = _or_centre(flat, k + 1, centre)
    return _low(_low(a, b), c), _middle(a, b, c), _high(_high(a, b), c)


@kernel
def median(scenes: np.ndarray) -> np.ndarray:
    """The 3 x 3 median, in which a missing neighbour takes the centre's value."""
    flat, pitch = scenes.ravel(), scenes.shape[2]
    medians = np.full_like(flat, np.nan)
    for k in range(pitch + 1, len(flat) - pitch - 1):
        centre = flat[_index(k)]
        a = _sorted_row(flat, k - pitch, centre)
        b = _sorted_row(flat, k, centre)
        c = _sorted_row(flat, k + pitch, centre)
        # With three sorted rows, the median of nine is that of the greatest low, the middle middle
        # and the least high. That needs no branch, so the loop vectorises.
        middle = _middle(
            _high(_high(a[0], b[0]), c[0]), _middle(a[1], b[1], c[1]), _low(_low(a[2], b[2]), c[2])
        )
        medians[_index(k)] = middle if centre == centre else _NAN
    return medians.reshape(scenes.shape)


def contextual_median(scenes: np.ndarray, passes: int) -> np.ndarray:
    """Belkin and O'Reilly's filter, repeated until nothing changes or ``passes`` are done.

    A cell takes its 3 x 3 median if it is a three-point extremum, which is noise, but not also a
    five-point one, which is a real peak.

    References
    ----------
    Belkin and O'Reilly (2009). An algorithm for oceanic front detection in chlorophyll and SST
        satellite imagery. Journal of Marine Systems 78, 319-326.
    """
    for _ in range(passes):
        filtered = median(scenes)
        if not _keep_all_but_narrow_peaks(scenes.ravel(), scenes.shape[2], filtered.ravel()):
            break
        scenes = filtered
    return scenes


@numba.njit(inline="always")
def _extremum(flat: np.ndarray, k: int, pitch: int, distance: int) -> tuple[bool, bool]:
    """Whether a cell is above, and whether below, the observed cells so far along its 4 lines."""
    centre, up = flat[_index(k)], distance * pitch
    a, b = flat[_index(k - distance)], flat[_index(k + distance)]
    c, d = flat[_index(k - up)], flat[_index(k + up)]
    e, f = flat[_index(k - up - distance)], flat[_index(k + up + distance)]
    g, h = flat[_index(k - up + distance)], flat[_index(k + up - distance)]
    # A comparison with NaN is false, so in this order missing cells drop out.
    highest = _high(a, _high(b, _high(c, _high(d, -_INFINITY))))
    lowest = _low(a, _low(b, _low(c, _low(d, _INFINITY))))
    highest = _high(e, _high(f, _high(g, _high(h, highest))))
    lowest = _low(e, _low(f, _low(g, _low(h, lowest))))
    return centre > highest, centre < lowest


@kernel
def _keep_all_but_narrow_peaks(flat: np.ndarray, pitch: int, medians: np.ndarray) -> int:
    """Put the values back into ``medians`` where the filter does not apply; count the changes."""
    changes = 0
    for k in range(2 * pitch + 2, len(flat) - 2 * pitch - 2):
        # The paper's Peak-3, in the 3 x 3 window, and Peak-5, along four lines of the 5 x 5.
        peak, pit = _extremum(flat, k, pitch, 1)
        wide_peak, wide_pit = _extremum(flat, k, pitch, 2)
        narrow = (peak & (not wide_peak)) | (pit & (not wide_pit))
        value, middle = flat[_index(k)], medians[_index(k)]
        changes += narrow & (middle != value)
        medians[_index(k)] = middle if narrow else value
    return changes
