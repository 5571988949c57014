"""The monitor's map with its controls."""

from typing import Any

from bokeh import events

from oceanfront_xr._grid.boxes import Box
from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.data import StoredRecord
from oceanfront_xr.dashboard.map.day_bar import DayBar
from oceanfront_xr.dashboard.map.front_map import FrontMap, field_title
from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.dashboard.view_state import View

_STAYS_IN_SIGHT = "@media (min-width: 1340px) { :host { position: sticky; top: 6px; } }"


class DayMap:
    """The left half of the page, which Today and History share."""

    def __init__(self, view: View, record: StoredRecord) -> None:
        self.view, self.record = view, record
        self.map, self.days = FrontMap(record), DayBar(view, record)
        self.map.plot.add_tools(self.map.box_tool)
        self.map.plot.toolbar.active_drag = self.map.pan
        self.map.on_move(self._moved)
        self.map.plot.on_event(events.SelectionGeometry, self._boxed)
        self._zoom: Box | None = None
        self._shown: Any = None
        self._track = view.track
        self.caption = widgets.text(styles={"flex": "1 1 230px"})
        self.key = widgets.text(styles={"flex": "1 1 300px"})
        layers = {field_title(record): "field", "Gradient": "gradient"}
        switches = [widgets.choice(view, "layer", layers)] if record.field else []
        switches.append(
            widgets.choice(view, "fronts", {"Lines": "lines", "Zones": "zones", "Off": "off"})
        )
        self.layout = widgets.column(
            widgets.row(self.caption, *switches),
            self.days.layout,
            widgets.map_pane(self.map.fit("100vh - 185px")),
            widgets.row(self.key, widgets.download("Fronts (GeoJSON)", self._fronts_file)),
            basis=round(min(max(record.extent.aspect * 520, 520), 760)),
            grow=max(record.extent.aspect, 0.6),
        )
        self.layout.stylesheets = [_STAYS_IN_SIGHT]

    def show(self, record: StoredRecord) -> None:
        view, row = self.view, record.row_of(self.view.date)
        if record is not self.record:
            self.record = record
            self.map.use(record)
        if view.track != self._track:
            self._track = view.track
            if away := self.map.highlight(row, view.track):
                view.zoom = away
        if view.zoom != self._zoom:
            self._zoom = view.zoom
            self.map.look(view.zoom)
        self.days.show(record)
        self.caption.object = html("caption", record.date_of(row), record.status, view.date)
        if (wanted := (record, row, view.layer, view.fronts, view.zoom)) != self._shown:
            self.map.show(row, view.layer, view.fronts != "off", view.fronts == "zones")
            self._shown = wanted
        self.map.highlight(row, view.track)
        self.map.show_box(view.box)
        self.key.object = html("map_key", record, self.map.raster.stride > 1)

    def start_box(self) -> None:
        self.map.plot.toolbar.active_drag = self.map.box_tool

    def _moved(self, box: Box | None) -> None:
        self._zoom = box
        self.view.zoom = box

    def _boxed(self, event: Any) -> None:
        if not event.final:
            return
        west, east = sorted(round(event.geometry[end], 2) for end in ("x0", "x1"))
        south, north = sorted(round(event.geometry[end], 2) for end in ("y0", "y1"))
        self.map.plot.toolbar.active_drag = self.map.pan
        box = Box(west, max(south, -90), min(east, west + 360), min(north, 90))
        if box.width > 0 and box.height > 0:
            self.view.param.update(box=box, tab="history")

    def _fronts_file(self) -> tuple[Any, str]:
        row = self.record.row_of(self.view.date)
        return self.record.fronts(row), f"fronts_{self.record.date_of(row)}.geojson"
