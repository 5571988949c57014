"""Daily trend labels: Algorithm 1 of the 3D U-Net paper."""

import numba
import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.grid import elapsed_days, find_time, require_time
from oceanfront_xr.metadata import history
from oceanfront_xr.scale import TAU


def trend_labels(series: xr.DataArray, min_run: int = 2, tau: float | None = None) -> xr.DataArray:
    """Label each time step as strengthening (1), weakening (-1) or unresolved (0).

    Changes of one sign on ``min_run`` steps in a row take that sign. A lone change keeps its sign
    if it is at least ``tau``, and otherwise joins the runs on both sides if they agree. No change
    is taken across a NaN or an absent step, and the first step is 0. Under clouds, two steps are
    compared on the cells that both saw.

    Parameters
    ----------
    series
        The result of ``intensity``, or any series, with any other dimensions.
    min_run
        The shortest run that counts as a trend.
    tau
        In the series' units. By default 0.5 K/(100 km) at 0.05 degree, following the grid.

    Returns
    -------
    DataArray
        int8. The coordinate ``no_data`` marks steps without a value, and ``provisional`` the last
        labels, which later steps may still change.

    Examples
    --------
    >>> series = xr.DataArray([5.0, 5.1, 5.3, 5.2, 5.4, 5.5, 4.0], dims="time")
    >>> series.front.trend_labels().values.tolist()
    [0, 1, 1, 1, 1, 1, -1]
    """
    if not isinstance(series, xr.DataArray):
        raise InputError(
            "trend_labels() takes a series: fronts.front.intensity().front.trend_labels()."
        )
    tau = float(series.attrs.get("default_tau", TAU) if tau is None else tau)
    if min_run != int(min_run) or min_run < 1 or not tau >= 0:
        raise InputError(
            f"min_run must be a whole number from 1 and tau 0 or more, not {min_run} and {tau}."
        )
    dim, order, follows = _time_steps(series)
    cloud_effect = series.coords.variables.get(
        "cloud_effect", xr.Variable(dim, np.zeros(len(order)))
    )
    labels, provisional = xr.apply_ufunc(
        _label_block,
        series.variable,
        cloud_effect,
        kwargs={"order": order, "follows": follows, "min_run": int(min_run), "tau": tau},
        input_core_dims=[[dim], [dim]],
        output_core_dims=[[dim], [dim]],
        dask="parallelized",
        output_dtypes=[np.int8, bool],
        dask_gufunc_kwargs={"allow_rechunk": True},
        keep_attrs=False,
    )
    no_data = ~np.isfinite(series.variable)
    no_data.attrs = {"long_name": "the series has no value"}
    provisional.attrs = {"long_name": "later values may change the label"}
    attrs = {
        "long_name": "trend label",
        "flag_values": np.array([-1, 0, 1], np.int8),
        "flag_meanings": "weakening unresolved strengthening",
        "min_run": int(min_run),
        "tau": tau,
        "history": history(series, "trend_labels", min_run=min_run, tau=tau),
    }
    result = xr.DataArray(labels.transpose(*series.dims), series.coords, name="trend", attrs=attrs)
    return result.assign_coords(no_data=no_data, provisional=provisional.transpose(*series.dims))


def _time_steps(series: xr.DataArray) -> tuple[str, np.ndarray, np.ndarray]:
    """The time dimension, its order, and which steps in that order directly follow another."""
    time = find_time(series)
    if (time is None or time.ndim == 0) and ("time" in series.dims or series.ndim == 1):
        dim = "time" if "time" in series.dims else str(series.dims[0])
        numbered = series[dim].dtype.kind in "iuf"
        days = series[dim].values if numbered else np.arange(series.sizes[dim])
    else:
        time = require_time(series, "trend_labels()")
        dim, days = str(time.dims[0]), elapsed_days(time) if time.size else np.empty(0)
    order = np.argsort(days)
    gaps = np.diff(days[order])
    if (gaps == 0).any():
        raise InputError(
            f"{dim!r} holds a time more than once. Keep one: series.drop_duplicates({dim!r})."
        )
    if gaps.size == 0:
        return dim, order, gaps.astype(bool)
    usual = np.quantile(gaps, 0.25, method="lower")
    if (np.abs(gaps - 1) < 0.25).any():
        usual = min(usual, 1)
    # Months differ in length and time stamps wander, but a step that is absent doubles the gap.
    return dim, order, gaps < 1.75 * usual


def _label_block(
    values: np.ndarray,
    cloud_effect: np.ndarray,
    order: np.ndarray,
    follows: np.ndarray,
    min_run: int,
    tau: float,
) -> tuple[np.ndarray, np.ndarray]:
    values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)[..., order]
    effect = cloud_effect[..., order][..., 1:]
    changes = np.full(values.shape, np.nan)
    steps = np.diff(values) - effect
    # Taking the clouds' part out again leaves rounding errors, whose signs would count.
    changes[..., 1:] = np.where(follows, np.where(effect == 0, steps, steps.round(12)), np.nan)
    labels, provisional = np.zeros(values.shape, np.int8), np.zeros(values.shape, bool)
    if values.size:
        as_rows = (array.reshape(-1, len(order)) for array in (changes, labels, provisional))
        _label_rows(*as_rows, min(min_run, len(order) + 1), tau)
    back = np.argsort(order)
    return labels[..., back], provisional[..., back]


@numba.njit(cache=True, nogil=True)
def _label_rows(
    changes: np.ndarray, labels: np.ndarray, provisional: np.ndarray, min_run: int, tau: float
) -> None:
    count = changes.shape[1]
    for row in range(len(changes)):
        labels[row] = algorithm_one(changes[row], min_run, tau)
        # The past sees of the future only its first sign and whether that run gets confirmed.
        for sign in (-1.0, 1.0):
            for length in (1, min_run):
                longer = np.concatenate((changes[row], np.full(length, sign)))
                provisional[row] |= algorithm_one(longer, min_run, tau)[:count] != labels[row]


@numba.njit(cache=True, nogil=True)
def algorithm_one(changes: np.ndarray, min_run: int, tau: float) -> np.ndarray:
    """Labels from the changes since the step before. A NaN equals nothing, so it ends a run."""
    count = len(changes)
    signs = np.sign(changes)
    labels = np.zeros(count, np.int8)
    alone = np.zeros(count, np.bool_)
    start = 0
    while start < count:
        stop = start + 1
        while stop < count and signs[stop] == signs[start]:
            stop += 1
        if not np.isnan(signs[start]):
            alone[start] = stop - start == 1
            if stop - start >= min_run:
                labels[start:stop] = signs[start]
        start = stop
    for day in np.flatnonzero(alone):
        if abs(changes[day]) >= tau:
            labels[day] = signs[day]
        elif 0 < day < count - 1:
            sides_agree = signs[day - 1] == signs[day + 1] and signs[day - 1] != 0
            if sides_agree and labels[day - 1] != 0 and labels[day + 1] != 0:
                labels[day] = labels[day - 1]
    return labels
