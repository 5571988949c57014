"""Intensity series and their trend labels."""

from collections.abc import Iterator
from typing import cast

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oceanfront_xr._core.time import find_time
from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.maps import axis_label

_LABELS = {1: ("strengthening", "#c0392b"), 0: ("unresolved", "0.6"), -1: ("weakening", "#2471a3")}
_MOST_LINES = 20
_COMPANIONS = "front_area", "mean_gradient", "peak_gradient"


def time_axis(time: xr.DataArray) -> np.ndarray:
    """Dates that matplotlib can draw: other calendars become years with a fraction."""
    return time.dt.decimal_year.values if time.dtype.kind == "O" else time.values


def format_dates(ax: Axes, time: np.ndarray) -> None:
    if time.dtype.kind == "M":
        ax.xaxis.set_major_formatter(
            matplotlib.dates.ConciseDateFormatter(ax.xaxis.get_major_locator())
        )


def plot_series(series: xr.DataArray, ax: Axes | None) -> Figure:
    """Trend labels as coloured strips; a series as lines, above its companions."""
    if series.ndim == 0:
        raise InputError("This is a single value, not a series. Plot the fronts it came from.")
    series = series.compute()
    dates = find_time(series)
    if dates is None or dates.ndim == 0:
        dates = series["time" if "time" in series.dims else series.dims[0]]
    dim = dates.dims[0]
    if series.size > _MOST_LINES * series.sizes[dim]:
        raise InputError(f"Select at most {_MOST_LINES} series to plot from {dict(series.sizes)}.")
    order = np.argsort(dates.values)
    series, time = series.isel({dim: order}).transpose(..., dim), time_axis(dates)[order]

    if "provisional" in series.coords:
        height = 1.4 + 0.4 * series[..., 0].size
        ax = ax or plt.subplots(figsize=(9, height), layout="constrained")[1]
        _draw_labels(ax, series, time)
    else:
        panels = [series]
        if ax is None:
            panels += [series[name] for name in _COMPANIONS if name in series.coords]
            if "observed_share" in series.coords and (series["observed_share"] < 1).any():
                panels.append(series["observed_share"])
            size = 9, 1 + 1.9 * len(panels)
            axes = plt.figure(figsize=size, layout="constrained").subplots(
                len(panels), sharex=True, squeeze=False
            )[:, 0]
        for each, panel in zip([ax] if ax else axes, panels, strict=True):
            for name, line in _lines(panel.broadcast_like(series).transpose(*series.dims)):
                each.plot(
                    time,
                    line,
                    ".-",
                    linewidth=1,
                    markersize=3 if len(time) < 400 else 0.5,
                    label=name,
                )
            each.set_ylabel(axis_label(panel, 24))
            each.grid(alpha=0.3)
        ax = each
        if series.ndim > 1:
            ax.legend(fontsize="small")
    format_dates(ax, time)
    return cast(Figure, ax.figure)


def _lines(series: xr.DataArray) -> Iterator[tuple[str, xr.DataArray]]:
    for index in np.ndindex(series.shape[:-1]):
        names = (str(series[dim].values[i]) for dim, i in zip(series.dims, index, strict=False))
        yield ", ".join(names), series[index]


def _draw_labels(ax: Axes, labels: xr.DataArray, time: np.ndarray) -> None:
    names, rows = zip(*_lines(labels), strict=True)
    width = np.diff(time).min() if len(time) > 1 else 1
    for row, line in enumerate(rows):
        for value, (meaning, colour) in _LABELS.items():
            chosen = (line.values == value) & ~line["no_data"].values
            spans = [(start - width / 2, width) for start in time[chosen]]
            ax.broken_barh(
                spans, (row - 0.4, 0.8), color=colour, linewidth=0, label=None if row else meaning
            )
    ax.set_yticks(range(len(names)), names)
    ax.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
