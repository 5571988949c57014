"""Ocean fronts from sea surface temperature. Importing this registers ``.front`` on xarray."""

from oceanfront_xr.accessor import FrontAccessor
from oceanfront_xr.errors import InputError
from oceanfront_xr.reading import open_dataset

__all__ = ["FrontAccessor", "InputError", "open_dataset"]
