"""From a user's Dataset or DataArray to the array that kernels read."""

import operator
import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr._core.chunks import chunked_if_large
from oceanfront_xr._core.metadata import inherited
from oceanfront_xr._core.quantities import (
    Quantity,
    gradient_per_100_km,
    is_fahrenheit,
    is_gradient,
    quantity_of,
    units_of,
    unpacked,
    words,
)
from oceanfront_xr._core.sea import with_file_mask
from oceanfront_xr._core.time import dated
from oceanfront_xr._grid import Grid, find_grid
from oceanfront_xr._grid.coordinates import with_positions_as_coordinates
from oceanfront_xr._kernels.screen import Screen, as_floats, float_type
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields.flags import find_flags, is_wanted, warn_of_flags_left_behind
from oceanfront_xr.fields.limits import VALID_RANGE, FlagSettings, value_screen
from oceanfront_xr.fields.variable import choose_variable, surface_level

InputKind = Literal["auto", "field", "gradient"]
_STALE_ATTRIBUTES = {*VALID_RANGE, "actual_range", "ancillary_variables"}


class Reading(NamedTuple):
    """All that a kernel needs to know of a field but its values, so that it can go to workers."""

    grid: Grid
    screen: Screen
    is_gradient: bool


@dataclass(frozen=True)
class Field:
    """Values in the quantity's units (per 100 km if a gradient), to be read through ``screen``."""

    values: xr.DataArray
    screen: Screen
    grid: Grid
    quantity: Quantity
    is_gradient: bool
    source: xr.DataArray

    @property
    def reading(self) -> Reading:
        return Reading(self.grid, self.screen, self.is_gradient)


def field(
    data: xr.DataArray | xr.Dataset,
    variable: Hashable | None = None,
    *,
    land: bool = True,
    max_ice: float | None = 0.15,
    min_quality: int | None = 4,
    valid_range: bool = True,
    freezing: bool | None = None,
) -> xr.DataArray:
    """The array to analyse: variable chosen, surface taken, and all but open water set to NaN.

    Every method that needs a field applies these defaults. To change them, call this first:
    flags are applied once only.

    Parameters
    ----------
    variable
        By default SST, else another temperature, chlorophyll, salinity, density or sea level.
    land
        Apply the land mask.
    max_ice
        The largest ice fraction that counts as open water. None keeps ice.
    min_quality
        The lowest GHRSST ``quality_level`` to keep. None keeps all.
    valid_range
        Drop values outside the variable's valid range.
    freezing
        Treat sea at freezing (-2.3 to -1.68 degC) as ice. By default, only where no flag says
        where the ice is.

    Returns
    -------
    DataArray
        Under its own name and in its own units. ``attrs["flags_applied"]`` lists the rules.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> simulate_coastal_sea(days=2).to_dataset().front.field().attrs["flags_applied"]
    'ice: sea at freezing'
    """
    if max_ice is not None and not 0 <= max_ice <= 1:
        raise InputError(f"max_ice is a fraction from 0 to 1, not {max_ice}. For 15%, give 0.15.")
    settings = FlagSettings(land, max_ice, min_quality, valid_range, freezing)
    return _screened(*_flagged(data, variable, settings, "auto"))


def prepare(
    data: xr.DataArray | xr.Dataset, variable: Hashable | None = None, kind: InputKind = "auto"
) -> Field:
    """``field`` for kernels: the screen is left for them to apply, which saves a copy."""
    if kind not in ("auto", "field", "gradient"):
        raise InputError(f"input must be 'auto', 'field' or 'gradient', not {kind!r}.")
    source, screen = _flagged(data, variable, FlagSettings(), kind)
    grid, quantity = find_grid(source), quantity_of(source)
    differentiated = _is_gradient(source, kind)
    values = source
    if differentiated:
        values = gradient_per_100_km(source)
    elif quantity.logarithmic and not re.search(r"\b(log|lg)", words(source, "units")):
        values, screen = _logarithm(source, screen, grid), Screen()
    elif is_fahrenheit(units_of(source)):
        values, screen = (_screened(source, screen) - 32) / 1.8, Screen()
    return Field(grid.where_placed(values), screen, grid, quantity, differentiated, source)


