"""Time: the axis of the data in any calendar, its usual step, and dates as users type them."""

import calendar
import datetime
import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from dateutil import parser

from oceanfront_xr._core.stamps import Data, within_bounds
from oceanfront_xr._grid.eager import read_now
from oceanfront_xr.errors import InputError

# The time axis ----------------------------------------------------------------------------------


def find_time(data: xr.DataArray | xr.Dataset) -> xr.DataArray | None:
    """The coordinate that dates the data (one-dimensional or scalar), or None."""

    def preference(coordinate: xr.DataArray) -> tuple[bool, ...]:
        standard_name = coordinate.attrs.get("standard_name")
        return (
            coordinate.ndim == 1,
            standard_name != "forecast_reference_time",
            coordinate.name in data.dims,
            standard_name == "time",
        )

    coordinates = [
        data.coords[name]
        for name, variable in data.coords.variables.items()
        if variable.ndim <= 1 and _holds_dates(variable)
    ]
    if not coordinates:
        return None
    time = max(coordinates, key=preference)
    if isinstance(time.variable, xr.IndexVariable) or time.chunks is None:
        return time
    return time.copy(data=read_now(time.variable).data)


def _holds_dates(variable: xr.Variable) -> bool:
    if variable.dtype.kind != "O" or variable.size == 0:
        return variable.dtype.kind == "M"
    values = read_now(variable.to_base_variable()).values
    return isinstance(values.flat[0], cftime.datetime)


def checked_time(time: xr.DataArray | None, data: xr.DataArray, purpose: str) -> xr.DataArray:
    """What ``find_time`` found if it is a whole dimension of dates, else an error."""
    if time is None or time.ndim == 0:
        raise InputError(
            f"{purpose} needs a dimension of dates, but the dimensions are {list(data.dims)}. "
            "Give it several time steps, with dates: data.assign_coords(time=dates)."
        )
    if pd.isna(time.values).any():
        raise InputError(
            f"Some dates in {time.name!r} are missing. Drop those steps: "
            f"data.isel({time.dims[0]}=data.{time.name}.notnull())."
        )
    return time


def dated(values: Data, dataset: xr.Dataset) -> Data:
    """The values with their dates, wherever the file keeps them."""
    if find_time(values) is not None:
        return within_bounds(values, dataset)
    bare = [dim for dim in values.dims if "time" in str(dim).lower() and dim not in values.coords]
    for name, variable in dataset.data_vars.variables.items() if bare else ():
        if variable.dims == (bare[0],) and _holds_dates(variable):
            return within_bounds(values.assign_coords({name: variable}), dataset)
    start = dataset.attrs.get("time_coverage_start")
    if start is None or "time" in values.coords or values.sizes.get("time", 1) != 1:
        return values
    date = pd.to_datetime(start, utc=True, errors="coerce")
    if pd.isna(date):
        return values
    date = date.tz_localize(None)
    return values.assign_coords(time=[date] if "time" in values.dims else date)


def along_time(data: Data) -> Data | None:
    """The data with their dates as the dimension ``time``, or None if they have no dates."""
    time: Any = find_time(data)
    if time is None:
        return None
    if time.dims == ("time",) and time.name == "time":
        return data
    data = data.drop_vars([time.name, "time", *time.dims], errors="ignore")
    if time.ndim == 0:
        return data.expand_dims(time=time.values.reshape(1))
    renamed = data if time.dims == ("time",) else data.swap_dims({time.dims[0]: "time"})
    return renamed.assign_coords(time=time.values)


class Steps(NamedTuple):
    """A time axis, sorted. ``days`` are in the coordinate's own unit if it holds no dates."""

    dim: Hashable
    order: np.ndarray
    days: np.ndarray
    dates: xr.DataArray | None

    def follows(self) -> np.ndarray:
        """Which steps after the first come directly after another."""
        return np.diff(self.days) < LONGEST_STEP * usual_step(self.days)

    def sort(self, array: xr.Variable) -> xr.Variable:
        """The array in order of time, with time last."""
        if (np.diff(self.order) < 0).any():
            array = array.isel({self.dim: self.order})
        return array.transpose(..., self.dim)


