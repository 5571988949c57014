"""The report's figures, as pictures that need no script."""

import base64
import io
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import shapely
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from oceanfront_xr._grid.longitude import east_of
from oceanfront_xr.dashboard.data import StoredRecord
from oceanfront_xr.plotting import plot

_WIDTH, _DPI = 9, 130
_MOST_PLACES = 16
_MARKS = {1: ("strengthening", "^", "#b02a20"), -1: ("weakening", "v", "#175c99")}


def picture(figure: Figure) -> str:
    """A figure as the source of an image. The figure is closed."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, bbox_inches="tight")
    plt.close(figure)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def day_map(record: StoredRecord, row: int) -> Figure:
    """The field under the fronts' centre lines, with the regions, transects and places."""
    scene = record.data.isel(time=[row])
    # A curved grid may be drawn by row and column, where lines have no place.
    if record.grid.metrics.cells is not None or scene["gradient"].isnull().all():
        return plot(scene)
    # The report has no table of tracks, so their names would only hide the map.
    fronts = record.fronts(row).drop(columns="track_id", errors="ignore")
    figure = plot(scene[record.field] if record.field else scene, objects=fronts)
    ax = figure.axes[0]
    ax.autoscale(False)
    for shape in record.outlines["geometry"]:
        edge = shape.boundary if shapely.get_dimensions(shape) == 2 else shape
        for line in shapely.get_parts(edge):
            ax.plot(*shapely.get_coordinates(line).T, "--", color="0.15", linewidth=0.9)
    halo = [withStroke(linewidth=2.2, foreground="white")]
    for name, (longitude, latitude) in list(record.places.items())[:_MOST_PLACES]:
        at = east_of(longitude, sum(ax.get_xlim()) / 2 - 180), latitude
        ax.plot(*at, "*", markersize=9, markerfacecolor="white", markeredgecolor="black", zorder=9)
        beside: dict[str, Any] = {"xytext": (5, 3), "textcoords": "offset points", "zorder": 9}
        ax.annotate(name, at, size=8, path_effects=halo, parse_math=False, **beside)
    return figure


def region_chart(record: StoredRecord, region: str, dates: slice) -> Figure:
    """Intensity with its labels over the usual range, and the fronts' area."""
    table = record.series(region).loc[dates]
    series = record.data["intensity"].sel(region=region, time=dates)
    figure, (upper, lower) = _panels([3, 2])
    plot(_alone(series), ax=upper)
    plot(_alone(series["front_area"]), ax=lower)
    for line in *upper.lines, *lower.lines:
        line.set_color("0.3")
    if table["season_low"].notna().any():
        band = table["season_low"], table["season_high"]
        upper.fill_between(table.index, *band, color="#dbe6ee", label="usual", zorder=0)
    for value, (label, marker, colour) in _MARKS.items():
        marked = table[table["trend_label"] == value]
        upper.plot(marked["intensity"], marker, color=colour, markersize=4, label=label)
    margin = pd.Timedelta(days=1)
    upper.set_xlim(table.index[0] - margin, table.index[-1] + margin)
    upper.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize="small")
    return figure


def transect_chart(record: StoredRecord, name: str, dates: slice) -> Figure:
    figure, (ax,) = _panels([2.5])
    plot(_alone(record.data["position"].sel(transect=name, time=dates)), ax=ax)
    return figure


def decadal_chart(result: xr.Dataset) -> Figure:
    return plot(result, ax=_panels([5])[1][0])


def seasons_map(record: StoredRecord) -> Figure:
    frequency = record.frequency()
    is_seen = frequency["observed_days"].any([*frequency.dims[1:]])
    return plot(frequency.isel(season=is_seen.values))


def last_year(record: StoredRecord, row: int) -> slice:
    return slice(record.times[row] - pd.Timedelta(days=365), record.times[row])


def _panels(heights: list[float]) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, 0.4 + 0.7 * sum(heights)), layout="constrained")
    axes: Any = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
    return figure, list(axes[:, 0])


def _alone(series: xr.DataArray) -> xr.DataArray:
    """Without companions."""
    return series.reset_coords(drop=True)
