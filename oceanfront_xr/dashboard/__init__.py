"""The monitor, the report and notebook views. Names are bound on first use."""

from oceanfront_xr.lazy_names import from_modules

_MODULES = {
    "monitor": "page",
    "serve": "server",
    "panel_app": "server",
    "write_report": "report",
    "explore": "notebook",
}
__all__ = list(_MODULES)
__getattr__ = from_modules(__name__, _MODULES)
