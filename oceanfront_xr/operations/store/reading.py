"""Opening a store."""

from oceanfront_xr._io.store.reading import open_store

__all__ = ["open_store"]
