"""How often fronts are in each cell, how strong, and for how long."""

from itertools import pairwise
from typing import Any, Literal

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import even_parts, run_on_threads
from oceanfront_xr._core.time import checked_time, elapsed_days
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.scenes import Scenes, scenes_of

Period = Literal["month", "season", "year"]
_SEASONS = np.array(["DJF", "MAM", "JJA", "SON"])
_CELLS_PER_BAND = 2**14
SPELL_GAP = 7


def frequency(fronts: xr.Dataset, by: Period | None = None, *, min_days: int = 1) -> xr.DataArray:
    """The share of its observed days on which each cell held a front.

    Parameters
    ----------
    fronts
        The result of ``detect``, or any Dataset with a ``front_mask`` and a ``gradient``.
    by
        ``"month"`` (1 to 12), ``"season"`` (DJF, MAM, JJA, SON) or ``"year"`` adds that dimension.
    min_days
        A cell that was observed on fewer days is NaN.

    Returns
    -------
    DataArray
        From 0 to 1. Its coordinates are ``observed_days`` and ``mean_strength``, the mean gradient
        on the days with a front (NaN without any). Every time step counts as one day.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> fronts = simulate_coastal_sea(days=60, every=10).front.detect()
    >>> fronts.front.frequency("month").dims
    ('month', 'lat', 'lon')
    """
    if not min_days >= 1:
        raise InputError(f"min_days must be 1 or more, not {min_days}.")
    scenes = scenes_of(fronts, "frequency()")
    gradient, mask = scenes.layers()
    names, groups = periods(scenes, by)
    sums = [_sums(gradient, mask, groups == group) for group in range(len(names))]
    observed, present, strength = (np.stack([each[part] for each in sums]) for part in range(3))
    enough = observed >= min_days
    maps = {
        "frequency": (present / np.where(enough, observed, np.nan)).astype(np.float32),
        "mean_strength": (strength / np.where(enough & (present > 0), present, np.nan)).astype(
            np.float32
        ),
        "observed_days": observed.astype(np.int32),
    }
    share, mean, days = (
        scenes.on_map(values, (by,)) if by else scenes.on_map(values[0], ())
        for values in maps.values()
    )
    units = scenes.field.quantity.gradient_units
    mean.attrs = {"long_name": "mean gradient when a front is present", "units": units}
    days.attrs = {"long_name": "number of observed days", "units": "1"}
    attrs = {"long_name": "front frequency", "units": "1"}
    if scenes.time is not None:
        first, last = (str(date)[:10] for date in scenes.time.values[[0, -1]])
        attrs |= {"time_coverage_start": first, "time_coverage_end": last}
    result = scenes.described(share, "frequency", attrs, by=by, min_days=min_days)
    result = result.assign_coords(mean_strength=mean, observed_days=days)
    return result.assign_coords({by: names}) if by else result


def persistence(fronts: xr.Dataset, *, max_gap: float = SPELL_GAP) -> xr.DataArray:
    """For each cell and day, the number of observed days in a row that it has held a front.

    A day on which the cell is unobserved neither counts nor ends the spell. Spells start with
    the record, so the first days read low. ``.max("time")`` maps the longest stay.

    Parameters
    ----------
    fronts
        The result of ``detect``, with dates.
    max_gap
        A spell ends if the cell goes unobserved for more than this many days.

    Returns
    -------
    DataArray
        float32, in order of time: 0 without a front, NaN where unobserved. Every time step counts
        as one day.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> float(simulate_coastal_sea(days=5).front.detect().front.persistence().max())
    5.0
    """
    scenes = scenes_of(fronts, "persistence()")
    gradient, mask = scenes.layers()
    days = _spell_days(gradient, mask, scenes.dates("persistence()"), max_gap)
    attrs = {"long_name": "observed days in a row with a front", "units": "1"}
    result = scenes.on_map(days, scenes.dims[:1])
    return scenes.described(result, "persistence", attrs, max_gap=max_gap)


