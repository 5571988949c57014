"""Series in CSV files, as people and spreadsheets save them."""

import calendar
import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dateutil import parser

from oceanfront_xr._io.atomic import replacing
from oceanfront_xr.errors import InputError

SUFFIXES = ".csv", ".tsv", ".txt"
# In order of trust: a comma also splits decimals, and a space splits dates.
SEPARATORS = ";\t|, "
_MOST_BYTES = 20 * 2**20
_LONGEST_DATE = 40
_SAMPLE_LINES = 200
_DASHES = "-", "--", "\u2013", "\u2014"
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "missing", *_DASHES}
_FILL_VALUE = re.compile(r"-99{2,}([.,][09]*)?")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?")
_THREE_NUMBERS = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{2,4}\b")
_UNITS = re.compile(r"(.+?)\s*[\[(](.+)[\])]")
_TIME_WORD = re.compile(r"date|time|month|year|day")


class Cell(NamedTuple):
    line: int
    text: str


def read_series(
    path: Path | str,
    column: str | None = None,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    words: Mapping[str, int] | None = None,
) -> xr.DataArray:
    """One column of a CSV file of dates and values, as a series.

    The separator, the header and the column of dates are found. So are the order of day and month
    and the decimal mark, where the file shows them; where it does not, they are asked for.

    Parameters
    ----------
    column
        The values' header, if there are several. By default ``intensity``.
    day_first
        Whether 01/02/2020 is in February.
    decimal
        "." or ",".
    words
        Numbers that these words stand for.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "a.csv").write_text("Date;SST [K]\\n31.01.2020;290,5\\n")
    ...     series = read_series(Path(folder, "a.csv"))
    >>> series.name, series.units, series.item()
    ('SST', 'K', 290.5)
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    path = Path(path).expanduser()
    text = read_text(path, _MOST_BYTES, "Give one series, or use NetCDF.")
    for word, number in (words or {}).items():
        text = re.sub(rf"(?i)\b{re.escape(word)}\b", str(number), text)
    try:
        separator = _separator(text)
        columns = _columns(_split(text, separator))
        dates = _dates(columns, day_first)
        name = _choose_column(columns, column)
        series = _series(name, columns.pop(name), dates, decimal, separator)
        for other in columns if _key(name) in ("intensity", "front_area") else ():
            # A series saved with its companions is judged by the same rule as before.
            if (key := _key(other)) in ("front_area", "mean_gradient", "observed_share"):
                companion = _series(other, columns[other], dates, decimal, separator)
                series.coords[key] = companion.variable
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return series.sortby("time")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no text can run as a spreadsheet's formula."""

    def as_text(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
        return f"'{value}" if is_formula and not _is_value(str(value)) else value

    table = pd.DataFrame(table).rename(columns=as_text)
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(index, table.iloc[:, index].astype(object).map(as_text))
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False)


def read_text(path: Path, most_bytes: int, advice: str) -> str:
    """A file's text, in any encoding that spreadsheets save. ``advice`` is for a larger file."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over {most_bytes >> 20} MB. {advice}")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def csv_rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. A stray quote would swallow rows, unless ``strict``."""
    lines: Iterable[str] = io.StringIO(text, newline=None)
    lines = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: a quotation mark is out of place.") from error


