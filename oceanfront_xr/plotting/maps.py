"""Maps of one scene."""

from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oceanfront_xr._core.result import OBSERVED, answered, class_names, has_fronts, is_regional
from oceanfront_xr._core.time import find_time, table_times
from oceanfront_xr._grid import find_grid
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field
from oceanfront_xr.plotting.fronts import draw_centre_lines
from oceanfront_xr.plotting.map_axes import MapAxes, map_axes, one_scene
from oceanfront_xr.plotting.occurrence import OCCURRENCE_STYLES, plot_occurrence
from oceanfront_xr.plotting.style import ColourChoice, diverging

_OUTLINE = "#ff4d4d"
# Light colours, which show on the dark gradient.
_CLASS_COLOURS = (
    *("#ff4d4d", "#ffffff", "#ff9f1c", "#ff7bd5", "#4dd2ff", "#b5ff4d"),
    *("#c9a0ff", "#ffd9a0", "#00ffc8", "#d2691e", "#ff00ff", "#9db4c0"),
)
_SECONDS_PER_YEAR = 31_556_952


def plot_map(
    data: xr.DataArray | xr.Dataset, time: Any, ax: Axes | None, objects: Any, colours: ColourChoice
) -> Figure:
    """Fronts outlined on their gradient, or any field in colour. Grey is no data."""
    if isinstance(data, xr.Dataset) and "front_mask" not in data:
        # A result that was read back from its file.
        name = next((name for name in OCCURRENCE_STYLES if name in data), None)
        marks = data.keys() & {"unobserved_nearer"}
        data = data if name is None else data.set_coords(marks)[name]
    if isinstance(data, xr.DataArray) and data.name in OCCURRENCE_STYLES and objects is None:
        return plot_occurrence(data, time, ax, colours)
    if has_fronts(data):
        on_map, scene, title = _draw_fronts(data, time, ax, colours)
    elif isinstance(data, xr.Dataset) and {"front_probability", "lead"} <= set(data.variables):
        on_map, scene, title = _draw_forecast(data["front_probability"], time, ax, colours)
    else:
        on_map, scene, title = _draw_field(data, time, ax, colours)
    if objects is not None:
        _overlay(on_map, scene, objects)
    on_map.ax.set_title(", ".join(title))
    return cast(Figure, on_map.ax.figure)


def _draw_fronts(
    fronts: xr.Dataset, time: Any, ax: Axes | None, colours: ColourChoice
) -> tuple[MapAxes, xr.Dataset, list[str]]:
    names = "gradient", "front_mask", "front_class", OBSERVED
    layers = fronts[[name for name in names if name in fronts]]
    if is_regional(fronts):
        layers["gradient"] = layers["gradient"].where(answered(fronts))
    grid = find_grid(layers["gradient"])
    scene, when = one_scene(layers, grid, time)
    scene = scene.compute()
    if is_regional(fronts):
        scene = _cropped(scene, scene["gradient"].notnull())
        grid = find_grid(scene["gradient"])
    on_map = map_axes(grid, ax, colours)
    values = on_map.cells(scene["gradient"])
    on_map.shade(scene["gradient"], values, **_gradient_colours(values, scene.attrs))
    if (mask := on_map.marks(scene["front_mask"]) > 0).any():
        _outline(on_map, scene, np.ma.masked_where(np.isnan(values), mask))
    if OBSERVED not in scene:
        return on_map, scene, ["Fronts", *when]
    seen = (on_map.marks(scene[OBSERVED]) > 0) | np.isnan(values)
    veil = np.ma.masked_where(seen, np.zeros(seen.shape))
    on_map.ax.pcolormesh(
        on_map.x, on_map.y, veil, cmap="Greys", vmin=0, vmax=1, alpha=0.3, rasterized=True
    )
    return on_map, scene, ["Fronts (pale where estimated)", *when]


def _draw_forecast(
    chance: xr.DataArray, time: Any, ax: Axes | None, colours: ColourChoice
) -> tuple[MapAxes, xr.Dataset, list[str]]:
    """The first of its leads."""
    chance = chance.isel(lead=0, missing_dims="ignore")
    grid = find_grid(chance)
    scene, when = one_scene(chance.drop_vars("lead").to_dataset(), grid, time)
    shown, on_map = scene["front_probability"].compute(), map_axes(grid, ax, colours)
    on_map.shade(shown, on_map.cells(shown), cmap="magma", vmin=0, vmax=1)
    return (
        on_map,
        scene,
        [f"Forecast for day +{int(chance['lead'])}", *(f"issued {each}" for each in when)],
    )