def time_steps(series: xr.DataArray, purpose: str, *, dated: bool = False) -> Steps:
    """The time axis. Unless it must be ``dated``, plain numbers or positions will do."""
    time, dates = find_time(series), None
    undated = time is None or time.ndim == 0
    if undated and not dated and ("time" in series.dims or series.ndim == 1):
        dim = "time" if "time" in series.dims else series.dims[0]
        numbered = series[dim].dtype.kind in "iuf"
        days = (series[dim].values if numbered else np.arange(series.sizes[dim])).astype(float)
        if not np.isfinite(days).all():
            raise InputError(f"Some times in {dim!r} are missing. Drop those steps.")
    else:
        dates = checked_time(time, series, purpose)
        dim, days = dates.dims[0], elapsed_days(dates) if dates.size else np.empty(0)
    order = np.argsort(days)
    if (np.diff(days[order]) == 0).any():
        raise InputError(
            f"{dim!r} holds a time more than once. Keep one: data.drop_duplicates({dim!r})."
        )
    if dates is not None and (np.diff(order) < 0).any():
        dates = dates[order]
    return Steps(dim, order, days[order], dates)


# The usual step ---------------------------------------------------------------------------------

# In usual steps. Months differ in length and time stamps wander, but an absent scene doubles a gap.
LONGEST_STEP = 1.75
# As a share of a step, how far time stamps wander and months differ.
_WANDER = 0.2
# From this step up, scenes are as a rule composites, which start afresh each month or year.
_SPARSE_DAYS = 3.5
# The share of gaps that may be no whole number of steps, below that step and from it up.
_ODD_GAPS, _ODD_SPARSE_GAPS = 0.05, 1 / 3
# Fewer gaps of 2 or 3 days are more often a daily record with absent days.
_LEAST_GAPS = 3


def usual_step(days: np.ndarray) -> float:
    """The days from one scene to the next when none is absent, from the scenes' times in days.

    Absent scenes leave gaps of whole steps. So scenes 3, 3 and 6 days apart have a step of 3, but
    those 2, 3 and 5 days apart are a daily record. So are too few scenes to show a step of 2 or 3.

    Examples
    --------
    >>> usual_step(np.array([0, 3, 6, 12])), usual_step(np.array([0, 2, 5, 10]))
    (3.0, 1.0)
    """
    gaps = np.diff(np.unique(days))
    if not gaps.size:
        return 1.0
    # Absent scenes only lengthen gaps, so the step is among the short ones.
    shortest, short = np.quantile(gaps, [_ODD_GAPS, 0.25], method="lower")
    if abs(short - 1) <= _WANDER:
        return 1.0
    step = float(np.quantile(gaps[gaps < LONGEST_STEP * shortest], 0.5, method="higher"))
    if round(step) and abs(step - round(step)) <= _WANDER:
        step = float(round(step))
    odd = np.mean(np.abs(gaps / step - np.maximum(np.rint(gaps / step), 1)) > _WANDER)
    if step >= _SPARSE_DAYS and odd <= _ODD_SPARSE_GAPS:
        return step
    if short < 1:
        # A satellite's passes keep to no step.
        return step if odd <= _ODD_GAPS else float(short)
    if len(gaps) < _LEAST_GAPS:
        return 1.0
    # If the shortest gaps are no step, no two neighbouring scenes may be left.
    return step if odd <= _ODD_GAPS else float(np.gcd.reduce(np.rint(gaps).astype(np.int64)))


# Dates as numbers -------------------------------------------------------------------------------

_EPOCH = datetime.date(1970, 1, 1)
MS_PER_DAY = 86_400_000


def elapsed_days(time: xr.DataArray) -> np.ndarray:
    """Days since the earliest date, in the coordinate's own calendar."""
    dates = time.values
    return (dates - dates.min()).astype("timedelta64[us]") / np.timedelta64(1, "D")


def day_numbers(time: xr.DataArray) -> np.ndarray:
    """Each date's day, counted from 1970-01-01 in the coordinate's own calendar."""
    dates = np.atleast_1d(time.values)
    if dates.dtype.kind == "M":
        return as_days(dates)
    epoch = dates[0].replace(year=1970, month=1, day=1)
    return np.array([date.toordinal() for date in dates]) - epoch.toordinal()


def milliseconds(dates: np.ndarray) -> np.ndarray:
    """Since 1970-01-01 in the dates' own calendar: whole numbers, so that sums are exact."""
    if dates.dtype.kind == "M" or not len(dates):
        return dates.astype("datetime64[ms]").astype(np.int64)
    codes, unique = pd.factorize(dates)
    seconds = cftime.date2num(unique, "seconds since 1970-01-01", unique[0].calendar)
    return 1000 * np.floor(seconds).astype(np.int64)[codes]


