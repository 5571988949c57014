"""The strong fronts round a place on one day, with their ranges and bearings."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr
from scipy.spatial import KDTree

from oceanfront_xr._core.result import answered, is_regional, read_result
from oceanfront_xr._core.scale import GRADIENT_FLOOR, gain
from oceanfront_xr._grid import KM_PER_DEGREE, Grid, find_grid
from oceanfront_xr._grid.boxes import Box
from oceanfront_xr._grid.locate import cells_at, locate, unit_vectors
from oceanfront_xr._grid.longitude import wrapped
from oceanfront_xr._grid.metrics import EARTH_RADIUS_KM
from oceanfront_xr._grid.regions import extent
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.sides import values_at
from oceanfront_xr.objects.table import objects
from oceanfront_xr.operations.places import KM_PER_NAUTICAL_MILE, position_text

SPHERE = pyproj.Geod(a=1000 * EARTH_RADIUS_KM, f=0)
# How far a bulletin looks from its place.
REACH_KM = 100 * KM_PER_NAUTICAL_MILE
# In SST on a grid of 0.05 degree, this is 1.1 K in 10 nautical miles.
_STRONG = 2 * GRADIENT_FLOOR
# A strong stretch that is shorter is a speck, and points that are closer are on one front.
_SHORTEST_KM, _APART_KM = 15, 20
_MARKS_PER_CELL = 20
# Fronts are traced so far beyond the reach that their lines are whole within it.
_MARGIN_KM = 60


class Course(NamedTuple):
    """A great circle's length, and its first direction in degrees from true north."""

    km: Any
    bearing: Any


def course(start: tuple[float, float], longitude: Any, latitude: Any) -> Course:
    bearing, _, metres = SPHERE.inv(*np.broadcast_arrays(*start, longitude, latitude))
    return Course(metres / 1000, bearing % 360)


def box_round(position: tuple[float, float], km: float) -> Box:
    """The least box that holds a circle."""
    (longitude, latitude), degrees = position, km / KM_PER_DEGREE
    wide = 180.0
    if abs(latitude) + degrees < 90:
        sine = math.sin(math.radians(degrees)) / math.cos(math.radians(latitude))
        wide = math.degrees(math.asin(sine))
    south, north = max(latitude - degrees, -90), min(latitude + degrees, 90)
    return Box(longitude - wide, south, longitude + wide, north)


def cells_round(grid: Grid, position: tuple[float, float], km: float) -> tuple[np.ndarray, ...]:
    """The rows and columns of the cells within a distance, and how far each is."""
    rows, columns = np.nonzero(box_round(position, km).contains(grid.longitude, grid.latitude))
    longitude, latitude = np.broadcast_arrays(grid.longitude, grid.latitude)
    away = course(position, longitude[rows, columns], latitude[rows, columns]).km
    return rows[away <= km], columns[away <= km], away[away <= km]


def check_on_map(places: dict[str, tuple[float, float]], like: xr.DataArray) -> None:
    """Refuse a place that no cell is within reach of. A harbour may lie beyond the map's edge."""
    grid = find_grid(like)
    for name, position in places.items():
        if not len(cells_round(grid, position, REACH_KM)[0]):
            raise InputError(
                f"The place {name!r}, at {position_text(*position)}, is far from the map, which "
                f"spans {extent(grid)}. Check its hemispheres; two numbers are [longitude, "
                "latitude]."
            )


@dataclass(frozen=True)
class Crossing:
    """The point of a front that is nearest to a place.

    ``across`` is the bearing of one of the front's two sides, and ``line`` its centre line.
    """

    km: float
    bearing: float
    longitude: float
    latitude: float
    gradient: float
    across: float
    line: shapely.LineString

    @property
    def position(self) -> tuple[float, float]:
        return self.longitude, self.latitude

    def __str__(self) -> str:
        miles, bearing = self.km / KM_PER_NAUTICAL_MILE, round(self.bearing) % 360
        return f"{miles:.0f} nm, bearing {bearing:03}°, at {position_text(*self.position)}"


