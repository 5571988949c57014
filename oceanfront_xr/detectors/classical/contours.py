"""Contour following: from rough marks of a front to one line along its crest."""

import numpy as np
from scipy.ndimage import correlate, maximum_filter

from oceanfront_xr.detectors.classical.counts import Counts
from oceanfront_xr.detectors.classical.filters import gaussian_change, gaussian_radius
from oceanfront_xr.detectors.classical.hysteresis import hysteresis
from oceanfront_xr.detectors.classical.ridges import ridges, uphill

_SIGMA = 1.5
# A mark stands for any crest within the first of these many cells. On the flank of a broad front it
# stands for a stronger crest within the second.
_NEAR, FURTHEST = 2, 6
MARGIN = gaussian_radius(_SIGMA)


def _joins() -> np.ndarray:
    """For each set of neighbours, whether they are two ends that face each other across a cell."""
    x = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners, next_sides = x[0::2], x[1::2], np.roll(x[0::2], -1, axis=0)
    pieces = (~sides & (corners | next_sides)).sum(axis=0)
    face = (x & (np.roll(x, 3, axis=0) | np.roll(x, 4, axis=0))).any(axis=0)
    return (pieces > 1) & face


_JOINS = _joins()
# The neighbours' bits, in turn round the cell and starting at a side.
_BITS = np.array([[[8, 4, 2], [16, 0, 1], [32, 64, 128]]], np.uint8)


def _gaps(lines: np.ndarray) -> np.ndarray:
    """The single cells that are missing from lines."""
    return _JOINS[correlate(lines.view(np.uint8), _BITS, mode="constant")]


def near(cells: np.ndarray, distance: int) -> np.ndarray:
    """The greatest value within this many cells each way, scene by scene."""
    return maximum_filter(cells, 2 * distance + 1, mode="constant", axes=(1, 2))


def follow(
    marks: np.ndarray, values: np.ndarray, scenes: Counts, floor: np.float32, steps: int
) -> np.ndarray:
    """The crests beside the marks, and on for so many steps while the gradient is above a floor.

    Windows that overlap mark one front at several temperatures, and it has only one crest.
    """
    # Float32 holds sixteenths of a count exactly, in kelvin as in Celsius.
    smooth = values + np.rint(16 * gaussian_change(values, _SIGMA)) / 16
    strength = scenes.gradient(smooth)
    crests = ridges(strength, *uphill(smooth, scenes.frame.metrics()), np.float32(1))
    crests |= _gaps(crests) & np.isfinite(strength)
    flanks = near(np.where(marks, np.nan_to_num(strength), 0), FURTHEST)
    seeds = crests & (near(marks, _NEAR) | ((flanks > 0) & (strength >= flanks)))
    ways = seeds | (crests & (strength >= floor))
    return hysteresis(ways, seeds.astype(np.float32), np.float32(1), steps)
