"""Numbers and names in the cells of a table, as people and spreadsheets write them."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from oceanfront_xr.errors import InputError

# The name of an index that holds the line numbers of a file.
LINE = "line"
# No number, date or position is longer, and longer text would only slow the patterns down.
LONGEST_CELL = 60
_DASHES = "-", "--", "\u2013", "\u2014"
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "missing", *_DASHES}
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?")
_PERHAPS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_FILL_VALUE = re.compile(r"-99{2,}([.,][09]*)?")
# The words of a column's name: those that tell its role, and those that only suggest it.
_ROLE_WORDS = {
    "longitude": (r"lon|long|lng|longitude|longitud", r"x"),
    "latitude": (r"lat|latitude|latitud", r"y"),
    "time": (r"date|datetime|timestamp|datum|fecha", r"time|day|utc|gmt"),
}
_PLAIN_WORDS = {"deg", "degree", "degrees", "decimal", "dd", "utc", "gmt"}
SIDES = {"longitude": ("e", "w", "east", "west"), "latitude": ("n", "s", "north", "south")}


def each_distinct(column: pd.Series, read: Callable[[Any], Any], dtype: Any) -> np.ndarray:
    """``read`` of every cell, called once for each different one."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([read(cell) for cell in distinct], dtype)[codes]


def texts_of(column: pd.Series) -> pd.Series:
    """The cells in lower case, and empty where they say that there is no value."""

    def text_of(cell: Any) -> str:
        text = "" if pd.isna(cell) else str(cell).strip().lower()
        return "" if text in MISSING else text[:LONGEST_CELL]

    return pd.Series(each_distinct(column, text_of, object), column.index, object, column.name)


def place(column: pd.Series, position: int) -> str:
    """Where a cell is, for a message."""
    return f"line {column.index[position]}" if column.index.name == LINE else f"row {position + 1}"


def words_of(name: Hashable) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def columns_for(columns: Iterable[Any], role: str, given: Hashable | None = None) -> list[Any]:
    """The columns whose names fit "longitude", "latitude" or "time" best, or are ``given``."""
    if given is not None:
        exact = [name for name in columns if name == given]
        return exact or [name for name in columns if str(name).casefold() == str(given).casefold()]
    ranked: dict[tuple[int, bool], list[Any]] = {}
    for name in columns:
        words = words_of(name)
        for rank, pattern in enumerate(_ROLE_WORDS[role]):
            others = [word for word in words if not re.fullmatch(pattern, word)]
            is_plain = set(others) <= {*_PLAIN_WORDS, *SIDES.get(role, ("time",))}
            if len(others) < len(words) and (is_plain or rank == 0 or role == "time"):
                ranked.setdefault((rank, not is_plain), []).append(name)
    return ranked[min(ranked)] if ranked else []


def column_for(columns: Iterable[Any], role: str, given: Hashable | None) -> Any:
    """The only one of ``columns_for``, or an error."""
    found = columns_for(columns, role, given)
    if len(found) == 1:
        return found[0]
    problem = f"The {role} could be any of {found}"
    if not found:
        wanted = repr(given) if given else f"the {role}"
        problem = f"None of the columns {list(columns)} is {wanted}"
    raise InputError(f"{problem}. Name its column with --{role} ({role}= in Python).")


def is_number(text: str) -> bool:
    plain = _plain(text)
    return bool(_NUMBER.fullmatch(plain)) and not re.fullmatch(r"\d+\.\d\d?\.\d+", plain)


def read_numbers(column: pd.Series, decimal: str | None, separator: str) -> np.ndarray:
    """A column of numbers, NaN where one is missing. Any other cell is an error."""
    texts = texts_of(column).map(_plain)
    decimal = decimal or decimal_mark(texts, separator)
    mark, group = re.escape(decimal), "," if decimal == "." else "."
    form = re.compile(rf"[-+]?(\d*|\d{{1,3}}([{group}]\d{{3}})+)({mark}\d*)?(e[-+]?\d+)?")
    values = np.full(len(texts), np.nan)
    for position, text in enumerate(texts):
        if is_number(text) and form.fullmatch(text):
            values[position] = float(text.replace(group, "").replace(decimal, "."))
        elif text:
            raise InputError(
                f"{place(texts, position)}: {text!r} is not a number with the decimal mark "
                f"{decimal!r}. Correct it, or leave the cell empty."
            )
    lowest = int(np.nan_to_num(values, nan=np.inf).argmin())
    if _FILL_VALUE.fullmatch(texts.iloc[lowest]):
        raise InputError(
            f"{place(texts, lowest)}: {texts.iloc[lowest]} looks like a mark for a missing "
            "value. Leave such cells empty."
        )
    return values


def decimal_mark(texts: pd.Series, separator: str, *, may_group: bool = True) -> str:
    """The last mark of the first number in which it cannot be grouping thousands."""
    unclear = None
    for position, text in enumerate(texts):
        if marks := re.findall("[.,]", text):
            if not (may_group and _PERHAPS_THOUSANDS.fullmatch(text)):
                return marks[-1]
            unclear = position if unclear is None else unclear
    if unclear is None:
        return "."
    text = texts.iloc[unclear]
    # Semicolons go with decimal commas, and 987 beside 1.234 suggests thousands.
    has_hundreds = texts.str.fullmatch(r"[-+]?\d{3}").any()
    if "," in text and separator == ";" and not has_hundreds:
        return ","
    if "," in text or (has_hundreds and separator == ";"):
        raise InputError(
            f"{place(texts, unclear)}: the mark in {text} could be for decimals or for thousands. "
            "Name the decimal mark: --decimal , or --decimal . (decimal= in Python)."
        )
    return "."


def _plain(text: str) -> str:
    """A number without typographic signs, or the spaces and apostrophes that group its digits."""
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", text.lower().replace("\u2212", "-"))
