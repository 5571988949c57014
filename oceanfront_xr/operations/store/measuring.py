"""What a worker makes of a stretch of stored days for the series: sums, positions and counts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr._core.region_sums import region_sums
from oceanfront_xr._core.result import read_result
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.transects import position
from oceanfront_xr.operations.store.fronts import computed, in_bands

CROSSING = "front_longitude", "front_latitude", "peak_gradient"


@dataclass(frozen=True, repr=False)
class Stretch:
    """Stored days, those of them to measure, and by the name of a map the steps to count."""

    fronts: xr.Dataset
    own: slice
    to_count: dict[str, list[int]]


class Measured(NamedTuple):
    """``sums`` are days x regions x sums, and each of ``crossings`` days x transects.

    ``counts`` say of each cell on how many of the counted steps a map has a value.
    """

    sums: np.ndarray
    crossings: dict[str, np.ndarray]
    counts: dict[str, np.ndarray]


@dataclass(frozen=True)
class Measures:
    """What a store's series are made for."""

    regions: dict[str, Any]
    transects: dict[str, Any]
    weighted: bool

    def of(self, stretch: Stretch) -> Measured:
        fronts = in_bands(stretch.fronts)
        counts = {
            name: np.isfinite(fronts[name].data)[steps].sum(0, np.min_scalar_type(len(steps)))
            for name, steps in stretch.to_count.items()
        }
        # All at once, so that each band is read once.
        return Measured(*computed(*self.sums_and_crossings(fronts, stretch.own), counts))

    def sums_and_crossings(self, fronts: xr.Dataset, own: slice) -> tuple[Any, dict[str, Any]]:
        result, sums = read_result(fronts, "A store"), []
        for name, region in self.regions.items():
            with naming(f"region {name!r}"):
                sums.append(region_sums(result, region, self.weighted)[0].data[own])
        lines = self.crossings(fronts.isel(time=own))
        names = ("position", *CROSSING) if lines else ()
        crossings = {name: np.stack([line[name].data for line in lines], 1) for name in names}
        return np.stack(sums, 1), crossings

    def crossings(self, fronts: xr.Dataset) -> list[dict[str, xr.DataArray]]:
        crossings = []
        for name, line in self.transects.items():
            with naming(f"transect {name!r}"):
                found = position(fronts, line)
            crossings.append({"position": found} | {key: found[key] for key in CROSSING})
        return crossings


@contextmanager
def naming(culprit: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the {culprit}: {error}") from None
