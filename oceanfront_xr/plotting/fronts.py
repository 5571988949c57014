"""Tables of objects and tracks."""

import math
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from oceanfront_xr._core.time import time_index
from oceanfront_xr._grid.boxes import map_stretch
from oceanfront_xr._grid.longitude import east_of, narrowest_span, wrapped
from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.style import (
    BESIDE_MAP,
    LATITUDE,
    LONGITUDE,
    format_dates,
    stacked_axes,
    time_axis,
)

_MOST_TRACKS = 8
_MOST_LINES_PER_TRACK = 30
_MOST_LABELS = 12


def plot_objects(table: pd.DataFrame, time: Any, ax: Axes | None) -> Figure:
    """One scene's fronts, or without a time, the greatest tracks and their intensity."""
    _check(table)
    if "track_id" in table and time is None and table["time"].nunique() > 1:
        return _plot_tracks(table, ax)
    title = "Fronts"
    if table["time"].notna().any():
        dates = xr.DataArray(table["time"].dropna().drop_duplicates().to_numpy(), dims="step")
        date = dates.values[time_index(dates, time)]
        table, title = table[table["time"] == date], f"Fronts, {str(date)[:10]}"
    ax = ax or stacked_axes(1, 7.5)[0]
    west = _western_edge(table)
    paths = [
        Path.make_compound_path(*(Path(ring, closed=True) for ring in _lines(shape.boundary, west)))
        for shape in shapely.orient_polygons(np.asarray(table["geometry"]))
    ]
    zones = PathCollection(paths, array=table["intensity"], edgecolors="0.3", linewidths=0.3)
    ax.add_collection(zones)
    ax.figure.colorbar(zones, cax=ax.inset_axes(BESIDE_MAP), label=_label(table))
    _set_up_map(ax, table, title)
    draw_centre_lines(ax, table, west)
    return cast(Figure, ax.figure)


def draw_centre_lines(ax: Axes, table: pd.DataFrame, west: float) -> None:
    """Draw a scene's centre lines on a map that starts at this longitude, and name the largest."""
    _check(table)
    halo = [withStroke(linewidth=1.8, foreground="black")]
    lines = [line for shape in table["centre_line"] for line in _lines(shape, west)]
    if not lines:
        return
    thin = len(table) > 300
    style = {"linewidths": 0.3} if thin else {"linewidths": 0.8, "path_effects": halo}
    ax.add_collection(LineCollection(lines, colors="white", **style), autolim=False)
    if "track_id" in table:
        for _, row in table.nlargest(_MOST_LABELS, "area_km2").iterrows():
            line = max(_lines(row["centre_line"], west), key=len)
            ax.annotate(
                row["track_id"],
                line[len(line) // 2],
                (4, 4),
                textcoords="offset points",
                color="white",
                fontsize="x-small",
                path_effects=halo,
            )


def _check(table: Any) -> None:
    needed = {"time", "intensity", "area_km2", "centre_line", "geometry"}
    if lacking := sorted(needed - set(getattr(table, "columns", ()))):
        raise InputError(f"Only objects() and track() can be drawn; this table lacks {lacking}.")


def _plot_tracks(table: pd.DataFrame, ax: Axes | None) -> Figure:
    greatest = table.groupby("track_id")["area_km2"].sum().nlargest(_MOST_TRACKS).index
    title = f"The {len(greatest)} greatest of {table['track_id'].nunique()} tracks; later is darker"
    dates = xr.DataArray(table["time"].drop_duplicates().sort_values().to_numpy(), dims="step")
    steps = time_axis(dates)
    table, below = table[table["track_id"].isin(greatest)].sort_values("time"), None
    if ax is None:
        figure = plt.figure(figsize=(9, 10), layout="constrained")
        ax, below = figure.subplots(2, height_ratios=(3, 1))
    west = _western_edge(table)
    for number, name in enumerate(greatest):
        rows, colour = table[table["track_id"] == name], f"C{number}"
        shown = rows["centre_line"].iloc[:: -math.ceil(len(rows) / _MOST_LINES_PER_TRACK)]
        for age, shape in enumerate(shown):
            style = {"linewidths": 0.6, "alpha": 0.55 - 0.45 * age / len(shown)}
            style = style if age else {"linewidths": 1.8, "zorder": 3}
            lines = LineCollection(_lines(shape, west), colors=colour, **cast(Any, style))
            ax.add_collection(lines)
            lines.set_label("_" if age else f"{name}, {len(rows)} scenes")
        if below is not None:
            series = rows.set_index("time")["intensity"].reindex(dates.values)
            below.plot(steps, series.to_numpy(), ".-", color=colour, linewidth=1, markersize=3)
    _set_up_map(ax, table, title)
    ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    if below is not None:
        below.set_ylabel(_label(table))
        below.grid(alpha=0.3)
        format_dates(below, steps)
    return cast(Figure, ax.figure)


def _label(table: pd.DataFrame) -> str:
    units = table.attrs.get("gradient_units")
    return f"front intensity\n[{units}]" if units else "front intensity"


def _set_up_map(ax: Axes, table: pd.DataFrame, title: str) -> None:
    ax.autoscale_view()
    middle = sum(ax.get_ylim()) / 2 if len(table) else 0
    ax.set(xlabel=LONGITUDE, ylabel=LATITUDE, title=title, aspect=map_stretch(middle))
    ax.grid(alpha=0.3)


def _western_edge(table: pd.DataFrame) -> float:
    """Where a map starts so that the widest gap between the fronts is left out."""
    bounds = shapely.bounds(shapely.get_parts(np.asarray(table["geometry"])))
    if not len(bounds):
        return -180.0
    spans = np.unique(np.floor(bounds[:, ::2]), axis=0)
    west, width = narrowest_span(
        np.concatenate([np.arange(west, east + 1) for west, east in spans])
    )
    # Fronts in every degree leave no gap.
    return wrapped(west) if width < 359 else -180.0


def _lines(shape: shapely.Geometry, west: float) -> list[np.ndarray]:
    """The points of each part, moved by whole turns to the east of this longitude."""
    lines = [shapely.get_coordinates(part) for part in shapely.get_parts(shape)]
    for line in lines:
        middle = line[:, 0].mean()
        line[:, 0] += round(east_of(middle, west) - middle)
    return lines