class Surroundings:
    """The sea within ``reach`` km of a position, on one of a store's days.

    ``strong`` is the least gradient of a strong front. By default it follows the quantity and the
    scale, as the detectors' thresholds do.
    """

    def __init__(
        self,
        store: xr.Dataset,
        row: int,
        position: tuple[float, float],
        reach: float,
        strong: float | None,
    ) -> None:
        self.position, self.reach = position, reach
        self.date = pd.Timestamp(store["time"].values[row]).date()
        names = ["gradient", "front_mask", "land", store.attrs["field"]]
        names += ["front_probability"] if is_regional(store) else []
        self.scene = store[[name for name in names if name]].isel(time=row).compute()
        result = read_result(self.scene, "A bulletin")
        self.grid, self.cell_km = result.grid, max(result.scale_km, result.grid.spacing_km)
        self.strong = strong or _STRONG / gain(result.quantity, result.scale_km)
        self._cells = cells_round(self.grid, position, reach + _MARGIN_KM)

    @cached_property
    def _seen(self) -> np.ndarray:
        return self.grid.arrange(answered(self.scene)).values

    def _map(self, name: str) -> np.ndarray:
        return self.grid.arrange(self.scene[name].variable).values

    def seen_share(self, km: float | None = None) -> float:
        """The observed share of the sea within a distance, by default the reach; 0 without sea."""
        rows, columns, away = self._cells
        is_sea = ~self._map("land")[rows, columns] & (away <= max(km or self.reach, self.cell_km))
        return float(self._seen[rows, columns][is_sea].sum() / max(is_sea.sum(), 1))

    def saw(self, position: tuple[float, float]) -> bool:
        rows, columns = locate(self.grid, *np.transpose([position]))
        return not np.isnan(rows[0]) and bool(self._seen[cells_at(self.grid, rows, columns)][0])

    def values(self, name: str, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        """A map between its cells' centres; NaN where the method did not look."""
        seen = np.where(self._seen, self._map(name), np.nan).astype(np.float32)
        points = np.ascontiguousarray(locate(self.grid, longitude, latitude).T)
        return values_at(seen, points, bool(self.grid.x.periodic))

    @cached_property
    def marks(self) -> pd.DataFrame:
        """Close points along the centre lines, each with the number of its ``line``."""
        rows, columns, _ = self._cells
        mask = np.zeros(self._seen.shape, bool)
        mask[rows, columns] = self._map("front_mask")[rows, columns]
        near = self.grid.restore(xr.Variable(self.grid.dims, mask), self.scene["front_mask"])
        fronts = objects(self.scene.drop_vars("land").assign(front_mask=near))
        lines = shapely.get_parts(np.asarray(fronts["centre_line"]))
        spacing = self.grid.spacing_km / KM_PER_DEGREE / _MARKS_PER_CELL
        points, line = shapely.get_coordinates(
            shapely.segmentize(lines, spacing), return_index=True
        )
        longitude, latitude = points.T
        table = pd.DataFrame({"longitude": longitude, "latitude": latitude, "line": line})
        table["km"], table["bearing"] = course(self.position, longitude, latitude)
        table["gradient"] = self.values("gradient", longitude, latitude)
        steps = SPHERE.inv(np.roll(longitude, 1), np.roll(latitude, 1), longitude, latitude)[2]
        starts_line = np.diff(line, prepend=-1) != 0
        table["along"] = np.cumsum(np.where(starts_line, 0, steps / 1000))
        is_strong = table["gradient"] >= self.strong
        stretch = table["along"].groupby((starts_line | (is_strong != is_strong.shift())).cumsum())
        length = stretch.transform("max") - stretch.transform("min")
        return table.assign(is_strong=is_strong & (length >= _SHORTEST_KM))

    def crossings(self, most: int, *, strong: bool = True) -> list[Crossing]:
        """The nearest fronts within reach. A meander that comes near twice counts twice."""
        marks = self.marks[self.marks["is_strong"]] if strong else self.marks
        marks = marks[marks["km"] <= self.reach].sort_values("km", kind="stable")
        points = EARTH_RADIUS_KM * unit_vectors(marks["longitude"], marks["latitude"])
        tree, found = KDTree(points), []
        for index, point in enumerate(points):
            if len(found) == most:
                break
            if min(tree.query_ball_point(point, max(_APART_KM, 2 * self.cell_km))) == index:
                found.append(self._crossing(marks.iloc[index]))
        return found

    def _crossing(self, mark: pd.Series) -> Crossing:
        line = self.marks[self.marks["line"] == mark["line"]]
        points = line[["longitude", "latitude"]].to_numpy()
        nearby = points[(line["along"] - mark["along"]).abs() <= 2 * self.cell_km]
        return Crossing(
            km=float(mark["km"]),
            bearing=float(mark["bearing"]),
            longitude=float(wrapped(mark["longitude"])),
            latitude=float(mark["latitude"]),
            gradient=float(mark["gradient"]),
            across=float(course(tuple(nearby[0]), *nearby[-1]).bearing + 90) % 360,
            line=shapely.LineString(points),
        )