def _split(text: str, separator: str, most: int | None = None) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers."""
    rows = islice(csv_rows(text, separator), most)
    return [(line, row) for line, row in rows if any(row) and not re.match("#(?!N/A)", row[0])]


def _is_data(row: list[str]) -> bool:
    """Whether a row has a date, and beside it a number or the lack of one."""
    return any(
        _is_date(cell) and any(_is_value(other) for other in row[:index] + row[index + 1 :])
        for index, cell in enumerate(row[:100])
    )


def _separator(text: str) -> str:
    def data_rows(separator: str) -> int:
        with suppress(InputError):
            return sum(_is_data(row) for _, row in _split(text[: 2**20], separator, _SAMPLE_LINES))
        return 0

    counts = {separator: data_rows(separator) for separator in SEPARATORS}
    if not (most := max(counts.values())):
        raise InputError(
            "no line has a date and a value. Save it as CSV, with a column of dates such as "
            "2020-01-31 (not day numbers) and a column of numbers."
        )
    return next(each for each, count in counts.items() if count > most / 2)


def _columns(rows: list[tuple[int, list[str]]]) -> dict[str, list[Cell]]:
    """The table's cells by header, without the titles and notes around it."""
    is_data = [_is_data(row) for _, row in rows[:_SAMPLE_LINES]]
    # A title may hold a date too, but the header lies between it and the data.
    start = next((i for i in range(len(is_data)) if all(is_data[i : i + 2])), is_data.index(True))
    while start and _is_stray(rows[start - 1][1], rows[start][1]):
        start -= 1
    stop = len(rows)
    while not _is_data(rows[stop - 1][1]) and not _is_stray(rows[stop - 1][1], rows[start][1]):
        stop -= 1
    above = [row for _, row in rows[max(start - 2, 0) : start]]
    header = above[-1] if above and sum(map(bool, above[-1])) > 1 else []
    # ERDDAP puts the units on a line of their own.
    if len(above) == 2 and "UTC" in header:
        header = [f"{name} [{units}]" for name, units in zip(*above, strict=False)]
    width = len(header) or max(len(row) for _, row in rows[start:stop])
    cells: list[list[Cell]] = [[] for _ in range(width)]
    for line, row in rows[start:stop]:
        if any(row[width:]):
            raise InputError(
                f"line {line} has more cells than the header's {width}. If a comma is also the "
                "decimal mark, separate the columns with semicolons."
            )
        if row != header:
            for index, column in enumerate(cells):
                column.append(Cell(line, row[index] if index < len(row) else ""))
    names = header or [f"column {index + 1}" for index in range(width)]
    if len({name for name in names if name}) < sum(map(bool, names)):
        raise InputError(f"the header {names} has a name twice. Give each column its own.")
    used = [
        (name, column)
        for name, column in zip(names, cells, strict=True)
        # An unnamed first column of 0, 1, 2 is the row numbers that pandas and R add.
        if any(cell.text for cell in column) and (name or not column[-1].text.isdigit())
    ]
    return {name or "unnamed": column for name, column in used}


def _is_stray(row: list[str], model: list[str]) -> bool:
    """Whether a row at the table's edge is data with a mistake in it, not a header or a note."""
    return any(
        _is_date(cell) for cell, like in zip(row, model, strict=False) if _is_date(like)
    ) or (len(row) == len(model) and row[0][:1].isdigit() and any(map(_is_number, row)))


def _key(name: str) -> str:
    """A header without its units, case and spaces."""
    match = _UNITS.fullmatch(name)
    return re.sub(r"\W+", "_", (match[1] if match else name).strip().casefold())


def _is_date(text: str) -> bool:
    return _date(text, False) is not None


def _date(text: str, day_first: bool) -> datetime | None:
    """A date, a month, or a year with or without a fraction."""
    if len(text) > _LONGEST_DATE:
        return None
    date = None
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"(1[6-9]|2[0-3])\d\d([.,]\d+)?", text):
            year, fraction = divmod(float(text.replace(",", ".")), 1)
            # Twelfths, as monthly files count them; 2020.083 is a rounded start of February.
            month, part = divmod(min(12 * fraction + 0.007, 11.999), 1)
            first = datetime(int(year), int(month) + 1, 1)
            return first + timedelta(calendar.monthrange(first.year, first.month)[1] * part)
        if re.match(r"\d{4}-\d\d-\d\d|(1[6-9]|2[0-3])\d{6}$", text):
            with suppress(ValueError):
                date = datetime.fromisoformat(text)
        elif re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", text):
            date = datetime(int(text[:4]), int(text[4:]), 1)
        if date is None and not _is_number(text) and re.search(r"\d", text):
            # Excel's Jan-20 is a month, not the 20th.
            text = re.sub(r"^([A-Za-z]{3,9})-(\d\d)$", r"1 \1 \2", text)
            ordered = day_first and not re.match(r"\d{4}", text)
            date = parser.parse(text, default=datetime(1, 1, 1), dayfirst=ordered, ignoretz=True)
            if date.year > datetime.now().year and str(date.year) not in text:
                date = date.replace(year=date.year - 100)
    return None if date is None or date.year == 1 else date.replace(tzinfo=None)


def whole_date(text: str, day_first: bool) -> datetime | None:
    """The date, unless it can be read only with the day and the month the other way round."""
    date, numbers = _date(text, day_first), _THREE_NUMBERS.match(text)
    return None if date and numbers and date.day != int(numbers[1 if day_first else 2]) else date


