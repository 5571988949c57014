"""Series in CSV files, as people and spreadsheets save them."""

import re
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from oceanfront_xr._io.csv import parse_table, read_text
from oceanfront_xr._io.series import as_series
from oceanfront_xr.errors import InputError, naming

__all__ = ["read_series"]

SUFFIXES = ".csv", ".tsv", ".txt"
_MOST_MEGABYTES = 20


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
    text = read_text(path, _MOST_MEGABYTES, "Give one series, or use NetCDF.")
    for word, number in (words or {}).items():
        text = re.sub(rf"(?i)\b{re.escape(word)}\b", str(number), text)
    with naming(path):
        return as_series(parse_table(text), column, day_first, decimal)
