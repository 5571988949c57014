"""Maps of one scene."""

import math
from typing import Any, NamedTuple, cast

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field
from oceanfront_xr.grid import Grid, elapsed_days, find_grid, find_time

_MOST_CELLS_PER_SIDE = 1800
NO_DATA = "0.78"


class Canvas(NamedTuple):
    """Axes set up for a grid, with the positions of the cells that are drawn."""

    ax: Axes
    grid: Grid
    x: np.ndarray
    y: np.ndarray
    stride: int

    def cells(self, data: xr.DataArray) -> np.ndarray:
        """A map's values at the drawn cells."""
        return self.grid.arrange(data.variable)[:: self.stride, :: self.stride].values

    def shade(self, data: xr.DataArray, values: np.ndarray, **style: Any) -> None:
        """Colour the cells, with a colour bar named after ``data``."""
        mesh = self.ax.pcolormesh(self.x, self.y, values, rasterized=True, **style)
        bar = self.ax.inset_axes((1.03, 0, 0.03, 1))
        self.ax.figure.colorbar(mesh, cax=bar, label=axis_label(data))


def axis_label(data: xr.DataArray) -> str:
    name, units = data.attrs.get("long_name", data.name or ""), data.attrs.get("units", "1")
    return str(name) if units == "1" else f"{name}\n[{units}]"


def map_canvas(grid: Grid, ax: Axes | None) -> Canvas:
    """Axes in longitude and latitude, or in cells for a grid that does not lie flat on them."""
    stride = math.ceil(max(grid.y.size, grid.x.size) / _MOST_CELLS_PER_SIDE)
    x, y = (a[::stride, ::stride] for a in np.broadcast_arrays(grid.longitude, grid.latitude))
    x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
    if grid.metrics.cells is None or np.ptp(x) < 180:
        labels = "longitude [°E]", "latitude [°N]"
        aspect = 1 / math.cos(math.radians(min(abs(y.mean()), 80)))
    else:
        labels, aspect = (str(grid.x.dim), str(grid.y.dim)), 1.0
        y, x = np.mgrid[: grid.y.size : stride, : grid.x.size : stride]
    # A thin strip is stretched, to stay legible.
    height = np.clip(aspect * np.ptp(y) / np.ptp(x), 0.15, 3)
    aspect = height * np.ptp(x) / np.ptp(y)
    if ax is None:
        ax = plt.subplots(figsize=(9, 1.5 + 6.5 * min(height, 1)), layout="constrained")[1]
    ax.set(xlabel=labels[0], ylabel=labels[1], aspect=aspect, facecolor=NO_DATA)
    return Canvas(ax, grid, x, y, stride)


def plot_map(data: xr.DataArray | xr.Dataset, time: Any, ax: Axes | None) -> Figure:
    """Fronts outlined on their gradient, or any field in colour. Grey is no data."""
    has_fronts = isinstance(data, xr.Dataset) and {"front_mask", "gradient"} <= set(data)
    if has_fronts:
        layers = cast(xr.Dataset, data)[["gradient", "front_mask"]]
    elif isinstance(data, xr.DataArray) and (data.dtype == bool or "rgb" in data.dims):
        layers = data.to_dataset(name="shown")
    else:
        layers = field(data).to_dataset(name="shown")
    name = "gradient" if has_fronts else "shown"
    canvas = map_canvas(find_grid(layers[name]), ax)
    scene, when = _one_scene(layers, canvas.grid, time)
    scene = scene.compute()

    if "rgb" in scene.dims:
        image = np.stack([canvas.cells(scene[name].isel(rgb=band)) for band in range(3)], axis=-1)
        canvas.ax.pcolormesh(canvas.x, canvas.y, image, rasterized=True)
    else:
        values = canvas.cells(scene[name])
        canvas.shade(scene[name], values, **_colours(scene, name, values))
    if has_fronts and (mask := canvas.cells(scene["front_mask"]) > 0).any():
        width = 0.9 if mask.shape[1] < 500 else 0.4
        # No line along a coast or a cloud, where it would pass for a front.
        in_water = np.ma.masked_where(np.isnan(values), mask)
        canvas.ax.contour(canvas.x, canvas.y, in_water, [0.5], colors="#ff4d4d", linewidths=width)
    canvas.ax.set_title(", ".join(["Fronts", *when] if has_fronts else when))
    return cast(Figure, canvas.ax.figure)


def _colours(scene: xr.Dataset, name: str, values: np.ndarray) -> dict[str, Any]:
    if "quantity" not in scene[name].attrs and name != "gradient":
        return {"cmap": "magma"}
    # A scale tied to the floor is the same every day, and a quiet sea looks quiet.
    if floor := scene.attrs.get("gradient_floor", scene.attrs.get("threshold", 0) / 1.5):
        return {"cmap": "viridis", "vmin": 0, "vmax": 5 * floor}
    top = np.nanpercentile(values, 99.5) if np.isfinite(values).any() else 1
    return {"cmap": "viridis", "vmin": 0, "vmax": top or 1}


def _one_scene(layers: xr.Dataset, grid: Grid, time: Any) -> tuple[xr.Dataset, list[str]]:
    """The scene at a time, first along any other dimension, and the words that say which."""
    dates = find_time(layers)
    words = []
    if dates is None and time is not None:
        raise InputError(f"The data have no dates, so {time!r} selects nothing. Leave it out.")
    if dates is not None:
        index = _time_index(dates if dates.ndim else dates.expand_dims("step"), time)
        layers = layers.isel(dict.fromkeys(dates.dims, index))
        words.append(str(layers[dates.name].values)[:10])
    for dim in [dim for dim in layers.dims if dim not in (*grid.dims, "rgb")]:
        if layers.sizes[dim] > 1:
            words.append(f"{dim} {layers[dim].values[0]}")
        layers = layers.isel({dim: 0})
    return layers, words


def _time_index(dates: xr.DataArray, time: Any) -> int:
    if time is None:
        return int(np.argmax(elapsed_days(dates)))
    order = np.argsort(dates.values)
    steps = xr.DataArray(order, {"time": dates.values[order]})
    try:
        if isinstance(time, int | np.integer):
            return range(dates.size)[time]
        return int(steps.sel(time=time if isinstance(time, str) else str(time)[:10]).values.flat[0])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        first, last = (str(date)[:10] for date in steps.time.values[[0, -1]])
        raise InputError(
            f"There is no scene at {time!r}. Choose one of the {dates.size} from {first} to {last}."
        ) from error
