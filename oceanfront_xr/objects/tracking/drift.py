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


def shifts(before: Segments, earlier: np.ndarray, now: Segments, later: np.ndarray) -> np.ndarray:
    """For pairs of fronts, the km east and north that lay the earlier line best on the later.

    This is iterative closest points in its point-to-plane form, for a shift alone. It lets a line
    slide along itself, so a front that only grows longer does not seem to move.

    References
    ----------
    Chen and Medioni (1992). Object modelling by registration of multiple range images. Image and
        Vision Computing 10, 145-155.
    """
    degrees = np.zeros((len(later), 2))
    _fit(*before, earlier, *now, later, np.empty((5, _SAMPLES)), degrees)
    return degrees * KM_PER_DEGREE


@kernel(error_model="numpy")
def _fit(
    steps_before: np.ndarray,
    starts_before: np.ndarray,
    earlier: np.ndarray,
    steps_now: np.ndarray,
    starts_now: np.ndarray,
    later: np.ndarray,
    scratch: np.ndarray,
    degrees: np.ndarray,
) -> None:
    across, apart, ranked = scratch[0], scratch[1], scratch[2]
    normal_x, normal_y = scratch[3], scratch[4]
    for pair in range(len(later)):
        moved = steps_now[starts_now[later[pair]] : starts_now[later[pair] + 1]]
        fixed = steps_before[starts_before[earlier[pair]] : starts_before[earlier[pair] + 1]]
        # The shorter line is matched to the longer, which may have merged with others.
        sign = 1
        if len(moved) > len(fixed):
            moved, fixed, sign = fixed, moved, -1
        count = min(len(moved), _SAMPLES)
        east = north = 0.0
        for _ in range(_ROUNDS):
            for sample in range(count):
                # Selection: the middles of evenly spread segments, moved back by the shift so far.
                own = (2 * sample + 1) * len(moved) // (2 * count)
                cosine = max(math.cos(math.radians(moved[own, 1])), 1e-3)
                lon = moved[own, 0] + moved[own, 2] / 2 - east / cosine
                lat = moved[own, 1] + moved[own, 3] / 2 - north
                # Matching: the other line's closest segment, and the distance along its normal.
                least, nearest = np.inf, 0
                for n in range(len(fixed)):
                    y = lat - fixed[n, 1] - fixed[n, 3] / 2
                    if y * y < least:
                        x = short_way(lon - fixed[n, 0] - fixed[n, 2] / 2) * cosine
                        if x * x + y * y < least:
                            least, nearest = x * x + y * y, n
                x, y = short_way(lon - fixed[nearest, 0]) * cosine, lat - fixed[nearest, 1]
                along, up = fixed[nearest, 2] * cosine, fixed[nearest, 3]
                length = math.hypot(along, up) + 1e-12
                normal_x[sample], normal_y[sample] = -up / length, along / length
                across[sample] = x * normal_x[sample] + y * normal_y[sample]
                apart[sample], place = math.sqrt(least), sample
                while place > 0 and ranked[place - 1] > apart[sample]:
                    ranked[place] = ranked[place - 1]
                    place -= 1
                ranked[place] = apart[sample]
            # Rejection, beyond three medians: a part that has split off or joined has no match.
            limit = 3 * ((ranked[(count - 1) // 2] + ranked[count // 2]) / 2)
            # Minimisation: damped least squares for the shift, from its two normal equations.
            xx = yy = _DAMPING * count
            xy = x_sum = y_sum = 0.0
            for sample in range(count):
                if apart[sample] <= limit:
                    x, y = normal_x[sample], normal_y[sample]
                    xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
                    x_sum, y_sum = x_sum + x * across[sample], y_sum + y * across[sample]
            determinant = xx * yy - xy * xy
            x, y = (yy * x_sum - xy * y_sum) / determinant, (xx * y_sum - xy * x_sum) / determinant
            east, north = east + x, north + y
            if math.hypot(x, y) < 0.03 * math.hypot(east, north) + 1e-5:
                break
        degrees[pair, 0], degrees[pair, 1] = sign * east, sign * north
