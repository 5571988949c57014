"""Periods such as weeks: as users type them, and the days that each step of a composite holds.

A composite is dated as by ``resample``, at the start or the end of its period, so the nearest date
is often that of another period. The coordinates ``days_before`` and ``days_after`` settle it.
"""

import re
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.tseries.frequencies import to_offset

from oceanfront_xr._core.time import as_datetime64, as_days, find_time
from oceanfront_xr._core.typed_dates import at_time, parse_date
from oceanfront_xr.errors import InputError

_AROUND = "days_before", "days_after"
_SPELLINGS = {
    "D": "|DAYS?|DAILY",
    "W": "WEEKS?|WEEKLY",
    "MS": "M|MONTHS?|MONTHLY",
    "QS": "Q|QUARTERS?|QUARTERLY",
    "QS-DEC": "SEASONS?|SEASONAL",
    "YS": "Y|YEARS?|YEARLY|ANNUAL",
}


def read_period(period: Any) -> str:
    """A period of whole days, as pandas spells it.

    Examples
    --------
    >>> [read_period(each) for each in ("7 days", 7, "week", "ms", "M", "season")]
    ['7D', '7D', 'W', 'MS', 'MS', 'QS-DEC']
    """
    text = f"{period / timedelta(1):g}" if isinstance(period, timedelta) else str(period)
    match = re.fullmatch(r"([1-9]\d{0,3})? *([A-Z-]*)", text.strip().upper())
    if match and match[0] and isinstance(period, str | Integral | timedelta):
        unit = next((u for u, words in _SPELLINGS.items() if re.fullmatch(words, match[2])), None)
        text = (match[1] or "") + (unit or match[2])
        if re.fullmatch(r"\d*(D|W|S?M[SE]|[QY][SE])(-[A-Z]{3})?", text):
            try:
                to_offset(text)
                return text
            except ValueError:
                pass
    raise InputError(
        f"period is {period!r}, which is not understood. Give one such as '7D' for seven days, "
        "'W' for weeks or 'MS' for months."
    )


def period_coordinates(dates: np.ndarray, period: str, dim: Any) -> dict[str, xr.Variable]:
    """``days_before`` and ``days_after``, for the dates that ``resample`` gave the periods."""
    ends_with_date = pd.Grouper(freq=period).label == "right"  # type: ignore[attr-defined]
    own = xr.DataArray(dates, dims="time")
    neighbours = own.to_index().shift(-1 if ends_with_date else 1, period)
    days = [as_days(as_datetime64(each)) for each in (own, own.copy(data=np.asarray(neighbours)))]
    more = (abs(days[1] - days[0]) - 1).clip(min=0).astype(np.int32)
    counts = (more, 0 * more) if ends_with_date else (0 * more, more)
    return {
        name: xr.Variable(dim, count, {"long_name": f"the period's {words} its date", "units": "1"})
        for name, count, words in zip(_AROUND, counts, ("days before", "days after"), strict=True)
    }


def days_around(data: xr.DataArray | xr.Dataset) -> np.ndarray | None:
    """The days before and after its date that each step stands for, as two rows, if known."""
    if not all(name in data.coords for name in _AROUND):
        return None
    return np.stack([np.atleast_1d(data[name].values) for name in _AROUND])


def at_their_period(dates: np.ndarray, steps: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Each date moved to that of the step whose period holds it, if one does. Steps are sorted."""
    firsts, lasts = as_days(steps) + around * [[-1], [1]]
    days = as_days(dates)
    step = firsts.searchsorted(days, "right") - 1
    return np.where((step >= 0) & (days <= lasts[step]), steps[step], dates)


def at_period(data: Any, time: Any) -> Any:
    """``at_time``, where any day of a composite's period selects it."""
    around, dates = days_around(data), find_time(data)
    if around is not None and dates is not None and not isinstance(time, Integral | None):
        year, *parts = parse_date(time, "The time")
        if len(parts) >= 2:
            month = np.datetime64(12 * (year - 1970) + parts[0] - 1, "M")
            day = as_days(np.array(month)) + parts[1] - 1
            ahead = day - as_days(as_datetime64(dates if dates.ndim else dates.expand_dims("step")))
            if (holds := (-around[0] <= ahead) & (ahead <= around[1])).any():
                time = int(holds.argmax())
    return at_time(data, time)


def period_means(field: xr.DataArray, fronts: xr.Dataset) -> xr.DataArray:
    """For a composite, the field's mean in each period. With other fronts, the field as it is."""
    around, time, periods = days_around(fronts), find_time(field), find_time(fronts)
    if around is None or time is None or periods is None or not time.ndim:
        return field
    periods = periods if periods.ndim else periods.expand_dims("step")
    stamps = as_datetime64(periods)
    moved = at_their_period(as_datetime64(time), stamps, around)
    members = [np.flatnonzero(moved == stamp) for stamp in stamps]
    if not all(map(len, members)):
        return field
    (dim,) = time.dims
    means = xr.Variable.concat(
        [field.variable.isel({dim: own}).mean([dim]) for own in members], dim
    )
    frame = field.isel({dim: [own[0] for own in members]})
    frame = frame.copy(data=means.transpose(*field.dims).data)
    return frame.assign_coords({time.name: (dim, periods.values)})
