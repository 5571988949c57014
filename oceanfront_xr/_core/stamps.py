"""The dates of a file's steps, however the file records them."""

import calendar
import contextlib
import re
from collections.abc import Hashable
from typing import TypeVar

import cftime
import numpy as np
import xarray as xr

from oceanfront_xr._grid.eager import read_now

Data = TypeVar("Data", xr.DataArray, xr.Dataset)
_CALENDARS = {"360": "360_day", "365": "365_day", "366": "366_day", "no_leap": "noleap"}
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_BY_MONTHS = re.compile(r"(month|year)s? since (-?\d+)(?:-(\d+)(?:-(\d+))?)?\b.*", re.IGNORECASE)


def with_dates(raw: Data) -> Data:
    """Decode times one variable at a time: HYCOM's "hours since analysis" is not a date."""
    variables = raw.variables if isinstance(raw, xr.Dataset) else raw.coords.variables
    times = {
        name: variable.to_base_variable()
        for name, variable in variables.items()
        if variable.dtype.kind in "fiu" and " since " in str(variable.attrs.get("units"))
    }
    for time in list(times.values()):
        # Bounds have the units of their time.
        if (name := time.attrs.get("bounds")) in variables and name not in times:
            times[name] = variables[name].copy(deep=False)
            times[name].attrs |= {k: v for k, v in time.attrs.items() if k in ("units", "calendar")}
    decoded = raw
    for name, variable in times.items():
        with contextlib.suppress(ValueError, OverflowError):
            change = decoded.assign_coords if name in raw.coords else decoded.assign
            decoded = change({name: _dates(variable)})
    decoded.set_close(raw._close)
    return decoded


def _dates(numbers: xr.Variable) -> xr.Variable:
    units = str(numbers.attrs["units"]).strip()
    kind = str(numbers.attrs.get("calendar", "standard")).lower()
    kind = _CALENDARS.get(kind, kind)
    if match := _BY_MONTHS.fullmatch(units):
        year, month, day = (int(part or 1) for part in match.groups()[1:])
        months = _values(numbers) * (12 if match[1].lower() == "year" else 1)
        kind = "proleptic_gregorian" if kind in _REAL_CALENDARS else kind
        days = [_day_in_month(12 * year + month - 1 + each, day, kind) for each in months.flat]
        numbers = numbers.to_base_variable().copy(data=np.reshape(days, months.shape))
        units, numbers.encoding = "days since 1970-01-01", {}
    elif kind in _REAL_CALENDARS and re.search(r"since 0+-", units):
        # Only the proleptic calendar has a year zero, and xarray decodes no date in it.
        dates = cftime.num2date(_values(numbers), units, "proleptic_gregorian", has_year_zero=True)
        attrs = {k: v for k, v in numbers.attrs.items() if k not in ("units", "calendar")}
        if all(1678 < date.year < 2262 for date in np.ravel(dates)):
            texts = [date.isoformat() for date in np.ravel(dates)]
            dates = np.array(texts, "datetime64[ns]").reshape(numbers.shape)
        return xr.Variable(numbers.dims, dates, attrs)
    stated = {"calendar": kind} if "calendar" in numbers.attrs or kind != "standard" else {}
    numbers.attrs = numbers.attrs | {"units": units} | stated
    return xr.coders.CFDatetimeCoder().decode(numbers)


def _values(variable: xr.Variable) -> np.ndarray:
    return read_now(variable).values.astype(np.float64)


def _day_in_month(months: float, day: int, kind: str) -> float:
    """Days since 1970 of a day in a month counted from year zero, plus the month's fraction."""
    whole = int(np.floor(months + 1e-3))
    year, month = divmod(whole, 12)
    first = cftime.datetime(year, month + 1, 1, calendar=kind, has_year_zero=True)
    is_real = kind == "proleptic_gregorian"
    length = calendar.monthrange(year % 400 + 2000, month + 1)[1] if is_real else first.daysinmonth
    start = cftime.date2num(first, "days since 1970-01-01", kind, has_year_zero=True)
    return start + min(day, length) - 1 + round(max(months - whole, 0) * length * 24) / 24


def bounds_name(time: xr.Variable | xr.DataArray) -> Hashable | None:
    return time.attrs.get("bounds", time.encoding.get("bounds"))


def within_bounds(values: Data, dataset: xr.Dataset) -> Data:
    """Dates that end their interval moved to its middle: January's mean is not February's."""
    for name in list(values.coords):
        time: xr.Variable = values.coords.variables[name]
        bounds = dataset.variables.get(bounds_name(time))
        if bounds is None or time.ndim > 1 or bounds.shape != (*time.shape, 2):
            continue
        if time.dtype.kind not in "MO" or bounds.dtype.kind != time.dtype.kind:
            continue
        start, end = np.moveaxis(read_now(bounds).values, -1, 0)
        stamps = read_now(time.to_base_variable()).values
        at_end = np.asarray((stamps == end) & (start < end))
        if at_end.any():
            middles = np.where(at_end, start + (end - start) / 2, stamps)
            values = values.assign_coords({name: (time.dims, middles, time.attrs)})
    return values
