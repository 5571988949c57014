"""Belkin and O'Reilly (2009): the gradient after a median filter that spares real peaks."""

from typing import Any

from pydantic import Field

from oceanfront_xr._core.scale import BEST_THRESHOLD
from oceanfront_xr.detectors.classical.counts import Counts
from oceanfront_xr.detectors.classical.detector import Answer, Detector, Scale
from oceanfront_xr.detectors.classical.filters import contextual_median


class BelkinOReilly(Detector):
    """The Sobel gradient after a contextual median filter.

    A plain median would blunt real peaks and ridges along with the noise. The paper ends with the
    gradient map; the threshold is ours.

    References
    ----------
    Belkin and O'Reilly (2009). An algorithm for oceanic front detection in chlorophyll and SST
        satellite imagery. Journal of Marine Systems 78, 319-326.
    """

    form = "zones"
    # Being ancillary, it leaves ``gradient`` as the variable that a later call picks.
    score = ("filtered_gradient", "ancillary gradient, after the contextual median filter")

    threshold: float | None = Field(None, ge=0)
    max_passes: int = Field(10, ge=0, le=100)

    def defaults(self, scale: Scale) -> dict[str, Any]:
        return {"threshold": BEST_THRESHOLD / scale.gradient_gain}

    def least_step(self, km: float) -> float:
        return (self.threshold or 0) * km / 100

    def reach(self) -> int:
        # Each pass looks along five-point lines, and the Sobel adds one cell.
        return 2 * self.max_passes + 1

    def find(self, scenes: Counts) -> Answer:
        strength = scenes.gradient(contextual_median(scenes.values, self.max_passes))
        mask = strength >= scenes.counts(self.threshold)
        return Answer(mask, score=strength / scenes.counts(1))
