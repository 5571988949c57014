"""``track``: the identity of fronts from day to day."""

import re
from os import PathLike
from typing import TYPE_CHECKING, Any

import cftime
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from oceanfront_xr._core.blocks import even_parts, run_on_threads
from oceanfront_xr._core.scale import TAU, gain
from oceanfront_xr._core.time import usual_step
from oceanfront_xr._io.vectors import read_objects
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.scenes import scenes_of
from oceanfront_xr.objects.shapes import paths_of, simplest
from oceanfront_xr.objects.table import find_objects
from oceanfront_xr.objects.tracking.drift import shifts
from oceanfront_xr.objects.tracking.linking import ROWS_PER_TASK, TEXT_COLUMNS, Lattice, link
from oceanfront_xr.trends.labels import algorithm_one

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_MIN_RUN = 2
_LARGEST_REACH_KM = 1000
# Scenes that are all this many days apart are not a daily record with gaps.
_SPARSE_DAYS = 4
# A change of intensity is in doubt if the unobserved share of the outline changes by more than the
# first, or if that share times the relative change of area exceeds the second.
_CLOUD_CHANGE, _CLOUD_CUT = 0.1, 0.05
_MS_PER_DAY = 86_400_000
_UNITS = "year", "month", "day", "hour", "minute", "second", "microsecond"
_DATE_PARTS = re.compile(r"\d+")


def track(
    fronts: xr.Dataset,
    field: xr.DataArray | xr.Dataset | None = None,
    *,
    after: "GeoDataFrame | str | PathLike[str] | None" = None,
    max_gap: int = 2,
    reach: float = 20.0,
    step: float | None = None,
    tau: float | None = None,
    min_length: float = 0.0,
    min_area: float = 0.0,
) -> "GeoDataFrame":
    """Follow every front through the record: ``objects`` with an identity over days.

    A front takes the identity of the recent track that it overlaps most. So in a split the larger
    part keeps it, and in a merge the larger front; a track that comes apart again within
    ``max_gap`` steps gets its own back.

    Parameters
    ----------
    fronts, field, min_length, min_area
        As for ``objects``.
    after
        An earlier result, or its file, that ends before ``fronts`` begin. The result is its rows
        followed by the new ones, exactly as one call on the whole record gives them. It may be cut
        off at any date, and only its last 4 days (``max_gap + 1``, if that is more) are needed. Of
        its rows, only ``trend`` on the last 2 days can change, and columns that you added stay.
        After a revised day, continue from the day before it.
    max_gap
        For how many steps a front may go unseen.
    reach
        How far apart, in km, two outlines may lie and still overlap. It is at least one cell.
    step
        The days between scenes. By default 1, unless all scenes are at least 4 days apart: then
        their least distance. Give it if a record is continued from very few scenes.
    tau
        As for ``trend_labels``.

    Returns
    -------
    GeoDataFrame
        The columns of ``objects``, and:

        - ``track_id``: the track's first date and a number, such as ``"20200131-2"``.
        - ``age_days``: since its first scene.
        - ``drift_km_per_day``, ``drift_direction`` (towards, clockwise from north): the shift that
          lays the last centre line on this one. A straight front shows only its drift across.
        - ``intensity_change`` since the step before (NaN after a gap, or if clouds came or went),
          and ``trend``: 1 strengthening, -1 weakening or 0 unresolved, as in ``trend_labels``.
        - ``split_from``: the track that this one has just left. ``merged_from``: those that it has
          just taken in, separated by spaces. Both are otherwise empty.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> fronts = simulate_coastal_sea(days=6).front.detect()
    >>> earlier = fronts.isel(time=slice(4)).front.track()
    >>> tracks = fronts.isel(time=slice(4, None)).front.track(after=earlier)
    >>> tracks.query("track_id == '20200101-1'").age_days.tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
    """
    scenes = scenes_of(fronts, "track()")
    time = scenes.dates("track()")
    tau = TAU / gain(scenes.field.quantity, scenes.scale_km) if tau is None else tau
    if not (max_gap >= 0 and tau >= 0 and (step is None or step > 0)):
        raise InputError(
            f"max_gap and tau must be 0 or more and step above 0, not {max_gap}, {tau} and {step}."
        )
    if not 0 <= reach <= _LARGEST_REACH_KM:
        raise InputError(f"reach is in km, from 0 to {_LARGEST_REACH_KM}, not {reach}.")
    earlier = None if after is None else _checked(after, time)
    last = time.values[:0] if earlier is None or earlier.empty else earlier["time"].values[-1:]
    if (_clock(last) >= _clock(time.values[:1])).any():
        raise InputError(
            f"The earlier tracks run to {str(last[0])[:19]}, but these fronts begin on "
            f"{str(time.values[0])[:19]}. Select later fronts, or cut the tracks: "
            "tracks[tracks.time < date]."
        )
    table = _with_track_columns(find_objects(scenes, field, min_length, min_area))
    known = 0
    if earlier is not None and len(earlier):
        known, attrs = len(earlier), table.attrs
        table = pd.concat([_like(earlier, table), table], ignore_index=True)
        table.attrs = attrs
    if step is None:
        step = max(
            usual_step(
                np.r_[_clock(table["time"].values[:known]), _clock(time.values)] / _MS_PER_DAY
            ),
            1.0,
        )
    if table.empty:
        return table

    clock = _clock(table["time"].values)
    memory, follows = (max_gap + 1.5) * step * _MS_PER_DAY, 1.5 * step * _MS_PER_DAY
    needed = max(memory, 2 * _MIN_RUN * follows, _MS_PER_DAY)
    start = int(np.searchsorted(clock, clock[known - 1] - needed)) if known else 0
    recent, clock, known = table.iloc[start:], clock[start:], known - start
    lattice = Lattice.of(scenes.grid.spacing_km, reach)
    columns: dict[str, Any] = link(recent, clock, known, memory, lattice)
    columns |= _histories(recent, columns["track_id"], clock, known, follows, tau)
    for name, values in columns.items():
        table.iloc[start:, table.columns.get_loc(name)] = values
    return table


