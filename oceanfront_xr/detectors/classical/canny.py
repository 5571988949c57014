"""Canny (1986): ridges of the smoothed gradient, kept where they lead to a strong one."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from oceanfront_xr.detectors.classical.counts import Counts
from oceanfront_xr.detectors.classical.detector import Answer, Detector, Scale
from oceanfront_xr.detectors.classical.filters import gaussian_change, gaussian_radius
from oceanfront_xr.detectors.classical.hysteresis import hysteresis
from oceanfront_xr.detectors.classical.ridges import across_crests, ridges, uphill

# In K/(100 km) at 0.05 degree: chosen on the labelled fronts of 2015-2017.
_LOW, _HIGH = 4.0, 5.0
_SIGMA = 1.0


class Canny(Detector):
    """Crests of the gradient, on the sphere and beside gaps.

    Hysteresis stops after ``max_link`` steps, so that a tile with a halo gives the whole scene's
    answer.

    References
    ----------
    Canny (1986). A computational approach to edge detection. IEEE Transactions on Pattern Analysis
        and Machine Intelligence 8, 679-698.
    """

    form = "lines"
    takes_gradient = True

    sigma: float | None = Field(None, ge=0, le=20)
    low_threshold: float | None = Field(None, ge=0)
    high_threshold: float | None = Field(None, ge=0)
    max_link: int = Field(32, ge=0, le=500)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        low, high = self.low_threshold, self.high_threshold
        if low is not None and high is not None and low > high:
            raise ValueError(f"low_threshold ({low:g}) is above high_threshold ({high:g})")
        return self

    def defaults(self, scale: Scale) -> dict[str, Any]:
        """A threshold that is given alone takes the other along, at the usual ratio."""
        factor = 1 / scale.gradient_gain
        if self.high_threshold is not None:
            factor = self.high_threshold / _HIGH
        elif self.low_threshold is not None:
            factor = self.low_threshold / _LOW
        return {
            "sigma": _SIGMA * scale.fineness,
            "low_threshold": _LOW * factor,
            "high_threshold": _HIGH * factor,
        }

    def least_step(self, km: float) -> float:
        return (self.low_threshold or self.high_threshold or 0) * km / 100

    def margin(self) -> int:
        return max(gaussian_radius(self.sigma or 0), 2)

    def reach(self) -> int:
        return gaussian_radius(self.sigma or 0) + 3 + self.max_link

    def find(self, scenes: Counts) -> Answer:
        # 1. Gaussian smoothing.
        smooth = scenes.values
        if self.sigma:
            # Float32 holds sixteenths of a count exactly, in kelvin as in Celsius.
            smooth = smooth + np.rint(16 * gaussian_change(smooth, self.sigma)) / 16
        # 2. The gradient, and the direction across the edge.
        if scenes.is_gradient:
            strength, direction = smooth, across_crests(smooth)
        else:
            strength, direction = scenes.gradient(smooth), uphill(smooth, scenes.frame.metrics())
        # 3. Non-maximum suppression.
        weak = ridges(strength, *direction, scenes.counts(self.low_threshold))
        # 4. Thresholding with hysteresis, which keeps a line whole where it weakens.
        high = scenes.counts(self.high_threshold)
        return Answer(hysteresis(weak, strength, high, self.max_link), lambda: strength)
