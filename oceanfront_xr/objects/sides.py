"""A map's values on either side of a line, at a distance in km."""

import math

import numpy as np

from oceanfront_xr._grid import KM_PER_DEGREE
from oceanfront_xr._grid.longitude import short_way
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.outlines import Paths

SIDE_KM = 25.0
_FURTHEST_KM = 500
# A line's direction is taken over so many points each way.
_TANGENT = 2


def check_side(side_km: float) -> None:
    if not 0 < side_km <= _FURTHEST_KM:
        raise InputError(f"side_km is above 0 and at most {_FURTHEST_KM}, not {side_km}.")


@kernel(error_model="numpy")
def normals(
    points: np.ndarray, latitude: np.ndarray, longitude: np.ndarray, periodic: bool
) -> np.ndarray:
    """At each (row, column) of a line, the rows and columns that lead one km to its left."""
    height, width = latitude.shape
    found = np.empty((len(points), 2))
    for n in range(len(points)):
        ahead, behind = min(n + _TANGENT, len(points) - 1), max(n - _TANGENT, 0)
        down, along = points[ahead, 0] - points[behind, 0], points[ahead, 1] - points[behind, 1]
        i, j = int(points[n, 0]), math.floor(points[n, 1])
        i, j = min(max(i, 0), height - 2), min(max(j % width if periodic else j, 0), width - 2)
        # The degrees of arc east and north of one step down and one along.
        cosine = math.cos(math.radians(latitude[i, j]))
        east_down = short_way(longitude[i + 1, j] - longitude[i, j]) * cosine
        east_along = short_way(longitude[i, j + 1] - longitude[i, j]) * cosine
        north_down = latitude[i + 1, j] - latitude[i, j]
        north_along = latitude[i, j + 1] - latitude[i, j]
        east, north = east_down * down + east_along * along, north_down * down + north_along * along
        determinant = east_down * north_along - east_along * north_down
        factor = 1 / (determinant * math.hypot(east, north) * KM_PER_DEGREE)
        found[n, 0] = -(north_along * north + east_along * east) * factor
        found[n, 1] = (north_down * north + east_down * east) * factor
    return found


@kernel(error_model="numpy")
def values_at(values: np.ndarray, points: np.ndarray, periodic: bool) -> np.ndarray:
    """Bilinear values at each (row, column); NaN if mostly in a gap or off the map."""
    height, width = values.shape
    found = np.full(len(points), np.nan)
    for n in range(len(points)):
        row, column = points[n, 0], points[n, 1]
        if not (-1 < row < height and abs(column) < 3 * width):
            continue
        total = seen = 0.0
        for i in range(math.floor(row), math.floor(row) + 2):
            for j in range(math.floor(column), math.floor(column) + 2):
                place = j % width if periodic else j
                if 0 <= i < height and 0 <= place < width and np.isfinite(values[i, place]):
                    weight = (1 - abs(row - i)) * (1 - abs(column - j))
                    total, seen = total + weight * values[i, place], seen + weight
        if seen >= 0.5:
            found[n] = total / seen
    return found


@kernel(error_model="numpy")
def mean_sides(
    lines: Paths,
    count: int,
    field: np.ndarray,
    latitude: np.ndarray,
    longitude: np.ndarray,
    periodic: bool,
    km: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each front's higher and lower side: means over the points where both were observed.

    They are weighted by the step, so the front's ends and weak branches hardly count.
    """
    high, low, weights = np.zeros(count), np.zeros(count), np.zeros(count)
    for path, front in enumerate(lines.fronts):
        points = lines.points[lines.starts[path] : lines.starts[path + 1]]
        away = km * normals(points, latitude, longitude, periodic)
        left = values_at(field, points + away, periodic)
        right = values_at(field, points - away, periodic)
        for n in range(len(points)):
            step = abs(left[n] - right[n])
            if step > 0:
                high[front] += step * max(left[n], right[n])
                low[front] += step * min(left[n], right[n])
                weights[front] += step
    return high / weights, low / weights