def later_than(fronts: xr.Dataset, tracks: pd.DataFrame) -> xr.Dataset | None:
    """The scenes that follow the tracks' last, or None if there are none."""
    scenes = scenes_of(fronts, "track()")
    time, tracks = scenes.dates("track()"), _checked(tracks, scenes.dates("track()"))
    if tracks.empty:
        return fronts
    later = np.flatnonzero(_clock(time.values) > _clock(tracks["time"].values[-1:])[0])
    if not len(later):
        return None
    return scenes.fronts.isel({scenes.dim: slice(later[0], None)}) if scenes.dim else fronts


def _with_track_columns(table: "GeoDataFrame") -> "GeoDataFrame":
    text = pd.Series("", table.index, dtype=str)
    table.insert(1, "track_id", text)
    numbers = "age_days", "drift_km_per_day", "drift_direction", "intensity_change"
    added = dict.fromkeys(numbers, np.nan) | {"trend": np.int8(0)}
    for name, value in (added | dict.fromkeys(TEXT_COLUMNS[1:], text)).items():
        table.insert(table.shape[1] - 2, name, value)
    return table


def _checked(after: Any, time: xr.DataArray) -> pd.DataFrame:
    """The earlier table in order, with dates in the calendar of the new ones."""
    if isinstance(after, str | PathLike):
        after = read_objects(after)
    if isinstance(after, pd.DataFrame) and after.empty:
        return after
    needed = ("time", "front", "track_id", "age_days", "centre_line", "geometry")
    if lacking := [name for name in needed if name not in getattr(after, "columns", ())]:
        raise InputError(
            f"after must be an earlier result of track(), but it lacks {lacking}. Read a file with "
            "oceanfront_xr.objects.read_objects(), or pass its path."
        )
    first = time.values[0]
    if isinstance(first, cftime.datetime):
        codes, dates = pd.factorize(after["time"].astype(object))
        parts = ([int(n) for n in _DATE_PARTS.findall(f"{date} 0 0 0 0")] for date in dates)
        changes: Any = (dict(zip(_UNITS, each, strict=False)) for each in parts)
        dates = np.array([first.replace(**each) for each in changes])
        after = after.assign(time=pd.Series(dates[codes], after.index, dtype=object))
    else:
        dates = pd.to_datetime(after["time"], errors="coerce", utc=True, format="ISO8601")
        if dates.hasnans:
            raise InputError(
                f"The earlier tracks have the date {after['time'][dates.isna()].iloc[0]}, which is "
                "not a day of these fronts' calendar written as 2020-01-31. Continue tracks of the "
                "same record, as oceanfront wrote them."
            )
        after = after.assign(time=dates.dt.tz_localize(None))
    return after.iloc[np.lexsort((after["front"].values, _clock(after["time"].values)))]


def _like(earlier: Any, table: "GeoDataFrame") -> "GeoDataFrame":
    """The earlier rows with the table's own types, whatever a file made of them."""
    import geopandas

    if lacking := [name for name in table if name not in earlier]:
        raise InputError(f"The earlier tracks lack the columns {lacking}. Keep every column.")
    columns = {}
    for name in table:
        column = earlier[name]
        if table[name].dtype == "geometry":
            if column.dtype != "geometry":
                parse = shapely.from_wkt if isinstance(column.iloc[0], str) else shapely.from_wkb
                column = geopandas.GeoSeries(parse(column.to_numpy()))
            column = column if column.crs in (None, table.crs) else column.to_crs(table.crs)
            columns[name] = geopandas.array.from_shapely(simplest(column.values), crs=table.crs)
        else:
            column = column.fillna("") if name in (*TEXT_COLUMNS, "front_class") else column
            columns[name] = column.astype(table[name].dtype).reset_index(drop=True)
    added = earlier.drop(columns=list(table)).reset_index(drop=True)
    return geopandas.GeoDataFrame(columns | dict(added.items()))


