"""What the views read: fronts over time, and results that many pages can share."""

import datetime
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr import operations
from oceanfront_xr._core.result import TRAINED_REGION
from oceanfront_xr._grid import find_grid
from oceanfront_xr.dashboard.raster import Box, extent_of

# What is read for one box or one set of frequency maps.
MOST_CELLS = 2**31
_CELLS_PER_CHUNK = 2**23
_KEPT = {"map": 6, "fronts": 4, "status": 16, "box": 8}


class Record:
    """A Dataset like that of ``open_store``. It never changes, so what it computes is kept."""

    def __init__(self, data: xr.Dataset) -> None:
        self.data = data
        self.times = pd.DatetimeIndex(data["time"].values)
        self._kept: dict[str, OrderedDict[Hashable, Future]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.times)

    def kept(self, kind: str, key: Hashable, compute: Callable[[], Any]) -> Any:
        """A recent result, computed once however many threads ask."""
        with self._lock:
            recent = self._kept.setdefault(kind, OrderedDict())
            is_mine = key not in recent
            future = recent.setdefault(key, Future())
            recent.move_to_end(key)
            if len(recent) > _KEPT.get(kind, 64):
                recent.popitem(last=False)
        if is_mine:
            try:
                future.set_result(compute())
            except BaseException as error:
                future.set_exception(error)
                with self._lock:
                    recent.pop(key, None)
        return future.result()

    @cached_property
    def grid(self) -> Any:
        return find_grid(self.data["gradient"])

    @cached_property
    def extent(self) -> Box:
        return extent_of(self.grid)

    @cached_property
    def land(self) -> np.ndarray | None:
        return self.grid.arrange(self.data["land"].variable).values if "land" in self.data else None

    @cached_property
    def outlines(self) -> pd.DataFrame:
        return operations.outlines(self.data)

    @property
    def field(self) -> str:
        return self.data.attrs.get("field", "")

    @property
    def regions(self) -> list[str]:
        return self.data["region"].values.tolist()

    def row_of(self, date: datetime.date | None) -> int:
        """The last step up to a date, or the first. None is the newest."""
        if date is None:
            return len(self) - 1
        days = self.times.values.astype("datetime64[D]")
        return max(int(np.searchsorted(days, np.datetime64(date), "right")) - 1, 0)

    def nearest(self, milliseconds: float) -> int:
        """The step nearest to a place on a chart's time axis."""
        return int(np.abs(self.times - pd.Timestamp(milliseconds, unit="ms")).argmin())

    def date_of(self, row: int) -> datetime.date:
        return self.times[row].date()

    @property
    def is_regional(self) -> bool:
        """Whether the method judges only the sea that it was trained for."""
        return TRAINED_REGION in self.data.attrs and "front_probability" in self.data

    def cells(self, name: str, row: int) -> np.ndarray:
        def read() -> np.ndarray:
            return self.grid.arrange(self.data[name].variable.isel(time=row)).values

        return self.kept("map", (name, row), read)

    def fronts(self, row: int) -> pd.DataFrame:
        """A step's fronts, largest first."""
        return self.kept("fronts", row, lambda: self._find_fronts(row))

    def _find_fronts(self, row: int) -> pd.DataFrame:
        scene = self.data.isel(time=[row])
        fronts = scene[
            [name for name in ("gradient", "front_mask", "front_class") if name in scene]
        ]
        return fronts.load().front.objects(scene[self.field].load() if self.field else None)

    def series(self, region: str) -> pd.DataFrame:
        def table() -> pd.DataFrame:
            one = self.data[["intensity", "trend_label"]].sel(region=region)
            return _series_table(one["intensity"], one["trend_label"])

        return self.kept("series", region, table)

    def box_series(self, box: Box) -> pd.DataFrame:
        """A box's series, over as many of the latest days as can be read in good time."""

        def table() -> pd.DataFrame:
            maps = self._maps(slice(-self._most_days, None))
            series = maps.front.intensity(tuple(box)).compute()
            return _series_table(series, series.front.trend_labels())

        return self.kept("box", box, table)

    @property
    def frequency_step(self) -> int:
        return math.ceil(len(self) / self._most_days)

    def frequency(self) -> xr.DataArray:
        def compute() -> xr.DataArray:
            maps = self._maps(slice(None, None, self.frequency_step))
            return maps.front.frequency("season").drop_vars("mean_strength").compute()

        return self.kept("frequency", None, compute)

    def decadal(self, region: str) -> xr.Dataset:
        """It raises InputError if the record is too short."""
        series = self.data["intensity"].sel(region=region)
        return self.kept("decadal", region, series.front.decadal_trend)

    @property
    def _most_days(self) -> int:
        return max(MOST_CELLS // (self.grid.y.size * self.grid.x.size), 8)

    def _maps(self, days: slice) -> xr.Dataset:
        names = ["gradient", "front_mask", *["front_probability"] * self.is_regional]
        maps = self.data[names].isel(time=days)
        together = max(_CELLS_PER_CHUNK // (self.grid.y.size * self.grid.x.size), 1)
        return maps.chunk({"time": together})


class StoredRecord(Record):
    """A store as it was at one version, on one day."""

    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(operations.open_store(path))
        self.status = operations.status(path)

    def status_on(self, row: int) -> Any:
        if row == len(self) - 1 and self.status.last == self.date_of(row):
            return self.status
        return self.kept("status", row, lambda: operations.status(self.path, self.date_of(row)))

    def _find_fronts(self, row: int) -> pd.DataFrame:
        tracks = operations.open_tracks(self.path, self.date_of(row), self.date_of(row))
        # Tracks may be turned off, or lag behind while a run redoes them.
        return tracks if len(tracks) else super()._find_fronts(row)


class Store:
    """A store's newest record, which all open pages share."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._newest: tuple[Hashable, StoredRecord] | None = None

    def record(self) -> StoredRecord:
        # A feed that has stopped still ages.
        version = operations.store_version(self.path), datetime.datetime.now(datetime.UTC).date()
        if self._newest is None or self._newest[0] != version:
            self._newest = version, StoredRecord(self.path)
        return self._newest[1]


def named_stores(paths: Iterable[str | PathLike[str] | Store]) -> dict[str, Store]:
    """Stores by their folders' names, with as many parents as tell them apart."""
    given = (each if isinstance(each, Store) else Store(each) for each in paths)
    stores = {store.path: store for store in given}
    depth = 1
    while len({path.parts[-depth:] for path in stores}) < len(stores):
        depth += 1
    return {"/".join(path.parts[-depth:]): store for path, store in stores.items()}


def _series_table(series: xr.DataArray, labels: xr.DataArray) -> pd.DataFrame:
    band = operations.seasonal_range(series)
    columns: dict[str, Any] = {"intensity": series.values, "trend_label": labels.values}
    columns["provisional"] = labels["provisional"].values
    for name in ("front_area", "mean_gradient", "observed_share"):
        columns[name] = series[name].values if name in series.coords else np.nan
    columns |= {f"season_{name}": values.values for name, values in band.items()}
    return pd.DataFrame(columns, pd.Index(series["time"].values, name="time"))
