"""Paths, their mean and envelope, and what varies along them."""

import math
from typing import Any, cast

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from oceanfront_xr._core.time import time_index
from oceanfront_xr._grid.boxes import map_stretch
from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.style import (
    LATITUDE,
    LONGITUDE,
    axis_label,
    diverging,
    format_dates,
    stacked_axes,
    time_axis,
)

_MOST_LINES = 200


def plot_paths(table: pd.DataFrame, time: Any, ax: Axes | None) -> Figure:
    """The record's paths behind one day's, by default the latest, with its bridged parts."""
    drawn = table[table["geometry"].notna()]
    if drawn.empty:
        raise InputError("No day has a path. Put the gates on sea that was observed.")
    row, title = drawn.iloc[-1], "Path"
    if table["time"].notna().all():
        if time is not None:
            row = table.iloc[time_index(xr.DataArray(table["time"].to_numpy(), dims="step"), time)]
        title = f"Path on {str(row['time'])[:10]}"
    ax = ax or stacked_axes(1, 7)[0]
    others = _lines(drawn["geometry"].iloc[:: math.ceil(len(drawn) / _MOST_LINES)])
    style = {"linewidths": 0.5, "alpha": 0.4, "label": f"{len(others)} of {len(table)} steps"}
    ax.add_collection(LineCollection(others, colors="C0", **cast(Any, style)))
    for name, colour, label in ("geometry", "black", "observed"), ("bridged", "C1", "bridged"):
        ax.add_collection(LineCollection(_lines([row[name]]), colors=colour, label=label))
    return _as_map(ax, title)


def plot_mean_path(table: pd.DataFrame, ax: Axes | None) -> Figure:
    ax = ax or stacked_axes(1, 7)[0]
    mean, left, right = _lines(table["geometry"])
    ax.fill(*np.vstack([left, right[::-1]]).T, alpha=0.3, label="90% of the observed paths")
    ax.plot(*mean.T, color="black", label="mean")
    return _as_map(ax, "Mean path")


def plot_along_path(data: xr.Dataset, ax: Axes | None) -> Figure:
    """A panel for each variable, over time and the distance along the path."""
    axes, times = [ax] if ax else stacked_axes(len(data), 7, sharex=True), time_axis(data["time"])
    for panel, array in zip(axes, data.values(), strict=False):
        values = array.transpose("along", "time").values
        style = diverging(values) if array.name == "displacement" else {"vmin": 0}
        mesh = panel.pcolormesh(times, data["along"], values, rasterized=True, **style)
        panel.figure.colorbar(mesh, ax=panel, label=axis_label(array, 30))
        panel.set(ylabel=axis_label(data["along"], 30), facecolor="0.78")
    format_dates(axes[-1], times)
    return cast(Figure, axes[0].figure)


def _lines(shapes: Any) -> list[np.ndarray]:
    return [shapely.get_coordinates(part) for part in shapely.get_parts(np.asarray(shapes))]


def _as_map(ax: Axes, title: str) -> Figure:
    ax.autoscale_view()
    aspect = map_stretch(sum(ax.get_ylim()) / 2)
    ax.set(xlabel=LONGITUDE, ylabel=LATITUDE, title=title, aspect=aspect)
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    return cast(Figure, ax.figure)
