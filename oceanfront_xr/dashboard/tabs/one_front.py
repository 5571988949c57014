"""One front over time: a track or a named path, as charts and as words."""

from typing import Any

import pandas as pd

from oceanfront_xr.dashboard import charts
from oceanfront_xr.dashboard.data import FrontRecord
from oceanfront_xr.dashboard.markup import html, with_units

_COMPASS = "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"


def front_charts(record: FrontRecord, rows: pd.DataFrame) -> list[Any]:
    """Its intensity, its motion and its length. A day on which it was not seen is a gap."""
    table = rows.set_index("time")
    table = table.reindex(record.times[record.times.slice_indexer(*table.index[[0, -1]])])
    labels = {
        "intensity": with_units("Intensity", record.data["intensity"].attrs["units"]),
        "drift_km_per_day": "Drift [km per day]",
        "displacement_km": "Shift to the left of its mean path [km]",
        "length_km": "Length [km]",
    }
    return [
        charts.line_chart(table[name], label, f"front {name}", 175 if name == "intensity" else 120)
        for name, label in labels.items()
        if name in table and table[name].notna().any()
    ]


def front_words(record: FrontRecord, name: str, rows: pd.DataFrame, day: pd.Timestamp) -> str:
    """What the front did on a day, or when else it was seen."""
    rows = rows[rows["centre_line"].notna()] if len(rows) else rows
    on_day = rows[rows["time"] == day]
    front = dict(on_day.iloc[0]) if len(on_day) else None
    if front and pd.notna(bearing := front.get("drift_direction")):
        front["towards"] = _COMPASS[round(bearing / 45) % 8]
    return html("history.front", record, name, front, day, list(rows["time"]))
