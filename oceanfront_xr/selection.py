"""Choose one scene by the date that a user typed."""

from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.grid import elapsed_days, find_time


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
    if time is None:
        return int(np.argmax(elapsed_days(dates)))
    order = np.argsort(dates.values)
    steps = xr.DataArray(order, {"time": dates.values[order]})
    try:
        if isinstance(time, int | np.integer):
            return range(dates.size)[time]
        return int(steps.sel(time=time if isinstance(time, str) else str(time)[:10]).values.flat[0])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        first, last = (str(date)[:10] for date in steps.time.values[[0, -1]])
        raise InputError(
            f"There is no scene at {time!r}. Choose one of the {dates.size} from {first} to {last}."
        ) from error
