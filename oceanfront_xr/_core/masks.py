"""A front mask after xarray's operations: is it still a yes or a no for each cell and step?"""

from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.chunks import chunked_if_large, with_whole_axes
from oceanfront_xr._grid import Grid
from oceanfront_xr.errors import InputError

# A user's mask may have NaN under clouds, and a small gap in them may show nothing but front.
_MOST_FRONT_ALONE = 100


def is_own_mask(mask: xr.DataArray) -> bool:
    """Whether a mask came from ``detect``, where it was only True or False."""
    return mask.attrs.get("long_name") == "front mask"


def has_verdict(mask: xr.DataArray, grid: Grid) -> xr.Variable:
    """Where a mask of numbers is not NaN. A lazy one is checked when this is computed.

    Averages cannot be weighted instead: a cloud is False in the mask, so they count it as a
    cell without a front, and the gradient's average is no longer that of the fronts.
    """
    variable = chunked_if_large(mask).variable
    variable = variable.transpose(..., *(dim for dim in grid.dims if dim in variable.dims))
    check = partial(_checked, is_own_mask(mask))
    if not isinstance(variable.data, da.Array):
        return xr.Variable(variable.dims, check(variable.values))
    maps = with_whole_axes(variable.data, min(variable.ndim, 2))
    verdicts = maps.map_blocks(check, meta=np.empty((0,) * maps.ndim, bool))
    return xr.Variable(variable.dims, verdicts.rechunk(variable.data.chunks))


def _checked(is_own: bool, values: np.ndarray) -> np.ndarray:
    values = values.astype(np.float32) if values.dtype == object else values
    # A user's mask may number its fronts.
    is_mixed = (values > 0) & ((values != 1) if is_own else (values < 1))
    if is_mixed.any():
        raise InputError(
            f"'front_mask' holds values such as {values.flat[is_mixed.argmax()]:.3g}, as after a "
            "mean or a sum with resample, rolling, coarsen or groupby, but must say yes or no. "
            "Analyse the fronts as detected and average the result, as in "
            "fronts.front.frequency('month'); or average the field and detect again."
        )
    has_verdict = ~np.isnan(values)
    least = 0 if is_own else _MOST_FRONT_ALONE
    if least < np.count_nonzero(has_verdict) < values.size and not (values == 0).any():
        raise InputError(
            "'front_mask' holds only fronts and NaN, as after where(front_mask). NaN means "
            "unobserved, so all the sea would count as front. Pass the fronts as detected, or "
            "put 0 where there is no front."
        )
    return has_verdict
