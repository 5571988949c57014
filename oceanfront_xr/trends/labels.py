"""Daily trend labels: Algorithm 1 of the 3D U-Net paper."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.metadata import history
from oceanfront_xr._core.scale import TAU
from oceanfront_xr._core.time import Steps, time_steps
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.intensity_sums import CLOUD_STEPS
from oceanfront_xr.errors import InputError


def trend_labels(
    series: xr.DataArray, min_run: int = 2, tau: float | None = None, *, tie_break: bool = False
) -> xr.DataArray:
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
    tie_break
        Also label the steps that the rule leaves open, as the paper does by eye: with the fewest
        turning points, placed at the series' extrema. The coordinate ``tie_broken`` marks them.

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
    labels, provisional, broken = _along_time(
        _label_block,
        series,
        time_steps(series, "trend_labels()"),
        [np.int8, bool, bool],
        min_run=int(min_run),
        tau=tau,
        tie_break=tie_break,
    )
    no_data = ~xr.ufuncs.isfinite(series.variable)
    no_data.attrs = {"long_name": "the series has no value"}
    provisional.attrs = {"long_name": "later values may change the label"}
    attrs = {
        "long_name": "trend label",
        "flag_values": np.array([-1, 0, 1], np.int8),
        "flag_meanings": "weakening unresolved strengthening",
        "min_run": int(min_run),
        "tau": tau,
        "history": history(series, "trend_labels", min_run=min_run, tau=tau, tie_break=tie_break),
    }
    result = xr.DataArray(labels, series.coords, name="trend", attrs=attrs)
    if tie_break:
        broken.attrs = {"long_name": "the label comes from the tie-break"}
        result = result.assign_coords(tie_broken=broken)
    return result.assign_coords(no_data=no_data, provisional=provisional)


def daily_changes(series: xr.DataArray, steps: Steps) -> xr.Variable:
    """The change since the step before, less the clouds' part; NaN where none can be taken."""
    return _along_time(_changes_block, series, steps, [np.float64])[0]


def _along_time(
    function: Callable[..., Any],
    series: xr.DataArray,
    steps: Steps,
    dtypes: list[type],
    **options: Any,
) -> list[xr.Variable]:
    """Apply a function of values and cloud effects, which sees them in order of time."""
    no_clouds = xr.Variable(steps.dim, np.zeros(len(steps.order)))
    arrays = series.variable, series.coords.variables.get("cloud_effect", no_clouds)
    results = xr.apply_ufunc(
        function,
        *map(steps.sort, arrays),
        kwargs={"follows": steps.follows(), **options},
        input_core_dims=[[steps.dim]] * 2,
        output_core_dims=[[steps.dim]] * len(dtypes),
        dask="parallelized",
        output_dtypes=dtypes,
        dask_gufunc_kwargs={"allow_rechunk": True},
        keep_attrs=False,
    )
    back = steps._replace(order=np.argsort(steps.order))
    return [
        back.sort(each).transpose(*series.dims) for each in (results if dtypes[1:] else [results])
    ]


def _changes_block(values: np.ndarray, cloud_effect: np.ndarray, follows: np.ndarray) -> np.ndarray:
    values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
    effect = cloud_effect[..., 1:]
    changes = np.full(values.shape, np.nan)
    steps = np.diff(values) - effect
    # Taking the clouds' part out again leaves rounding errors, whose signs would count.
    changes[..., 1:] = np.where(follows, np.where(effect == 0, steps, steps.round(12)), np.nan)
    return changes


def _label_block(
    values: np.ndarray,
    cloud_effect: np.ndarray,
    follows: np.ndarray,
    min_run: int,
    tau: float,
    tie_break: bool,
) -> tuple[np.ndarray, ...]:
    changes = _changes_block(values, cloud_effect, follows)
    count = values.shape[-1]
    labels = np.zeros(values.shape, np.int8)
    provisional, broken = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    if values.size:
        # Later steps may yet show what clouds hide in the last few, and so revise their changes.
        in_doubt = np.broadcast_to(cloud_effect != 0, values.shape)[..., -CLOUD_STEPS:]
        settled = count - np.logical_or.accumulate(in_doubt, axis=-1).sum(axis=-1).reshape(-1)
        rows = [array.reshape(-1, count) for array in (changes, labels, provisional, broken)]
        _label_rows(rows[0], rows[1], rows[2], settled, min(min_run, count + 1), tau)
        if tie_break:
            _break_ties(*rows)
    return labels, provisional, broken


@kernel
def _label_rows(
    changes: np.ndarray,
    labels: np.ndarray,
    provisional: np.ndarray,
    settled: np.ndarray,
    min_run: int,
    tau: float,
) -> None:
    for row in range(len(changes)):
        labels[row] = algorithm_one(changes[row], min_run, tau)
        count = settled[row]
        provisional[row, count:] = True
        # The past sees of the future only its first sign and whether that run gets confirmed.
        for change in (-np.inf, np.inf):
            for length in (1, min_run):
                longer = np.concatenate((changes[row, :count], np.full(length, change)))
                other = algorithm_one(longer, min_run, tau)
                provisional[row, :count] |= other[:count] != labels[row, :count]


@kernel
def _break_ties(
    changes: np.ndarray, labels: np.ndarray, provisional: np.ndarray, broken: np.ndarray
) -> None:
    """Fill each unresolved stretch with the fewest turning points: none, or one at its extremum."""
    count = changes.shape[1]
    for row in range(len(changes)):
        change, label, start = changes[row], labels[row], 1
        while start < count:
            stop = start
            while stop < count and label[stop] == 0 and not np.isnan(change[stop]):
                stop += 1
            before, after = label[start - 1], label[stop] if stop < count else 0
            if stop > start:
                level = np.concatenate((np.zeros(1), np.cumsum(change[start:stop])))
                if before and after:
                    turn = start + np.argmax(before * level)
                    label[start:turn], label[turn:stop] = before, after
                else:
                    label[start:stop] = before + after if before or after else np.sign(level[-1])
                broken[row, start:stop] = label[start:stop] != 0
                if stop == count or provisional[row, start - 1 : stop + 1].any():
                    provisional[row, start:stop] = True
            start = stop + 1


@kernel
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
