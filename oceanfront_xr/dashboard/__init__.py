"""The monitor, the report and notebook views. Names are bound on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    "monitor": "page",
    "serve": "server",
    "panel_app": "server",
    "write_report": "report",
    "explore": "notebook",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
