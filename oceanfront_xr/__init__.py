"""Ocean fronts from sea surface temperature. Importing this registers ``.front`` on xarray."""

import lazy_loader

from oceanfront_xr import accessor  # noqa: F401

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import leaves out the subpackages, which would load torch.
__all__ = ["FrontAccessor", "InputError", "open_catalog", "open_dataset", "open_store"]
