"""The table of a day's fronts."""

from typing import Any

import pandas as pd
import shapely

from oceanfront_xr.dashboard import parts
from oceanfront_xr.dashboard.figures import models
from oceanfront_xr.dashboard.maps import front_names
from oceanfront_xr.dashboard.raster import Box
from oceanfront_xr.dashboard.record import Record, StoredRecord
from oceanfront_xr.dashboard.view import View
from oceanfront_xr.dashboard.words import counted, html, units_text
from oceanfront_xr.operations.health.state import LABELS

_MOST_ROWS = 300
_SELECTED_ROW = ".slick-cell.selected { background: #a8f5e6 !important; }"


class FrontTable:
    """The day's fronts that touch a region or a box. The one selected stays so from day to day."""

    def __init__(self, view: View) -> None:
        self.view, self._showing = view, False
        self.source = models.ColumnDataSource(name="fronts")
        self.source.selected.on_change("indices", self._selected)
        self.heading = parts.text()
        self.table = models.DataTable(
            source=self.source,
            index_position=None,
            sizing_mode="stretch_width",
            height=230,
            margin=0,
            reorderable=False,
            stylesheets=[_SELECTED_ROW],
        )
        self.layout = parts.column(self.heading, parts.chart(self.table))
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
        columns: dict[str, Any] = {"name": ("Front", list(front_names(fronts)), None)}
        if "front_class" in fronts:
            columns["class"] = "Name", list(fronts["front_class"].fillna("")), None
        for name, title, form in (
            ("intensity", "Intensity", "0.00"),
            ("length_km", "km long", "0,0"),
            ("age_days", "Days old", "0"),
            ("drift_km_per_day", "km/day", "0.0"),
        ):
            if name in fronts:
                columns[name] = title, fronts[name].to_numpy(float), form
        if "trend" in fronts:
            columns["trend"] = "Trend", list(fronts["trend"].map(LABELS)), None
        self.source.data = {name: values for name, (_, values, _) in columns.items()}
        if [column.field for column in self.table.columns] != list(columns):
            self.table.columns = [
                models.TableColumn(
                    field=name,
                    title=title,
                    width=150 if form is None else 85,
                    formatter=models.NumberFormatter(format=form, nan_format="")
                    if form
                    else models.StringFormatter(),
                )
                for name, (title, _, form) in columns.items()
            ]
        self.table.update(visible=bool(len(fronts)), height=min(32 + 25 * len(fronts), 232))
        units = units_text(record.data["intensity"].attrs["units"])
        words = f"The largest {_MOST_ROWS} are listed. " * (len(every) > _MOST_ROWS)
        words += (
            f"Select one to see it on the map. Intensity is in {units}; km/day is its drift."
            * bool(len(every))
        )
        words += " A trend of the last two days is provisional." * (
            "trend" in fronts and row >= len(record) - 2
        )
        title = f"{counted(len(every), 'front')} on {record.date_of(row)}{place}"
        self.heading.object = html("heading", title, words)

    def _selected(self, name: str, old: list[int], new: list[int]) -> None:
        if not self._showing:
            names = self.source.data["name"]
            self.view.track = names[new[-1]] if new and new[-1] < len(names) else ""


def _touching(record: Record, fronts: pd.DataFrame, area: Box | str) -> tuple[pd.DataFrame, str]:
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
