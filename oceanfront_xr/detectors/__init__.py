"""Front detection."""

from oceanfront_xr.detectors.detection import detect
from oceanfront_xr.detectors.nowcasting import forecast, nowcast
from oceanfront_xr.detectors.reference import heterogeneity_weights

__all__ = ["detect", "forecast", "heterogeneity_weights", "nowcast"]
