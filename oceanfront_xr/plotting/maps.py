"""Maps of one scene."""

import calendar
import math
import textwrap
from typing import Any, NamedTuple, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from oceanfront_xr._core.result import TRAINED_REGION, class_names, has_fronts, judged_gradient
from oceanfront_xr._core.time import at_time, find_time
from oceanfront_xr._grid import Grid, find_grid
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field

_MOST_CELLS_PER_SIDE = 1800
_NO_DATA = "0.78"
_OUTLINE = "#ff4d4d"
# Light colours, which show on the dark gradient.
_CLASS_COLOURS = (
    *("#ff4d4d", "#ffffff", "#ff9f1c", "#ff7bd5", "#4dd2ff", "#b5ff4d"),
    *("#c9a0ff", "#ffd9a0", "#00ffc8", "#d2691e", "#ff00ff", "#9db4c0"),
)
# Results that are drawn as they are, and not read as a field.
_DERIVED: dict[Any, dict[str, Any]] = {
    "frequency": {"cmap": "magma", "vmin": 0},
    "mean_strength": {"cmap": "viridis", "vmin": 0},
    "observed_days": {"cmap": "cividis", "vmin": 0},
    "persistence": {"cmap": "magma", "vmin": 0},
    "distance": {"cmap": "viridis_r", "vmin": 0},
}
_PERIODS = "month", "season", "year"
_MOST_PANELS = 48
_SECONDS_PER_YEAR = 31_556_952


class Colours(NamedTuple):
    """The user's choices, which take the place of a map's own."""

    cmap: Any = None
    vmin: float | None = None
    vmax: float | None = None


class Canvas(NamedTuple):
    """Axes set up for a grid, with the positions of the cells that are drawn."""

    ax: Axes
    grid: Grid
    x: np.ndarray
    y: np.ndarray
    stride: int
    colours: Colours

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
        mesh, bar = self.paint(values, **style), self.ax.inset_axes((1.03, 0, 0.03, 1))
        self.ax.figure.colorbar(mesh, cax=bar, label=axis_label(data), extend=_beyond(mesh, values))


def _beyond(mesh: QuadMesh, values: np.ndarray) -> str:
    """The ends of a colour bar that need an arrow, because some values lie past them."""
    low, high = mesh.get_clim()
    return ("neither", "min", "max", "both")[(values < low).any() + 2 * (values > high).any()]


def diverging(values: np.ndarray) -> dict[str, Any]:
    """Colours for slopes: white is no change."""
    top = np.nanpercentile(np.abs(values), 99) if np.isfinite(values).any() else 0
    return {"cmap": "RdBu_r", "vmin": -(top or 1), "vmax": top or 1}


def axis_label(data: xr.DataArray, width: int = 60) -> str:
    name = str(data.attrs.get("long_name", data.name or ""))
    units = str(data.attrs.get("units", "1")).replace("km2", "km²")
    units = units.removesuffix("/(10 year)") if "per decade" in name else units
    name = textwrap.fill(name, width)
    return name if units == "1" else f"{name}\n[{units}]"


def map_canvas(grid: Grid, ax: Axes | None, colours: Colours) -> Canvas:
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
    ax.set(xlabel=labels[0], ylabel=labels[1], aspect=aspect, facecolor=_NO_DATA)
    return Canvas(ax, grid, x, y, stride, colours)


