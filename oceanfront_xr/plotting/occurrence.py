"""Maps of how often and how near fronts are: frequency, persistence and distance."""

import calendar
import math
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from oceanfront_xr._grid import Grid, find_grid
from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.map_axes import clipped_ends, map_axes, one_scene
from oceanfront_xr.plotting.style import ColourChoice, axis_label

# Results that are drawn as they are, and not read as a field.
OCCURRENCE_STYLES: dict[Any, dict[str, Any]] = {
    "frequency": {"cmap": "magma", "vmin": 0},
    "mean_strength": {"cmap": "viridis", "vmin": 0},
    "observed_days": {"cmap": "cividis", "vmin": 0},
    "persistence": {"cmap": "magma", "vmin": 0},
    "distance": {"cmap": "viridis_r", "vmin": 0},
}
_PERIODS = "month", "season", "year"
_MOST_PANELS = 48


def plot_occurrence(
    data: xr.DataArray, time: Any, ax: Axes | None, colours: ColourChoice
) -> Figure:
    """A map of frequency, distance or persistence; a panel for each month, season or year."""
    grid, style = find_grid(data), OCCURRENCE_STYLES[data.name]
    period = next((dim for dim in _PERIODS if data.sizes.get(dim, 0) > 1), None)
    if period is not None and ax is None and time is None:
        return _plot_periods(data.compute(), grid, period, colours)
    on_map = map_axes(grid, ax, colours)
    scene, when = one_scene(data.to_dataset(name="shown"), grid, time)
    shown = scene["shown"].compute()
    if data.name in ("distance", "persistence"):
        # Most cells have small values, and those are the ones that matter.
        style = {"cmap": style["cmap"], "norm": PowerNorm(0.5, vmin=0)}
    on_map.shade(shown, on_map.cells(shown), **style)
    if "unobserved_nearer" in shown.coords:
        marked, hatch = on_map.cells(shown["unobserved_nearer"]), "////"
        with plt.rc_context({"hatch.linewidth": 0.4}):
            on_map.ax.contourf(on_map.x, on_map.y, marked, [0.5, 2], colors="none", hatches=[hatch])
            key = Patch(facecolor="white", hatch=hatch, label="unobserved sea is nearer")
            on_map.ax.legend(handles=[key], loc="lower right", fontsize="small")
    if not when:
        when = [f"{dim} {data[dim].values.flat[0]}" for dim in _PERIODS if dim in data.coords]
    on_map.ax.set_title(_title(data, when))
    return cast(Figure, on_map.ax.figure)


def _plot_periods(data: xr.DataArray, grid: Grid, period: str, colours: ColourChoice) -> Figure:
    count = data.sizes[period]
    if count > _MOST_PANELS:
        raise InputError(f"Select at most {_MOST_PANELS} maps to plot from {count}: .isel().")
    columns = math.ceil(math.sqrt(count))
    figure = plt.figure(layout="constrained")
    axes = figure.subplots(
        math.ceil(count / columns), columns, sharex=True, sharey=True, squeeze=False
    )
    style = {"vmax": float(data.fillna(0).max()) or 1} | OCCURRENCE_STYLES[data.name]
    for index, name in enumerate(data[period].values):
        on_map = map_axes(grid, axes.flat[index], colours)
        mesh = on_map.paint(on_map.cells(data.isel({period: index})), **style)
        on_map.ax.set_title(calendar.month_name[name] if period == "month" else str(name))
        on_map.ax.label_outer()
    for unused in axes.flat[count:]:
        unused.set_visible(False)
    shape = float(on_map.ax.get_aspect()) * np.ptp(on_map.y) / np.ptp(on_map.x)
    figure.set_size_inches(11, min(1.1 + len(axes) * (0.3 + 9 * shape / columns), 16))
    ends = clipped_ends(mesh, data.values)
    figure.colorbar(mesh, ax=axes, label=axis_label(data), extend=ends, shrink=0.7, aspect=30)
    figure.suptitle(_title(data, []))
    return figure


def _title(data: xr.DataArray, words: list[str]) -> str:
    if "time_coverage_start" in data.attrs:
        words = [*words, f"{data.time_coverage_start} to {data.time_coverage_end}"]
    name = str(data.attrs.get("long_name", data.name))
    return ", ".join([name[:1].upper() + name[1:], *words])
