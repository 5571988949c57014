"""Catalogs, stores and the run that keeps a store up to date. Names are bound on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    "open_catalog": "catalog",
    "DailySource": "catalog",
    "run": "runner",
    "RunReport": "report",
    "open_store": "store",
    "store_version": "store",
    "provenance": "store",
    "outlines": "store",
    "open_tracks": "tracks",
    "status": "health",
    "Status": "health",
    "RegionState": "health",
    "Alert": "alerts",
    "alert_history": "alerts",
    "seasonal_range": "seasons",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