def plot_map(
    data: xr.DataArray | xr.Dataset, time: Any, ax: Axes | None, objects: Any, colours: Colours
) -> Figure:
    """Fronts outlined on their gradient, or any field in colour. Grey is no data."""
    if isinstance(data, xr.Dataset) and "front_mask" not in data:
        # A result that was read back from its file.
        name = next((name for name in _DERIVED if name in data), None)
        marks = data.keys() & {"unobserved_nearer"}
        data = data if name is None else data.set_coords(marks)[name]
    if isinstance(data, xr.DataArray) and data.name in _DERIVED and objects is None:
        return _plot_derived(data, time, ax, colours)
    are_fronts = has_fronts(data)
    if has_fronts(data):
        layers = data[["gradient", "front_mask", *{"front_class"} & set(data)]]
    elif isinstance(data, xr.DataArray) and (data.dtype == bool or "rgb" in data.dims):
        layers = data.to_dataset(name="shown")
    elif isinstance(data, xr.DataArray) and data.dtype.kind == "M":
        years = 1970 + (data - np.datetime64("1970")) / np.timedelta64(_SECONDS_PER_YEAR, "s")
        layers = years.assign_attrs(data.attrs).to_dataset(name="shown")
    else:
        layers = field(data).to_dataset(name="shown")
    name = "gradient" if are_fronts else "shown"
    is_regional = are_fronts and TRAINED_REGION in data.attrs
    if is_regional:
        judged = judged_gradient(cast(xr.Dataset, data)).values.variable.notnull()
        layers[name] = layers[name].where(judged)
    grid = find_grid(layers[name])
    scene, when = _one_scene(layers, grid, time)
    scene = scene.compute()
    if is_regional:
        scene = _cropped(scene, scene[name].notnull())
        grid = find_grid(scene[name])
    canvas = map_canvas(grid, ax, colours)

    if "rgb" in scene.dims:
        image = np.stack([canvas.cells(scene[name].isel(rgb=band)) for band in range(3)], axis=-1)
        canvas.ax.pcolormesh(canvas.x, canvas.y, image, rasterized=True)
    else:
        values = canvas.cells(scene[name])
        is_slope = isinstance(data, xr.DataArray) and "slope" in str(data.name).split("_")
        style = diverging(values) if is_slope else _colours(scene, name, values)
        canvas.shade(scene[name], values, **style)
    if are_fronts and (mask := canvas.marks(scene["front_mask"]) > 0).any():
        _outline(canvas, scene, np.ma.masked_where(np.isnan(values), mask))
    if objects is not None:
        _overlay(canvas, scene, objects)
    canvas.ax.set_title(", ".join(["Fronts", *when] if are_fronts else when))
    return cast(Figure, canvas.ax.figure)


def _cropped(scene: xr.Dataset, kept: xr.DataArray) -> xr.Dataset:
    """The box round the kept cells, with a margin."""
    if not kept.any():
        return scene
    found = dict(zip(kept.dims, np.nonzero(kept.values), strict=True))
    return scene.isel({dim: slice(max(at.min() - 2, 0), at.max() + 3) for dim, at in found.items()})


def _outline(canvas: Canvas, scene: xr.Dataset, mask: np.ma.MaskedArray) -> None:
    """No line runs along a coast or a cloud, where it would pass for a front."""
    parts: dict[str | None, tuple[Any, str]] = {None: (mask, _OUTLINE)}
    if "front_class" in scene:
        classes, names = canvas.marks(scene["front_class"]), class_names(scene["front_class"])
        parts = {"unnamed": (mask & ~np.isin(classes, list(names)), "0.6")}
        for index, (number, name) in enumerate(names.items()):
            colour = _CLASS_COLOURS[index % len(_CLASS_COLOURS)]
            parts[name.replace("_", " ")] = mask & (classes == number), colour
    width, legend = 0.9 if mask.shape[1] < 500 else 0.4, []
    for label, (part, colour) in parts.items():
        if part.any():
            canvas.ax.contour(canvas.x, canvas.y, part, [0.5], colors=colour, linewidths=width)
            legend += [Line2D([], [], color=colour, label=label)] if label else []
    if legend:
        style = {"facecolor": "0.15", "labelcolor": "white", "fontsize": "small"}
        # Under the map, where it hides no front.
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.09), "ncols": 3}
        canvas.ax.legend(handles=legend, **cast(Any, style | place))


def _overlay(canvas: Canvas, scene: xr.Dataset, objects: Any) -> None:
    from oceanfront_xr._core.time import table_times
    from oceanfront_xr.plotting.fronts import draw_centre_lines

    if not canvas.ax.get_xlabel().startswith("longitude"):
        raise InputError("This grid is drawn by row and column. Draw the table alone: plot(table).")
    if (date := find_time(scene)) is not None and "time" in getattr(objects, "columns", ()):
        # As text, because a table read from a file has lost its calendar.
        (wanted,) = pd.Series(table_times(date.expand_dims("step"), np.arange(1)))
        objects = objects.loc[[str(each)[:19] == str(wanted)[:19] for each in objects["time"]]]
    draw_centre_lines(canvas.ax, objects, float(canvas.x.min()) - 1)


