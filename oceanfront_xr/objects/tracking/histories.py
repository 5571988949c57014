"""What a front takes from its track: its age, its drift, its change and its trend label."""

import numpy as np
import pandas as pd

from oceanfront_xr._core.blocks import run_on_threads
from oceanfront_xr._core.chunks import even_parts
from oceanfront_xr._core.time import MS_PER_DAY
from oceanfront_xr._grid.longitude import east_of
from oceanfront_xr.objects.tracking.drift import Segments, shifts
from oceanfront_xr.objects.tracking.earlier import births
from oceanfront_xr.objects.tracking.sketches import ROWS_PER_TASK
from oceanfront_xr.trends.labels import algorithm_one

MIN_RUN = 2
# Each with its value in a row that has none.
NUMBER_COLUMNS = {
    "age_days": np.nan,
    "drift_km_per_day": np.nan,
    "drift_direction": np.nan,
    "intensity_change": np.nan,
    "trend": np.int8(0),
}
# A drift or a change is in doubt if the unobserved share of the outline changes by more than the
# first, or if that share times the relative change of area exceeds the second.
_CLOUD_CHANGE, _CLOUD_CUT = 0.1, 0.05
# A front whose area doubles or halves has merged or split, and its line is another.
_MOST_GROWTH = np.log(2)


def histories(
    table: pd.DataFrame,
    ids: list[str],
    lines: list[Segments],
    clock: np.ndarray,
    known: int,
    follows: float,
    tau: float,
    reach: float,
) -> dict[str, np.ndarray]:
    """The ``NUMBER_COLUMNS``, filled in for all rows but the first ``known``.

    ``clock`` has the rows' times, and ``follows`` is the longest single step, in milliseconds.
    ``lines`` are those of the last scenes, as far back as links go.
    """
    tracks = pd.factorize(np.array(ids, object))[0]
    order = np.argsort(tracks, kind="stable")
    same_track = tracks[order[1:]] == tracks[order[:-1]]
    # Each new row that continues a track, and the row before it there.
    continues = same_track & (order[1:] >= known)
    before, now = order[:-1][continues], order[1:][continues]
    elapsed = clock[now] - clock[before]
    columns = {name: table[name].to_numpy(copy=True) for name in NUMBER_COLUMNS}

    began = births(table, clock)[order[np.r_[True, ~same_track]]]
    columns["age_days"][known:] = ((clock - began[tracks]) / MS_PER_DAY)[known:]

    is_clear, growth = _comparable(table, before, now)
    is_alike = is_clear & (growth <= _MOST_GROWTH)
    moved = np.full((len(now), 2), np.nan)
    moved[is_alike] = _shifts(lines, len(clock), before[is_alike], now[is_alike])
    widths = table["width_km"].to_numpy()
    # The outlines overlapped, so a longer shift has matched two different parts of a line.
    moved[np.hypot(*moved.T) > reach + (widths[before] + widths[now]) / 2] = np.nan
    columns["drift_km_per_day"][now] = np.hypot(*moved.T) / (elapsed / MS_PER_DAY)
    bearings = east_of(np.degrees(np.arctan2(*moved.T)).round(6), 0)
    columns["drift_direction"][now] = np.where(moved.any(axis=1), bearings, np.nan)

    changes = columns["intensity_change"]
    intensity = table["intensity"].to_numpy()
    changes[now] = np.where(
        is_clear & (elapsed <= follows), intensity[now] - intensity[before], np.nan
    )
    unsettled = _unsettled(tracks, clock, known, follows)
    columns["trend"][unsettled] = _labels(changes, tracks, order, tau)[unsettled]
    return columns


def _comparable(
    table: pd.DataFrame, before: np.ndarray, now: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether no cloud hid or bared a part of the front, and the change in the log of its area."""
    hidden = table["unobserved_edge"].to_numpy()
    areas = np.log(np.maximum(table["area_km2"].to_numpy(), 1e-9))
    growth = np.abs(areas[now] - areas[before])
    cut = np.maximum(hidden[now], hidden[before]) * growth
    return (np.abs(hidden[now] - hidden[before]) <= _CLOUD_CHANGE) & (cut <= _CLOUD_CUT), growth


def _labels(changes: np.ndarray, tracks: np.ndarray, order: np.ndarray, tau: float) -> np.ndarray:
    """Every row's label, from all tracks laid end to end in one series."""
    # A NaN before each track keeps it apart from the last, also where ``after`` starts midway.
    places = np.arange(len(order)) + tracks[order]
    series = np.full(places[-1] + 1, np.nan)
    series[places] = changes[order]
    labels = np.empty(len(order), np.int8)
    labels[order] = algorithm_one(series, MIN_RUN, float(tau))[places]
    return labels


def _unsettled(tracks: np.ndarray, clock: np.ndarray, known: int, follows: float) -> np.ndarray:
    """The new rows, and the earlier ones whose label may depend on them."""
    unsettled = np.arange(len(tracks)) >= known
    if known:
        from_end = pd.Series(tracks[:known]).groupby(tracks[:known]).cumcount(ascending=False)
        is_open = (from_end == 0) & (clock[:known] > clock[known - 1] - follows)
        in_open = np.isin(tracks[:known], tracks[:known][is_open])
        # Not across a gap, behind which ``after`` may hold too little to label again.
        recent = clock[:known] > clock[known - 1] - MIN_RUN * follows
        near_end = pd.Series(clock[:known]).groupby(tracks[:known]).transform("max") - clock[:known]
        unsettled[:known] = in_open & recent & (from_end < MIN_RUN) & (near_end <= follows)
    return unsettled


def _shifts(lines: list[Segments], rows: int, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """The shifts between pairs of rows. The ``lines`` are those of the last of so many ``rows``."""
    if not len(now):
        return np.empty((0, 2))
    counts = np.concatenate([np.diff(each.starts) for each in lines])
    starts = np.r_[np.zeros(rows - len(counts) + 1, int), counts.cumsum()]
    joined = Segments(np.concatenate([each.steps for each in lines]), starts)

    def shift(part: range) -> np.ndarray:
        return shifts(joined, before[part.start : part.stop], now[part.start : part.stop])

    return np.concatenate(run_on_threads(shift, even_parts(range(len(now)), ROWS_PER_TASK)))
