"""Axes set up for a grid, and the scene that goes on them."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from oceanfront_xr._core.time import at_time, find_time
from oceanfront_xr._grid import Grid
from oceanfront_xr._grid.boxes import map_stretch
from oceanfront_xr.plotting.style import (
    BESIDE_MAP,
    LATITUDE,
    LONGITUDE,
    ColourChoice,
    axis_label,
    stacked_axes,
)

_MOST_CELLS_PER_SIDE = 1800
_NO_DATA = "0.78"


class MapAxes(NamedTuple):
    """Axes with the positions of the cells that are drawn: ``in_degrees``, or rows and columns."""

    ax: Axes
    grid: Grid
    x: np.ndarray
    y: np.ndarray
    stride: int
    in_degrees: bool
    colours: ColourChoice

    def cells(self, data: xr.DataArray) -> np.ndarray:
        """A map's values at the drawn cells."""
        if data.dtype == bool:
            return self.marks(data) > 0
        return self.grid.arrange(data.variable)[:: self.stride, :: self.stride].values

    def marks(self, data: xr.DataArray) -> np.ndarray:
        """The greatest mask or class in each drawn cell, or lines one cell wide would break up."""
        values = np.nan_to_num(self.grid.arrange(data.variable).values)
        for axis, size in enumerate(values.shape):
            values = np.maximum.reduceat(values, np.arange(0, size, self.stride), axis)
        return values

    def paint(self, values: np.ndarray, **style: Any) -> QuadMesh:
        """Colour the cells."""
        mesh = self.ax.pcolormesh(self.x, self.y, values, rasterized=True, **style)
        mesh.set(cmap=self.colours.cmap or mesh.cmap, clim=self.colours[1:])
        return mesh

    def shade(self, data: xr.DataArray, values: np.ndarray, **style: Any) -> None:
        """Colour the cells, with a colour bar named after ``data``."""
        mesh, bar = self.paint(values, **style), self.ax.inset_axes(BESIDE_MAP)
        ends = clipped_ends(mesh, values)
        self.ax.figure.colorbar(mesh, cax=bar, label=axis_label(data), extend=ends)


def clipped_ends(mesh: QuadMesh, values: np.ndarray) -> str:
    """The ends of a colour bar that need an arrow, because some values lie past them."""
    low, high = mesh.get_clim()
    if (values < low).any():
        return "both" if (values > high).any() else "min"
    return "max" if (values > high).any() else "neither"


def map_axes(grid: Grid, ax: Axes | None, colours: ColourChoice) -> MapAxes:
    """Axes in longitude and latitude, or in cells for a grid that does not lie flat on them."""
    stride = math.ceil(max(grid.y.size, grid.x.size) / _MOST_CELLS_PER_SIDE)
    x, y = (a[::stride, ::stride] for a in np.broadcast_arrays(grid.longitude, grid.latitude))
    x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
    in_degrees = bool(grid.metrics.cells is None or np.ptp(x) < 180)
    if in_degrees:
        labels, aspect = (LONGITUDE, LATITUDE), map_stretch(y.mean())
    else:
        labels, aspect = (str(grid.x.dim), str(grid.y.dim)), 1.0
        y, x = np.mgrid[: grid.y.size : stride, : grid.x.size : stride]
    # A thin strip is stretched, to stay legible.
    height = np.clip(aspect * np.ptp(y) / np.ptp(x), 0.15, 3)
    aspect = height * np.ptp(x) / np.ptp(y)
    if ax is None:
        ax = stacked_axes(1, 1.5 + 6.5 * min(height, 1))[0]
    ax.set(xlabel=labels[0], ylabel=labels[1], aspect=aspect, facecolor=_NO_DATA)
    return MapAxes(ax, grid, x, y, stride, in_degrees, colours)


def one_scene(layers: xr.Dataset, grid: Grid, time: Any) -> tuple[xr.Dataset, list[str]]:
    """The scene at a time, first along any other dimension, and the words that say which."""
    layers = at_time(layers, time)
    date = find_time(layers)
    words = [] if date is None else [str(date.values)[:10]]
    for dim in [dim for dim in layers.dims if dim not in (*grid.dims, "rgb")]:
        if layers.sizes[dim] > 1:
            words.append(f"{dim} {layers[dim].values[0]}")
        layers = layers.isel({dim: 0})
    return layers, words
