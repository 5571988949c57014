"""How far a centre line has moved."""

import math
from typing import NamedTuple

import numpy as np

from oceanfront_xr._grid import KM_PER_DEGREE
from oceanfront_xr._grid.longitude import short_way
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.outlines import Paths

_SAMPLES = 48
_MOST_SEGMENTS = 400
_ROUNDS = 5
# Damps a shift along a straight line, which nothing in the line can show.
_DAMPING = 0.05


class Segments(NamedTuple):
    """``steps[starts[n] : starts[n + 1]]`` are the straight parts of front ``n``'s centre line.

    Each is the longitude and latitude of its start, and the step to its end.
    """

    steps: np.ndarray
    starts: np.ndarray


def segments_of(lines: Paths, count: int) -> Segments:
    """The segments of so many fronts. Those of a long line pass over up to three points."""
    firsts = np.searchsorted(lines.fronts, np.arange(count + 1))
    strides = np.minimum(1 + np.diff(lines.starts[firsts]) // _MOST_SEGMENTS, 4)[lines.fronts]
    ends = np.r_[0, ((np.diff(lines.starts) - 2) // strides + 1).cumsum()]
    steps = np.empty((ends[-1], 4))
    _fill_segments(lines.points, lines.starts, strides, steps)
    return Segments(steps, ends[firsts])


@kernel
def _fill_segments(
    points: np.ndarray, starts: np.ndarray, strides: np.ndarray, steps: np.ndarray
) -> None:
    count = 0
    for path in range(len(strides)):
        last = starts[path + 1] - 1
        for n in range(starts[path], last, strides[path]):
            end = min(n + strides[path], last)
            for axis in range(2):
                steps[count, axis] = points[n, axis]
                steps[count, axis + 2] = points[end, axis] - points[n, axis]
            count += 1


@kernel
def shifts(lines: Segments, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """For pairs of fronts, the km east and north that lay the earlier line best on the later."""
    moved = np.empty((len(later), 2))
    for pair in range(len(later)):
        before = lines.steps[lines.starts[earlier[pair]] : lines.starts[earlier[pair] + 1]]
        now = lines.steps[lines.starts[later[pair]] : lines.starts[later[pair] + 1]]
        # The shorter line is matched to the longer, which may have merged with others.
        if len(now) <= len(before):
            moved[pair, 0], moved[pair, 1] = _fit(now, before)
        else:
            east, north = _fit(before, now)
            moved[pair, 0], moved[pair, 1] = -east, -north
    return moved


@kernel(error_model="numpy")
def _fit(moved: np.ndarray, fixed: np.ndarray) -> tuple[float, float]:
    """Iterative closest points, on the distances across the line and without the outliers.

    This is the point-to-plane form, for a shift alone. It lets a line slide along itself, so a
    front that only grows longer does not seem to move.

    References
    ----------
    Chen and Medioni (1992). Object modelling by registration of multiple range images. Image and
        Vision Computing 10, 145-155.
    """
    count = min(len(moved), _SAMPLES)
    across, normals = np.empty(count), np.empty((count, 2))
    east = north = 0.0
    for _ in range(_ROUNDS):
        apart = np.empty(count)
        for sample in range(count):
            # Selection: the middles of evenly spread segments, moved back by the shift so far.
            lon, lat, along, up = moved[(2 * sample + 1) * len(moved) // (2 * count)]
            cosine = max(math.cos(math.radians(lat)), 1e-3)
            lon, lat = lon + along / 2 - east / cosine, lat + up / 2 - north
            # Matching: the closest segment of the other line, and the distance along its normal.
            least, nearest = np.inf, 0
            for n in range(len(fixed)):
                x, y = lon - fixed[n, 0] - fixed[n, 2] / 2, lat - fixed[n, 1] - fixed[n, 3] / 2
                square = (short_way(x) * cosine) ** 2 + y * y
                if square < least:
                    least, nearest = square, n
            x, y = lon - fixed[nearest, 0], lat - fixed[nearest, 1]
            x = short_way(x) * cosine
            along, up = fixed[nearest, 2] * cosine, fixed[nearest, 3]
            length = math.hypot(along, up) + 1e-12
            normals[sample, 0], normals[sample, 1] = -up / length, along / length
            across[sample] = x * normals[sample, 0] + y * normals[sample, 1]
            apart[sample] = math.sqrt(least)
        # Rejection: a part that has split off or joined has no counterpart.
        limit = 3 * np.median(apart)
        # Minimisation: damped least squares for the shift, from its two normal equations.
        xx = yy = _DAMPING * count
        xy = x_sum = y_sum = 0.0
        for sample in range(count):
            if apart[sample] <= limit:
                x, y = normals[sample]
                xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
                x_sum, y_sum = x_sum + x * across[sample], y_sum + y * across[sample]
        determinant = xx * yy - xy * xy
        x, y = (yy * x_sum - xy * y_sum) / determinant, (xx * y_sum - xy * x_sum) / determinant
        east, north = east + x, north + y
        if math.hypot(x, y) < 0.03 * math.hypot(east, north) + 1e-5:
            break
    return east * KM_PER_DEGREE, north * KM_PER_DEGREE
