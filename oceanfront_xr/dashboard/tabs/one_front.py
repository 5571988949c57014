"""One front over time: a track or a named path, as charts and as words."""

import math
from typing import Any

import pandas as pd

from oceanfront_xr.dashboard import charts
from oceanfront_xr.dashboard.data import FrontRecord, StoredRecord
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


def front_words(
    record: StoredRecord, track: str, path: str, charted: pd.DataFrame, day: pd.Timestamp
) -> str:
    """What the front did on a day, or else on which of the charted days it was seen."""

    def seen(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["centre_line"].notna()] if len(rows) else rows

    on_day = seen(record.followed(track, path, day, day))
    front = dict(on_day.iloc[0]) if len(on_day) else None
    if front and math.isfinite(bearing := front.get("drift_direction", math.nan)):
        front["towards"] = _COMPASS[round(bearing / 45) % 8]
    return html("history.front", record, path or track, front, day, list(seen(charted)["time"]))
