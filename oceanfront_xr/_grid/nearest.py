"""Resampling by the nearest cell, from any grid to a raster of longitudes and latitudes."""

from typing import Any, NamedTuple, Self

import numpy as np

from oceanfront_xr._grid.geometry import Grid
from oceanfront_xr._grid.locate import cells_at, locate


class Nearest(NamedTuple):
    """The grid's cell under each pixel, and the pixels off the grid. They broadcast together."""

    rows: np.ndarray
    columns: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, grid: Grid, longitudes: np.ndarray, latitudes: np.ndarray) -> Self:
        """For a raster with a column at each longitude and a row at each latitude."""
        height, width = len(latitudes), len(longitudes)
        if grid.metrics.cells is None:
            # Rows and columns are found apart, so the work follows the raster's sides.
            down = locate(grid, np.full(height, grid.longitude[0, 1]), latitudes)[0][:, None]
            along = locate(grid, longitudes, np.full(width, grid.latitude[1, 0]))[1][None, :]
        else:
            pixels = (each.ravel() for each in np.meshgrid(longitudes, latitudes))
            down, along = locate(grid, *pixels).reshape(2, height, width)
        rows, columns = cells_at(grid, np.nan_to_num(down), np.nan_to_num(along))
        return cls(rows, columns, np.isnan(down) | np.isnan(along))

    def take(self, maps: np.ndarray, fill: Any) -> np.ndarray:
        """The pixels of maps in the grid's arranged order, with ``fill`` off the grid."""
        pixels = maps[..., self.rows, self.columns]
        pixels[..., self.outside] = fill
        return pixels
