"""Fronts under clouds and a few days ahead."""

from oceanfront_xr.detectors.nowcasting.estimates import forecast, nowcast

__all__ = ["forecast", "nowcast"]
