"""From whatever a provider sends to one day's field on the store's grid."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field
from oceanfront_xr.fields.preparation import dated
from oceanfront_xr.fields.quantities import standard_units
from oceanfront_xr.fields.variable import choose_variable, surface_level
from oceanfront_xr.grid import KM_PER_DEGREE, find_grid, find_time
from oceanfront_xr.grid.coordinates import (
    grid_mapping,
    position_names,
    with_positions_as_coordinates,
)
from oceanfront_xr.operations.arrays import plain
from oceanfront_xr.operations.settings import Box, Settings
from oceanfront_xr.reading import on_grid_of
from oceanfront_xr.regions import region_mask
from oceanfront_xr.scale import REFERENCE_KM

# In cells of the detection scale: the default network's reach, and rounding at the edges.
_REACH = 84
_MOST_CELLS = 2**27
# The attribute that keeps the depth at which a field was taken.
_LEVEL = "level"
# In seconds from 1970, a little within what times in nanoseconds can hold.
LATEST_STAMP = 9e9


class Mismatch(InputError):
    """A day that is readable, but is not on the store's grid, at its depth or in its units."""


def with_time(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """The Dataset with its dates along a dimension called ``time``."""
    dataset = with_positions_as_coordinates(dataset)
    dataset = dated(dataset, dataset)
    time = find_time(dataset)
    if time is None:
        raise InputError(f"{name} has no date. Give it a time coordinate.")
    if time.dims == ("time",) and time.name == "time":
        return dataset
    dataset = dataset.drop_vars([time.name, "time", *time.dims], errors="ignore")
    if time.ndim == 0:
        return dataset.expand_dims(time=time.values.reshape(1))
    renamed = dataset if time.dims == ("time",) else dataset.rename_dims({time.dims[0]: "time"})
    return renamed.assign_coords(time=time.values)


def stamps_of(dates: np.ndarray, name: str) -> np.ndarray:
    """Dates in any calendar as seconds since 1970, by the day's name."""
    try:
        if dates.dtype.kind != "M":
            dates = np.array([date.isoformat() for date in dates], "datetime64[s]")
    except ValueError as error:
        raise InputError(
            f"{name} has a day that the usual calendar lacks ({error}). Convert it first: "
            "data.convert_calendar('standard', align_on='date')."
        ) from None
    if np.isnat(dates).any():
        raise InputError(f"Some dates in {name} are missing. Drop those steps.")
    stamps = dates.astype("datetime64[s]").astype(np.int64)
    if (np.abs(stamps) > LATEST_STAMP).any():
        raise InputError(
            f"{name} runs from {dates.min()} to {dates.max()}, but a store's dates lie between "
            "1685 and 2255. Shift them."
        )
    return stamps


def margin_degrees(settings: Settings, spacing_km: float) -> float:
    """How far past the box to read, so that fronts inside it are those of the whole scene."""
    if settings.margin is not None:
        return settings.margin
    return _REACH * max(spacing_km, settings.options.get("scale") or REFERENCE_KM) / KM_PER_DEGREE


def widened(box: Box, degrees: float) -> Box:
    """A box with a margin, at most once round the Earth, whose east is above its west."""
    west, south, east, north = box
    east = east if east >= west else west + (east - west) % 360
    beside = min(degrees, max(360 - (east - west), 0) / 2)
    return west - beside, max(south - degrees, -90), east + beside, min(north + degrees, 90)


def cut(dataset: xr.Dataset, like: xr.DataArray, box: Box) -> list[xr.Dataset]:
    """The cells in a box, lazily: one piece, or two from either side of the file's seam.

    On a regular grid, rows then run north and longitudes take the box's convention.
    """
    grid = find_grid(like)
    inside = grid.restore(xr.Variable(grid.dims, region_mask(box, grid, like)), _map_of(like, grid))
    y, x = grid.dims
    rows, columns = (np.flatnonzero(inside.any([other])) for other in (x, y))
    dataset = dataset.isel({y: slice(rows[0], rows[-1] + 1)})
    along = {dataset[name].dims: name for name in position_names(dataset)}
    if (x,) not in along or (y,) not in along:
        return [dataset.isel({x: slice(columns[0], columns[-1] + 1)})]
    if grid.y.direction < 0 and grid.y.order is None:
        dataset = dataset.isel({y: slice(None, None, -1)})
    longitude = dataset.variables[along[(x,)]]
    turns = np.floor((longitude.values.astype(np.float64) - box[0] + 1e-3) / 360)
    turned = longitude.values - 360 * turns
    if turns[columns].any():
        dataset = dataset.assign_coords({along[(x,)]: (x, turned, longitude.attrs)})
    runs = np.split(
        columns, np.flatnonzero(np.diff(columns) + np.diff(turns[columns]) ** 2 > 1) + 1
    )
    runs.sort(key=lambda run: turned[run[0]])
    return [dataset.isel({x: slice(run[0], run[-1] + 1)}) for run in runs]


def joined(pieces: list[Any], dim: Hashable) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    options = {"data_vars": "minimal"} if isinstance(pieces[0], xr.Dataset) else {}
    return xr.concat(pieces, dim, coords="minimal", compat="override", **options)  # type: ignore[call-overload]


def read_field(dataset: xr.Dataset, settings: Settings) -> xr.DataArray:
    """The field in the box and its margin, in memory, with time first and only map coordinates."""
    values = choose_variable(dataset, settings.variable)
    grid, pieces = find_grid(values), [dataset]
    if settings.box is not None:
        margin = margin_degrees(settings, grid.spacing_km)
        pieces = cut(dataset, values, widened(settings.box, margin))
    if sum(math.prod(piece.sizes[dim] for dim in grid.dims) for piece in pieces) > _MOST_CELLS:
        raise InputError(
            f"A map of over {_MOST_CELLS:,} cells is too large for one store. Set a smaller box."
        )
    flags = settings.flags.given()
    scenes = joined([field(each, values.name, **flags) for each in pieces], grid.x.dim)
    extra = {dim: size for dim, size in scenes.sizes.items() if dim not in ("time", *grid.dims)}
    if any(size > 1 for size in extra.values()):
        raise InputError(f"A store holds one map a day, but the data also vary along {extra}.")
    scenes = scenes.squeeze(list(extra))
    if "time" not in scenes.dims:
        scenes = scenes.expand_dims(time=dataset["time"].values)
    for name, each in scenes.coords.items():
        is_number = each.ndim == 0 and each.dtype.kind in "fiu"
        if is_number and surface_level(xr.DataArray([0], {name: each.variable.set_dims([name])})):
            scenes = scenes.assign_attrs({_LEVEL: abs(float(each))})
    keep = grid_mapping(scenes).values()
    off_map = [
        name
        for name, each in scenes.coords.items()
        if name not in keep and not (each.ndim and set(each.dims) <= set(grid.dims))
    ]
    return scenes.drop_vars(off_map).transpose("time", ...).compute(scheduler="synchronous")


def _map_of(like: xr.DataArray, grid: Any) -> xr.DataArray:
    shape = [like.sizes[dim] for dim in grid.dims]
    return xr.DataArray(np.broadcast_to(False, shape), dims=grid.dims)


@dataclass(frozen=True)
class Template:
    """The grid, name and units of every day's field; ``window`` leaves the margin out."""

    name: str
    dims: tuple[str, ...]
    dtype: str
    attrs: dict[str, Any]
    coordinates: xr.Dataset
    window: dict[str, slice]

    @classmethod
    def of(cls, scenes: xr.DataArray, box: Box | None) -> "Template":
        dims = tuple(map(str, scenes.dims[1:]))
        coordinates = {
            name: xr.Variable(each.dims, each.values, plain(each.attrs))
            for name, each in scenes.coords.items()
        }
        window = {}
        if box is not None:
            grid = find_grid(scenes)
            mask = xr.Variable(grid.dims, region_mask(box, grid, scenes))
            inside = grid.restore(mask, _map_of(scenes, grid))
            for dim, other in zip(dims, dims[::-1], strict=True):
                first, last = np.flatnonzero(inside.any([other]))[[0, -1]].tolist()
                window[dim] = slice(first, last + 1)
            find_grid(scenes.isel(window))
        attrs = plain({k: v for k, v in scenes.attrs.items() if k not in ("history", "breaks")})
        positions = xr.Dataset(coords=coordinates)
        return cls(str(scenes.name), dims, scenes.dtype.name, attrs, positions, window)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.coordinates.sizes[dim] for dim in self.dims)

    def aligned(self, scenes: xr.DataArray) -> np.ndarray:
        """The values in the template's order, or a Mismatch whose message lacks its subject."""
        wanted = dict(zip(self.dims, self.shape, strict=True))
        if not set(self.dims) <= set(scenes.dims):
            # Providers rename lat to latitude and leave the grid as it is.
            blank = self.labelled(np.broadcast_to(np.float32(0), (1, *self.shape)), [0])
            names = dict(zip(find_grid(scenes).dims, find_grid(blank).dims, strict=True))
            scenes = scenes.rename({old: new for old, new in names.items() if old != new})
        found = {dim: size for dim, size in scenes.sizes.items() if dim != "time"}
        if found != wanted:
            raise Mismatch(f"is on another grid than the store: {found}, not {wanted}.")
        units = (
            standard_units(scenes),
            standard_units(xr.DataArray(0, (), (), self.name, self.attrs)),
        )
        if units[0] != units[1]:
            raise Mismatch(f"is in {units[0]!r}, but the store in {units[1]!r}.")
        levels = scenes.attrs.get(_LEVEL), self.attrs.get(_LEVEL)
        if all(isinstance(each, float) for each in levels) and np.ptp(np.array(levels)) > 0.01:
            raise Mismatch(f"is at the level {levels[0]:g}, but the store at {levels[1]:g}.")
        dataset = scenes.transpose("time", *self.dims).to_dataset(name="values")
        try:
            dataset = on_grid_of(self.coordinates, dataset, "")
        except InputError:
            raise Mismatch("is on another grid than the store.") from None
        for dim in set(self.dims) & set(self.coordinates.indexes) - set(position_names(dataset)):
            if not np.allclose(dataset[dim], self.coordinates[dim]):
                raise Mismatch(f"is on another grid than the store: {dim!r} differs.")
        return np.ascontiguousarray(dataset["values"].values, self.dtype)

    def labelled(self, values: Any, times: Any) -> xr.DataArray:
        variable = xr.Variable(("time", *self.dims), values, self.attrs)
        return xr.DataArray(variable, {**self.coordinates.variables, "time": times}, name=self.name)

    def to_json(self) -> dict[str, Any]:
        coordinates = {
            name: [each.dims, each.dtype.name, each.values.tolist(), each.attrs]
            for name, each in self.coordinates.variables.items()
        }
        window = {dim: [part.start, part.stop] for dim, part in self.window.items()}
        return vars(self) | {"coordinates": coordinates, "window": window}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Template":
        coordinates = {
            name: xr.Variable(dims, np.array(values, dtype), attrs)
            for name, (dims, dtype, values, attrs) in saved["coordinates"].items()
        }
        window = {dim: slice(*ends) for dim, ends in saved["window"].items()}
        labels = saved["name"], tuple(saved["dims"]), saved["dtype"], saved["attrs"]
        return cls(*labels, xr.Dataset(coords=coordinates), window)
