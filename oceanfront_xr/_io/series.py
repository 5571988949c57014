"""A series from a CSV file's table of dates and values."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr._io.cells import is_number, place, read_numbers
from oceanfront_xr._io.csv import CsvTable, is_word
from oceanfront_xr._io.dates import RowDates, find_dates
from oceanfront_xr.errors import InputError

_UNITS = re.compile(r"(.+?)\s*[\[(](.+)[\])]")
_COMPANIONS = "front_area", "mean_gradient", "observed_share"


def as_series(
    table: CsvTable, column: str | None, day_first: bool | None, decimal: str | None
) -> xr.DataArray:
    """One column by date. The arguments are those of ``tables.read_series``."""
    named = [name for name in table.header if name]
    if len(set(named)) < len(named):
        raise InputError(f"the header {table.header} has a name twice. Give each column its own.")
    cells = table.cells
    dates = find_dates(cells, None, day_first, instants=False)
    if dates is None or len(cells.columns) < 2:
        raise InputError(
            "no line has a date and a value. Save it as CSV, with a column of dates such as "
            "2020-01-31 (not day numbers) and a column of numbers."
        )
    times = _times(dates)
    cells = cells.head(len(times)).drop(columns=dates.columns)
    # An unnamed column of 0, 1, 2 is the row numbers that pandas and R add.
    unnamed = [name for name in cells if table.header and name not in table.header]
    cells = cells.drop(columns=[name for name in unnamed if cells[name].iloc[-1].isdigit()])

    def read(header: str) -> xr.DataArray:
        values = read_numbers(cells[header], decimal, table.separator)
        match = _UNITS.fullmatch(header)
        name, units = (
            match.groups()
            if match
            else (header, table.units.get(header, "").strip("()[]").removeprefix("-"))
        )
        return xr.DataArray(
            values, {"time": times}, name=name, attrs={"units": units} if units else {}
        )

    chosen = _choose_column(cells, column)
    series = read(chosen)
    if _key(chosen) in ("intensity", "front_area"):
        # A series saved with its companions is judged by the same rule as before.
        for other in cells.columns.drop(chosen):
            if _key(other) in _COMPANIONS:
                series.coords[_key(other)] = read(other).variable
    return series.sortby("time")


def _times(dates: RowDates) -> np.ndarray:
    """A different date for each row, down to closing rows such as a total."""
    count = len(dates.values)
    last = dates.cells.iloc
    while count > 1 and (not last[count - 1] or is_word(last[count - 1])):
        count -= 1
    times, cells = dates.values[:count], dates.cells.head(count)
    if np.isnat(times).any():
        first = int(np.isnat(times).argmax())
        raise InputError(
            f"{place(cells, first)}: cannot read the date {cells.iloc[first]!r}. Write it as "
            "2020-01-31."
        )
    if (is_repeat := pd.Index(times).duplicated()).any():
        twins = cells[times == times[is_repeat.argmax()]]
        raise InputError(
            f"lines {twins.index[0]} and {twins.index[1]} are both for {twins.iloc[1]}. Keep one."
        )
    if not re.search(r"\d{4}", cells.iloc[0]) and len(set(times[1:] > times[:-1])) > 1:
        raise InputError(
            f"{place(cells, 0)}: the dates are out of order, so which part of {cells.iloc[0]} is "
            "the year is unclear. Write years with four digits."
        )
    return times


def _key(name: str) -> str:
    """A header without its units, case and spaces."""
    match = _UNITS.fullmatch(name)
    return re.sub(r"\W+", "_", (match[1] if match else name).strip().casefold())


def _choose_column(cells: pd.DataFrame, wanted: str | None) -> str:
    names = [name for name in cells if any(map(is_number, cells[name]))]
    for name in names:
        if _key(name) in ([_key(wanted)] if wanted else ["intensity", "position"]):
            return name
    names = [name for name in names if _key(name) not in ("latitude", "longitude", "lat", "lon")]
    if wanted is None and len(names) == 1:
        return names[0]
    if not names:
        raise InputError("no column beside the dates holds numbers. Add the values.")
    problem = "several columns hold numbers" if wanted is None else f"no column is {wanted!r}"
    raise InputError(f"{problem}. Choose one of {names} with --variable.")
