"""Ocean fronts from sea surface temperature. Importing this registers ``.front`` on xarray."""

from typing import Any

from oceanfront_xr import operations
from oceanfront_xr.accessor import FrontAccessor
from oceanfront_xr.errors import InputError
from oceanfront_xr.reading import open_dataset

__all__ = ["FrontAccessor", "InputError", "open_catalog", "open_dataset", "open_store"]


def __getattr__(name: str) -> Any:
    """Bind on first use, so that the import loads neither intake nor numba."""
    if name in ("open_catalog", "open_store"):
        return getattr(operations, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
