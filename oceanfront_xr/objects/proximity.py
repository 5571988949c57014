"""The distance on the sphere from each cell to the nearest front."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from oceanfront_xr._core.blocks import Block, Output, Plan, map_blocks
from oceanfront_xr._core.result import Result, is_regional, read_result
from oceanfront_xr._core.sea import looks_at, whole_sea
from oceanfront_xr._grid import Grid
from oceanfront_xr._grid.locate import chord_to_km, unit_vectors
from oceanfront_xr._grid.metrics import EARTH_RADIUS_KM
from oceanfront_xr._grid.regions import region_mask
from oceanfront_xr._kernels.compiling import kernel

_COLUMNS_AT_ONCE = 16


def distance(fronts: xr.Dataset, *, sea: Any = None, edges: bool = True) -> xr.DataArray:
    """The great-circle distance in km from each cell's centre to that of the nearest front cell.

    Parameters
    ----------
    fronts
        The result of ``detect``, or any Dataset with a ``front_mask`` and a ``gradient``.
    sea
        Where the sea is, in any form of region that ``intensity`` takes. By default it is every
        cell that any step observed and, in one scene or a short cloudy record, the gaps that are
        not land by the file's own mask or the bundled one.
    edges
        Count what lies beyond the grid's edge as unobserved sea.

    Returns
    -------
    DataArray
        float32: 0 inside a front, NaN where the cell is unobserved or the scene has no front. The
        way may lead over land. The coordinate ``unobserved_nearer`` is True where unobserved sea
        is nearer than the front, so that the value is only an upper bound.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> away = simulate_coastal_sea(days=2).front.detect().front.distance()
    >>> float(away.where(~away.unobserved_nearer).min())
    0.0
    """
    result = read_result(fronts, "distance()")
    gradient, mask = result.layers()
    found = map_blocks(
        partial(_measure_block, Ruler.of(result.grid, edges)),
        [gradient, mask],
        [Output(np.float32), Output(bool)],
        Plan(whole=2),
        maps=[known_sea(result, sea)],
    )
    km, marked = (result.on_map(values, result.dims[:1]) for values in found)
    marked.attrs = {"long_name": "unobserved sea is nearer than the nearest front"}
    attrs = {"long_name": "distance to the nearest front", "units": "km"}
    return result.described(km, "distance", attrs, edges=edges).assign_coords(
        unobserved_nearer=marked
    )


def known_sea(result: Result, sea: Any, looks: Any = None) -> Any:
    """The sea's cells, perhaps lazy. ``looks`` spares a pass over the record."""
    if sea is not None:
        return region_mask(sea, result.grid, result.gradient)
    if is_regional(result.dataset):
        # The sea goes on beyond a regional network's region, and may hold a nearer front.
        looks = looks_at(np.isfinite(result.cube(result.dataset["gradient"])))
    elif looks is None:
        looks = looks_at(np.isfinite(result.layers()[0]))
    return whole_sea(result, looks, or_every_gap=result.steps == 1)


