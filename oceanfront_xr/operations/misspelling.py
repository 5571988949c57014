"""Tell a misspelt setting from the metadata that other programs keep beside ours."""

from collections.abc import Iterable
from typing import Any

REGION_FILES = (".geojson", ".json", ".gpkg", ".shp", ".kml")
# Words that are one letter from a setting, and describe a data set in other catalogs.
_OTHER_WORDS = {"variables", "products", "bbox", "overlay", "traces", "planes", "plates", "stars"}
_SHORT = 4


def meant_setting(name: str, value: Any, settings: Iterable[str]) -> str | None:
    """The setting that a name in lower case was meant to be, if any.

    Examples
    --------
    >>> [meant_setting(name, "North Sea", ["regions"]) for name in ("regoins", "region")]
    ['regions', None]
    """
    if name in _OTHER_WORDS:
        return None
    for setting in settings:
        # `region: North Sea` describes the data, but `region: [0, 51, 9, 60]` asks for something.
        if setting in (f"{name}s", name.removesuffix("s")):
            return None if _is_description(value, setting) else setting
        if _is_one_slip(name, setting):
            return setting
    return None


def _is_description(value: Any, setting: str) -> bool:
    if not isinstance(value, str):
        return value is None or (type(value) in (int, float) and setting != "margin")
    if setting in ("method", "breaks", "start", "end"):
        return " " in value
    return not value.lower().endswith(REGION_FILES)


def _is_one_slip(name: str, setting: str) -> bool:
    """Whether a letter was added, dropped or replaced, or two were swapped."""
    if len(setting) <= _SHORT and set(name) != set(setting):
        return False
    if len(name) == len(setting):
        wrong = [at for at, letter in enumerate(name) if letter != setting[at]]
        is_swap = len(wrong) == 2 and wrong[1] == wrong[0] + 1 and sorted(name) == sorted(setting)
        return is_swap or len(wrong) == 1
    shorter, longer = sorted((name, setting), key=len)
    return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
