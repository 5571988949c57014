"""Which days go into a network together. Days are numbered from a fixed date, and may be absent."""

import numpy as np

# The days that decide a nowcast, its own included, and those after it that are forecast.
WINDOW, LEADS = 8, 3


def neighbours(days: np.ndarray, reach: int) -> np.ndarray:
    """For each day, the indices of those from ``reach`` before to ``reach`` after it.

    An absent day is replaced by the next one towards the middle.

    Examples
    --------
    >>> neighbours(np.array([0, 1, 3]), 1).tolist()
    [[0, 0, 1], [0, 1, 1], [2, 2, 2]]
    """
    columns = {0: np.arange(len(days))}
    for distance in range(1, reach + 1):
        for sign in (-1, 1):
            wanted = days + sign * distance
            found = np.searchsorted(days, wanted).clip(max=len(days) - 1)
            nearer = columns[sign * (distance - 1)]
            columns[sign * distance] = np.where(days[found] == wanted, found, nearer)
    return np.stack([columns[offset] for offset in sorted(columns)], axis=1)


def clips(days: np.ndarray, length: int) -> np.ndarray:
    """The indices of the 3D U-Net paper's overlapping clips, none of which crosses a gap.

    Clips advance by ``length / 2 - 1`` days on a lattice fixed to the calendar, so a day's clips
    do not depend on where the record starts. One more is aligned to each end of a run of days. A
    run shorter than a clip repeats its last day.

    References
    ----------
    Multi-task learning for ocean-front detection and evolutionary trend recognition (2025).
    Remote Sensing 17, 3862. https://doi.org/10.3390/rs17233862

    Examples
    --------
    >>> clips(np.arange(9), 6)[:, 0].tolist()
    [0, 2, 3]
    """
    advance = max(length // 2 - 1, 1)
    found = [np.empty((0, length), int)]
    for run in np.split(np.arange(len(days)), np.flatnonzero(np.diff(days) != 1) + 1):
        if len(run):
            starts = run[: max(len(run) - length + 1, 1)]
            starts = np.union1d(starts[days[starts] % advance == 0], starts[[0, -1]])
            found.append(np.minimum(starts[:, None] + np.arange(length), run[-1]))
    return np.concatenate(found)
