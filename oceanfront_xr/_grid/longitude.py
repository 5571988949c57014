"""Arithmetic on the circle of longitudes. All angles are in degrees, as numbers or arrays."""

from typing import Any

import numba
import numpy as np


def wrapped(degrees: Any) -> Any:
    """Longitudes from -180 up to 180. For a difference, this is the short way round."""
    return east_of(degrees, -180)


@numba.njit(inline="always", error_model="numpy")
def short_way(degrees: float) -> float:
    """``wrapped`` for a difference inside a kernel, where a remainder would not vectorise."""
    return degrees - 360 * np.rint(degrees * (1 / 360))


def east_of(longitude: Any, west: Any) -> Any:
    """Longitudes from ``west`` up to one turn further east."""
    return eastward(west, longitude) + west


def eastward(start: Any, end: Any) -> Any:
    """How far east of ``start`` the longitude ``end`` lies, from 0 up to 360."""
    return (end - start) % 360


def narrowest_span(longitudes: np.ndarray) -> tuple[float, float]:
    """The western end, from 0 up to 360, and the width of the least arc that holds them all.

    The circle is cut at the largest gap between the longitudes, which must be finite.

    Examples
    --------
    >>> narrowest_span(np.array([-170, 170, 175]))
    (170.0, 20.0)
    """
    around = np.unique(east_of(longitudes, 0))
    gaps = np.diff(around, append=around[0] + 360)
    return float(around[(gaps.argmax() + 1) % len(around)]), float(360 - gaps.max())
