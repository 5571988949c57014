"""How a field is shown to the nowcast network, in training and in use."""

import math
from typing import NamedTuple, Self

import numpy as np

from oceanfront_xr._core.scale import (
    BEST_THRESHOLD,
    REFERENCE_KM,
    averaging_steps,
    effective_scale,
    gain,
)
from oceanfront_xr.detectors.lattice import Frame
from oceanfront_xr.fields import Field
from oceanfront_xr.networks.denoising import square_metric

# The network has seen cells up to so many times the usual size.
COARSEST = 5.0


class Units(NamedTuple):
    """The cells that the network sees, and the gradient per 100 km that makes a front there."""

    steps: tuple[float, float]
    km: float
    threshold: float

    @classmethod
    def of(cls, field: Field, scale: float = REFERENCE_KM, sensitivity: float = 1) -> Self:
        km = effective_scale(field.grid, scale)
        threshold = BEST_THRESHOLD / (sensitivity * gain(field.quantity, km))
        return cls(averaging_steps(field.grid, scale), km, threshold)

    @property
    def step(self) -> np.float32:
        """The network's unit: the change from cell to cell that makes a front."""
        return np.float32(self.threshold * self.km / 100)

    @property
    def coarseness(self) -> float:
        return math.log(min(max(self.km / REFERENCE_KM, 1), COARSEST))

    def metric(self, frame: Frame, shape: tuple[int, ...]) -> np.ndarray:
        return square_metric(frame.metrics(), shape) * np.float32(self.km / 100)
