"""The History tab: a region's or a box's series, above the day's fronts."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import panel as pn
from bokeh import events

from oceanfront_xr._grid.boxes import Box
from oceanfront_xr.dashboard import charts, widgets
from oceanfront_xr.dashboard.background import BackgroundPane
from oceanfront_xr.dashboard.data import FrontRecord, StoredRecord
from oceanfront_xr.dashboard.markup import box_text, counted, html
from oceanfront_xr.dashboard.tabs.front_table import FrontTable
from oceanfront_xr.dashboard.tabs.region_choice import RegionChoice, region_of
from oceanfront_xr.dashboard.view_state import SPANS, View
from oceanfront_xr.dashboard.widgets import CONTROL

_MOST_TRANSECTS = 6


def series_charts(record: FrontRecord, table: pd.DataFrame, transects: bool = True) -> list[Any]:
    """Intensity, front area and the transects' positions, over the table's dates."""
    plots = [
        charts.intensity_chart(table, record.data["intensity"].attrs["units"]),
        charts.line_chart(table["front_area"], "Front area [km²]", "area"),
    ]
    if transects and "position" in record.data:
        positions = record.data["position"].to_pandas().loc[table.index[0] : table.index[-1]]
        for name in positions.columns[:_MOST_TRANSECTS]:
            plots.append(charts.line_chart(positions[name], f"Position on {name} [km]", "position"))
    return plots


class History:
    def __init__(self, view: View, start_box: Callable[[], None]) -> None:
        self.view = view
        self.record: StoredRecord
        self.regions, self.fronts = RegionChoice(view, with_box=True), FrontTable(view)
        self.slot = BackgroundPane("Reading the series…")
        self._window: tuple[Any, pd.Timestamp, pd.Timestamp] | None = None
        self._markers: list[Any] = []
        draw = pn.widgets.Button(label="Draw a box", **CONTROL)
        self.hint = widgets.text(html("message", "Drag a box on the map."), visible=False)

        def await_box(event: Any) -> None:
            start_box()
            self.hint.visible = True

        draw.on_click(await_box)
        self.download = widgets.download("Series (CSV)", self._series_file)
        controls = widgets.row(
            self.regions.widget,
            draw,
            widgets.choice(view, "span", list(SPANS)),
            self.download,
        )
        self.layout = widgets.column(controls, self.hint, self.slot.layout, self.fronts.layout)

    def show(self, record: StoredRecord) -> None:
        self.record, self.hint.visible = record, False
        self.regions.show(record)
        box, region = self.view.box, region_of(self.view, record)
        first, last = self._dates()
        self.download.disabled |= self.slot.fill(
            (record, box or region, first, last),
            lambda: record.series(box or region),
            lambda table: self._draw(record, table, box, first, last),
        )
        self._mark_day()
        self.fronts.show(record, box or region)

    def _dates(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The span's dates. They stay while the day lies between them."""
        times, key = self.record.times, (self.view.span, self.record.times[-1])
        day = times[self.record.row_of(self.view.date)]
        if self._window is not None:
            earlier_key, first, last = self._window
            if earlier_key == key and first <= day <= last:
                return first, last
        length = pd.Timedelta(days=SPANS[self.view.span]) or times[-1] - times[0]
        last = times[-1] if day >= times[-1] - length else max(day + length / 2, times[0] + length)
        self._window = key, max(last - length, times[0]), last
        return self._window[1:]

    def _draw(
        self, record: FrontRecord, whole: pd.DataFrame, box: Box | None, first: Any, last: Any
    ) -> list[Any]:
        notes, self.download.disabled = [], False
        if box:
            words = f"Your box: {box_text(box)}"
            if len(whole) < len(record):
                words += f", for the last {counted(len(whole), 'day')}"
            notes.append(html("note", words + "."))
        table = whole.loc[first:last]
        is_unseen, self._markers = table["front_area"].isna().all(), []
        if table["intensity"].isna().all():
            lack = "Too little sea" if is_unseen else "No front"
            notes.append(html("message", f"{lack} was observed here between these dates."))
        if is_unseen:
            return [widgets.text("".join(notes))]
        plots = series_charts(record, table)
        self._markers = charts.share_time(plots, first, last)
        self._mark_day()
        for plot in plots:
            plot.on_event(events.Tap, self._tapped)
            plot.styles = {"cursor": "pointer"}
        notes.append(charts.series_key(table))
        return [widgets.text("".join(notes)), *map(widgets.chart, plots)]

    def _mark_day(self) -> None:
        for marker in self._markers:
            marker.location = self.record.times[self.record.row_of(self.view.date)]

    def _tapped(self, event: Any) -> None:
        self.view.date = self.record.date_to_view(self.record.nearest(event.x))

    def _series_file(self) -> tuple[pd.DataFrame, str]:
        record, box, region = self.record, self.view.box, region_of(self.view, self.record)
        table = record.series(box or region).copy()
        table.insert(0, "region", "box {:g} {:g} {:g} {:g}".format(*box) if box else region)
        table.insert(2, "units", record.data["intensity"].attrs["units"])
        if "position" in record.data:
            table = table.join(record.data["position"].to_pandas().add_prefix("position_km "))
        return table, f"series_{record.date_of(-1)}.csv"
