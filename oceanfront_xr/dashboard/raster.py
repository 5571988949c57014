"""The part of a grid that is in view, as an image of bounded size with north up."""

import math
from typing import NamedTuple

import numpy as np

from oceanfront_xr._grid import KM_PER_DEGREE, Grid
from oceanfront_xr._grid.locate import cells_at, locate

MOST_PIXELS = 900_000
# A curved grid is looked up point by point, with this many pixels across a cell.
_MOST_CURVED_PIXELS, _CURVED_DETAIL = 200_000, 3


class Box(NamedTuple):
    """Degrees. ``east`` exceeds ``west``, so it may run past 180."""

    west: float
    south: float
    east: float
    north: float

    @property
    def width(self) -> float:
        return self.east - self.west

    @property
    def height(self) -> float:
        return self.north - self.south

    @property
    def shrink(self) -> float:
        """The length of a degree of longitude in degrees of latitude, in the middle."""
        return math.cos(math.radians(min(abs(self.north + self.south) / 2, 80)))

    @property
    def aspect(self) -> float:
        return self.width * self.shrink / self.height

    def grown(self, share: float) -> "Box":
        x, y = share * self.width, share * self.height
        return Box(self.west - x, self.south - y, self.east + x, self.north + y)

    def within(self, other: "Box") -> "Box | None":
        part = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return part if part.width > 0 and part.height > 0 else None


def extent_of(grid: Grid) -> Box:
    """The outer edges of a grid, in its own convention of longitude."""
    x, y = grid.longitude, grid.latitude
    if grid.metrics.cells is not None:
        x = min(x, x % 360, (x + 180) % 360 - 180, key=lambda v: np.nanmax(v) - np.nanmin(v))
    half_x, half_y = (axis.spacing_km / KM_PER_DEGREE / 2 for axis in (grid.x, grid.y))
    west, east = float(np.nanmin(x)) - half_x, float(np.nanmax(x)) + half_x
    return Box(west, float(np.nanmin(y)) - half_y, east, float(np.nanmax(y)) + half_y)


class Raster:
    """The cell that each pixel shows. The first row is the southernmost.

    ``stride`` is the number of cells across a pixel: above 1, detail is lost.
    """

    def __init__(self, grid: Grid, view: Box | None = None, most: int = MOST_PIXELS) -> None:
        self.grid, whole = grid, extent_of(grid)
        curved = grid.metrics.cells is not None
        cell = np.array([grid.x.spacing_km, grid.y.spacing_km]) / KM_PER_DEGREE
        if curved:
            cell, most = cell / _CURVED_DETAIL, min(most, _MOST_CURVED_PIXELS)
        corner = np.array(whole[:2])
        first, last = np.zeros(2), np.rint(np.array([whole.width, whole.height]) / cell)
        # A margin, so that a short drag shows no blank edge.
        if last.prod() > most and view and (part := view.grown(0.25).within(whole)):
            first = np.floor((part[:2] - corner) / cell)
            last = np.minimum(np.ceil((part[2:] - corner) / cell), last)
        step = math.ceil(math.sqrt((last - first).prod() / most))
        self.stride = math.ceil(step / _CURVED_DETAIL) if curved else step
        self.box = Box(*(corner + first * cell).tolist(), *(corner + last * cell).tolist())
        columns, rows = np.ceil((last - first) / step).astype(int)
        self.x = self.box.west + (np.arange(columns) + 0.5) * self.box.width / columns
        self.y = self.box.south + (np.arange(rows) + 0.5) * self.box.height / rows
        if curved:
            points = (each.ravel() for each in np.meshgrid(self.x, self.y))
            down, along = locate(grid, *points).reshape(2, rows, columns)
        else:
            down = locate(grid, np.full(rows, grid.longitude[0, 1]), self.y)[0][:, None]
            along = locate(grid, self.x, np.full(columns, grid.latitude[1, 0]))[1][None, :]
        self.outside = np.isnan(down) | np.isnan(along)
        self.rows, self.columns = cells_at(grid, np.nan_to_num(down), np.nan_to_num(along))

    def of(self, cells: np.ndarray) -> np.ndarray:
        """A map in the grid's arranged order as float32 pixels, NaN off the grid."""
        pixels = cells[self.rows, self.columns].astype(np.float32, copy=False)
        pixels[self.outside] = np.nan
        return pixels

    def share(self, mask: np.ndarray) -> np.ndarray:
        """The share of each pixel's cells that are set, so that no thin front falls between."""
        if self.stride == 1 or self.grid.metrics.cells is not None:
            return np.nan_to_num(self.of(mask))
        total, offsets = mask, np.arange(self.stride) - self.stride // 2
        for axis, index in enumerate((self.rows[:, 0], self.columns[0])):
            parts = (total.take(index + offset, axis, mode="clip") for offset in offsets)
            total = sum(parts, np.zeros((), np.uint16))
        return (total / self.stride**2).astype(np.float32)
