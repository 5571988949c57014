"""What the classical detectors have in common."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from oceanfront_xr._core.scale import REFERENCE_KM, smallest_front
from oceanfront_xr.detectors.classical.counts import Counts
from oceanfront_xr.detectors.classical.options import Options

_COUNTS_IN_A_STEP = 50


class Scale(NamedTuple):
    """The cells' size, and the factors from a step and from a gradient to their equals in SST."""

    km: float
    step_gain: float
    gradient_gain: float

    @property
    def fineness(self) -> float:
        """The factor, at most 1, that keeps a size in cells the same in km on a coarser grid."""
        return min(round(REFERENCE_KM / self.km, 3), 1.0)


class Answer(NamedTuple):
    """A detector's answer on the lattice; ``strength()`` is the gradient that lines grow along."""

    mask: np.ndarray
    strength: Callable[[], np.ndarray] | None = None
    score: np.ndarray | None = None


class Detector(Options):
    """A method with its parameters. Sizes are in cells of the detection scale."""

    form: ClassVar[Literal["lines", "zones"]]
    takes_gradient: ClassVar[bool] = False
    # The name and long name of the result's variable for ``Answer.score``.
    score: ClassVar[tuple[str, str] | None] = None

    min_cells: int | None = Field(None, ge=1, le=200)

    @abstractmethod
    def defaults(self, scale: Scale) -> dict[str, Any]:
        """Values for the options that may be left at None."""

    @abstractmethod
    def least_step(self, km: float) -> float:
        """The least difference that matters between cells of this size, in the field's units."""

    @abstractmethod
    def reach(self) -> int:
        """How many cells away a value can change what ``find`` says of a cell."""

    @abstractmethod
    def find(self, scenes: Counts) -> Answer:
        """The fronts, before small pieces are dropped."""

    def margin(self) -> int:
        """How many missing cells ``find`` needs round each scene."""
        return 2

    def counts_per_unit(self, km: float) -> float:
        """A power of ten, as packing uses, that resolves the least step: as a rule, 1000."""
        step = self.least_step(km) or 1
        return 10.0 ** max(math.ceil(math.log10(_COUNTS_IN_A_STEP / max(step, 1e-20))), 3)

    def at(self, scale: Scale) -> Self:
        """The detector with every option set."""
        return self.with_defaults({"min_cells": smallest_front(scale.km), **self.defaults(scale)})
