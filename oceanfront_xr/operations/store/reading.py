"""A store's days, where each came from, and its regions."""

from oceanfront_xr._io.store.reading import open_store, outlines, provenance, store_version

__all__ = ["open_store", "outlines", "provenance", "store_version"]
