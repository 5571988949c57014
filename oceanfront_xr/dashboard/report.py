"""One HTML file with all that the monitor shows of a day."""

import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from bokeh.embed import components
from bokeh.resources import Resources

from oceanfront_xr import operations
from oceanfront_xr._core.time import date_of, parse_day
from oceanfront_xr._io.atomic import check_output, replacing
from oceanfront_xr.dashboard import charts
from oceanfront_xr.dashboard.data import StoredRecord, WatchedStore
from oceanfront_xr.dashboard.decadal import decadal_chart, decadal_of
from oceanfront_xr.dashboard.map.front_map import FrontMap
from oceanfront_xr.dashboard.markup import TEMPLATES, asset
from oceanfront_xr.dashboard.tabs.climate import frequency_heading, frequency_maps
from oceanfront_xr.dashboard.tabs.history import series_charts
from oceanfront_xr.errors import InputError

_MARK = b'<meta name="generator" content="oceanfront report 1">'
_MOST_REGIONS = 12


def write_report(
    store: str | PathLike[str],
    path: str | PathLike[str],
    *,
    date: Any = None,
    overwrite: bool = False,
) -> None:
    """Write a store's map, regions, alerts, last year, climate and health as one HTML file.

    Parameters
    ----------
    date
        Report on the last stored day up to this one. By default the newest.
    overwrite
        Replace any file. An earlier report is replaced without it.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(example_store(), Path(folder, "report.html"))
    """
    path = Path(path).expanduser()
    check_output(path, [], overwrite or _is_report(path), (".html", ".htm"))
    record = WatchedStore(store).record()
    context: dict[str, Any] = {"record": record, "provenance": operations.provenance(record.path)}
    context["asked"] = None
    if len(record):
        on_day = record.status if date is None else operations.status(record.path, date)
        if not on_day.regions:
            raise InputError(
                f"The store begins on {on_day.first}. Choose a later date than {date}."
            )
        context |= _figures(record, record.row_of(on_day.regions[0].date)) | {"on_day": on_day}
        if date is not None:
            first, last = (parse_day(date, "The date", last=end) for end in (False, True))
            context["asked"] = date_of(first) if first == last else None
    now = datetime.datetime.now(datetime.UTC)
    page = TEMPLATES.get_template("report.html").render(context, style=asset("parts.css"), now=now)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(300)


def _figures(record: StoredRecord, row: int) -> dict[str, Any]:
    plots: list[Any] = []

    def numbered(some: list[Any]) -> range:
        plots.extend(some)
        return range(len(plots) - len(some), len(plots))

    day_map = FrontMap(record)
    day_map.show(row, "field")
    day_map.plot.toolbar.update(tools=[day_map.hover], active_scroll=None)
    day_map.plot.toolbar_location = None
    numbered([day_map.fit("640px")])
    regions: list[dict[str, Any]] = []
    last = record.times[row]
    for name in record.regions[:_MOST_REGIONS]:
        table = record.series(name).loc[last - pd.Timedelta(days=365) : last]
        figures = series_charts(record, table, transects=not regions)
        charts.share_time(figures, table.index[0], last)
        result, words = decadal_of(record, name)
        regions.append(
            {
                "name": name,
                "key": charts.series_key(table, clickable=False),
                "series": numbered(figures),
                "decadal": numbered([] if result is None else [decadal_chart(result, 220)]),
                "words": words,
            }
        )
    seasons = numbered(frequency_maps(record, record.frequency()))
    script, places = components(plots)
    # Not render_js(), which would add links to the scripts of Panel's models.
    library = "\n".join(Resources("inline", components=["bokeh"]).js_raw)
    return {
        "row": row,
        "coarse": day_map.raster.stride > 1,
        "regions": regions,
        "seasons": seasons,
        "frequency_heading": frequency_heading(record),
        "places": places,
        "scripts": f"<script>{library}</script>{script}",
    }
