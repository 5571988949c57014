"""What a variable measures, and how strong its fronts are beside those of temperature."""

import re
from dataclasses import dataclass

import xarray as xr

from oceanfront_xr._kernels.screen import LARGEST
from oceanfront_xr.errors import InputError


@dataclass(frozen=True)
class Quantity:
    """``units`` are those of a difference; one of them counts as ``gain`` kelvin in detection."""

    name: str
    units: str
    gain: float
    logarithmic: bool = False
    calibrated: bool = True

    @property
    def gradient_units(self) -> str:
        return f"{self.units}/(100 km)"


TEMPERATURE = Quantity("temperature", "K", 1.0)
CHLOROPHYLL = Quantity("log10 chlorophyll", "1", 3.0, logarithmic=True)
SALINITY = Quantity("salinity", "1e-3", 4.0)
DENSITY = Quantity("density", "kg m-3", 5.0)
SEA_LEVEL = Quantity("sea level", "m", 10.0)

# In order of preference, each with what its name, standard name or long name may contain.
KNOWN = {
    TEMPERATURE: r"\b(sst\w*|\w*sst|tos|thetao|theta|toce|temp|tmp|temperature|votemper)\b",
    CHLOROPHYLL: r"\b(chl\w*)\b",
    SALINITY: r"\b(sss|sos|so|salt|sal|salinity|vosaline|sosaline)\b",
    DENSITY: r"\b(density|sigma ?(0|t|theta))\b",
    SEA_LEVEL: r"\b(ssh|zos|adt|sla|zeta|sea surface height|sea level)\b",
}
_DEGREES = r"(°|deg(ree)?s?)?[ _.]?"
_KELVIN_OR_CELSIUS = re.compile(_DEGREES + r"(k|kelvins?|c|cel[sc]ius|centigrade)|℃", re.IGNORECASE)
_FAHRENHEIT = re.compile(_DEGREES + r"(f|fahrenheit)", re.IGNORECASE)
_LENGTH = r"\(?\s*(?P<count>\d+(\.\d+)?)?[ _]*(?P<length>km|m|kilomet(er|re)s?|met(er|re)s?)\s*\)?"
_PER_LENGTH = (
    re.compile(rf"(?P<top>.*?)\s*(/|[ _]per[ _])\s*{_LENGTH}", re.IGNORECASE),
    re.compile(rf"((?P<top>.*?)[ .*]+)??{_LENGTH}\s*(\^|\*\*)?\(?-1\)?", re.IGNORECASE),
)


def words(variable: xr.DataArray, *attributes: str) -> str:
    """The variable's name and these attributes as lower-case words."""
    text = " ".join(
        [str(variable.name or ""), *(str(variable.attrs.get(a, "")) for a in attributes)]
    )
    return re.sub(r"[\W_]+", " ", text.lower()).strip()


def unpacked(variable: xr.DataArray) -> xr.DataArray:
    """The variable in its own units, if it was opened with ``mask_and_scale=False``."""
    if not {"scale_factor", "add_offset", "_FillValue", "missing_value"} & variable.attrs.keys():
        return variable
    return xr.decode_cf(variable.to_dataset(name="packed"))["packed"].rename(variable.name)


def units_of(variable: xr.DataArray) -> str:
    return str(variable.attrs.get("units", "")).strip()


def is_fahrenheit(units: str) -> bool:
    return bool(_FAHRENHEIT.fullmatch(units))


def is_temperature(units: str) -> bool:
    return bool(_KELVIN_OR_CELSIUS.fullmatch(units)) or is_fahrenheit(units)


def standard_units(variable: xr.DataArray) -> str:
    """The units, with one spelling for each temperature scale and for salinity."""
    units = units_of(variable)
    if is_temperature(units):
        return "degF" if is_fahrenheit(units) else "K" if "k" in units.lower() else "degC"
    return SALINITY.units if quantity_of(variable) is SALINITY else re.sub(r"[\s^*]", "", units)


def per_length(units: str) -> tuple[str, float] | None:
    """For a unit such as ``degC km-1``: what is above the line, and the factor to per 100 km."""
    for pattern in _PER_LENGTH:
        if match := pattern.fullmatch(units):
            kilometres = 1.0 if match["length"].lower().startswith("k") else 1e-3
            return match["top"] or "1", 100 / (kilometres * float(match["count"] or 1))
    return None


def quantity_of(variable: xr.DataArray) -> Quantity:
    """The quantity of a field, or the one that a gradient was taken of."""
    for quantity in KNOWN:
        if variable.attrs.get("quantity") == quantity.name:
            return quantity
    units = units_of(variable)
    if (split := per_length(units)) and is_gradient(variable):
        units = split[0]
    if is_temperature(units):
        return TEMPERATURE
    for attributes in (("standard_name", "quantity"), ("long_name",)):
        for quantity, pattern in KNOWN.items():
            if re.search(pattern, words(variable, *attributes)):
                return _in_units(quantity, units)
    if re.fullmatch(r"psu|pss(-?78)?", units, re.IGNORECASE):
        return SALINITY
    # Files that have lost their attributes are nearly always SST.
    if not units or (units == "1" and is_gradient(variable) and "quantity" not in variable.attrs):
        return TEMPERATURE
    name = variable.attrs.get("quantity", variable.name or "field")
    return Quantity(str(name), units, 1.0, calibrated=False)


def _in_units(quantity: Quantity, units: str) -> Quantity:
    if quantity is SEA_LEVEL and units in ("cm", "mm"):
        return Quantity(
            f"sea level in {units}", units, quantity.gain / (100 if units == "cm" else 1e3)
        )
    return quantity


def is_gradient(variable: xr.DataArray) -> bool:
    """Whether a variable is a gradient already, by its units, its name or ``normalize()``."""
    units = units_of(variable)
    if "normalized_range" in variable.attrs:
        return True
    split = per_length(units)
    # A bare 1/m is also the unit of light attenuation.
    if split is not None and split[0] != "1":
        return True
    if split is not None:
        return "quantity" in variable.attrs or "grad" in words(variable, "long_name")
    return bool(re.search(r"\bgrad(ient)?\b", words(variable)))


def gradient_per_100_km(variable: xr.DataArray) -> xr.DataArray:
    """A gradient in its quantity's units per 100 km, with any ``normalize()`` undone."""
    units, attrs = units_of(variable), variable.attrs
    if "quantity" not in attrs:
        # Others' gradients may have a sign, or fill values that they do not declare.
        variable = abs(variable)
        variable = variable.where(variable <= LARGEST)
    if "normalized_range" in attrs:
        low, high = map(float, attrs["normalized_range"])
        return variable * (high - low) + low
    if split := per_length(units):
        factor = split[1] * (5 / 9 if is_fahrenheit(split[0]) else 1)
        return variable if factor == 1 else variable * factor
    if re.search(r"(/|per).*(pix|cell|deg|°)", units):
        raise InputError(
            f"The gradient is in {units!r}, which is not per unit of length. Convert it to "
            "K/km and set its units attribute, or pass the temperature itself."
        )
    return variable
