"""Front detection."""

from oceanfront_xr.detectors.detection import detect
from oceanfront_xr.detectors.reference import heterogeneity_weights

__all__ = ["detect", "heterogeneity_weights"]
