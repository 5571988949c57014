"""What a variable's own attributes and physics say about which of its values are sea."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from oceanfront_xr._core.files import source_of
from oceanfront_xr._core.quantities import (
    CHLOROPHYLL,
    DENSITY,
    SALINITY,
    TEMPERATURE,
    Quantity,
    holds_counts,
    words,
)
from oceanfront_xr._core.units import is_temperature, temperature_scale, units_of
from oceanfront_xr._kernels.screen import LARGEST, ZERO_CELSIUS, Screen
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields.plausibility import FREEZING, Expected
from oceanfront_xr.fields.variable import is_anomaly

_KELVIN_ABOVE = 150.0
# No sea is this cold or hot: such values are undeclared fills, and such limits are counts.
_WIDEST = (-98.0, 150.0)
# In Celsius: the least that a retrieval through cloud is let keep, and the most of a sea's median.
_COLDEST, _WARMEST = -5.01, 40.0
# Nearer the equator than this, no sea freezes.
_ICE_FREE_LATITUDE = 33.0
# Beyond this latitude, no sea is as warm in Celsius as a freezing one is in Fahrenheit.
_COOL_LATITUDE, _WARMEST_COOL_SEA = 50.0, 28.0
_MODEL_NAME = re.compile(
    r"tos|theta|thetao|toce|temp|votemper|sosstsst|so|sos|soce|salt|vosaline|sosaline"
)
_LARGEST_MEDIAN = {SALINITY: 60.0, DENSITY: 1100.0, CHLOROPHYLL: 500.0}
_UNSCALED = (
    "If they are unscaled counts, give the product's scale: field(scale_factor=..., "
    "add_offset=...), or --option scale_factor=... --option add_offset=... If they are right, "
    "pass check_values=False."
)
_WHICH_LOGARITHM = (
    "Say which: field(units='log10(mg m-3)') or 'ln(mg m-3)' (--option units=...), or give the "
    "concentration itself."
)


@dataclass(frozen=True)
class FlagSettings:
    """Which flags to apply: see ``field``."""

    land: bool = True
    max_ice: float | None = 0.15
    min_quality: int | None = 4
    valid_range: bool = True
    freezing: bool | None = None
    reject: Mapping[Hashable, Sequence[float]] = field(default_factory=dict)
    check_values: bool = True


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


def logarithm_base(values: xr.DataArray) -> float | None:
    """The base, if the units or the name say that the values are logarithms."""
    for text in (units_of(values).lower(), words(values)):
        if match := re.search(r"\b(log[ _]?(?:10|2|e\b)|lg|ln|log)", text):
            bases = {"log10": 10.0, "lg": 10.0, "ln": np.e, "loge": np.e, "log2": 2.0}
            if base := bases.get(re.sub("[ _]", "", match[1])):
                return base
            if re.search(r"\blog ?10\b|base 10", words(values, "long_name")):
                return 10.0
            raise InputError(f"{values.name!r} is a logarithm of unknown base. {_WHICH_LOGARITHM}")
    return None


def _stores_land_as_zero(values: xr.DataArray, quantity: Quantity) -> bool:
    """Ocean models write 0 on land, a value that their unrounded water never takes."""
    unpacked = np.dtype(values.encoding.get("dtype", int)).kind == "f"
    return (
        unpacked
        and quantity in (TEMPERATURE, SALINITY)
        and bool(_MODEL_NAME.fullmatch(words(values)))
    )


def expected_values(
    values: xr.DataArray,
    quantity: Quantity,
    settings: FlagSettings,
    flagged: set[str],
    latitude: xr.Variable | None,
) -> tuple[Expected, list[str]]:
    """What the values should be like, and the rules for them, given the kinds of flag found."""
    low, high = stated_range(values) if settings.valid_range else (-LARGEST, LARGEST)
    rules = [] if (low, high) == (-LARGEST, LARGEST) else ["valid range"]
    land = np.nan
    if settings.land and "land" not in flagged and _stores_land_as_zero(values, quantity):
        land = 0.0
        rules.append("land: exactly 0")
    screen = Screen(low, high, land)
    expected = Expected("The array" if values.name is None else repr(values.name), screen, screen)
    if quantity is not TEMPERATURE:
        return _of_other_quantity(expected, values, quantity, settings), rules
    if is_anomaly(values):
        return replace(expected, levels=((-_WARMEST, _WARMEST),), otherwise=_no_sea(values)), rules

    is_regular = isinstance(latitude, xr.IndexVariable)
    lowest_latitude = np.abs(np.asarray(latitude)).min(initial=90) if is_regular else np.nan
    expected = _of_temperature(expected, values, lowest_latitude)
    named = is_temperature(units_of(values)) or "sst" in words(values)
    by_default = named and "ice" not in flagged and settings.max_ice is not None
    in_fahrenheit = temperature_scale(units_of(values)) == "degF"
    screen = expected.screen
    if by_default if settings.freezing is None else settings.freezing:
        low, high = (limit * 1.8 + 32 if in_fahrenheit else limit for limit in FREEZING)
        screen = screen._replace(freezing_low=low, freezing_high=high)
        rules.append("ice: sea at freezing")
    # Arithmetic, which drops the encoding, leaves the temperature's valid range on its anomaly.
    for_anomaly = expected.lenient
    if not values.encoding:
        for_anomaly = for_anomaly._replace(low=_WIDEST[0], high=_WIDEST[1])
    if named and settings.valid_range and settings.check_values:
        screen = screen._replace(low=max(screen.low, _COLDEST))
    is_warm = bool(lowest_latitude < _ICE_FREE_LATITUDE)
    expected = replace(expected, screen=screen, never_freezes=is_warm)
    may_be_anomaly = not (settings.freezing or in_fahrenheit)
    return replace(expected, for_anomaly=for_anomaly) if may_be_anomaly else expected, rules


def _of_temperature(expected: Expected, values: xr.DataArray, lowest_latitude: float) -> Expected:
    low, high, land = expected.screen[:3]
    scale = temperature_scale(units_of(values))
    low, high = (limit - ZERO_CELSIUS if limit > _KELVIN_ABOVE else limit for limit in (low, high))
    if scale != "degF" and 0 < low < 40 and values.encoding.get("scale_factor", 1) != 1:
        # No product rules out cool water: these are the counts of an earlier packing.
        low, high = -LARGEST, LARGEST
    coldest, hottest = _WIDEST
    low, high = (low if coldest < low < 40 else coldest), (high if 10 < high < hottest else hottest)
    screen = Screen(low - 1e-4, high + 1e-4, land, _KELVIN_ABOVE)
    # Ice and cloud tops are far colder than the sea, but bytes and tenths are no kelvins.
    kelvins = (260.0 if holds_counts(values) or scale is None else 200.0, 340.0)
    # A file's units may be wrong or outlast arithmetic, but an idealised field's are believed.
    is_idealised = scale is not None and source_of(values) is None
    warmest = _WARMEST_COOL_SEA if lowest_latitude > _COOL_LATITUDE else _WARMEST
    celsius = (-98.0, _KELVIN_ABOVE if is_idealised else warmest)
    levels = ((-98.0, _WARMEST * 1.8 + 32),) if scale == "degF" else (celsius, kelvins)
    return replace(
        expected, screen=screen, lenient=screen, levels=levels, otherwise=_no_sea(values)
    )


def _no_sea(values: xr.DataArray) -> str:
    stated = f"in {units_of(values)!r}" if units_of(values) else "in Celsius or kelvin"
    return (
        f"are not the temperatures of a sea {stated}. If they are in other units, call "
        f"field(units='degF') first (--option units=degF). {_UNSCALED}"
    )


def _of_other_quantity(
    expected: Expected, values: xr.DataArray, quantity: Quantity, settings: FlagSettings
) -> Expected:
    if not quantity.calibrated:
        return expected
    # What is left is sea level, which with the geoid spans 100 m.
    largest = _LARGEST_MEDIAN.get(quantity, 1000 / quantity.gain)
    otherwise = f"are no {quantity.name.removeprefix('log10 ')} of a sea. {_UNSCALED}"
    expected = replace(expected, levels=((-largest, largest),), otherwise=otherwise)
    if settings.check_values:
        # Beyond this lie only fills, also in patches too small for the check's sample.
        low, high = expected.screen[:2]
        screen = expected.screen._replace(low=max(low, -2 * largest), high=min(high, 2 * largest))
        expected = replace(expected, screen=screen, lenient=screen)
    if not quantity.logarithmic:
        return expected
    if logarithm_base(values):
        # A range that starts at zero or above is the concentration's, which np.log left behind.
        is_stale = expected.screen.low >= 0
        return replace(expected, screen=Screen(), lenient=Screen()) if is_stale else expected
    # np.log keeps the name and the units, but gives itself away by its negative values. A file's
    # own retrievals may be negative too, though not most of them.
    otherwise += f" Negative ones may be logarithms. {_WHICH_LOGARITHM}"
    return replace(expected, most_negative=0.4 if values.encoding else 0.05, otherwise=otherwise)
