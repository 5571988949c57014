"""Attributes that every result carries."""

from functools import cache
from importlib.metadata import version
from typing import Any

import xarray as xr


@cache
def package_version() -> str:
    return version("oceanfront_xr")


def history(source: xr.DataArray | xr.Dataset, call: str, **parameters: Any) -> str:
    """The source's CF history with this call added. It has no date, so a rerun changes nothing."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in parameters.items())
    line = f"oceanfront_xr {package_version()}: {call}({arguments})"
    return f"{source.attrs.get('history', '')}\n{line}".strip()


def inherited(source: xr.DataArray | xr.Dataset) -> dict[str, Any]:
    """What stays true of everything derived from a record: the dates its sensors changed."""
    return {"breaks": source.attrs["breaks"]} if "breaks" in source.attrs else {}
