"""Which values of a label are classes of front, and their names."""

import numpy as np

from oceanfront_xr.errors import InputError

MOST_CLASSES = 64
_FILL_VALUES = (99, 127, 255, 999, 9999, 32767, 65535, 2**31 - 1)


def numbered(
    values: np.ndarray, names: dict[int, str], chosen: list[int]
) -> tuple[np.ndarray, tuple[tuple[int, str], ...]]:
    """Labels as numbers from 1, with each one's value and name. Scores or ids make one class."""
    front = values > 0
    present = np.unique(values[front]).astype(float)
    # A chosen class may be absent from these days, if the labels name it.
    unknown = set(chosen) - {*present, *names}
    if unknown or set(present).isdisjoint(chosen or present):
        raise InputError(
            f"The labels mark no front{' of class ' + str(chosen) if len(present) else ''} "
            f"in the chosen region and period: their values are {np.unique(values)[:20].tolist()}. "
            "Fronts must be above 0."
        )
    last = present[-1]
    stands_out = (
        len(present) > 1 and last > 2 * present[-2] and (last in _FILL_VALUES or last > 1e19)
    )
    if stands_out and last not in {*names, *chosen}:
        raise InputError(
            f"The labels hold {last:g}, which looks like a mark for a missing value. Make those "
            "cells NaN or, if they are a front, list it in the attributes flag_values and "
            "flag_meanings."
        )
    if not chosen and (len(present) > MOST_CLASSES or last > 255 or (present % 1).any()):
        return front.view(np.uint8), ((1, "front"),)
    wanted = sorted(set(chosen)) or present.astype(int).tolist()
    numbers = np.zeros(values.shape, np.uint8)
    found = values[front]
    numbers[front] = np.isin(found, wanted) * (np.searchsorted(wanted, found) + 1)
    return numbers, tuple((value, names.get(value, unnamed(value))) for value in wanted)


def unnamed(value: int) -> str:
    return f"front_{value}"
