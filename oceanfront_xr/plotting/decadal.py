"""Decadal trends and monthly climatologies."""

import calendar
from typing import cast

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from oceanfront_xr.errors import InputError
from oceanfront_xr.grid import find_grid
from oceanfront_xr.grid.coordinates import spans_map
from oceanfront_xr.plotting.maps import axis_label, map_canvas
from oceanfront_xr.plotting.series import format_dates
from oceanfront_xr.trends.decadal import check_judged
from oceanfront_xr.trends.summary import change_month, each_series, p_text

_MOST_PANELS = 8
_DOTS_PER_SIDE = 60


def plot_decadal(result: xr.Dataset, ax: Axes | None) -> Figure:
    """Each series with its smoothing, change point and slopes, or a stippled map of the slope."""
    result = result.compute()
    check_judged(result["slope"].values, result["months"].values)
    if spans_map(result["slope"]):
        return _plot_slope_map(result.squeeze(), ax)
    if "monthly" not in result:
        raise InputError(
            "A map's result holds no series. Select first, then analyse: "
            "data.sel(lat=..., lon=..., method='nearest').front.decadal_trend()."
        )
    axes = _panels(result["slope"].size, 4.2, ax)
    for each, (name, series) in zip(axes, each_series(result, result["slope"].dims), strict=True):
        _draw_series(each, series, name)
    return cast(Figure, axes[0].figure)


def plot_climatology(result: xr.Dataset, ax: Axes | None) -> Figure:
    """A panel for each quantity through the year, with its interval as a band."""
    names = [name for name in ("coverage", "strengthening_share", "mean") if name in result]
    names = names if ax is None else names[:1]
    result = result.compute()
    if result["mean"].size > 12 * _MOST_PANELS:
        raise InputError(f"Select at most {_MOST_PANELS} series to plot.")
    axes = _panels(len(names), 2.6, ax)
    for each, name in zip(axes, names, strict=True):
        for label, one in each_series(result, result[name].dims[:-1]):
            (line,) = each.plot(one["month"], one[name], "o-", markersize=4, label=label)
            band = one[f"{name}_low"], one[f"{name}_high"]
            each.fill_between(one["month"], *band, color=line.get_color(), alpha=0.2, linewidth=0)
        if name == "strengthening_share":
            each.axhline(0.5, color="0.4", linewidth=0.8)
        each.set_xticks(range(1, 13), calendar.month_abbr[1:])
        each.set_ylabel(axis_label(result[name]).replace(" that ", "\nthat "))
        each.grid(alpha=0.3)
    if result["mean"].ndim > 1:
        axes[0].legend(fontsize="small")
    return cast(Figure, axes[0].figure)


def _panels(count: int, height: float, ax: Axes | None) -> list[Axes]:
    if count > (most := _MOST_PANELS if ax is None else 1):
        raise InputError(f"Select at most {most} of the {count} series to plot, with .sel().")
    if ax is not None:
        return [ax]
    figure = plt.figure(figsize=(9, height * count), layout="constrained")
    return list(figure.subplots(count, squeeze=False)[:, 0])


def _draw_series(ax: Axes, result: xr.Dataset, name: str) -> None:
    time, paper = result["time"].values, result.attrs["method"] == "paper"
    decades = time.astype("datetime64[M]").astype(float) / 120
    shown = "monthly" if paper else "deseasonalised"
    label = "monthly mean" if paper else "monthly, seasons removed"
    ax.plot(time, result[shown], ".-", color="0.7", linewidth=0.7, markersize=2, label=label)
    ax.plot(time, result["smoothed"], color="0.15", linewidth=1.4, label="12-month mean")
    fitted = result["smoothed" if paper else shown].values

    def line(of: xr.Dataset, prefix: str, words: str, months: np.ndarray, style: str) -> None:
        slope, months = float(of[f"{prefix}slope"]), months & np.isfinite(fitted)
        if np.isfinite(slope):
            level = np.median(fitted[months] - slope * decades[months])
            label = f"{words}: {slope:+.3g} a decade, {p_text(of[f'{prefix}p_value'])}"
            ax.plot(time[months], level + slope * decades[months], style, linewidth=2, label=label)

    line(result, "", "whole record", np.ones(len(time), bool), "C2--")
    if result["change_point"].notnull():
        point = result["change_point"].values
        line(result.sel(segment="before"), "segment_", "before", time < point, "C0-")
        line(result.sel(segment="after"), "segment_", "after", time >= point, "C3-")
        label = f"change point {change_month(result)}, {p_text(result['change_p_value'])}"
        found = result["change_p_value"] < result.attrs["alpha"]
        ax.axvline(date2num(point), color="C4", linestyle="-" if found else ":", label=label)
    for index, date in enumerate(filter(None, result.attrs["breaks"].split(", "))):
        label = "" if index else "known break"
        ax.axvline(
            date2num(np.datetime64(date)), color="C1", linestyle="-.", linewidth=1, label=label
        )
    verdict = f"best model: {result['best_model'].item() or 'too little to judge'}"
    ax.set_title(", ".join(filter(None, [name, "the paper's recipe" * paper, verdict])))
    quantity = result["monthly"].assign_attrs(long_name=result.attrs["quantity"])
    ax.set_ylabel(axis_label(quantity))
    ax.grid(alpha=0.3)
    ax.legend(ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.1), frameon=False)
    format_dates(ax, time)


def _plot_slope_map(result: xr.Dataset, ax: Axes | None) -> Figure:
    slope = result["slope"]
    if slope.ndim != 2:
        raise InputError(f"The slope has dimensions {slope.dims}. Select one map with .sel().")
    canvas = map_canvas(find_grid(slope), ax)
    values = canvas.cells(slope)
    top = np.nanpercentile(np.abs(slope), 99) or 1
    named = slope.assign_attrs(long_name="slope per decade", units=result.attrs["quantity_units"])
    canvas.shade(named, values, cmap="RdBu_r", vmin=-top, vmax=top)
    every = slice(None, None, -(-max(values.shape) // _DOTS_PER_SIDE))
    dotted = canvas.cells(result["significant"])[every, every]
    x, y = (axis[every, every][dotted] for axis in (canvas.x, canvas.y))
    canvas.ax.scatter(x, y, s=5, c="black", edgecolors="white", linewidths=0.25)
    canvas.ax.set_title(
        "Trend of {quantity}, {first_month} to {last_month}\n"
        "Dots: significant at a false discovery rate of {alpha:g}".format(**result.attrs)
    )
    return cast(Figure, canvas.ax.figure)
