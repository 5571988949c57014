"""The Climate tab: where fronts are in each season, and how they change over decades."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh import palettes

from oceanfront_xr.dashboard import charts, widgets
from oceanfront_xr.dashboard.background import BackgroundPane
from oceanfront_xr.dashboard.data import FrontRecord, StoredRecord
from oceanfront_xr.dashboard.decadal import decadal_chart, decadal_of
from oceanfront_xr.dashboard.map.field_map import FieldMap
from oceanfront_xr.dashboard.markup import counted, html
from oceanfront_xr.dashboard.tabs.region_choice import RegionChoice, region_of
from oceanfront_xr.dashboard.view_state import View

_SEASONS = {"DJF": "Dec to Feb", "MAM": "Mar to May", "JJA": "Jun to Aug", "SON": "Sep to Nov"}
_MOST_PIXELS = 250_000


def frequency_maps(record: FrontRecord, frequency: xr.DataArray) -> list[Any]:
    """A map for each season that has data, all on one scale."""
    top = 10 * max(np.ceil(10 * np.quantile(frequency.fillna(0).values, 0.997)), 1)
    plots = []
    for season in frequency["season"].values:
        one = frequency.sel(season=season)
        if days := int(one["observed_days"].max()):
            one_map = FieldMap(record.grid, record.land, _MOST_PIXELS)
            percent = one_map.raster.of(record.grid.arrange(one.variable).values * np.float32(100))
            one_map.shade(percent, "Days with a front", "%", palettes.Viridis256, (0, top))
            one_map.plot.update(name="frequency", toolbar_location=None)
            one_map.plot.toolbar.update(active_drag=None, active_scroll=None)
            one_map.plot.title = f"{_SEASONS[season]}, {counted(days, 'day')}"
            one_map.plot.title.update(text_font_size="14px", text_color=charts.INK)
            plots.append(one_map.fit("400px"))
    return plots


def frequency_heading(record: FrontRecord) -> str:
    words = "The share of its observed days on which each cell held a front."
    if record.frequency_step > 1:
        words += f" One day in {record.frequency_step} is counted."
    return html("heading", "Front frequency by season", words)


class Climate:
    def __init__(self, view: View) -> None:
        self.view, self.regions = view, RegionChoice(view, with_box=False)
        self.maps = BackgroundPane("Counting fronts through the whole record…")
        self.trend = BackgroundPane("Fitting the trend…")
        title = widgets.text(html("heading", "Decadal trend"), sizing_mode=None)
        self.layout = widgets.column(
            widgets.row(title, self.regions.widget), self.trend.layout, self.maps.layout
        )

    def show(self, record: StoredRecord) -> None:
        region = region_of(self.view, record)
        self.regions.show(record)
        self.trend.fill((record, region), lambda: decadal_of(record, region), _draw_trend)
        self.maps.fill(record, record.frequency, lambda result: _draw_maps(record, result))


def _draw_trend(outcome: tuple[xr.Dataset | None, str]) -> list[Any]:
    result, words = outcome
    if result is None:
        return [widgets.text(words)]
    plot = widgets.column(widgets.chart(decadal_chart(result, 230)), basis=520)
    return [
        widgets.row(plot, widgets.column(widgets.text(words), basis=440), gap=16, align="start")
    ]


def _draw_maps(record: FrontRecord, frequency: xr.DataArray) -> list[Any]:
    least = 520 if record.extent.aspect > 1.5 else 290
    grid = {
        "display": "grid",
        "grid-template-columns": f"repeat(auto-fill, minmax(min(100%, {least}px), 1fr))",
    }
    maps = [widgets.column(widgets.chart(plot)) for plot in frequency_maps(record, frequency)]
    return [widgets.text(frequency_heading(record)), widgets.row(*maps, align="start", styles=grid)]
