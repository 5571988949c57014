"""A regular longitude-latitude box, and carrying maps between it and any grid."""

import math
from typing import NamedTuple

import numpy as np

from oceanfront_xr._grid.averaging import LEAST_COVER
from oceanfront_xr._grid.geometry import Grid
from oceanfront_xr._grid.longitude import narrowest_span, wrapped
from oceanfront_xr._grid.metrics import KM_PER_DEGREE, Metrics, rectilinear_metrics
from oceanfront_xr._kernels.compiling import kernel


class Canvas(NamedTuple):
    """Rows run north and columns east from the centre at ``south``, ``west``; all in degrees."""

    south: float
    west: float
    row_step: float
    column_step: float
    rows: int
    columns: int

    @classmethod
    def around(cls, grid: Grid, inside: np.ndarray | None = None) -> "Canvas":
        """The canvas of a grid's cells, or of those ``inside``. A regular grid is its own."""
        latitude, longitude = np.broadcast_arrays(grid.latitude, grid.longitude)
        inside = np.isfinite(latitude) if inside is None else inside
        south, north = latitude[inside].min(), latitude[inside].max()
        west, width = narrowest_span(longitude[inside])
        steps = grid.y.spacing_km, grid.x.spacing_km
        if grid.metrics.cells is not None:
            steps = grid.spacing_km, grid.spacing_km / math.cos(math.radians((south + north) / 2))
        down, along = (round(step / KM_PER_DEGREE, 9) for step in steps)
        rows, columns = round((north - south) / down) + 1, round(width / along) + 1
        return cls(float(south), wrapped(west), down, along, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, at the outer cells' edges."""
        west, south = self.west - self.column_step / 2, self.south - self.row_step / 2
        east, north = west + self.columns * self.column_step, south + self.rows * self.row_step
        return round(west, 4), round(south, 4), round(east, 4), round(north, 4)

    @property
    def latitudes(self) -> np.ndarray:
        return self.south + self.row_step * np.arange(self.rows)

    @property
    def longitudes(self) -> np.ndarray:
        return self.west + self.column_step * np.arange(self.columns)

    @property
    def metrics(self) -> Metrics:
        steps = np.full(self.rows, self.row_step), np.full(self.columns, self.column_step)
        return rectilinear_metrics(self.latitudes.clip(-90, 90), *steps)

    def matches(self, other: "Canvas | None") -> bool:
        """Whether the cells are the same, but for the precision of their coordinates."""
        if other is None or other.shape != self.shape:
            return False
        offsets = wrapped(np.subtract(self.bounds, other.bounds))
        return bool(np.abs(offsets).max() < min(self.row_step, self.column_step) / 4)

    def with_rim(self) -> "Canvas":
        """The canvas with one more cell on every side."""
        corner = self.south - self.row_step, self.west - self.column_step
        return Canvas(*corner, self.row_step, self.column_step, self.rows + 2, self.columns + 2)

    def locate(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions as fractional rows and columns, whole where they match but for rounding."""
        # The circle is cut opposite the middle, so that cells just west of the canvas stay west.
        half = (self.columns - 1) * self.column_step / 2
        east = wrapped(longitude.astype(float) - self.west - half) + half
        north = latitude.astype(float) - self.south
        return (north / self.row_step).round(2), (east / self.column_step).round(2)


class Footprint(NamedTuple):
    """The rows and columns of a grid that touch a canvas, and each cell's place and size on it."""

    canvas: Canvas
    rows: np.ndarray
    columns: np.ndarray
    cells: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, grid: Grid, canvas: Canvas) -> "Footprint":
        row, column = canvas.locate(grid.latitude, grid.longitude)
        height = _extent(grid.latitude, canvas.row_step)
        width = _extent(grid.longitude, canvas.column_step)
        touches = (row > -height) & (row < canvas.rows - 1 + height)
        touches = touches & (column > -width) & (column < canvas.columns - 1 + width)
        rows, columns = np.flatnonzero(touches.any(axis=1)), np.flatnonzero(touches.any(axis=0))

        def cut(array: np.ndarray) -> np.ndarray:
            array = array[rows] if array.shape[0] > 1 else array
            return array[:, columns] if array.shape[1] > 1 else array

        return cls(canvas, rows, columns, tuple(map(cut, (row, column, height, width))))

    def to_canvas(self, scenes: np.ndarray) -> np.ndarray:
        """Scenes on these rows and columns, interpolated if coarser and averaged if finer.

        A cell of the canvas is NaN if less than half of it is observed.
        """
        row, column, height, width = (np.broadcast_to(a, scenes.shape[1:]) for a in self.cells)
        return _spread(scenes, row, column, height, width, *self.canvas.shape)

    def covered(self) -> np.ndarray:
        """Which cells of the canvas the grid reaches."""
        return np.isfinite(self.to_canvas(np.ones((1, len(self.rows), len(self.columns))))[0])


def from_canvas(scenes: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Scenes interpolated between their finite cells to fractional positions; NaN outside."""
    shape = np.broadcast_shapes(row.shape, column.shape)
    return _interpolate(scenes, np.broadcast_to(row, shape), np.broadcast_to(column, shape))


def _extent(degrees: np.ndarray, step: float) -> np.ndarray:
    """How far a position changes from cell to cell, in the canvas's steps, and at least 1."""
    total = np.zeros(degrees.shape)
    for axis in (axis for axis, size in enumerate(degrees.shape) if size > 1):
        change = np.abs(wrapped(np.diff(degrees, axis=axis)))
        total += np.nan_to_num(np.concatenate([change, change.take([-1], axis)], axis))
    return np.maximum((total / step).round(2), 1)


@kernel(error_model="numpy")
def _spread(
    scenes: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    height: np.ndarray,
    width: np.ndarray,
    rows: int,
    columns: int,
) -> np.ndarray:
    """Each cell adds itself under a tent of its own size: from a coarser grid, that is bilinear."""
    result = np.empty((len(scenes), rows, columns), scenes.dtype)
    sums = np.empty((rows, columns, 3))
    for t in range(len(scenes)):
        sums[:] = 0
        for i in range(scenes.shape[1]):
            for j in range(scenes.shape[2]):
                y, x, down, along = row[i, j], column[i, j], height[i, j], width[i, j]
                if y != y or x != x:
                    continue
                value = scenes[t, i, j]
                for a in range(max(math.floor(y - down) + 1, 0), min(math.ceil(y + down), rows)):
                    share = 1 - abs(a - y) / down
                    first = max(math.floor(x - along) + 1, 0)
                    for b in range(first, min(math.ceil(x + along), columns)):
                        weight = share * (1 - abs(b - x) / along)
                        sums[a, b, 0] += weight
                        if value == value:
                            sums[a, b, 1] += weight
                            sums[a, b, 2] += weight * value
        for a in range(rows):
            for b in range(columns):
                whole, seen, total = sums[a, b, 0], sums[a, b, 1], sums[a, b, 2]
                result[t, a, b] = total / seen if seen > LEAST_COVER * whole else np.nan
    return result


@kernel(error_model="numpy")
def _interpolate(scenes: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Bilinear, with the weights of missing cells shared among the rest."""
    count, rows, columns = scenes.shape
    result = np.full((count, *row.shape), np.nan, np.float32)
    for t in range(count):
        for i in range(row.shape[0]):
            for j in range(row.shape[1]):
                y, x = row[i, j], column[i, j]
                if not (-0.5 <= y <= rows - 0.5 and -0.5 <= x <= columns - 0.5):
                    continue
                total = seen = 0.0
                for a in range(max(math.floor(y), 0), min(math.ceil(y) + 1, rows)):
                    for b in range(max(math.floor(x), 0), min(math.ceil(x) + 1, columns)):
                        if scenes[t, a, b] == scenes[t, a, b]:
                            weight = (1 - abs(a - y)) * (1 - abs(b - x))
                            seen += weight
                            total += weight * scenes[t, a, b]
                result[t, i, j] = total / seen
    return result
