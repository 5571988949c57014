"""Dates as users type them, and the scene that one chooses."""

import calendar
import datetime
import re
from typing import Any

import cftime
import numpy as np
import xarray as xr
from dateutil import parser

from oceanfront_xr._core.time import date_of, day_numbers, day_of, elapsed_days, find_time
from oceanfront_xr.errors import InputError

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
