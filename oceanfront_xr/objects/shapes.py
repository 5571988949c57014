"""From paths in a grid to geometries and measures on the sphere."""

import math

import numpy as np
import shapely

from oceanfront_xr._grid.geometries import DECIMALS, cut_at_antimeridian, repaired, simplest
from oceanfront_xr._grid.longitude import short_way
from oceanfront_xr._grid.metrics import EARTH_RADIUS_KM
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.outlines import Paths

_PER_DEGREE = 10.0**DECIMALS


@kernel
def on_earth(paths: Paths, latitude: np.ndarray, longitude: np.ndarray, periodic: bool) -> Paths:
    """Paths of (row, column) as (longitude, latitude), without a jump at the antimeridian."""
    height, width = latitude.shape
    points = np.empty_like(paths.points)
    for path in range(len(paths.fronts)):
        for n in range(paths.starts[path], paths.starts[path + 1]):
            row, column = paths.points[n]
            i, j = min(max(math.floor(row + 0.5), 0), height - 1), math.floor(column + 0.5)
            j = j if periodic else min(max(j, 0), width - 1)
            # Halfway between two cells, one of them may have no position.
            if np.isnan(latitude[i, j % width]):
                i, j = max(math.ceil(row - 0.5), 0), math.ceil(column - 0.5)
            lon, lat = longitude[i, j % width], latitude[i, j % width]
            # From the nearest centre, along each axis towards the neighbour on the point's side, or
            # away from the other one if that is missing.
            east = north = 0.0
            for part, down, along in ((row - i, 1, 0), (column - j, 0, 1)):
                towards = 1 if part > 0 else -1
                for side in (towards, -towards):
                    y, x = i + side * down, j + side * along
                    inside = 0 <= y < height and (periodic or 0 <= x < width)
                    if part and inside and not np.isnan(latitude[y, x % width]):
                        east += part * side * short_way(longitude[y, x % width] - lon)
                        north += part * side * (latitude[y, x % width] - lat)
                        break
            lon, lat = lon + east, min(max(lat + north, -90.0), 90.0)
            if n > paths.starts[path]:
                if np.isnan(lon + lat):
                    lon, lat = points[n - 1]
                lon -= 360 * np.rint((lon - points[n - 1, 0]) / 360)
            points[n, 0], points[n, 1] = lon, lat
    return Paths(points, paths.starts, paths.fronts)


@kernel
def align(rings: Paths, lines: Paths, count: int) -> np.ndarray:
    """Move each front's paths by whole turns to one side of the Earth, and round them.

    Returns which fronts are too wide for that, as those round a pole are.
    """
    middles, too_wide = np.full(count, np.nan), np.zeros(count, np.bool_)
    for paths in (rings, lines):
        for path, front in enumerate(paths.fronts):
            points = paths.points[paths.starts[path] : paths.starts[path + 1]]
            west, east = points[:, 0].min(), points[:, 0].max()
            # A front's outer ring comes first and sets its side: its west lies from -180 up to 180.
            if np.isnan(middles[front]):
                middles[front] = (west + east) / 2 - 360 * math.floor((west + 180 + 1e-7) / 360)
            shift = 360 * np.rint(((west + east) / 2 - middles[front]) / 360)
            too_wide[front] |= east - west > 359
            for n in range(len(points)):
                points[n, 0] = np.rint((points[n, 0] - shift) * _PER_DEGREE) / _PER_DEGREE
                points[n, 1] = np.rint(points[n, 1] * _PER_DEGREE) / _PER_DEGREE
    return too_wide


def measure_lines(lines: Paths, count: int) -> list[np.ndarray]:
    """Each front's length, its orientation, and the longitude and latitude of its middle.

    The orientation is the mean of axial data, and the middle the mean direction on the sphere, both
    weighted by the segments' lengths.

    References
    ----------
    Mardia and Jupp (2000). Directional Statistics. Wiley, Chichester.
    """
    length, across, along, x, y, z = _line_sums(lines, count).T
    return [
        EARTH_RADIUS_KM * length,
        (np.degrees(np.arctan2(across, along)) / 2).round(6) % 180,
        np.degrees(np.arctan2(y, x)),
        np.degrees(np.arctan2(z, np.hypot(x, y))),
    ]


