"""Land, ice and quality, as files record them."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from oceanfront_xr.fields.quantities import (
    TEMPERATURE,
    Quantity,
    is_fahrenheit,
    is_temperature,
    units_of,
    words,
)
from oceanfront_xr.fields.screen import LARGEST, ZERO_CELSIUS, Screen
from oceanfront_xr.fields.variable import is_anomaly

_KELVIN_ABOVE = 150.0
# Products hold ice-covered sea at -2.0 to -1.69 degC.
_FREEZING = (-2.3, -1.675)
_GHRSST_BITS = {"mask": {"land": 2, "ice": 8}, "l2p flags": {"land": 2, "ice": 4}}
_SEA_MASK = re.compile(r"mask( rho| t)?|tmask|wet|(sea|ocean|water) ?mask|sea binary mask")
_LAND_MASK = re.compile(r"land( ?sea)? ?mask|lsm|land( binary mask)?")
_ICE_FRACTION = re.compile(
    r"ice|aice|icec|siconc|sic|ci|(sea )?ice (area )?(fraction|conc\w*|cover)"
)
_MEANS = {"land": r"(?<!not )\bland\b", "ice": r"\b(?<!no )ice\b(?! free)"}


@dataclass(frozen=True)
class FlagSettings:
    """Which flags to apply: see ``field``."""

    land: bool = True
    max_ice: float | None = 0.15
    min_quality: int | None = 4
    valid_range: bool = True
    freezing: bool | None = None


@dataclass(frozen=True)
class Flag:
    """Cells to leave out, what they are (land, ice or quality), and how they were told."""

    kind: str
    rule: str
    rejected: xr.Variable


def find_flags(
    siblings: Iterable[xr.DataArray], values: xr.DataArray, settings: FlagSettings
) -> list[Flag]:
    """Every flag among a field's sibling variables and coordinates, whether wanted or not."""
    return [
        flag
        for sibling in siblings
        if sibling.ndim >= 2 and set(sibling.dims) <= set(values.dims)
        for flag in _read_flags(sibling, values, settings)
    ]


def is_wanted(flag: Flag, settings: FlagSettings) -> bool:
    return {
        "land": settings.land,
        "ice": settings.max_ice is not None,
        "quality": settings.min_quality is not None,
    }[flag.kind]


def _read_flags(
    sibling: xr.DataArray, values: xr.DataArray, settings: FlagSettings
) -> Iterator[Flag]:
    name = words(sibling)
    standard_name = str(sibling.attrs.get("standard_name", "")).replace("_", " ")
    names = (name, standard_name)
    is_mask = any(pattern.fullmatch(n) for pattern in (_SEA_MASK, _LAND_MASK) for n in names)
    is_ice = any(map(_ICE_FRACTION.fullmatch, names))
    if not (is_mask or is_ice or name in ("quality level", "l2p flags")):
        return
    flags = sibling.variable
    if values.chunks is not None:
        flags = flags.chunk({dim: values.chunksizes[dim] for dim in flags.dims})
    if name == "quality level":
        least = settings.min_quality or 0
        yield Flag("quality", f"{sibling.name} < {least}", ~(flags >= least))
    elif is_ice:
        most = 1.0 if settings.max_ice is None else settings.max_ice
        limit = most * (100 if _in_percent(sibling) else 1)
        yield Flag("ice", f"{sibling.name} > {limit:g}", flags > limit * (1 + 1e-6))
    else:
        yield from _read_mask(sibling, flags, names)


def _read_mask(sibling: xr.DataArray, flags: xr.Variable, names: tuple[str, str]) -> Iterator[Flag]:
    name, attrs = sibling.name, sibling.attrs
    meanings = [
        re.sub(r"[\W_]+", " ", meaning)
        for meaning in str(attrs.get("flag_meanings", "")).lower().split()
    ]
    key = "flag_masks" if "flag_masks" in attrs else "flag_values"
    codes = np.atleast_1d(attrs.get(key, []))
    if names[0] != "l2p flags" and len(codes) == len(meanings) > 0:
        for kind, pattern in _MEANS.items():
            chosen = [int(c) for c, m in zip(codes, meanings, strict=True) if re.search(pattern, m)]
            if chosen and key == "flag_masks":
                yield Flag(kind, f"{name} & {sum(chosen)}", _has_bits(flags, sum(chosen)))
            elif chosen:
                yield Flag(kind, f"{name} in {chosen}", xr.DataArray(flags).isin(chosen).variable)
    elif names[0] == "l2p flags":
        for kind, bit in _GHRSST_BITS[names[0]].items():
            yield Flag(kind, f"{name} & {bit}", _has_bits(flags, bit))
    elif _one_is_land(sibling, names):
        yield Flag("land", f"{name} > 0.5", flags > 0.5)
    else:
        # Both 1 = sea, 0 = land and the GHRSST bits call open water 1, so one rule reads either.
        bits = _GHRSST_BITS["mask"]
        yield Flag("land", f"{name} is 0 or & 2", ~(flags >= 0.5) | _has_bits(flags, bits["land"]))
        if len(codes) > 2 or attrs.get("valid_max", 0) >= bits["ice"]:
            yield Flag("ice", f"{name} & 8", _has_bits(flags, bits["ice"]))


