"""Judge each map by its own values, whatever the chunks and the other days."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.chunks import CELLS_AT_ONCE
from oceanfront_xr.errors import InputError

# Chunks of parts of maps are joined into whole maps up to this size.
_MOST_JOINED = 8 * CELLS_AT_ONCE
_STRIDE, _LONGEST_SAMPLE_SIDE = 8, 64


def by_scene(
    function: Callable[..., np.ndarray],
    variables: list[xr.Variable],
    dims: tuple[Hashable, ...],
    dtype: Any,
) -> xr.Variable:
    """Apply a function to arrays that end in the map's ``dims``, lazily for dask.

    It gets ``whole=False`` if joining the chunks into whole maps would take too much memory. It
    must then refuse what it would otherwise decide, since each part might decide differently.
    """
    first = variables[0]
    order = (*(dim for dim in first.dims if dim not in dims), *dims)
    sizes = {dim: first.sizes[dim] for dim in order}
    arrays = [(v if v.dims == order else v.set_dims(sizes)).data for v in variables]
    lazy = next((array for array in arrays if isinstance(array, da.Array)), None)
    if lazy is None:
        result = function(*map(np.asarray, arrays), whole=True)
    else:
        joined = math.prod((*lazy.chunksize[:-2], *lazy.shape[-2:]))
        whole = lazy.numblocks[-2:] == (1, 1) or joined <= _MOST_JOINED
        chunks = (*lazy.chunks[:-2], *lazy.shape[-2:]) if whole else lazy.chunks
        result = da.map_blocks(
            partial(function, whole=whole),
            *(da.asarray(array).rechunk(chunks) for array in arrays),
            meta=np.empty((0,) * lazy.ndim, dtype),
            token="checked",
        ).rechunk(lazy.chunks)
    if result is arrays[0]:
        return first
    variable = xr.Variable(order, result)
    return variable if order == first.dims else variable.transpose(*first.dims)


def sample_of(scenes: np.ndarray) -> np.ndarray:
    """Evenly spread cells of each map, as scenes x cells."""
    rows, columns = (
        max(min(_STRIDE, size // _STRIDE), size // _LONGEST_SAMPLE_SIDE, 1)
        for size in scenes.shape[-2:]
    )
    cells = scenes[..., rows // 2 :: rows, columns // 2 :: columns]
    return cells.reshape(math.prod(cells.shape[:-2]), math.prod(cells.shape[-2:]))


def require_whole(whole: bool, finding: str) -> None:
    if not whole:
        raise InputError(
            f"{finding}, which takes whole maps to settle, but the chunks hold parts of many or "
            "huge maps. Rechunk with fewer steps and whole maps, such as chunk(time=1, lat=-1, "
            "lon=-1), or select a smaller area."
        )
