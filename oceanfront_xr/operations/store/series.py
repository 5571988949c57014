"""Keep the series of a store equal to those of its whole record, by reading only what changed.

A step's sums depend on the steps beside it, so they are kept, and made anew round a changed day.
The series come from all the sums, because the observed share depends on the whole record.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.region_sums import region_sums
from oceanfront_xr._core.result import read_result
from oceanfront_xr._core.time import as_times
from oceanfront_xr._io.store.arrays import DAYS_PER_TABLE_CHUNK, Array, plain
from oceanfront_xr._io.store.layout import ANSWERED_DAYS, BOOKKEEPING
from oceanfront_xr._kernels.intensity_sums import CLOUD_STEPS, Sum
from oceanfront_xr.errors import InputError
from oceanfront_xr.intensity import intensity, region_means
from oceanfront_xr.objects.transects import HOPPED, hops, position
from oceanfront_xr.operations.store.fronts import answer_name, fronts_of, in_parts
from oceanfront_xr.operations.store.writer import DetectedDay, Writer
from oceanfront_xr.trends.labels import trend_labels

# Raise this when the sums or the positions change their meaning: stores then make them anew.
_VERSION = 4
_SUMS, _SEA_AREA = f"{BOOKKEEPING}/sums", f"{BOOKKEEPING}/sea_area"
_COMPANIONS = "front_area", "mean_gradient", "observed_share", "cloud_effect"
_CROSSING = "front_longitude", "front_latitude", "peak_gradient"
_MIN_OBSERVED = 0.25


class StoredSeries:
    """Days are put in one batch at a time, and ``derive`` follows once before each commit."""

    def __init__(
        self, writer: Writer, regions: dict[str, Any], transects: dict[str, Any], weighted: bool
    ) -> None:
        self.writer, self.weighted = writer, weighted
        self.regions, self.transects = regions, transects
        is_named = any(isinstance(region, str) for region in regions.values())
        self.more = ["front_class"] if is_named and "front_class" in writer.arrays else []
        # The sea that a regional network leaves out is no part of a region, and yet is not land.
        self.sea_count = "observed_days" if answer_name(writer) == "gradient" else ANSWERED_DAYS
        self.counted = {"observed_days": "gradient", self.sea_count: answer_name(writer)}
        self.key = json.dumps([_VERSION, regions, transects, weighted])
        self._changed_days: list[int] = []
        # The sea whose area the store has.
        self._sea = self._observed_sea() if self.is_current else None

    @property
    def is_current(self) -> bool:
        return self.writer.manifest.series == self.key

    def check(self) -> None:
        """Refuse a region or a transect that does not suit the store."""
        example = self._blank(np.ones(self.writer.arrays["gradient"].shape, bool))
        list(self._sums(example))
        self._positions(example)

    def rebuild(self) -> None:
        """Lay out the series anew, for whatever days are stored."""
        writer = self.writer
        writer.drop(ANSWERED_DAYS)
        self._lay_out()
        self._count_anew()
        self._changed_days, self._sea = writer.days.tolist(), None
        writer.record_series(self.key)

    def put(self, detected: dict[int, DetectedDay]) -> None:
        """Add or replace days in the store."""
        writer, days = self.writer, np.array(sorted(detected))
        # A damaged map cannot be subtracted, so its count stands until every such map is mended.
        uncounted = np.isin(days, self._days_lacking(*self.counted.values()))
        days = days[~uncounted]
        self._count(writer.rows(days[np.isin(days, writer.days)]), np.subtract)
        writer.put(detected)
        self._count(writer.rows(days), np.add)
        if uncounted.any() and not self._days_lacking(*self.counted.values()):
            self._count_anew()
        self._changed_days += detected

    def remove(self, days: list[int]) -> None:
        """Take days out of the store, which must keep at least one."""
        writer = self.writer
        writer.remove(days)
        # Their maps may be damaged, so they cannot be subtracted.
        self._count_anew()
        self._changed_days += days

    def derive(self) -> None:
        """Bring the series up to date with the days that have changed."""
        writer, sea = self.writer, self._observed_sea()
        if self._sea is None or not np.array_equal(sea, self._sea):
            areas = [float(area.values) for _, area in self._sums(self._blank(sea))]
            writer.set_fixed(_SEA_AREA, xr.Variable("region", np.array(areas)))
            self._sea = sea
        if not self._changed_days:
            return
        for part in self._near(writer.rows(np.unique(self._changed_days))):
            first = max(part.start - CLOUD_STEPS, 0)
            held = range(first, min(part.stop + CLOUD_STEPS, len(writer.days)))
            fronts = fronts_of(writer, held, *self.more)
            # A damaged day keeps the values that came from its whole maps.
            rows = np.setdiff1d(part, writer.rows(self._days_lacking(*map(str, fronts))))
            for column, (sums, _) in enumerate(self._sums(fronts)):
                writer.fill(_SUMS, sums.values[rows - first], (rows, column))
            own = fronts.isel(time=slice(part.start - first, part.stop - first))
            for column, crossing in enumerate(self._positions(own)):
                for name, array in crossing.items():
                    writer.fill(name, array.values[rows - part.start], (rows, column))
        self._finish()
        self._changed_days = []

    def _observed_sea(self) -> np.ndarray:
        """Whether no day, one day or more observed each cell, which is what settles the sea."""
        return np.minimum(self.writer.variable(self.sea_count).values, 2)

    def _days_lacking(self, *names: str) -> list[int]:
        return [day for day in self.writer.damaged if self.writer.is_damaged(day, *names)]

    def _count_anew(self) -> None:
        writer, like = self.writer, self.writer.arrays["gradient"]
        attrs = {"long_name": "number of stored days that observed the cell"}
        for name in self.counted:
            writer.set_fixed(name, xr.Variable(like.dims, np.zeros(like.shape, np.int32), attrs))
        self._count(np.arange(len(writer.days)), np.add)

    def _count(self, rows: np.ndarray, change: np.ufunc) -> None:
        """Add these days to each cell's number of observed days, or subtract them."""
        for name, source in self.counted.items():
            counts = self.writer.variable(name).copy()
            days = counts.values
            for row in rows.tolist():
                change(days, np.isfinite(self.writer.scene(source, row)), out=days)
            self.writer.set_fixed(name, counts)

    def _lay_out(self) -> None:
        writer, count = self.writer, len(self.regions)
        example = self._blank(np.ones(writer.arrays["gradient"].shape, bool))
        series = intensity(example, weighted=self.weighted)
        labels = trend_labels(series)
        described = {"intensity": series, "trend_label": labels}
        described |= {name: labels[name] for name in (*_COMPANIONS, "provisional")}
        for name, array in described.items():
            attrs = plain({key: each for key, each in array.attrs.items() if key != "history"})
            shape = ("region",), (count,), array.dtype.name
            writer.define(name, Array(*shape, DAYS_PER_TABLE_CHUNK, attrs))
        writer.define(
            _SUMS, Array(("region", "sum"), (count, len(Sum)), "float64", DAYS_PER_TABLE_CHUNK)
        )
        writer.set_fixed("region", xr.Variable("region", np.array(list(self.regions), object)))
        for name in "position", "transect", "hopped", *_CROSSING:
            writer.drop(name)
        if self.transects:
            for name, array in self._positions(example)[0].items():
                attrs = {key: array.attrs[key] for key in ("long_name", "units")}
                shape = ("transect",), (len(self.transects),), "float64"
                writer.define(name, Array(*shape, DAYS_PER_TABLE_CHUNK, attrs))
            shape = ("transect",), (len(self.transects),), "bool"
            writer.define("hopped", Array(*shape, DAYS_PER_TABLE_CHUNK, HOPPED))
            writer.set_fixed(
                "transect", xr.Variable("transect", np.array(list(self.transects), object))
            )
        names = (
            *writer.manifest.grid,
            "region",
            "transect",
            *_COMPANIONS,
            *_CROSSING,
            "hopped",
            "provisional",
        )
        coordinates = " ".join(name for name in names if name in writer.arrays)
        shapes = {"regions": json.dumps(self.regions), "transects": json.dumps(self.transects)}
        writer.set_attrs({"coordinates": coordinates, **shapes})
        for name in "intensity", "gradient":
            writer.set_attrs({"breaks": writer.manifest.attrs.get("breaks")}, name)

    def _near(self, rows: np.ndarray) -> Iterator[range]:
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > 3 * CLOUD_STEPS) + 1):
            stop = min(int(run[-1]) + CLOUD_STEPS + 1, len(self.writer.days))
            yield from in_parts(self.writer, range(max(int(run[0]) - CLOUD_STEPS, 0), stop))

    def _sums(self, fronts: xr.Dataset) -> Iterator[tuple[xr.Variable, xr.Variable]]:
        result = read_result(fronts, "A store")
        for name, region in self.regions.items():
            with _naming(f"region {name!r}"):
                sums = region_sums(result, region, self.weighted)
            yield sums

    def _positions(self, fronts: xr.Dataset) -> list[dict[str, xr.DataArray]]:
        crossings = []
        for name, line in self.transects.items():
            with _naming(f"transect {name!r}"):
                found = position(fronts, line)
            crossings.append({"position": found} | {key: found[key] for key in _CROSSING})
        return crossings

    def _finish(self) -> None:
        """The series and their labels, from the sums of the whole record."""
        writer = self.writer
        sums = xr.Variable(("region", "time", "sum"), writer.column(_SUMS).swapaxes(0, 1))
        attrs = writer.arrays["intensity"].attrs
        table = region_means(sums, writer.variable(_SEA_AREA), _MIN_OBSERVED, attrs["default_tau"])
        table = table.assign_coords(time=as_times(writer.days)).transpose("time", "region")
        labels = trend_labels(table.set_coords(_COMPANIONS)["intensity"].assign_attrs(attrs))
        writer.fill("intensity", table["intensity"].values)
        writer.fill("trend_label", labels.values)
        for name in *_COMPANIONS, "provisional":
            writer.fill(name, labels[name].values)
        for column in range(len(self.transects)):
            hopped = hops(writer.column("position")[:, column], writer.days)
            writer.fill("hopped", hopped, (slice(None), column))

    def _blank(self, looks: np.ndarray) -> xr.Dataset:
        """One or two days without a front, which observed each cell so many times."""
        days = np.arange(max(int(looks.max()), 1))
        fronts = fronts_of(self.writer, range(0), *self.more)
        variables = {
            name: xr.Variable(
                each.dims, np.zeros((len(days), *looks.shape), each.dtype), each.attrs
            )
            for name, each in fronts.data_vars.items()
        }
        variables["gradient"].values[looks <= days[:, None, None]] = np.nan
        coordinates = {**fronts.coords.variables, "time": as_times(days)}
        return xr.Dataset(variables, coordinates, fronts.attrs)


def settings_of(writer: Writer) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The regions, the transects and the weighting that a store's series were made for."""
    regions, transects, weighted = json.loads(writer.manifest.series or "")[1:4]
    return regions, transects, weighted


@contextmanager
def _naming(culprit: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the {culprit}: {error}") from None
