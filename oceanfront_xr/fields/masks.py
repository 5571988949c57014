"""Masks of 0 and 1 that do not say which is which: the field's values must bear them out."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields.scenes import by_scene, require_whole, sample_of

_FEWEST_VALUES = 5


def borne_out(
    supposed: xr.Variable,
    values: xr.DataArray,
    dims: tuple[Hashable, ...],
    mask: Hashable,
    *,
    trusted: bool,
    land: xr.Variable | None,
) -> xr.Variable:
    """The cells to leave out: the ``supposed`` ones, or in a map that says so, all the others.

    Where the field varies on both sides, the real ``land`` decides. If it cannot, a mask whose
    name is not ``trusted`` is refused.
    """
    judge = partial(_rejected, trusted=trusted, mask=mask, name=values.name)
    return by_scene(
        judge, [values.variable, supposed, *([] if land is None else [land])], dims, bool
    )


def _rejected(
    values: np.ndarray, supposed: np.ndarray, *land: np.ndarray, whole: bool, **about: Any
) -> np.ndarray:
    samples = [sample_of(each) for each in (values, supposed, *land)]
    has_value = samples[0] == samples[0]
    turned = np.zeros(len(has_value), bool)
    for scene in np.flatnonzero((has_value & samples[1]).sum(axis=1) > 0):
        turned[scene] = _is_inside_out(*(each[scene] for each in samples), **about)
    if not turned.any():
        return supposed
    require_whole(whole, f"{about['mask']!r} seems to be inside out")
    return supposed ^ turned.reshape(*values.shape[:-2], 1, 1)


def _is_inside_out(
    values: np.ndarray,
    supposed: np.ndarray,
    land: np.ndarray | None = None,
    *,
    trusted: bool,
    mask: Hashable,
    name: Hashable,
) -> bool:
    outside, inside = values[supposed], values[~supposed]
    seen_outside, seen_inside = (side[side == side] for side in (outside, inside))
    share = seen_outside.size / outside.size
    if inside.size and share > 0.2 and seen_inside.size < 0.01 * inside.size:
        return True
    # A fill, or a few stray values, is what land holds.
    is_stray = inside.size and share < 0.2 * seen_inside.size / inside.size
    if is_stray or np.unique(seen_outside).size < _FEWEST_VALUES:
        return False
    if seen_inside.size >= _FEWEST_VALUES and np.ptp(seen_inside) == 0:
        return True
    if land is not None and inside.size:
        contrast = land[supposed].mean() - land[~supposed].mean()
        if abs(contrast) > 0.5:
            return bool(contrast < 0)
    if trusted:
        return False
    raise InputError(
        f"{mask!r} does not say what its values mean, and {name!r} has values wherever it points, "
        "so it may mark land, cloud or fronts. Say which of its values to leave out, or none: "
        f"field(reject={{{mask!r}: [0]}}) or {{{mask!r}: []}} (--option reject={mask}:0 or "
        f"reject={mask}:none)."
    )
