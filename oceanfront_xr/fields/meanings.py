"""What the values of a flag variable mean, as its attributes say."""

import operator
import re
from functools import reduce
from typing import NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr._core.quantities import as_words

_KINDS = {
    "land": re.compile(r"\b(land|dry(?! air))\b"),
    "ice": re.compile(r"\b(sea)?ice\b"),
    "quality": re.compile(
        r"cloud|cld|\b(bad|worst|poor|low quality|invalid|suspect|questionable|rejected|rain"
        r"|unusable|fail(ed|ure)?|not ?processed|contaminated|erroneous)\b"
    ),
}
# What NASA leaves out of its ocean colour maps. Some, such as a low sun, do SST no harm.
_BAD_COLOUR = re.compile(
    r"atmfail|atmwarn|navfail|navwarn|chlfail|chlwarn|hilt|hisatzen|hisolzen|high?glint|higlint"
    r"|straylight|coccolith|lowlw|maxaeriter|filter|saturated"
)
_DENIED = re.compile(
    r"\b(no|non|not(?! ?processed)|without|free|clear|good|near|edge|filled|interpolated"
    r"|corrected|locked)\b"
)
# These say what a cell is, whatever other words follow.
_OUTRIGHT = {
    "land": re.compile(r"(no[nt]?) (sea|ocean|water)$"),
    "quality": re.compile(r"(bad|(no[nt]?) (good|usable|valid|clear))\b|(missing|cloud edge)$"),
}
_WORD = r"(?:open.)?(land|sea|ocean|water|wet|dry|cloud\w*|clear|ice|good|bad)"
_IN_PROSE = (
    re.compile(rf"\b(?P<code>\d) ?(?:[=:]|for|is|if|where|means|over|on) ?(?P<word>{_WORD})"),
    re.compile(rf"(?P<word>{_WORD}) ?[=:(] ?(?P<code>\d)\b"),
)


class Meaning(NamedTuple):
    """The cells whose ``bits`` (all of them if None) hold ``value`` (any but 0 if None)."""

    text: str
    bits: int | None
    value: int | None

    def kind(self, of_colour: bool) -> str | None:
        """Why such cells are left out: land, ice or quality. None if they are not."""
        for kind, pattern in _OUTRIGHT.items():
            if pattern.match(self.text):
                return kind
        if _DENIED.search(self.text):
            return None
        if of_colour and _BAD_COLOUR.fullmatch(self.text):
            return "quality"
        return next((kind for kind, pattern in _KINDS.items() if pattern.search(self.text)), None)


def codes_of(flags: xr.DataArray, key: str) -> list[int]:
    # Some files hold the codes as text.
    text = " ".join(map(str, np.ravel(flags.attrs.get(key, []))))
    return [int(code) for code in re.findall(r"(-?\d+)(?:\.\d*)?", text)]


def declared_meanings(flags: xr.DataArray) -> list[Meaning]:
    """The meanings in CF's attributes, or in ROMS's ``option_0`` and ``option_1``."""
    attrs = flags.attrs
    texts = [as_words(each) for each in str(attrs.get("flag_meanings", "")).split()]
    bits, values = codes_of(flags, "flag_masks"), codes_of(flags, "flag_values")
    if texts and len(texts) == len(bits):
        given = values if len(values) == len(bits) else [None] * len(bits)
        return list(map(Meaning, texts, bits, given))
    if texts and len(texts) == len(values) and not bits:
        return [Meaning(text, None, value) for text, value in zip(texts, values, strict=True)]
    options = [code for code in range(2) if f"option_{code}" in attrs]
    return [Meaning(as_words(str(attrs[f"option_{code}"])), None, code) for code in options]


def meaning_of_one(mask: xr.DataArray) -> bool | None:
    """Whether 1 is to be left out and 0 kept, if the attributes of a 0/1 mask say so in prose."""
    text = " ".join(map(str, mask.attrs.values())).lower()
    for pattern in _IN_PROSE:
        for match in pattern.finditer(text):
            if match["code"] in "01":
                is_left_out = Meaning(match["word"], None, None).kind(False) is not None
                return is_left_out == (match["code"] == "1")
    return None


def cells_with(flags: xr.Variable, meanings: list[Meaning]) -> tuple[str, xr.Variable]:
    """The rule in words, and the cells that have any of the meanings."""
    bits = 0
    for meaning in meanings:
        bits |= meaning.bits or 0
    if all(meaning.bits is None for meaning in meanings):
        values = [meaning.value for meaning in meanings]
        # Packing may have left the codes a little off.
        whole = flags.round() if flags.dtype.kind == "f" else flags
        return f"in {values}", xr.DataArray(whole).isin(values).variable
    if all(meaning.value is None for meaning in meanings):
        return f"& {bits}", has_bits(flags, bits)
    cells = (_masked(flags, each.bits or 0, np.equal, each.value or 0) for each in meanings)
    return f"& {bits}", reduce(operator.or_, cells)


def has_bits(flags: xr.Variable, bits: int) -> xr.Variable:
    return _masked(flags, bits, np.not_equal, 0)


def _masked(flags: xr.Variable, bits: int, compare: np.ufunc, value: int) -> xr.Variable:
    """The flags' bits compared with a value. Bare arrays are quicker at this than Variables."""
    data = flags.data
    if flags.dtype.kind == "f":  # xarray decodes bit fields with a fill value to floats.
        data = np.where(data == data, data, 0)
    if data.dtype.kind in "iu" and 0 <= min(bits, value) <= max(bits, value) <= 127:
        return xr.Variable(flags.dims, compare(data & bits, value))
    dtype = np.int32 if 0 <= bits < 2**16 and flags.dtype.itemsize < 8 else np.int64
    chosen = data.astype(dtype) & np.uint64(bits % 2**64).astype(dtype)
    return xr.Variable(flags.dims, compare(chosen, np.uint64(value % 2**64).astype(dtype)))
