"""Land, ice and quality, as files record them."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from oceanfront_xr._core.quantities import units_of, words
from oceanfront_xr._kernels.screen import LARGEST
from oceanfront_xr.fields.limits import FlagSettings, stated_range

_LAND_BIT, _ICE_BIT, _L2P_ICE_BIT = 2, 8, 4
_SEA_MASK = re.compile(
    r"mask( rho| t|c)?|tmask(util)?|wet|kmt|hfacc|(sea|ocean|water) ?mask|sea binary mask"
)
_LAND_MASK = re.compile(r"land( ?sea)? ?mask|lsm|land( binary mask)?")
_ICE_FRACTION = re.compile(
    r"ice|aice|icec|siconc|sic|ci|(sea )?ice (area )?(fraction|conc\w*|cover)"
)
_MEANS = {"land": r"(?<!not )\bland\b", "ice": r"\b(?<!no )ice\b(?! free)"}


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
    if is_mask and _holds_fronts(sibling):
        return
    if not (is_mask or is_ice or name in ("quality level", "qual sst", "l2p flags")):
        return
    flags = sibling.variable
    if values.chunks is not None:
        flags = flags.chunk({dim: values.variable.chunksizes[dim] for dim in flags.dims})
    least = settings.min_quality or 0
    if name == "quality level":
        yield Flag("quality", f"{sibling.name} < {least}", ~(flags >= least))
    elif name == "qual sst":  # NASA counts down from the best, 0.
        yield Flag("quality", f"{sibling.name} > {5 - least}", ~(flags <= 5 - least))
    elif name == "l2p flags":
        for kind, bit in (("land", _LAND_BIT), ("ice", _L2P_ICE_BIT)):
            yield Flag(kind, f"{sibling.name} & {bit}", _has_bits(flags, bit))
    elif is_ice:
        most = 1.0 if settings.max_ice is None else settings.max_ice
        limit = most * (100 if _in_percent(sibling) else 1)
        yield Flag("ice", f"{sibling.name} > {limit:g}", flags > limit * (1 + 1e-6))
    else:
        yield from _read_mask(sibling, flags, values.variable)


def _holds_fronts(mask: xr.DataArray) -> bool:
    """Whether a variable named like a land mask describes itself as fronts, and not as land."""
    text = words(mask, "long_name", "flag_meanings")
    return bool(re.search(r"\bfront(s|al)?\b", text)) and not re.search("land|coast", text)


def _read_mask(mask: xr.DataArray, flags: xr.Variable, values: xr.Variable) -> Iterator[Flag]:
    name, attrs = mask.name, mask.attrs
    meanings = [
        re.sub(r"[\W_]+", " ", meaning)
        for meaning in str(attrs.get("flag_meanings", "")).lower().split()
    ]
    key = "flag_masks" if "flag_masks" in attrs else "flag_values"
    # Some files hold the codes as text.
    codes = [
        int(float(code))
        for code in re.findall(r"-?\d+\.?\d*", " ".join(map(str, np.ravel(attrs.get(key, [])))))
    ]
    if len(codes) == len(meanings) > 0:
        for kind, pattern in _MEANS.items():
            chosen = [c for c, m in zip(codes, meanings, strict=True) if re.search(pattern, m)]
            if chosen and key == "flag_masks":
                yield Flag(kind, f"{name} & {sum(chosen)}", _has_bits(flags, sum(chosen)))
            elif chosen:
                yield Flag(kind, f"{name} in {chosen}", xr.DataArray(flags).isin(chosen).variable)
    elif len(codes) > 2 or (name == "mask" and attrs.get("valid_max", 0) >= _LAND_BIT):
        for kind, bit in (("land", _LAND_BIT), ("ice", _ICE_BIT)):
            yield Flag(kind, f"{name} & {bit}", _has_bits(flags, bit))
    else:
        land = flags > 0.5 if _one_is_land(mask) else ~(flags > 0)
        if name == "mask":  # It may be GHRSST's without the attributes.
            land = land | _has_bits(flags, _LAND_BIT)
            if not attrs and math.prod(flags.shape[:-2]) > 1:
                warnings.warn(
                    "'mask' has a map for each step and no attributes, and is taken to be 1 on "
                    "open sea. If it holds labels of fronts, rename it; to silence this, give it "
                    "the long_name 'sea mask'.",
                    stacklevel=2,
                )
        yield Flag("land", str(name), land ^ _is_inside_out(land, values))


def _one_is_land(mask: xr.DataArray) -> bool:
    """What 1 means by the mask's attributes or, if they do not say, by its name."""
    text = " ".join(map(str, mask.attrs.values())).lower()
    for pattern in (r"\b1 ?(?:[=:]|for|is|over) ?{0}", r"{0} ?[=:(] ?1\b"):
        if match := re.search(pattern.format("(?:open.)?(land|sea|ocean|water)"), text):
            return match[1] == "land"
    if "_binary_mask" in text:
        return "land_binary_mask" in text
    return bool(_LAND_MASK.fullmatch(words(mask)))


def _is_inside_out(land: xr.Variable, values: xr.Variable) -> xr.Variable:
    """Whether the first scene has its values on the supposed land and none at sea, lazily."""
    first = dict.fromkeys(set(values.dims) - set(land.dims[-2:]), 0)
    land, observed = land.isel(first, missing_dims="ignore"), values.isel(first).notnull()
    on_land, at_sea = (observed & land).sum(), (observed & ~land).sum()
    return (on_land > 0.2 * land.sum()) & (at_sea < 0.01 * (~land).sum())


def _has_bits(flags: xr.Variable, bits: int) -> xr.Variable:
    # xarray decodes bit fields with a fill value to floats.
    return (flags.fillna(0).astype(np.int32) & bits) != 0


def _in_percent(ice: xr.DataArray) -> bool:
    if not re.fullmatch(r"%|percent(age)?", units_of(ice), re.IGNORECASE):
        return False
    # OISST says percent but holds a fraction.
    stated = stated_range(ice)[1]
    return stated > 1.5 if stated < LARGEST else ice.name != "ice"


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