@kernel
def _line_sums(lines: Paths, count: int) -> np.ndarray:
    """Each front's length, sine and cosine of twice its bearing, and position in x, y and z."""
    sums = np.zeros((count, 6))
    for path, front in enumerate(lines.fronts):
        for n in range(lines.starts[path], lines.starts[path + 1] - 1):
            lon = math.radians(lines.points[n, 0] + lines.points[n + 1, 0]) / 2
            lat = math.radians(lines.points[n, 1] + lines.points[n + 1, 1]) / 2
            cosine = math.cos(lat)
            east = math.radians(lines.points[n + 1, 0] - lines.points[n, 0]) * cosine
            north = math.radians(lines.points[n + 1, 1] - lines.points[n, 1])
            length = math.sqrt(east**2 + north**2) + 1e-18
            sums[front, 0] += length
            # Twice the bearing, so that both ways along a line count alike.
            sums[front, 1] += 2 * east * north / length
            sums[front, 2] += (north**2 - east**2) / length
            sums[front, 3] += length * cosine * math.cos(lon)
            sums[front, 4] += length * cosine * math.sin(lon)
            sums[front, 5] += length * math.sin(lat)
    return sums


def polygons(rings: Paths, too_wide: np.ndarray, may_fold: bool) -> np.ndarray:
    """One geometry for each front. ``may_fold``: the grid's cells may overlap on the Earth."""
    firsts = np.searchsorted(rings.fronts, np.arange(len(too_wide) + 1))
    path_of = np.repeat(np.arange(len(rings.fronts)), np.diff(rings.starts))
    closed = shapely.linearrings(rings.points, indices=path_of)
    shapes = shapely.polygons(closed, indices=rings.fronts)
    for front in np.flatnonzero(too_wide):
        edges = rings.starts[firsts[front] : firsts[front + 1] + 1]
        shapes[front] = _round_the_earth(np.split(rings.points[: edges[-1]], edges[:-1])[1:])
    if may_fold:
        broken = ~shapely.is_valid(shapes)
        shapes[broken] = repaired(shapes[broken])
    return shapes


def linestrings(lines: Paths, too_wide: np.ndarray) -> np.ndarray:
    """One geometry for each front: a LineString, or a MultiLineString if it has branches."""
    path_of = np.repeat(np.arange(len(lines.fronts)), np.diff(lines.starts))
    parts = shapely.linestrings(lines.points, indices=path_of)
    shapes = simplest(shapely.multilinestrings(parts, indices=lines.fronts))
    shapes[too_wide] = cut_at_antimeridian(shapes[too_wide])
    return shapes


def paths_of(shapes: np.ndarray) -> Paths:
    """The rings of polygons, or the parts of lines."""
    parts, fronts = shapely.get_parts(shapes, return_index=True)
    if len(parts) and parts[0].geom_type == "Polygon":
        parts, which = shapely.get_rings(parts, return_index=True)
        fronts = fronts[which]
    starts = np.r_[0, shapely.get_num_coordinates(parts).cumsum()].astype(np.int64)
    return Paths(shapely.get_coordinates(parts), starts, fronts.astype(np.int64))


def _round_the_earth(rings: list[np.ndarray]) -> shapely.Geometry:
    """The area inside an odd number of rings; one that circles the Earth is closed over a pole."""
    pole = math.copysign(90, rings[0][:, 1].mean())
    closed = []
    for ring in rings:
        if abs(ring[-1, 0] - ring[0, 0]) > 180:
            # Start nearest the pole, so that the way there crosses nothing.
            start = int((ring[:-1, 1] * pole).argmax())
            ring = np.r_[ring[start:-1], ring[: start + 1] + (ring[-1] - ring[0])]
            ring = np.r_[ring, [(ring[-1, 0], pole), (ring[0, 0], pole)]].round(DECIMALS)
        closed.append(shapely.Polygon(ring))
    areas = cut_at_antimeridian(repaired(closed))
    # Two rings at most bound the front, and they are the widest. The rest are holes in it.
    wide = np.array([np.ptp(ring[:, 0]) > 359 for ring in rings])
    wide[0] |= not wide.any()
    outer, *others = areas[wide]
    for other in others:
        outer ^= other
    return outer - shapely.disjoint_subset_union_all(areas[~wide])
