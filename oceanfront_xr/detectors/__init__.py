"""Front detection."""

from oceanfront_xr.detectors.detection import detect

__all__ = ["detect"]
