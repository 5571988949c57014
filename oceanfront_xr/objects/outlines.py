"""Trace the edge of each front, and measure the zone inside it."""

from typing import NamedTuple

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.cells import ALONG, DOWN, Cells, by_front

_SOUTH = 6
# The columns of ``measure_zones``.
_AREA, _MEAN, _PEAK, _UNOBSERVED = range(4)


class Paths(NamedTuple):
    """``points[starts[n] : starts[n + 1]]`` is a path of the front ``fronts[n]``."""

    points: np.ndarray
    starts: np.ndarray
    fronts: np.ndarray


@kernel
def trace(cells: Cells, longest_edge: int, largest_hole: float) -> tuple[Paths, np.ndarray]:
    """Rings of (row, column) with each front's outer one first, and the holes to fill.

    A ring joins the middles of the cells' open sides, so it holds exactly the front's cell centres
    and touches no other ring. Along a row or a column, points are ``longest_edge`` cells apart.

    References
    ----------
    Rosenfeld (1970). Connectivity in digital pictures. Journal of the ACM 17, 146-160.
    """
    neighbours = cells.neighbours
    sides = 0
    for cell in range(len(neighbours)):
        for k in range(0, 8, 2):
            sides += neighbours[cell, k] < 0
    # A ring has a point for each open side at most, four sides at least, and one point to close.
    points, size = np.empty((sides + sides // 3 + 1, 2)), 0
    starts, fronts = np.zeros(sides // 3 + 2, np.int64), np.empty(sides // 3 + 1, np.int64)
    holes, rings, hole_count = np.empty((sides // 4, 3), np.int64), 0, 0
    traced = np.zeros(len(neighbours), np.uint8)
    # A front's first cell is in its first row, so that cell's south side is on the outer ring.
    for first in by_front(cells)[0]:
        for quarter in range(4):
            way = (_SOUTH + 2 * quarter) % 8
            if neighbours[first, way] >= 0 or traced[first] >> way & 1:
                continue
            cell, side, column = first, way, np.int64(cells.columns[first])
            area, run = 0, 0
            while not traced[cell] >> side & 1:
                traced[cell] |= 1 << side
                points[size, 0], points[size, 1] = (
                    cells.rows[cell] + DOWN[side] / 2,
                    column + ALONG[side] / 2,
                )
                # Green's theorem: the cells enclosed, which come out negative round a hole.
                area += ALONG[side] * column + (side == 0)
                # Border following: round the corner if a cell is there, as fronts join by corners;
                # else straight on; else round this cell.
                corner, ahead = (side + 1) % 8, (side + 2) % 8
                if neighbours[cell, corner] >= 0:
                    cell, side, run = neighbours[cell, corner], (side + 6) % 8, 0
                    column += ALONG[corner]
                elif neighbours[cell, ahead] >= 0:
                    cell, run = neighbours[cell, ahead], run + 1
                    column += ALONG[ahead]
                else:
                    side, run = ahead, 0
                # On a straight run most points are written over.
                size += run == 0 or (run - 1) % longest_edge == 0
            # A ring round the whole Earth ends a turn away from where it began.
            points[size, 0], points[size, 1] = points[starts[rings], 0], column + ALONG[side] / 2
            size += 1
            if column == cells.columns[first] and 0 < -area <= largest_hole:
                hole = holes[hole_count]
                hole[0], hole[1], hole[2] = first, way, -area
                hole_count += 1
            fronts[rings] = cells.fronts[first]
            rings += 1
            starts[rings] = size
    return Paths(points[:size], starts[: rings + 1], fronts[:rings]), holes[:hole_count]


@kernel(error_model="numpy")
def measure_zones(cells: Cells, gradient: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Each front's area, mean and peak gradient, and unobserved edge."""
    height, width = gradient.shape
    zones = np.zeros((cells.front_count, 4))
    weights, sides = np.zeros(cells.front_count), np.zeros(cells.front_count)
    for cell, front in enumerate(cells.fronts):
        row, column = cells.rows[cell], cells.columns[cell]
        # A cell on a pole has no area, but its front still has a mean.
        weight = max(area[row, column], 1e-12)
        zones[front, _AREA] += area[row, column]
        zones[front, _MEAN] += weight * gradient[row, column]
        zones[front, _PEAK] = max(zones[front, _PEAK], gradient[row, column])
        weights[front] += weight
        for k in range(0, 8, 2):
            if cells.neighbours[cell, k] >= 0:
                continue
            i, j = row + DOWN[k], column + ALONG[k]
            j = j % width if cells.periodic else j
            sides[front] += 1
            if not (0 <= i < height and 0 <= j < width and np.isfinite(gradient[i, j])):
                zones[front, _UNOBSERVED] += 1
    zones[:, _MEAN] /= weights
    zones[:, _UNOBSERVED] /= sides
    return zones