@dataclass(frozen=True)
class Ruler:
    """Measures scenes of one grid. ``points`` are the unit vectors of a curvilinear one."""

    grid: Grid
    rim: np.ndarray
    points: np.ndarray | None

    @classmethod
    def of(cls, grid: Grid, edges: bool) -> "Ruler":
        rim = np.zeros((grid.y.size, grid.x.size), bool)
        is_curved = grid.metrics.cells is not None
        if edges:
            # Nothing lies beyond the rows that go round a pole.
            at_pole = grid.x.periodic & (np.abs(grid.latitude[[0, -1]]) > 88)
            rim[[0, -1]] = ~at_pole & (not (is_curved and grid.x.periodic))
            rim[:, [0, -1]] |= not grid.x.periodic
        return cls(grid, rim, unit_vectors(grid.longitude, grid.latitude) if is_curved else None)

    def measure(
        self, gradient: np.ndarray, mask: np.ndarray, sea: np.ndarray, wanted: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """One scene's distances and marks, at the ``wanted`` cells or else everywhere."""
        observed = np.isfinite(gradient)
        wanted = observed if wanted is None else wanted
        km = self._to_nearest(mask & observed, wanted)
        marked = self._to_nearest(sea & (self.rim | ~observed), wanted) < km
        return np.where(observed & (km < np.inf), km, np.float32(np.nan)), marked & observed

    def _to_nearest(self, targets: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        km = np.full(targets.shape, np.inf, np.float32)
        if not targets.any():
            return km
        if self.points is None:
            turned = np.s_[:: self.grid.y.direction, :: self.grid.x.direction]
            latitude = np.radians(self.grid.latitude[turned][:, 0])
            longitude = np.radians(self.grid.longitude[turned][0])
            _on_regular(np.ascontiguousarray(targets[turned]), latitude, longitude, km)
            return km[turned]
        # The nearest target always lies on the border of its patch, so the tree can be small.
        border = targets & ~ndimage.minimum_filter(targets, 3, mode="constant")
        tree = KDTree(self.points[border], 32, compact_nodes=False, balanced_tree=False)
        outside = wanted & ~targets
        km[outside] = chord_to_km(tree.query(self.points[outside])[0])
        km[targets] = 0
        return km


def _measure_block(ruler: Ruler, block: Block) -> None:
    (gradient, mask), (km, marked) = block.own_inputs(), block.own_outputs()
    for step in range(len(gradient)):
        km[step], marked[step] = ruler.measure(gradient[step], mask[step], *block.own_maps())


@kernel
def _on_regular(
    targets: np.ndarray, latitude: np.ndarray, longitude: np.ndarray, km: np.ndarray
) -> None:
    """Exact distances in linear time, for rising positions in radians.

    In each row the nearest target is the one nearest in longitude. Between rows, the cosine of the
    distance is a dot product in the plane of the meridian, so the best lies on a convex hull.
    """
    height, width = targets.shape
    nearest, rows, count = np.empty((height, width), np.int32), np.empty(height, np.int64), 0
    # First, along each row that has targets: the nearest of them, either way round the Earth.
    for i in range(height):
        found = np.flatnonzero(targets[i])
        if not len(found):
            continue
        rows[count], ahead = i, 0
        for j in range(width):
            ahead += ahead < len(found) and found[ahead] < j
            left, right = found[ahead - 1], found[ahead if ahead < len(found) else 0]
            to_left = longitude[j] - longitude[left] + (2 * np.pi if ahead == 0 else 0.0)
            to_right = longitude[right] - longitude[j] + (2 * np.pi if right < j else 0.0)
            nearest[count, j] = left if to_left < to_right else right
        count += 1
    sine, cosine = np.sin(latitude), np.abs(np.cos(latitude))
    lon_sine, lon_cosine = np.sin(longitude), np.cos(longitude)
    xs, ys = np.empty(count), np.empty(count)
    # A few columns at a time are read and written by rows, which the cache needs.
    heights, cosines = np.empty((_COLUMNS_AT_ONCE, count)), np.empty((_COLUMNS_AT_ONCE, height))
    for first in range(0, width, _COLUMNS_AT_ONCE):
        block = min(_COLUMNS_AT_ONCE, width - first)
        for n in range(count):
            for c in range(block):
                j, other = first + c, nearest[n, first + c]
                apart = lon_cosine[j] * lon_cosine[other] + lon_sine[j] * lon_sine[other]
                heights[c, n] = cosine[rows[n]] * apart
        for c in range(block):
            # Each row's candidate is a point in the meridian's plane. Keep their upper hull.
            size = 0
            for n in range(count):
                x, y = sine[rows[n]], heights[c, n]
                while size > 1 and (xs[size - 1] - xs[size - 2]) * (y - ys[size - 2]) >= (
                    ys[size - 1] - ys[size - 2]
                ) * (x - xs[size - 2]):
                    size -= 1
                xs[size], ys[size] = x, y
                size += 1
            # Going north, the nearest candidate only ever moves on along the hull.
            best = 0
            for i in range(height):
                most = sine[i] * xs[best] + cosine[i] * ys[best]
                while best + 1 < size:
                    following = sine[i] * xs[best + 1] + cosine[i] * ys[best + 1]
                    if following < most:
                        break
                    most, best = following, best + 1
                cosines[c, i] = most
        for i in range(height):
            for c in range(block):
                half_chord = math.sqrt(min(max((1 - cosines[c, i]) / 2, 0.0), 1.0))
                # The series of the arcsine is exact to float32 for the first 600 km.
                square = half_chord**2
                angle = half_chord * (1 + square * (1 / 6 + square * 0.075))
                angle = angle if half_chord < 0.05 else math.asin(half_chord)
                km[i, first + c] = 0.0 if targets[i, first + c] else 2 * EARTH_RADIUS_KM * angle
