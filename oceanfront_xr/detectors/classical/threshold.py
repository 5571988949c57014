"""A plain threshold on the gradient of a field that has been averaged to a scale."""

from typing import Any

from pydantic import Field

from oceanfront_xr._core.scale import BEST_THRESHOLD
from oceanfront_xr.detectors.classical.counts import Counts
from oceanfront_xr.detectors.classical.detector import Answer, Detector, Scale


class Threshold(Detector):
    form = "zones"
    takes_gradient = True

    threshold: float | None = Field(None, ge=0)

    def defaults(self, scale: Scale) -> dict[str, Any]:
        return {"threshold": BEST_THRESHOLD / scale.gradient_gain}

    def least_step(self, km: float) -> float:
        return (self.threshold or 0) * km / 100

    def reach(self) -> int:
        return 1

    def find(self, scenes: Counts) -> Answer:
        strength = scenes.values if scenes.is_gradient else scenes.gradient(scenes.values)
        return Answer(strength >= scenes.counts(self.threshold))