def _draw_field(
    data: xr.DataArray | xr.Dataset, time: Any, ax: Axes | None, colours: ColourChoice
) -> tuple[MapAxes, xr.Dataset, list[str]]:
    layers = _drawable(data).to_dataset(name="shown")
    grid = find_grid(layers["shown"])
    scene, when = one_scene(layers, grid, time)
    shown, on_map = scene["shown"].compute(), map_axes(grid, ax, colours)
    if "rgb" in shown.dims:
        image = np.stack([on_map.cells(shown.isel(rgb=band)) for band in range(3)], axis=-1)
        on_map.ax.pcolormesh(on_map.x, on_map.y, image, rasterized=True)
        return on_map, scene, when
    values = on_map.cells(shown)
    if isinstance(data, xr.DataArray) and "slope" in str(data.name).split("_"):
        style = diverging(values)
    else:
        style = _gradient_colours(values, {}) if "quantity" in shown.attrs else {"cmap": "magma"}
    on_map.shade(shown, values, **style)
    return on_map, scene, when


def _drawable(data: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """Masks and images as they are, dates as years, and anything else as a field."""
    if isinstance(data, xr.DataArray) and (data.dtype == bool or "rgb" in data.dims):
        return data
    if isinstance(data, xr.DataArray) and data.dtype.kind == "M":
        years = 1970 + (data - np.datetime64("1970")) / np.timedelta64(_SECONDS_PER_YEAR, "s")
        return years.assign_attrs(data.attrs)
    return field(data)


def _cropped(scene: xr.Dataset, kept: xr.DataArray) -> xr.Dataset:
    """The box round the kept cells, with a margin."""
    if not kept.any():
        return scene
    found = dict(zip(kept.dims, np.nonzero(kept.values), strict=True))
    return scene.isel({dim: slice(max(at.min() - 2, 0), at.max() + 3) for dim, at in found.items()})


def _outline(on_map: MapAxes, scene: xr.Dataset, mask: np.ma.MaskedArray) -> None:
    """No line runs along a coast or a cloud, where it would pass for a front."""
    parts: dict[str | None, tuple[Any, str]] = {None: (mask, _OUTLINE)}
    if "front_class" in scene:
        classes, names = on_map.marks(scene["front_class"]), class_names(scene["front_class"])
        parts = {"unnamed": (mask & ~np.isin(classes, list(names)), "0.6")}
        for index, (number, name) in enumerate(names.items()):
            colour = _CLASS_COLOURS[index % len(_CLASS_COLOURS)]
            parts[name.replace("_", " ")] = mask & (classes == number), colour
    width, legend = 0.9 if mask.shape[1] < 500 else 0.4, []
    for label, (part, colour) in parts.items():
        if part.any():
            on_map.ax.contour(on_map.x, on_map.y, part, [0.5], colors=colour, linewidths=width)
            if label:
                legend.append(Line2D([], [], color=colour, label=label))
    if legend:
        style = {"facecolor": "0.15", "labelcolor": "white", "fontsize": "small"}
        # Under the map, where it hides no front.
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.09), "ncols": 3}
        on_map.ax.legend(handles=legend, **cast(Any, style | place))


def _overlay(on_map: MapAxes, scene: xr.Dataset, objects: Any) -> None:
    if not on_map.in_degrees:
        raise InputError("This grid is drawn by row and column. Draw the table alone: plot(table).")
    if (date := find_time(scene)) is not None and "time" in getattr(objects, "columns", ()):
        # As text, because a table read from a file has lost its calendar.
        (wanted,) = pd.Series(table_times(date.expand_dims("step"), np.arange(1)))
        objects = objects.loc[[str(each)[:19] == str(wanted)[:19] for each in objects["time"]]]
    draw_centre_lines(on_map.ax, objects, float(on_map.x.min()) - 1)


def _gradient_colours(values: np.ndarray, settings: dict[Any, Any]) -> dict[str, Any]:
    # A scale tied to the detector's floor is the same every day, and a quiet sea looks quiet.
    floor = settings.get("low_threshold", settings.get("threshold", 0) / 1.5)
    if floor := settings.get("gradient_floor") or floor:
        return {"cmap": "viridis", "vmin": 0, "vmax": 5 * floor}
    top = np.nanpercentile(values, 99.5) if np.isfinite(values).any() else 1
    return {"cmap": "viridis", "vmin": 0, "vmax": top or 1}