def month_numbers(dates: xr.DataArray) -> np.ndarray:
    """Months since January 1970."""
    return (dates.dt.year.values.astype(np.int64) - 1970) * 12 + dates.dt.month.values - 1


def seasons(time: xr.DataArray) -> np.ndarray:
    """The share of the year gone at noon on each date, with every month a twelfth."""
    dates = time.dt
    share = (dates.month - 1 + (dates.day - 0.5) / dates.days_in_month) / 12
    return np.atleast_1d(share.values).astype(np.float32)


def as_datetime64(dates: xr.DataArray) -> np.ndarray:
    """Dates of a type that can be missing, which cftime's cannot. 30 February ends that month."""
    if dates.dtype.kind == "M":
        return dates.values
    months = month_numbers(dates).astype("datetime64[M]")
    seconds = (
        ((dates.dt.day - 1) * 24 + dates.dt.hour) * 3600 + dates.dt.minute * 60 + dates.dt.second
    )
    last = (months + np.timedelta64(1, "M")).astype("datetime64[s]") - np.timedelta64(1, "s")
    return np.minimum(months + seconds.values.astype("timedelta64[s]"), last)


def table_times(time: xr.DataArray | None, steps: np.ndarray) -> Any:
    """A table's column of dates: to the millisecond, as GIS formats keep them, or else cftime."""
    if time is None:
        return np.full(len(steps), "NaT", "datetime64[ms]")
    if time.dtype.kind == "M":
        return time.values.astype("datetime64[ms]")[steps]
    return pd.Series(time.values[steps], dtype=object)


def as_days(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[D]").astype(np.int64)


def as_times(days: np.ndarray) -> np.ndarray:
    """Midnight of each day."""
    return days.astype("datetime64[D]").astype("datetime64[ns]")


def date_of(day: int) -> datetime.date:
    return _EPOCH + datetime.timedelta(int(day))


def day_of(date: datetime.date) -> int:
    return date.toordinal() - _EPOCH.toordinal()


def today() -> int:
    return day_of(datetime.datetime.now(datetime.UTC))


def spans(dates: list[datetime.date]) -> list[str]:
    """Sorted dates as words, with consecutive ones as a range."""
    days = np.array(dates, "datetime64[D]")
    runs = np.split(days, np.flatnonzero(np.diff(days).astype(int) > 1) + 1) if dates else []
    return [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]


# Dates as users type them -----------------------------------------------------------------------

_PARTS = "year", "month", "day", "hour", "minute", "second"
_LEAST, _MOST = (0, 1, 1, 0, 0, 0), (9999, 12, 31, 23, 59, 60)
_CLOCK = r"(\d\d?)(?::?(\d\d)(?::?(\d\d)(?:\.\d+)?)?)?\s*(?:Z|UTC|\+00:?00)?"
# Read here, and not by a library, because model calendars have days such as 30 February.
_YEAR_FIRST = (
    re.compile(rf"(\d{{4}})(?:[-/. ](\d\d?)(?:[-/. ](\d\d?)(?:[T ]+{_CLOCK})?)?)?"),
    re.compile(rf"(\d{{4}})(\d\d)(\d\d)(?:[T ]*(?=\d\d){_CLOCK})?"),
)
# 2016.5 may be May or the middle of the year, and of two dates a library reads one as a time.
_AMBIGUOUS = re.compile(r"\d{4}\.\d|.*\d{4}\D.*\d{4}[-/.]\d.*")
_QUARTER = re.compile(r"(\d{4})-?Q([1-4])", re.IGNORECASE)


def parse_date(value: Any, name: str, *, utc: bool = True) -> tuple[int, ...]:
    """The year, month, day, hour, minute and second of a date, as far as it gives them.

    Any spelling will do that can be read in one way only. ``name`` starts the error message.
    A time with a zone is changed to UTC, unless ``utc`` is false.

    Examples
    --------
    >>> [parse_date(each, "The date") for each in ("2020-01", 20200131, "31 Jan 2020")]
    [(2020, 1), (2020, 1, 31), (2020, 1, 31)]
    """
    value = value.values[()] if isinstance(value, xr.DataArray) else value
    if isinstance(value, cftime.datetime):
        return tuple(getattr(value, part) for part in _PARTS)
    text = str(value).strip()
    if match := _YEAR_FIRST[0].fullmatch(text) or _YEAR_FIRST[1].fullmatch(text):
        parts = tuple(int(part) for part in match.groups() if part is not None)
    else:
        parts = _spelled_otherwise(text, utc)
    in_range = all(_LEAST[i] <= part <= _MOST[i] for i, part in enumerate(parts))
    if not parts or not in_range or _AMBIGUOUS.fullmatch(text):
        raise _unreadable(text, name)
    return parts


def _spelled_otherwise(text: str, utc: bool) -> tuple[int, ...]:
    """Empty if the text is no date, lacks its century, or could have the day or the month first."""
    if not re.search(r"(?<!\d)(\d{4}|\d{8})(?!\d)", text):
        return ()
    # What the text leaves out comes from the default, and so differs between two readings.
    default, other_default = datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3, 3, 3, 3)
    try:
        date, other = parser.parse(text, default=default), parser.parse(text, default=other_default)
        if not text[:4].isdecimal() and parser.parse(text, default=default, dayfirst=True) != date:
            return ()
    except (ValueError, OverflowError):
        return ()
    is_given = [getattr(date, part) == getattr(other, part) for part in _PARTS]
    if not all(is_given[: sum(is_given)]):
        return ()
    return tuple((date.utctimetuple() if utc else date.timetuple())[: sum(is_given)])