def _logarithm(values: xr.DataArray, screen: Screen, grid: Grid) -> xr.DataArray:
    logarithm = xr.ufuncs.log10(_screened(values, screen._replace(low=max(screen.low, 1e-30))))
    if values.encoding:
        return logarithm
    # np.log10 keeps the name and the units, but gives itself away by its negative values.
    first = values.variable.isel(dict.fromkeys(set(values.dims) - set(grid.dims), 0))
    taken = ((first < 0) & (first > -9)).sum() > 0.05 * first.count()
    return logarithm.where(~taken, values)


def _is_gradient(values: xr.DataArray, kind: InputKind) -> bool:
    return is_gradient(values) if kind == "auto" else kind == "gradient"


def _flagged(
    data: xr.DataArray | xr.Dataset,
    variable: Hashable | None,
    settings: FlagSettings,
    kind: InputKind,
) -> tuple[xr.DataArray, Screen]:
    """The surface field with flag variables applied, and the screen that its values must pass."""
    values, siblings = _select(data, variable)
    if "flags_applied" in values.attrs or _is_gradient(values, kind):
        return values, Screen()

    flags = find_flags(siblings, values, settings)
    if not flags and isinstance(data, xr.DataArray):
        warn_of_flags_left_behind(values)
    screen, rules = value_screen(
        values, quantity_of(values), settings, {flag.kind for flag in flags}
    )
    if flags := [flag for flag in flags if is_wanted(flag, settings)]:
        rejected = reduce(operator.or_, (flag.rejected for flag in flags))
        values = values.copy(data=values.variable.where(~rejected).data, deep=False)
        values = with_file_mask(values, [(flag.kind, flag.rejected) for flag in flags])
    rules = [f"{flag.kind}: {flag.rule}" for flag in flags] + rules
    return values.assign_attrs(flags_applied="; ".join(rules) or "none"), screen


def _select(
    data: xr.DataArray | xr.Dataset, variable: Hashable | None
) -> tuple[xr.DataArray, list[xr.DataArray]]:
    """The chosen variable at the surface, and the variables that may hold its flags."""
    siblings = []
    if isinstance(data, xr.Dataset):
        data = with_positions_as_coordinates(data)
        values = choose_variable(data, variable)
        siblings = [array for name, array in data.data_vars.items() if name != values.name]
        values = dated(values, data).assign_attrs(inherited(data) | values.attrs)
    elif variable in (None, data.name):
        values = data
    else:
        raise InputError(
            f"This DataArray is {data.name!r}. To choose {variable!r}, call the Dataset."
        )
    if values.dtype.kind not in "fiu":
        raise InputError(
            f"{values.name!r} holds {values.dtype}, not numbers. Choose another variable."
        )
    siblings += [values[name] for name, array in values.coords.variables.items() if array.ndim >= 2]
    if 0 in (values.sizes[dim] for dim in values.dims[:-2]):
        raise InputError(f"{values.name!r} is empty, {dict(values.sizes)}. Check the selection.")
    values = unpacked(values)
    if level := surface_level(values):
        values = values.isel(level)
        siblings = [sibling.isel(level, missing_dims="ignore") for sibling in siblings]
    return chunked_if_large(values), siblings


def _screened(values: xr.DataArray, screen: Screen) -> xr.DataArray:
    screened = xr.apply_ufunc(
        _screen_block,
        values,
        kwargs={"screen": screen},
        dask="parallelized",
        output_dtypes=[float_type(values.dtype)],
    )
    screened.attrs = {k: v for k, v in values.attrs.items() if k not in _STALE_ATTRIBUTES}
    return screened


def _screen_block(block: np.ndarray, screen: Screen) -> np.ndarray:
    return screen.apply(as_floats(block)).reshape(block.shape)