def _clock(dates: np.ndarray) -> np.ndarray:
    """Whole milliseconds, so that sums of them are exact."""
    if dates.dtype.kind == "M" or not len(dates):
        return dates.astype("datetime64[ms]").astype(np.int64)
    codes, unique = pd.factorize(dates)
    seconds = cftime.date2num(unique, "seconds since 1970-01-01", unique[0].calendar)
    return 1000 * np.floor(seconds).astype(np.int64)[codes]


def _histories(
    table: "GeoDataFrame", ids: list[str], clock: np.ndarray, known: int, follows: float, tau: float
) -> dict[str, np.ndarray]:
    """What each new row takes from the one before it in its track, and the trend labels."""
    tracks = pd.factorize(np.array(ids, object))[0]
    order = np.argsort(tracks, kind="stable")
    continues = (tracks[order[1:]] == tracks[order[:-1]]) & (order[1:] >= known)
    before, now = order[:-1][continues], order[1:][continues]
    elapsed = clock[now] - clock[before]
    names = "age_days", "drift_km_per_day", "drift_direction", "intensity_change", "trend"
    columns = {name: table[name].to_numpy(copy=True) for name in names}

    firsts = order[np.r_[True, tracks[order[1:]] != tracks[order[:-1]]]]
    ages = np.rint(np.nan_to_num(columns["age_days"][firsts]) * _MS_PER_DAY)
    columns["age_days"][known:] = ((clock - (clock[firsts] - ages)[tracks]) / _MS_PER_DAY)[known:]

    moved = _shifts(np.asarray(table["centre_line"].values), before, now)
    columns["drift_km_per_day"][now] = np.hypot(*moved.T) / (elapsed / _MS_PER_DAY)
    bearings = np.degrees(np.arctan2(*moved.T)).round(6) % 360
    columns["drift_direction"][now] = np.where(moved.any(axis=1), bearings, np.nan)

    intensity, hidden = table["intensity"].to_numpy(), table["unobserved_edge"].to_numpy()
    comparable = (elapsed <= follows) & (np.abs(hidden[now] - hidden[before]) <= _CLOUD_CHANGE)
    areas = np.log(np.maximum(table["area_km2"].to_numpy(), 1e-9))
    cut = np.maximum(hidden[now], hidden[before]) * np.abs(areas[now] - areas[before])
    comparable &= cut <= _CLOUD_CUT
    changes = columns["intensity_change"]
    changes[now] = np.where(comparable, intensity[now] - intensity[before], np.nan)
    # A NaN before each track keeps it apart from the last, also where ``after`` starts midway.
    places = np.arange(len(order)) + tracks[order]
    series = np.full(places[-1] + 1, np.nan)
    series[places] = changes[order]
    labels = np.empty(len(order), np.int8)
    labels[order] = algorithm_one(series, _MIN_RUN, float(tau))[places]
    columns["trend"] = np.where(_unsettled(tracks, clock, known, follows), labels, columns["trend"])
    return columns


def _unsettled(tracks: np.ndarray, clock: np.ndarray, known: int, follows: float) -> np.ndarray:
    """The new rows, and the earlier ones whose label may depend on them."""
    unsettled = np.arange(len(tracks)) >= known
    if known:
        from_end = pd.Series(tracks[:known]).groupby(tracks[:known]).cumcount(ascending=False)
        is_open = (from_end == 0) & (clock[:known] > clock[known - 1] - follows)
        in_open = np.isin(tracks[:known], tracks[:known][is_open])
        # Not across a gap, behind which ``after`` may hold too little to label again.
        recent = clock[:known] > clock[known - 1] - _MIN_RUN * follows
        near_end = pd.Series(clock[:known]).groupby(tracks[:known]).transform("max") - clock[:known]
        unsettled[:known] = in_open & recent & (from_end < _MIN_RUN) & (near_end <= follows)
    return unsettled


def _shifts(lines: np.ndarray, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    def shift(part: range) -> np.ndarray:
        pairs = np.array([before[part.start : part.stop], now[part.start : part.stop]])
        rows, which = np.unique(pairs, return_inverse=True)
        return shifts(paths_of(lines[rows]), *which)

    return np.concatenate(run_on_threads(shift, even_parts(range(len(now)), ROWS_PER_TASK)))