def _unreadable(text: str, name: str) -> InputError:
    return InputError(
        f"{name} is {text!r}, which is not a date or is ambiguous. Write the year first: "
        "2021-03-15, 2021-03 or 2021."
    )


def parse_day(value: Any, name: str, *, last: bool = False) -> int:
    """The first or last day of a date, a month, a quarter or a year, counted from 1970-01-01."""
    if quarter := _QUARTER.fullmatch(str(value).strip()):
        value = f"{quarter[1]}-{3 * int(quarter[2]) - (0 if last else 2)}"
    parts = parse_date(value, name, utc=False)
    if len(parts) == 1:
        parts += (12 if last else 1,)
    if len(parts) == 2:
        parts += (calendar.monthrange(*parts)[1] if last else 1,)
    try:
        return day_of(datetime.date(*parts[:3]))
    except ValueError:
        raise _unreadable(str(value), name) from None


def parse_like(value: Any, like: cftime.datetime, name: str) -> cftime.datetime:
    """A date in the model calendar of another."""
    parts = parse_date(value, name)
    changes: Any = dict(zip(_PARTS, parts + _LEAST[len(parts) :], strict=True))
    try:
        return like.replace(**changes, microsecond=0)
    except ValueError:
        raise InputError(
            f"{name} is {value}, which is not a day of the data's calendar, {like.calendar}. "
            "Give dates of the same record."
        ) from None


def day_range(start: Any, end: Any) -> tuple[int | None, int | None]:
    """The first and the last day, each None if it is open."""
    first = None if start is None else parse_day(start, "The start")
    last = None if end is None else parse_day(end, "The end", last=True)
    if first is not None and last is not None and first > last:
        raise InputError(f"The start, {date_of(first)}, is after the end, {date_of(last)}.")
    return first, last


def at_time(data: Any, time: Any) -> Any:
    """The scene on a date or at an index, or for None the latest."""
    dates = find_time(data)
    if dates is None:
        if time is not None:
            raise InputError(f"The data have no dates, so {time!r} selects nothing. Leave it out.")
        return data
    index = time_index(dates if dates.ndim else dates.expand_dims("step"), time)
    return data.isel(dict.fromkeys(dates.dims, index))


def time_index(dates: xr.DataArray, time: Any) -> int:
    """A date alone means its first scene, and a month or a year its only one."""
    if not dates.size:
        raise InputError("The data hold no scene. Check the selection.")
    order = np.argsort(dates.values, kind="stable")
    if time is None:
        return int(np.argmax(elapsed_days(dates)))
    if isinstance(time, int | np.integer):
        found = np.array([time % dates.size] if -dates.size <= time < dates.size else [], int)
    else:
        wanted = parse_date(time, "The time")
        parts = np.stack([getattr(dates.dt, part).values[order] for part in _PARTS], axis=1)
        found = order[(parts[:, : len(wanted)] == wanted).all(axis=1)]
        if not (len(found) or isinstance(time, str)):
            # A date object has a time of day whether or not its maker meant one.
            found = order[(parts[:, :3] == wanted[:3]).all(axis=1)]
    first, last = (str(date)[:10] for date in dates.values[order[[0, -1]]])
    choices = f"Choose one of the {dates.size} from {first} to {last}."
    if not len(found):
        raise InputError(f"There is no scene at {time!r}. {choices}")
    if len(np.unique(day_numbers(dates[found]))) > 1:
        raise InputError(f"There are {len(found)} scenes in {time}. {choices}")
    return int(found[0])
