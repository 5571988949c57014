"""Choose one scene by the date that a user typed."""

import re
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.grid import elapsed_days, find_time
from oceanfront_xr.grid.time import day_numbers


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
    if time is None:
        return int(np.argmax(elapsed_days(dates)))
    if re.match(r"\s*\d\d?[-/. ]+\d", str(time)):
        raise InputError(f"{time} could have the day or the month first. Write it as 2020-01-31.")
    order = np.argsort(dates.values)
    steps = xr.DataArray(order, {"time": dates.values[order]})
    first, last = (str(date)[:10] for date in steps.time.values[[0, -1]])
    choices = f"Choose one of the {dates.size} from {first} to {last}."
    try:
        if isinstance(time, int | np.integer):
            return range(dates.size)[time]
        time = time.values[()] if isinstance(time, xr.DataArray) else time
        is_exact = not isinstance(time, str) and time in steps.indexes["time"]
        found = steps.sel(time=time if isinstance(time, str) or is_exact else str(time)[:10])
        index = int(found.values.flat[0])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"There is no scene at {time!r}. {choices}") from error
    if len(np.unique(day_numbers(found.time))) > 1:
        raise InputError(f"There are {found.size} scenes in {time}. {choices}")
    return index
