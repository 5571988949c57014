"""Time: the axis of the data in any calendar, its usual step, and dates as numbers."""

import datetime
from collections.abc import Hashable
from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd
import xarray as xr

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
