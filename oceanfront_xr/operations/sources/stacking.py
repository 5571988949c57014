"""Read many small files of one day each as one Dataset.

xarray takes ten times as long to open and decode such a file as the NetCDF library takes to read
it, so files that are alike but for their values are stacked first and decoded once.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr

from oceanfront_xr._io.datasets import is_cut_short
from oceanfront_xr.operations.sources.cutting import LATEST_STAMP

_LARGEST_FILE = 2**23
_LARGEST_STACK = 2**23
_USUAL_CALENDARS = "standard", "gregorian", "proleptic_gregorian"


class RawFile(NamedTuple):
    """A file's variables as stored, without the time. ``layout`` is all but the daily values."""

    stamp: int
    variables: dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, Any]]]
    layout: dict[str, Any]


def daily_stamp(path: str) -> int | None:
    """The time of a plain file of one step, in seconds since 1970; None for any other file."""
    try:
        with netCDF4.Dataset(path) as file:
            return _stamp(file)
    except Exception:
        return None


def read_raw(path: str) -> RawFile | None:
    """A small, plain file of one step. Any other, or a damaged one, is left to the full reader."""
    try:
        with netCDF4.Dataset(path) as file:
            stamp = _stamp(file)
            stored = {name: each for name, each in file.variables.items() if name != "time"}
            sizes = [each.size * each.dtype.itemsize for each in stored.values()]
            if stamp is None or sum(sizes) > _LARGEST_FILE or is_cut_short(Path(path), sizes):
                return None
            variables = {
                name: (each.dimensions, np.asarray(each[...]), each.__dict__)
                for name, each in stored.items()
            }
    except Exception:
        return None
    if not any(dims[:1] == ("time",) and len(dims) > 2 for dims, _, _ in variables.values()):
        return None
    # Dicts, because Copernicus Marine writes each file's attributes in another order.
    layout = {
        name: (dims, values.shape, values.dtype, _comparable(attrs))
        + (() if dims[:1] == ("time",) else (values.tobytes(),))
        for name, (dims, values, attrs) in variables.items()
    }
    return RawFile(stamp, variables, layout)


def alike(
    items: Iterable[tuple[Any, RawFile | None]],
) -> Iterator[list[tuple[Any, RawFile | None]]]:
    """Consecutive items whose files can be stacked; one without a RawFile stands alone."""
    group: list[tuple[Any, RawFile | None]] = []
    for item in items:
        if group and not _fits(item[1], group[0][1], len(group)):
            yield group
            group = []
        group.append(item)
    if group:
        yield group


def _fits(raw: RawFile | None, first: RawFile | None, count: int) -> bool:
    if raw is None or first is None or raw.layout != first.layout:
        return False
    return count * sum(values.nbytes for _, values, _ in raw.variables.values()) < _LARGEST_STACK


def stacked(raws: list[RawFile]) -> xr.Dataset:
    """The files as ``open_file`` would give them, one after another."""
    variables = {}
    for name, (dims, values, attrs) in raws[0].variables.items():
        if dims[:1] == ("time",) and raws[1:]:
            values = np.concatenate([raw.variables[name][1] for raw in raws])
        variables[name] = xr.Variable(dims, values, attrs, {"dtype": values.dtype})
    dataset = xr.decode_cf(xr.Dataset(variables), decode_times=False, decode_timedelta=False)
    return dataset.assign_coords(time=np.array([raw.stamp for raw in raws], "datetime64[s]"))


def _stamp(file: netCDF4.Dataset) -> int | None:
    file.set_auto_maskandscale(False)
    file.set_auto_chartostring(False)
    time = file.variables["time"]
    attrs = time.__dict__
    calendar = attrs.get("calendar", "standard").lower()
    is_plain = time.dimensions == ("time",) and time.size == 1 and calendar in _USUAL_CALENDARS
    if not is_plain or {"scale_factor", "add_offset"} & attrs.keys():
        return None
    value = time[0].item()
    if value == attrs.get("_FillValue") or attrs.get("standard_name", "time") != "time":
        return None
    zero, seconds = _clock(attrs["units"], calendar)
    stamp = zero + round(value * seconds)
    return stamp if abs(stamp) < LATEST_STAMP else None


@lru_cache(maxsize=2**14)  # Many providers count from each file's own day.
def _clock(units: str, calendar: str) -> tuple[int, float]:
    """Where a time axis has its zero, and the seconds in one of its units."""
    zero, one = np.asarray(netCDF4.num2date([0, 1], units, calendar), object)
    seconds = netCDF4.date2num(zero, "seconds since 1970-01-01", calendar)
    return int(seconds), (one - zero).total_seconds()


def _comparable(attrs: dict[str, Any]) -> dict[str, Any]:
    """Attributes that compare equal if they are, NaN included, less those that vary by day."""
    return {
        key: value if isinstance(value, str) else np.asarray(value).tobytes()
        for key, value in attrs.items()
        if key not in ("actual_range", "history", "time_coverage_start", "time_coverage_end")
    }