def _one_is_land(mask: xr.DataArray, names: tuple[str, str]) -> bool:
    """What 1 means by the mask's attributes or, if they do not say, by its name."""
    text = " ".join(map(str, mask.attrs.values())).lower()
    for pattern in (r"\b1 ?(?:[=:]|for|is|over) ?{0}", r"{0} ?[=:(] ?1\b"):
        if match := re.search(pattern.format("(?:open.)?(land|sea|ocean|water)"), text):
            return match[1] == "land"
    return "sea_binary_mask" not in text and any(map(_LAND_MASK.fullmatch, names))


def _has_bits(flags: xr.Variable, bits: int) -> xr.Variable:
    # xarray decodes bit fields with a fill value to floats.
    return (flags.fillna(0).astype(np.int32) & bits) != 0


def _in_percent(ice: xr.DataArray) -> bool:
    if not re.fullmatch(r"%|percent(age)?", units_of(ice), re.IGNORECASE):
        return False
    # OISST says percent but packs a fraction in hundredths.
    stated = _stated_range(ice)[1]
    if stated < LARGEST:
        return stated > 1.5
    in_hundredths = math.isclose(ice.encoding.get("scale_factor", 1), 0.01, rel_tol=1e-3)
    return not (ice.name == "ice" and (in_hundredths or not ice.encoding))


def _stated_range(variable: xr.DataArray) -> tuple[float, float]:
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


def value_screen(
    values: xr.DataArray, quantity: Quantity, settings: FlagSettings, ice_is_flagged: bool
) -> tuple[Screen, list[str]]:
    """The limits that values must lie within, and the rules that they come from."""
    low, high = _stated_range(values) if settings.valid_range else (-LARGEST, LARGEST)
    rules = [] if (low, high) == (-LARGEST, LARGEST) else ["valid range"]
    if quantity is not TEMPERATURE or is_anomaly(values):
        return Screen(low, high), rules

    freezing = np.array(_FREEZING)
    if is_fahrenheit(units_of(values)):
        freezing = freezing * 1.8 + 32
    low, high = (limit - ZERO_CELSIUS if limit > _KELVIN_ABOVE else limit for limit in (low, high))
    # No sea is this cold or hot: such values are undeclared fills, and such limits are counts.
    low, high = (low if -98 < low < 40 else -98.0), (high if 10 < high < 150 else 150.0)
    screen = Screen(low - 1e-4, high + 1e-4, _KELVIN_ABOVE)
    named = is_temperature(units_of(values)) or "sst" in words(values)
    by_default = named and not ice_is_flagged and settings.max_ice is not None
    if by_default if settings.freezing is None else settings.freezing:
        screen = screen._replace(freezing_low=freezing[0], freezing_high=freezing[1])
        rules.append("ice: sea at freezing")
    return screen, rules


def warn_of_flags_left_behind(values: xr.DataArray) -> None:
    """Tell a user who took a variable out of its Dataset that the flags stayed there."""
    listed = str(values.attrs.get("ancillary_variables", "")).split()
    left = [name for name in listed if re.search("mask|flag|quality|ice", name)]
    if not left and {"eta_rho", "xi_rho"} <= set(values.dims):
        left = ["mask_rho"]
    if not left and re.search(r"sea_surface_(sub)?skin", values.attrs.get("standard_name", "")):
        left = ["quality_level"]
    if not left and values.name == "analysed_sst" and "standard_name" in values.attrs:
        left = ["mask", "sea_ice_fraction"]
    if left:
        warnings.warn(
            f"Files with {values.name!r} keep their flags in {' and '.join(left)}, which a "
            "DataArray leaves behind. To apply them, call the Dataset: "
            f"dataset.front.detect(variable={values.name!r}).",
            stacklevel=5,
        )
