"""What a variable's own attributes and physics say about which of its values are sea."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr

from oceanfront_xr._core.quantities import (
    SALINITY,
    TEMPERATURE,
    Quantity,
    is_fahrenheit,
    is_temperature,
    units_of,
    words,
)
from oceanfront_xr._kernels.screen import LARGEST, ZERO_CELSIUS, Screen
from oceanfront_xr.fields.variable import is_anomaly

VALID_RANGE = ("valid_min", "valid_max", "valid_range")
_KELVIN_ABOVE = 150.0
# Products hold ice-covered sea at -2.0 to -1.69 degC.
_FREEZING = (-2.3, -1.675)
_MODEL_NAME = re.compile(
    r"tos|theta|thetao|toce|temp|votemper|sosstsst|so|sos|soce|salt|vosaline|sosaline"
)


@dataclass(frozen=True)
class FlagSettings:
    """Which flags to apply: see ``field``."""

    land: bool = True
    max_ice: float | None = 0.15
    min_quality: int | None = 4
    valid_range: bool = True
    freezing: bool | None = None


def stated_range(variable: xr.DataArray) -> tuple[float, float]:
    """The valid range in decoded units. xarray leaves it in packed counts."""
    attrs, encoding = variable.attrs, variable.encoding
    stated = attrs.get("valid_range", (attrs.get("valid_min"), attrs.get("valid_max")))
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    limits = [-LARGEST, LARGEST]
    for side, limit in enumerate(np.asarray(stated, object).ravel()[:2]):
        if isinstance(limit, int | np.integer):
            # Counts mean nothing once arithmetic has dropped the packing.
            if encoding or abs(int(limit)) < 100:
                half_count = (side - 0.5) * (scale != 1)
                limits[side if scale > 0 else 1 - side] = (limit + half_count) * scale + offset
        elif isinstance(limit, float | np.floating):
            limits[side] = float(limit) + (2 * side - 1) * 1e-6 * abs(float(limit))
    return limits[0], limits[1]


def _stores_land_as_zero(values: xr.DataArray, quantity: Quantity) -> bool:
    """Ocean models write 0 on land, a value that their unrounded water never takes."""
    unpacked = np.dtype(values.encoding.get("dtype", int)).kind == "f"
    return (
        unpacked
        and quantity in (TEMPERATURE, SALINITY)
        and bool(_MODEL_NAME.fullmatch(words(values)))
    )


def value_screen(
    values: xr.DataArray, quantity: Quantity, settings: FlagSettings, flagged: set[str]
) -> tuple[Screen, list[str]]:
    """The limits that values must lie within and their rules, given the kinds of flag found."""
    low, high = stated_range(values) if settings.valid_range else (-LARGEST, LARGEST)
    rules = [] if (low, high) == (-LARGEST, LARGEST) else ["valid range"]
    land = np.nan
    if settings.land and "land" not in flagged and _stores_land_as_zero(values, quantity):
        land = 0.0
        rules.append("land: exactly 0")
    if quantity is not TEMPERATURE or is_anomaly(values):
        return Screen(low, high, land), rules

    freezing = np.array(_FREEZING)
    if is_fahrenheit(units_of(values)):
        freezing = freezing * 1.8 + 32
    low, high = (limit - ZERO_CELSIUS if limit > _KELVIN_ABOVE else limit for limit in (low, high))
    # No sea is this cold or hot: such values are undeclared fills, and such limits are counts.
    low, high = (low if -98 < low < 40 else -98.0), (high if 10 < high < 150 else 150.0)
    screen = Screen(low - 1e-4, high + 1e-4, land, _KELVIN_ABOVE)
    named = is_temperature(units_of(values)) or "sst" in words(values)
    by_default = named and "ice" not in flagged and settings.max_ice is not None
    if by_default if settings.freezing is None else settings.freezing:
        screen = screen._replace(freezing_low=freezing[0], freezing_high=freezing[1])
        rules.append("ice: sea at freezing")
    return screen, rules
