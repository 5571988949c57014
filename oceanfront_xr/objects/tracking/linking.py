"""Which front of an earlier scene each front continues."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.tracking.footprints import overlaps
from oceanfront_xr.objects.tracking.sketches import Sketch

TEXT_COLUMNS = "track_id", "split_from", "merged_from"
# Fronts are linked if this share of the smaller lies within reach of the other.
_LEAST_OVERLAP = 0.25


class _Scene(NamedTuple):
    rows: range
    sketch: Sketch


class _Links(NamedTuple):
    """Rows of one scene, the rows of an earlier one that they overlap, and how well."""

    rows: np.ndarray
    earlier: np.ndarray
    scores: np.ndarray


def link(
    table: pd.DataFrame, clock: np.ndarray, known: int, memory: float, sketches: Iterable[Sketch]
) -> dict[str, list[str]]:
    """Name the tracks of all rows but the first ``known``, and their splits and merges.

    Fronts are matched by the overlap of their areas, as cloud clusters are, with every scene of the
    last ``memory`` milliseconds.

    References
    ----------
    Williams and Houze (1987). Satellite-observed characteristics of winter monsoon cloud clusters.
        Monthly Weather Review 115, 505-519.
    """
    ids, split_from, merged_from = (table[name].tolist() for name in TEXT_COLUMNS)
    times = table["time"]
    # A track goes by the number of its first row, which has its name.
    tracks = np.arange(len(ids))
    _, firsts, which = np.unique(ids[:known], return_index=True, return_inverse=True)
    tracks[:known] = firsts[which]
    # Several scenes may share a date, so a new track's number follows that date's last.
    born: dict[str, int] = defaultdict(int)
    for date, _, number in (ids[first].partition("-") for first in firsts):
        born[date] = max(born[date], int(number) if number.isdecimal() else 0)
    past: deque[_Scene] = deque()
    for sketch in sketches:
        now = int(np.searchsorted(clock, sketch.time))
        scene = _Scene(range(now, now + len(sketch.sizes)), sketch)
        while past and clock[now] - clock[past[0].rows.start] > memory:
            past.popleft()
        if now >= known and past:
            links = [_links(scene, before) for before in reversed(past)]
            _continue_tracks(links, tracks)
            for row, track, has_merged in _events(links[0], tracks, scene.rows, past[-1].rows):
                if has_merged:
                    merged_from[row] = f"{merged_from[row]} {ids[track]}".strip()
                else:
                    split_from[row] = ids[track]
        if now >= known:
            when = times.iloc[now]
            date = f"{when.year:04}{when.month:02}{when.day:02}"
            for row, track in enumerate(tracks[now : scene.rows.stop].tolist(), now):
                if track == row:
                    born[date] += 1
                    ids[row] = f"{date}-{born[date]}"
                else:
                    ids[row] = ids[track]
        past.append(scene)
    return dict(zip(TEXT_COLUMNS, (ids, split_from, merged_from), strict=True))


def _links(scene: _Scene, before: _Scene) -> _Links:
    fronts, others, near, direct = overlaps(scene.sketch.near, scene.sketch.own, before.sketch.own)
    smaller = np.minimum(scene.sketch.sizes[fronts], before.sketch.sizes[others])
    linked = near >= _LEAST_OVERLAP * smaller
    # Direct overlap counts again, so that of two fronts within reach the closer one wins.
    scores = np.minimum(near, smaller) + direct
    return _Links(
        scene.rows.start + fronts[linked], before.rows.start + others[linked], scores[linked]
    )


def _continue_tracks(links: list[_Links], tracks: np.ndarray) -> None:
    """Pair rows and tracks, best fit first. Each scene further back counts half."""
    rows = np.concatenate([each.rows for each in links])
    earlier = np.concatenate([each.earlier for each in links])
    scores = np.concatenate([each.scores / 2**back for back, each in enumerate(links)])
    # One score for each pair of a row and a track, summed over the scenes.
    _, first, pairs = np.unique(
        rows * len(tracks) + tracks[earlier], return_index=True, return_inverse=True
    )
    best = first[np.lexsort((-earlier[first], rows[first], -np.bincount(pairs, scores)))]
    _take_in_turn(rows[best], tracks[earlier[best]], tracks)


@kernel
def _take_in_turn(rows: np.ndarray, offered: np.ndarray, tracks: np.ndarray) -> None:
    """Greedy matching: a row takes the first track offered to it that no other row has taken."""
    taken = {-1}
    for n, row in enumerate(rows):
        if tracks[row] == row and offered[n] not in taken:
            tracks[row] = offered[n]
            taken.add(offered[n])


def _events(
    links: _Links, tracks: np.ndarray, now: range, before: range
) -> Iterator[tuple[int, int, bool]]:
    """A row, a track, and whether that has merged into the row or else the row split from it."""
    order = np.lexsort((links.earlier, links.rows, -links.scores))
    rows, others = links.rows[order], tracks[links.earlier[order]]
    # A linked track that is gone has merged. A row new to this scene, linked to a track that goes
    # on, has split. Each counts once, with its best link.
    has_ended = ~np.isin(others, tracks[now.start : now.stop], kind="sort")
    is_new = ~np.isin(tracks[rows], tracks[before.start : before.stop], kind="sort")
    for chosen, once, has_merged in ((has_ended, others, True), (is_new & ~has_ended, rows, False)):
        best = np.flatnonzero(chosen)[np.sort(np.unique(once[chosen], return_index=True)[1])]
        for row, track in zip(rows[best].tolist(), others[best].tolist(), strict=True):
            yield row, track, has_merged