def _dates(columns: dict[str, list[Cell]], day_first: bool | None) -> np.ndarray:
    """The dates, whose columns leave ``columns``."""
    keys = {_key(name): name for name in columns}
    if {"year", "month"} <= keys.keys() and not keys.keys() & {"date", "time"}:
        parts = [columns.pop(keys[key]) for key in ("year", "month", "day") if key in keys]
        cells = [
            Cell(row[0].line, "-".join(each.text for each in row))
            for row in zip(*parts, strict=True)
        ]
    else:

        def merit(name: str) -> tuple[bool, ...]:
            sample = [cell.text for cell in columns[name][:_SAMPLE_LINES]]
            dated = sum(map(_is_date, sample)) > len(sample) / 2
            return dated, not _is_number(sample[0]), bool(_TIME_WORD.search(_key(name)))

        cells = columns.pop(max(columns, key=merit))
    if day_first is None:
        day_first = is_day_first(cells)
    lines: dict[datetime, int] = {}
    for line, text in cells:
        if (date := whole_date(text, day_first)) is None:
            raise InputError(f"line {line}: cannot read the date {text!r}. Write it as 2020-01-31.")
        if lines.setdefault(date, line) != line:
            raise InputError(f"lines {lines[date]} and {line} are both for {text}. Keep one.")
    dates = np.array(list(lines), "datetime64[s]")
    if not re.search(r"\d{4}", cells[0].text) and len(set(np.diff(dates).astype(int) > 0)) > 1:
        raise InputError(
            f"line {cells[0].line}: the dates are out of order, so which part of "
            f"{cells[0].text} is the year is unclear. Write years with four digits."
        )
    return dates


def is_day_first(cells: list[Cell], counted: str = "line") -> bool:
    """Whether dates such as 01/02/2020 start with the day, if any of them shows it."""
    pairs = [
        (cell, int(match[1]), int(match[2]))
        for cell in cells
        if (match := _THREE_NUMBERS.match(cell.text))
    ]
    for _, first, second in pairs:
        if max(first, second) > 12:
            return first > 12
    if unclear := next((cell for cell, first, second in pairs if first != second), None):
        raise InputError(
            f"{counted} {unclear.line}: {unclear.text} could have the day or the month first. "
            "Add --day-first or --month-first (day_first= in Python)."
        )
    return False


def _choose_column(columns: dict[str, list[Cell]], wanted: str | None) -> str:
    names = [name for name, cells in columns.items() if any(_is_number(c.text) for c in cells)]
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


def _plain(text: str) -> str:
    """A number without typographic signs, or the spaces and apostrophes that group its digits."""
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", text.lower().replace("\u2212", "-"))


def _is_number(text: str) -> bool:
    plain = _plain(text)
    return bool(_NUMBER.fullmatch(plain)) and not re.fullmatch(r"\d+\.\d\d?\.\d+", plain)


def _is_value(text: str) -> bool:
    return text.lower() in MISSING or _is_number(text)


def _series(
    header: str, cells: list[Cell], dates: np.ndarray, decimal: str | None, separator: str
) -> xr.DataArray:
    cells = [Cell(line, _plain(text)) for line, text in cells]
    decimal = decimal or _decimal_mark(cells, separator)
    mark, group = re.escape(decimal), "," if decimal == "." else "."
    form = re.compile(rf"[-+]?(\d*|\d{{1,3}}([{group}]\d{{3}})+)({mark}\d*)?(e[-+]?\d+)?")
    values = np.full(len(cells), np.nan)
    for index, (line, text) in enumerate(cells):
        if text in MISSING:
            continue
        if not (_is_number(text) and form.fullmatch(text)):
            raise InputError(
                f"line {line}: {text!r} is not a number with the decimal mark {decimal!r}. "
                "Correct it, or leave the cell empty."
            )
        values[index] = float(text.replace(group, "").replace(decimal, "."))
    lowest = int(np.nan_to_num(values, nan=np.inf).argmin())
    if _FILL_VALUE.fullmatch(cells[lowest].text):
        raise InputError(
            f"line {cells[lowest].line}: {cells[lowest].text} looks like a mark for a missing "
            "value. Leave such cells empty."
        )
    match = _UNITS.fullmatch(header)
    name, attrs = (match[1], {"units": match[2]}) if match else (header, {})
    return xr.DataArray(values, {"time": dates}, name=name, attrs=attrs)


def _decimal_mark(cells: list[Cell], separator: str) -> str:
    """The last mark of the first number in which it cannot be grouping thousands."""
    marked = [cell for cell in cells if re.search("[.,]", cell.text)]
    for _, text in marked:
        if not re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", text):
            return re.findall("[.,]", text)[-1]
    if not marked:
        return "."
    line, text = marked[0]
    # Semicolons go with decimal commas, and 987 beside 1.234 suggests thousands.
    hundreds = any(re.fullmatch(r"[-+]?\d{3}", cell.text) for cell in cells)
    if "," in text and separator == ";" and not hundreds:
        return ","
    if "," in text or (hundreds and separator == ";"):
        raise InputError(
            f"line {line}: the mark in {text} could be for decimals or for thousands. "
            "Name the decimal mark: --decimal , or --decimal . (decimal= in Python)."
        )
    return "."
