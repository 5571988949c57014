"""The table of a day's fronts."""

from typing import Any

import pandas as pd
import shapely

from oceanfront_xr._grid.boxes import Box
from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.bokeh_style import models
from oceanfront_xr.dashboard.data import FrontRecord, StoredRecord
from oceanfront_xr.dashboard.map.front_map import front_names
from oceanfront_xr.dashboard.markup import counted, html, units_text
from oceanfront_xr.dashboard.view_state import View
from oceanfront_xr.operations.health.state import LABELS

_MOST_ROWS = 300
# Each column's title, and for numbers their format.
_COLUMNS = {
    "name": ("Front", None),
    "class": ("Name", None),
    "intensity": ("Intensity", "0.00"),
    "length_km": ("km long", "0,0"),
    "age_days": ("Days old", "0"),
    "drift_km_per_day": ("km/day", "0.0"),
    "trend": ("Trend", None),
}
_SELECTED_ROW = ".slick-cell.selected { background: #a8f5e6 !important; }"


class FrontTable:
    """The day's fronts that touch a region or a box. The one selected stays so from day to day."""

    def __init__(self, view: View) -> None:
        self.view, self._showing = view, False
        self.source = models.ColumnDataSource(name="fronts")
        self.source.selected.on_change("indices", self._selected)
        self.heading = widgets.text()
        self.table = models.DataTable(
            source=self.source,
            index_position=None,
            sizing_mode="stretch_width",
            height=230,
            margin=0,
            reorderable=False,
            stylesheets=[_SELECTED_ROW],
        )
        self.layout = widgets.column(self.heading, widgets.chart(self.table))
        self._shown: Any = None

    def show(self, record: StoredRecord, area: Box | str) -> None:
        row = record.row_of(self.view.date)
        self._showing = True
        if (record, row, area) != self._shown:
            self._fill(record, row, area)
            self._shown = record, row, area
        names = self.source.data["name"]
        self.source.selected.indices = [
            i for i, name in enumerate(names) if name == self.view.track
        ]
        self._showing = False

    def _fill(self, record: StoredRecord, row: int, area: Box | str) -> None:
        every, place = _touching(record, record.fronts(row), area)
        fronts = every.head(_MOST_ROWS)
        columns: dict[str, Any] = {"name": list(front_names(fronts))}
        if "front_class" in fronts:
            columns["class"] = list(fronts["front_class"].fillna(""))
        for name, (_, form) in _COLUMNS.items():
            if form and name in fronts:
                columns[name] = fronts[name].to_numpy(float)
        if "trend" in fronts:
            columns["trend"] = list(fronts["trend"].map(LABELS))
        self.source.data = columns
        if [column.field for column in self.table.columns] != list(columns):
            self.table.columns = [_table_column(name) for name in columns]
        self.table.update(visible=bool(len(fronts)), height=min(32 + 25 * len(fronts), 232))
        units = units_text(record.data["intensity"].attrs["units"])
        words = f"The largest {_MOST_ROWS} are listed. " if len(every) > _MOST_ROWS else ""
        if len(every):
            words += f"Select one to see it on the map. Intensity is in {units}; "
            words += "km/day is its drift."
        if "trend" in fronts and row >= len(record) - 2:
            words += " A trend of the last two days is provisional."
        title = f"{counted(len(every), 'front')} on {record.date_of(row)}{place}"
        self.heading.object = html("heading", title, words)

    def _selected(self, name: str, old: list[int], new: list[int]) -> None:
        if not self._showing:
            names = self.source.data["name"]
            self.view.track = names[new[-1]] if new and new[-1] < len(names) else ""


def _table_column(name: str) -> Any:
    title, form = _COLUMNS[name]
    if form is None:
        return models.TableColumn(field=name, title=title, width=150)
    formatter = models.NumberFormatter(format=form, nan_format="")
    return models.TableColumn(field=name, title=title, width=85, formatter=formatter)


def _touching(
    record: FrontRecord, fronts: pd.DataFrame, area: Box | str
) -> tuple[pd.DataFrame, str]:
    """The fronts of an area, and the words for it. A region without an outline gives them all."""
    if isinstance(area, Box):
        shape, place = shapely.box(*area), "your box"
    else:
        shapes = record.outlines.query("kind == 'region' and name == @area")["geometry"]
        if shapes.empty:
            return fronts, ""
        shape, place = shapes.iloc[0], area
    turns = [shapely.affinity.translate(shape, turn) for turn in (-360, 0, 360)]
    rows = fronts.sindex.query(turns, "intersects")[1]
    return fronts.iloc[sorted(set(rows))], f" in {place}"
