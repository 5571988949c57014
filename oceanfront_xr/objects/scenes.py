"""A result of ``detect`` as a stack of maps, in order of time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import (
    even_parts,
    run_on_threads,
    with_fewer_chunks,
    with_whole_maps,
)
from oceanfront_xr._core.chunks import chunked_if_large
from oceanfront_xr._core.metadata import history, inherited
from oceanfront_xr._core.result import in_time_order, judged_gradient
from oceanfront_xr._core.time import checked_time
from oceanfront_xr._grid import Grid
from oceanfront_xr._grid.coordinates import grid_mapping
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field

_CELLS_PER_TASK = 2**20
_MOST_CELLS_PER_CHUNK = 2**24
_ONLY_STEP = "only_step"


@dataclass(frozen=True)
class Scenes:
    """Cubes are steps x rows x columns in the grid's order, NumPy or dask.

    ``dim`` is None for a single map. ``time`` has a date for each step, if the data have any.
    """

    fronts: xr.Dataset
    field: Field
    dim: Hashable | None
    time: xr.DataArray | None

    @property
    def grid(self) -> Grid:
        return self.field.grid

    @property
    def dims(self) -> tuple[Hashable, ...]:
        return self.dim or _ONLY_STEP, *self.grid.dims

    @property
    def scale_km(self) -> float:
        return float(self.fronts.attrs.get("scale_km", self.grid.spacing_km))

    def cube(self, data: xr.DataArray) -> Any:
        """The values of an array on these maps."""
        like = self.field.values
        variable = chunked_if_large(data).variable
        variable = variable.isel({d: 0 for d, n in variable.sizes.items() if n == 1})
        if any(like.sizes.get(dim) != size for dim, size in variable.sizes.items()):
            raise InputError(
                f"{data.name!r} has the shape {dict(data.sizes)}, but the gradient has "
                f"{dict(like.sizes)}. Select the same cells and dates in both."
            )
        shape = {dim: like.sizes.get(dim, 1) for dim in self.dims}
        return self.grid.arrange(variable.set_dims(shape)).data

    def layers(self, *others: xr.DataArray) -> list[Any]:
        """The cubes of the gradient, the mask and any others; if one is lazy, all are alike."""
        mask = self.cube(self.fronts["front_mask"])
        cubes = [self.cube(self.field.values), mask if mask.dtype == bool else mask > 0]
        cubes += map(self.cube, others)
        lazy = next((cube for cube in cubes if isinstance(cube, da.Array)), None)
        if lazy is None:
            return cubes
        chunks = with_fewer_chunks(lazy).chunks
        return [da.asarray(cube).rechunk(chunks) for cube in cubes]

    def dates(self, purpose: str) -> xr.DataArray:
        """The steps' dates, for work that cannot do without."""
        time = checked_time(self.time, self.field.values, purpose)
        if (repeated := time.values[1:] == time.values[:-1]).any():
            raise InputError(
                f"{time.values[repeated.argmax()]} is in the data twice. Keep one: "
                f"fronts.drop_duplicates({str(time.dims[0])!r})."
            )
        return time

    def on_map(self, values: Any, leading: tuple[Hashable, ...]) -> xr.Variable:
        """Values with rows and columns last, put back in the input's order."""
        order = {a.dim: a.restore for a in (self.grid.y, self.grid.x) if a.restore is not None}
        variable = xr.Variable((*leading, *self.grid.dims), values).isel(order)
        if _ONLY_STEP in leading:
            variable = variable.isel({_ONLY_STEP: 0})
        return variable.transpose(..., *(d for d in self.field.values.dims if d in variable.dims))

    def described(
        self, result: xr.Variable, name: str, attrs: dict[str, Any], **parameters: Any
    ) -> xr.DataArray:
        """A result with the input's coordinates, and the attributes that every result has."""
        source = self.field.source
        coords = {
            key: coordinate
            for key, coordinate in source.coords.variables.items()
            if set(coordinate.dims) <= set(result.dims)
        }
        if set(self.grid.dims) <= set(result.dims):
            attrs = attrs | grid_mapping(source)
        attrs = attrs | inherited(source) | {"history": history(self.fronts, name, **parameters)}
        return xr.DataArray(result, coords, name=name, attrs=attrs)


def scenes_of(fronts: Any, purpose: str) -> Scenes:
    """Check that these are fronts, with at most one dimension beside the map's."""
    fronts, time = in_time_order(fronts, purpose)
    field = judged_gradient(fronts)
    stacked = [
        dim
        for dim, size in field.values.sizes.items()
        if dim not in field.grid.dims and (size > 1 or (time is not None and dim in time.dims))
    ]
    if len(stacked) > 1:
        other = next(dim for dim in stacked if time is None or dim not in time.dims)
        raise InputError(
            f"{purpose} takes one series of maps, but these run along {stacked}. "
            f"Select one first: fronts.isel({other}=0)."
        )
    dim = stacked[0] if stacked else None
    if time is not None and time.ndim == 0 and dim is None:
        time = xr.DataArray(time.values[None], dims=_ONLY_STEP, name=time.name)
    elif time is not None and time.dims != (dim,):
        time = None
    return Scenes(fronts, field, dim, time)


def step_slices(cube: np.ndarray) -> list[slice]:
    """The steps of an array in memory, in parts of one thread's task each."""
    parts = even_parts(range(len(cube)), _CELLS_PER_TASK // cube[0].size)
    return [slice(part.start, part.stop) for part in parts]


def over_blocks(function: Callable[..., Any], cubes: list[Any]) -> list[Any]:
    """``function(first step, *blocks)`` for blocks of whole maps, computed now on all cores."""
    if not isinstance(cubes[0], da.Array):
        return run_on_threads(
            lambda steps: function(steps.start, *(cube[steps] for cube in cubes)),
            step_slices(cubes[0]),
        )
    cubes = with_whole_maps(cubes)
    starts = np.cumsum((0, *cubes[0].chunks[0][:-1])).tolist()
    # Optimised apart, the mask and the gradient would each run the detector.
    blocks = [cube.to_delayed(optimize_graph=False).ravel() for cube in cubes]
    shared = dask.delayed(function, traverse=False)
    return list(dask.compute(*(shared(*each) for each in zip(starts, *blocks, strict=True))))