def periods(scenes: Scenes, by: Period | None) -> tuple[np.ndarray, np.ndarray]:
    """The names of the periods in the record, and the period of each step."""
    if by is None:
        return np.zeros(1), np.zeros(scenes.field.values.sizes.get(scenes.dim, 1), int)
    if by not in ("month", "season", "year"):
        raise InputError(f"by is 'month', 'season', 'year' or None, not {by!r}.")
    time = checked_time(scenes.time, scenes.field.values, f"Frequency by {by}")
    numbers = (time.dt.year if by == "year" else time.dt.month).values
    names, groups = np.unique(numbers % 12 // 3 if by == "season" else numbers, return_inverse=True)
    return _SEASONS[names] if by == "season" else names, groups


def longest_gap(days: np.ndarray, max_gap: float) -> float:
    """The most days between two sightings of one spell."""
    if not max_gap >= 0:
        raise InputError(f"max_gap is a number of days, 0 or more, not {max_gap}.")
    return float(max_gap + 1.5 * (np.median(np.diff(days)) if len(days) > 1 else 1))


def _spell_days(gradient: Any, mask: Any, time: xr.DataArray, max_gap: float) -> Any:
    days = elapsed_days(time)
    longest = longest_gap(days, max_gap)
    if not isinstance(gradient, da.Array):
        return spells(gradient, mask, np.zeros((2, *gradient.shape[1:])), days, longest)[0]
    # Each chunk of time hands the next the spells that are still running.
    state: Any = da.zeros((2, *gradient.shape[1:]), chunks=(2, *gradient.chunks[1:]))
    parts = []
    for block, (start, stop) in enumerate(pairwise(np.cumsum((0, *gradient.chunks[0])))):
        pair = da.blockwise(
            spells,
            "tyx",
            *(gradient.blocks[block], "tyx", mask.blocks[block], "tyx", state, "syx"),
            days=days[start:stop],
            longest=longest,
            concatenate=True,
            meta=np.empty((0, 0, 0)),
        )
        parts.append(pair.map_blocks(_pick, 0, meta=np.empty((0, 0, 0), np.float32)))
        state = pair.map_blocks(_pick, 1, chunks=state.chunks, meta=np.empty((0, 0, 0)))
    return da.concatenate(parts)


def _pick(pair: tuple[np.ndarray, np.ndarray], which: int) -> np.ndarray:
    return pair[which]


def _sums(gradient: Any, mask: Any, chosen: np.ndarray) -> Any:
    """Over the chosen steps: the observed days, the days with a front, and its gradient."""
    if not isinstance(gradient, da.Array):
        sums = np.zeros((3, *gradient.shape[1:]))
        steps = np.flatnonzero(chosen)
        bands = even_parts(range(gradient.shape[1]), _CELLS_PER_BAND // gradient.shape[2])
        run_on_threads(lambda rows: _add(gradient, mask, steps, rows.start, rows.stop, sums), bands)
        return sums
    edges = np.cumsum((0, *gradient.chunks[0]))
    blocks = np.flatnonzero(np.add.reduceat(chosen, edges[:-1]))
    cubes = [cube.blocks[blocks] for cube in (gradient, mask)]
    chosen = np.concatenate([chosen[edges[block] : edges[block + 1]] for block in blocks])
    partial = da.blockwise(
        block_sums,
        "tsyx",
        *(cubes[0], "tyx", cubes[1], "tyx", da.from_array(chosen, cubes[0].chunks[:1]), "t"),
        new_axes={"s": 3},
        adjust_chunks={"t": 1},
        meta=np.empty((0,) * 4),
    )
    return partial.sum(axis=0, split_every=4)


def block_sums(gradient: np.ndarray, mask: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """``_sums`` of one block, on one thread."""
    sums = np.zeros((1, 3, *gradient.shape[1:]))
    _add(gradient, mask, np.flatnonzero(chosen), 0, gradient.shape[1], sums[0])
    return sums


@kernel
def _add(
    gradient: np.ndarray, mask: np.ndarray, steps: np.ndarray, top: int, end: int, sums: np.ndarray
) -> None:
    for step in steps:
        for i in range(top, end):
            values, marked = gradient[step, i], mask[step, i]
            observed, present, strength = sums[0, i], sums[1, i], sums[2, i]
            for j in range(len(values)):
                seen = abs(values[j]) < np.inf
                front = seen & marked[j]
                observed[j] += 1.0 if seen else 0.0
                present[j] += 1.0 if front else 0.0
                strength[j] += values[j] if front else 0.0


@kernel
def spells(
    gradient: np.ndarray, mask: np.ndarray, state: np.ndarray, days: np.ndarray, longest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The spells, and the state that follows: each cell's count, and the day it was last seen."""
    counts, state = np.empty(gradient.shape, np.float32), state.copy()
    for step, day in enumerate(days):
        for i in range(gradient.shape[1]):
            values, marked, out = gradient[step, i], mask[step, i], counts[step, i]
            count, last_seen = state[0, i], state[1, i]
            for j in range(len(values)):
                seen = abs(values[j]) < np.inf
                so_far = count[j] if day - last_seen[j] <= longest else 0.0
                now = so_far + 1 if marked[j] else 0.0
                count[j] = now if seen else count[j]
                last_seen[j] = day if seen else last_seen[j]
                out[j] = now if seen else np.nan
    return counts, state
