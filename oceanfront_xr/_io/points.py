"""Tables of places and dates, as people and spreadsheets save them."""

import re
import warnings
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oceanfront_xr.errors import InputError
from oceanfront_xr.tables import (
    MISSING,
    SEPARATORS,
    Cell,
    csv_rows,
    is_day_first,
    read_text,
    whole_date,
)

_MOST_BYTES = 200 * 2**20
_HEADER_LINES = 200
_LONGEST_CELL = 60
# The words of a column's name, best first.
_WORDS = {
    "longitude": (r"lon|long|lng|longitude|longitud", r"x"),
    "latitude": (r"lat|latitude|latitud", r"y"),
    "time": (r"date|datetime|timestamp|datum|fecha", r"time|day|utc|gmt"),
}
_PLAIN_WORDS = {"deg", "degree", "degrees", "decimal", "dd", "utc", "gmt"}
_SIDES = {"longitude": ("e", "w", "east", "west"), "latitude": ("n", "s", "north", "south")}
_SIGN_WORDS = {"neg", "negative", "minus"}
_SIDE_WORDS = {"hem", "hemi", "hemisphere", "ns", "ew"}
_PARTS = {60: {"min", "mins", "minute", "minutes"}, 3600: {"sec", "secs", "second", "seconds"}}
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\uff0d,\uff0e", "---..")
_PART = r"(\d+(?:\.\d*)?|\.\d+)"
_ANGLE = re.compile(
    rf"([nsew]?) ?([-+]?){_PART}(?:[ °º:d]+{_PART}(?:[ '\u2032\u2019:]+{_PART})?)?"
    r"[ °º'\u2032\u2019\"\u2033\u201d]*([nsew]?)"
)
_CLOCK = re.compile(
    r"(?:^|[\st,]+)([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)(?::(\d\d)(?:[.,]\d+)?)?"
    r"\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|gmt)?(?:\s*([-+])(\d\d?):?(\d\d)?)?(?=\s|$)"
)
_TIME_OF_DAY = r"time|hour|utc|gmt|zeit|uhrzeit|hora|heure"


class Names(NamedTuple):
    """The columns that the user named."""

    longitude: Hashable | None = None
    latitude: Hashable | None = None
    time: Hashable | None = None


def read_points(path: str | PathLike[str], names: Names) -> pd.DataFrame:
    """A CSV file's table. Columns of plain numbers become numbers, and all else stays as typed."""
    path = Path(path).expanduser()
    text = read_text(path, _MOST_BYTES, "Split it, or pass a DataFrame.")
    try:
        separator, start = _header_line(text, names)
        header, *rows = (row for row in islice(_rows(text, separator, True), start, None) if row)
        while not header[-1] and not any(len(row) >= len(header) for row in rows):
            header.pop()
        rows = [
            row for row in rows if row != header and not (len(row) == 1 and row[0].startswith("#"))
        ]
        # ERDDAP puts the units on a line of their own.
        if rows and any(cell.startswith("degrees_") for cell in rows[0]):
            del rows[0]
        if long := next((row for row in rows if len(row) > len(header)), None):
            raise InputError(
                f"the row {long[:8]} has more cells than the header's {len(header)}. If a comma "
                "is also the decimal mark, separate the columns with semicolons."
            )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    table = pd.DataFrame(rows, dtype=object).reindex(columns=range(len(header))).fillna("")
    table = table.astype(str).set_axis(_distinct(header), axis=1)
    positions = table[_column(table.columns, "latitude", names.latitude)].head(_HEADER_LINES)
    mark = "," if positions.str.contains(",").any() else "."
    return pd.DataFrame({name: _as_numbers(table[name], mark) for name in table})