def _plot_derived(data: xr.DataArray, time: Any, ax: Axes | None, colours: Colours) -> Figure:
    """A map of frequency, distance or persistence; a panel for each month, season or year."""
    grid, style = find_grid(data), _DERIVED[data.name]
    period = next((dim for dim in _PERIODS if data.sizes.get(dim, 0) > 1), None)
    if period is not None and ax is None and time is None:
        return _plot_periods(data.compute(), grid, period, colours)
    canvas = map_canvas(grid, ax, colours)
    scene, when = _one_scene(data.to_dataset(name="shown"), grid, time)
    shown = scene["shown"].compute()
    if data.name in ("distance", "persistence"):
        # Most cells have small values, and those are the ones that matter.
        style = {"cmap": style["cmap"], "norm": PowerNorm(0.5, vmin=0)}
    canvas.shade(shown, canvas.cells(shown), **style)
    if "unobserved_nearer" in shown.coords:
        marked, hatch = canvas.cells(shown["unobserved_nearer"]), "////"
        with plt.rc_context({"hatch.linewidth": 0.4}):
            canvas.ax.contourf(canvas.x, canvas.y, marked, [0.5, 2], colors="none", hatches=[hatch])
            key = Patch(facecolor="white", hatch=hatch, label="unobserved sea is nearer")
            canvas.ax.legend(handles=[key], loc="lower right", fontsize="small")
    if not when:
        when = [f"{dim} {data[dim].values.flat[0]}" for dim in _PERIODS if dim in data.coords]
    canvas.ax.set_title(_title(data, when))
    return cast(Figure, canvas.ax.figure)


def _plot_periods(data: xr.DataArray, grid: Grid, period: str, colours: Colours) -> Figure:
    count = data.sizes[period]
    if count > _MOST_PANELS:
        raise InputError(f"Select at most {_MOST_PANELS} maps to plot from {count}: .isel().")
    columns = math.ceil(math.sqrt(count))
    figure = plt.figure(layout="constrained")
    axes = figure.subplots(-(-count // columns), columns, sharex=True, sharey=True, squeeze=False)
    style = {"vmax": float(data.fillna(0).max()) or 1} | _DERIVED[data.name]
    for index, name in enumerate(data[period].values):
        canvas = map_canvas(grid, axes.flat[index], colours)
        mesh = canvas.paint(canvas.cells(data.isel({period: index})), **style)
        canvas.ax.set_title(calendar.month_name[name] if period == "month" else str(name))
        canvas.ax.label_outer()
    for unused in axes.flat[count:]:
        unused.set_visible(False)
    shape = float(canvas.ax.get_aspect()) * np.ptp(canvas.y) / np.ptp(canvas.x)
    figure.set_size_inches(11, min(1.1 + len(axes) * (0.3 + 9 * shape / columns), 16))
    ends = _beyond(mesh, data.values)
    figure.colorbar(mesh, ax=axes, label=axis_label(data), extend=ends, shrink=0.7, aspect=30)
    figure.suptitle(_title(data, []))
    return figure


def _title(data: xr.DataArray, words: list[str]) -> str:
    if "time_coverage_start" in data.attrs:
        words = [*words, f"{data.time_coverage_start} to {data.time_coverage_end}"]
    name = str(data.attrs.get("long_name", data.name))
    return ", ".join([name[:1].upper() + name[1:], *words])


def _colours(scene: xr.Dataset, name: str, values: np.ndarray) -> dict[str, Any]:
    if "quantity" not in scene[name].attrs and name != "gradient":
        return {"cmap": "magma"}
    # A scale tied to the floor is the same every day, and a quiet sea looks quiet.
    if floor := scene.attrs.get(
        "gradient_floor", scene.attrs.get("low_threshold", scene.attrs.get("threshold", 0) / 1.5)
    ):
        return {"cmap": "viridis", "vmin": 0, "vmax": 5 * floor}
    top = np.nanpercentile(values, 99.5) if np.isfinite(values).any() else 1
    return {"cmap": "viridis", "vmin": 0, "vmax": top or 1}


def _one_scene(layers: xr.Dataset, grid: Grid, time: Any) -> tuple[xr.Dataset, list[str]]:
    """The scene at a time, first along any other dimension, and the words that say which."""
    layers = at_time(layers, time)
    date = find_time(layers)
    words = [] if date is None else [str(date.values)[:10]]
    for dim in [dim for dim in layers.dims if dim not in (*grid.dims, "rgb")]:
        if layers.sizes[dim] > 1:
            words.append(f"{dim} {layers[dim].values[0]}")
        layers = layers.isel({dim: 0})
    return layers, words