def find_points(
    table: pd.DataFrame, names: Names, day_first: bool | None, needs_dates: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Each row's longitude, latitude and date in UTC; NaN and NaT where it has none."""
    if table.columns.has_duplicates:
        raise InputError(f"The columns {list(table)} have a name twice. Give each its own.")
    if getattr(table, "active_geometry_name", None) and names[:2] == (None, None):
        shapes = table.geometry if table.crs is None else table.geometry.to_crs(4326)
        if not (shapes.dropna().geom_type == "Point").all():
            raise InputError("Every geometry must be a Point. Take their centroids first.")
        longitude, latitude = shapes.x.to_numpy(), shapes.y.to_numpy()
    else:
        longitude = _degrees(table, "longitude", names.longitude)
        latitude = _degrees(table, "latitude", names.latitude)
    dates = _dates(table, names.time, day_first)
    if dates is None and needs_dates:
        raise InputError(
            f"None of the columns {list(table)} holds the dates. Name it with --time (time= in "
            "Python)."
        )
    return longitude, latitude, dates


def _rows(text: str, separator: str, strict: bool = False) -> Iterable[list[str]]:
    """Rows without their empty last cells."""
    for _, row in csv_rows(text, separator, strict):
        while row and not row[-1]:
            row.pop()
        yield row


def _header_line(text: str, names: Names) -> tuple[str, int]:
    """The separator, and the row that names a longitude and a latitude above a row of numbers."""
    for separator in SEPARATORS:
        rows: list[list[str]] = []
        with suppress(InputError):
            rows += islice(_rows(text[: 2**20], separator), _HEADER_LINES)
        headers = []
        for index, row in enumerate(rows):
            lon, lat = (_candidates(row, *pair) for pair in zip(_SIDES, names, strict=False))
            if lon and lat and len({*lon, *lat}) > 1:
                headers.append(
                    (not any(re.search(r"\d", cell) for cell in lon + lat), len(row), -index)
                )
        if headers:
            return separator, -max(headers)[-1]
    wanted = [name or role for role, name in zip(_SIDES, names, strict=False)]
    raise InputError(
        f"no line names the columns {wanted}. Add a header such as date,lon,lat, or name the "
        "columns with --longitude and --latitude (longitude= and latitude= in Python)."
    )


def _distinct(header: list[str]) -> list[str]:
    return [
        name if name and name not in header[:index] else f"{name or 'column'} {index + 1}"
        for index, name in enumerate(header)
    ]


def _as_numbers(column: pd.Series, mark: str) -> pd.Series:
    """Numbers if nothing is lost by that: 007 and a number of 20 digits stay text."""
    filled = column[column != ""]
    form = rf"-?(0|[1-9]\d{{0,14}})([{mark}]\d+)?"
    if filled.empty or not all(part.str.fullmatch(form).all() for part in (filled[:9], filled)):
        return column
    numbers = filled.str.replace(",", ".").astype(float).reindex(column.index)
    if filled.str.contains(mark, regex=False).any():
        return numbers
    return numbers.astype("Int64" if numbers.hasnans else "int64")


def _words(name: Hashable) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def _candidates(columns: Iterable[Any], role: str, given: Hashable | None) -> list[Any]:
    """The columns whose names fit a role best."""
    if given is not None:
        exact = [name for name in columns if name == given]
        return exact or [name for name in columns if str(name).casefold() == str(given).casefold()]
    ranked: dict[tuple[int, bool], list[Any]] = {}
    for name in columns:
        words = _words(name)
        for rank, pattern in enumerate(_WORDS[role]):
            others = [word for word in words if not re.fullmatch(pattern, word)]
            is_plain = set(others) <= {*_PLAIN_WORDS, *_SIDES.get(role, ("time",))}
            if len(others) < len(words) and (is_plain or not rank or role == "time"):
                ranked.setdefault((rank, not is_plain), []).append(name)
    return ranked[min(ranked)] if ranked else []


def _column(columns: Iterable[Any], role: str, given: Hashable | None) -> Any:
    found = _candidates(columns, role, given)
    if len(found) == 1:
        return found[0]
    problem = f"The {role} could be any of {found}"
    if not found:
        problem = (
            f"None of the columns {list(columns)} is {repr(given) if given else f'the {role}'}"
        )
    raise InputError(f"{problem}. Name its column with --{role} ({role}= in Python).")


def _texts(column: pd.Series) -> pd.Series:
    """The cells in lower case, and empty where they say that there is no value."""
    texts = column.astype(object).where(column.notna(), "").astype(str).str.strip().str.lower()
    return texts.where(~texts.isin(MISSING), "")


def _each_distinct(texts: pd.Series, read: Callable[[str], Any], dtype: str) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    return np.array([read(text[:_LONGEST_CELL]) for text in distinct], dtype)[codes]


def _degrees(table: pd.DataFrame, role: str, given: Hashable | None) -> np.ndarray:
    name = _column(table.columns, role, given)
    values, filled = _angles(table[name], role)
    last = name
    # Logbooks give minutes and seconds columns of their own, after whole degrees.
    for share, part in _parts(table, name, role) if not (values % 1 > 0).any() else ():
        amount, given_too = _angles(table[part], role)
        amount = np.where(given_too, np.where(np.abs(amount) <= 60, np.abs(amount), np.nan), 0)
        values, last = values + np.copysign(amount / share, values), part
    values = np.where(_is_negative(table, name, last, role, values), -np.abs(values), values)
    values = np.where(np.abs(values) <= (90 if role == "latitude" else 360), values, np.nan)
    expected = f"a {role} in degrees, such as -35.5 or 35°30'S"
    _report(table[name], filled, np.isnan(values), expected)
    return values


def _angles(column: pd.Series, role: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's degrees, and which of its cells are filled."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), column.notna().to_numpy()
    texts = _texts(column)
    values = _each_distinct(texts, lambda text: _angle(text, *_SIDES[role][:2]), "float64")
    return values, (texts != "").to_numpy()


def _parts(table: pd.DataFrame, name: Hashable, role: str) -> Iterable[tuple[int, Hashable]]:
    """The columns of minutes and seconds that follow this one. Beside a max, min is a minimum."""
    if any("max" in _words(other) and _candidates([other], role, None) for other in table):
        return
    following = table.columns[table.columns.get_loc(name) + 1 :]
    for (share, words), other in zip(_PARTS.items(), following, strict=False):
        own = set(_words(other))
        if not (own & words and (own <= words or _candidates([other], role, None))):
            return
        yield share, other


def _is_negative(
    table: pd.DataFrame, name: Hashable, last: Hashable, role: str, values: np.ndarray
) -> Any:
    """Where a column of hemispheres, or a header such as "Longitude (°W)", says west or south."""
    positive, negative, words = set(_SIDES[role][::2]), set(_SIDES[role][1::2]), set(_words(name))
    following = table.columns[table.columns.get_loc(last) + 1 :][:1]
    for other in table.columns.drop([name]):
        own = set(_words(other))
        is_named = own & _SIDE_WORDS or (own & positive and own & negative)
        if other in following or is_named or _candidates([other], role, None):
            if pd.api.types.is_numeric_dtype(table[other]):
                continue
            sides = _texts(table[other])
            if (sides != "").any() and sides.isin(["", *positive, *negative]).all():
                return sides.isin(negative).to_numpy()
    is_signed = words & (positive | _SIGN_WORDS) or re.search(r"[(\[=,]\s*-|-\s*[)\]]", str(name))
    if is_signed or not words & negative:
        return False
    if (values < 0).any() and (values > 0).any():
        raise InputError(
            f"{name!r} names one hemisphere but holds both signs. Name it {role}, with east and "
            "north positive."
        )
    return True


def _angle(text: str, positive: str, negative: str) -> float:
    text = text.translate(_PLAIN_SIGNS)
    with suppress(ValueError):
        return float(text)
    if not (match := _ANGLE.fullmatch(text)):
        return np.nan
    before, sign, degrees, minutes, seconds, after = match.groups("0")
    if before + after not in ("", positive, negative) or max(float(minutes), float(seconds)) > 60:
        return np.nan
    angle = float(degrees) + float(minutes) / 60 + float(seconds) / 3600
    return -angle if sign == "-" or before + after == negative else angle


def _dates(table: pd.DataFrame, given: Hashable | None, day_first: bool | None) -> Any:
    plain = {" ".join(_words(name)): name for name in table}
    has_parts = {"year", "month", "day"} <= plain.keys() and "date" not in plain
    if given is None and has_parts:
        parts = [
            pd.to_numeric(table[plain[key]], errors="coerce") for key in ("year", "month", "day")
        ]
        year, month, day = (_texts(part.round().astype("Int64")) for part in parts)
        column = (year + "-" + month + "-" + day).rename("year, month, day")
    elif given is None and not _candidates(table.columns, "time", None):
        dated = [name for name in table if table[name].dtype.kind == "M"]
        if isinstance(table.index, pd.DatetimeIndex):
            column = table.index.to_series()
        elif len(dated) == 1:
            column = table[dated[0]]
        else:
            return None
    else:
        column = table[_column(table.columns, "time", given)]

    if column.dtype.kind == "M":
        dates = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[s]")
    else:
        whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
        texts = _texts(column.astype("Int64") if whole else column)
        dates = _read_dates(texts, day_first)
        _report(column, (texts != "").to_numpy(), np.isnat(dates), "a date, such as 2020-01-31")
    clocks = [name for key, name in plain.items() if re.fullmatch(rf"({_TIME_OF_DAY})( \w+)?", key)]
    at_midnight = not (dates > dates.astype("datetime64[D]")).any()
    if at_midnight and len(clocks := [name for name in clocks if name != column.name]) == 1:
        dates = dates + _times_of_day(table[clocks[0]])
    return dates


def _times_of_day(column: pd.Series) -> np.ndarray:
    """From 23:30, 2330 or, in a column of hours, 23.5."""

    def read(text: str) -> int:
        if not re.fullmatch(r"\d{1,4}(\.\d+)?", text):
            return _split_clock(text)[1]
        if are_hours:
            return round(float(text) * 3600)
        return _split_clock("{}:{:02}".format(*divmod(int(float(text)), 100)))[1]

    are_hours = "hour" in _words(column.name) and pd.to_numeric(column, errors="coerce").max() < 24
    return _each_distinct(_texts(column), read, "timedelta64[s]")


def _read_dates(texts: pd.Series, day_first: bool | None) -> np.ndarray:
    """Days and hours are read apart, because a long table has few different days."""
    codes, distinct = pd.factorize(texts)
    parts = [_split_clock(text[:_LONGEST_CELL]) for text in distinct]
    days = pd.Series([day for day, _ in parts], dtype=object)
    if day_first is None:
        rows = np.unique(codes, return_index=True)[1]
        day_first = is_day_first(
            [Cell(rows[n] + 1, day) for n, day in days.drop_duplicates().items()], "row"
        )

    def read(text: str) -> datetime | None:
        # A year or a month alone does not date an observation.
        is_day = len(re.findall(r"\d+|[a-z]+", text)) > 2 or re.fullmatch(r"\d{8}(t?\d+z?)?", text)
        return whole_date(text.upper(), day_first) if is_day else None

    seconds = np.array([each for _, each in parts], "timedelta64[s]")
    return (_each_distinct(days, read, "datetime64[s]") + seconds)[codes]


def _split_clock(text: str) -> tuple[str, int]:
    """The text without its time of day, and that in seconds of UTC."""
    if not (match := _CLOCK.search(text)):
        return text, 0
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half == "p")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    rest = f"{text[: match.start()]}{text[match.end() :]}".strip()
    return rest, (hour * 60 + int(minutes) - zone) * 60 + int(seconds)


def _report(column: pd.Series, filled: np.ndarray, failed: np.ndarray, expected: str) -> None:
    """Refuse a column that is mostly unreadable, and warn of single cells."""
    if not (bad := np.flatnonzero(filled & failed)).size:
        return
    found = f"{str(column.iloc[bad[0]])[:_LONGEST_CELL]!r} in row {bad[0] + 1} of {column.name!r}"
    if bad.size > filled.sum() / 2:
        raise InputError(f"{found} is not {expected}. Correct the column, or name another.")
    warnings.warn(
        f"{found} is not {expected}. Such rows ({bad.size}) are kept without values.", stacklevel=2
    )
