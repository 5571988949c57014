"""Shapes for other programs: GPX and KML for chart plotters and globes, and Shapefiles."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from oceanfront_xr._grid.geometries import cut_at_antimeridian
from oceanfront_xr._io.atomic import replacing
from oceanfront_xr.errors import InputError

CHARTS = ".gpx", ".kml"
SHAPEFILE = ".shp"
# The files that make up a Shapefile, and the indexes that other programs keep beside it.
_PARTS = ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx"
_LONGEST_TEXT = 254
# About 200 m. Older plotters cut a track off after 500 points.
_TOLERANCE_DEGREES, _MOST_POINTS = 0.002, 500
_NAMES = "name", "track_id", "front"
_DESCRIBED = "length_km", "intensity", "age_days"


def write_chart(table: pd.DataFrame, shapes: np.ndarray, path: Path) -> None:
    """Write points as they are, and lines simplified, with each branch on its own."""
    import geopandas

    if (shapely.get_dimensions(shapes) == 2).any():
        raise InputError(f"A {path.suffix} file takes lines or points. Write .gpkg for outlines.")
    table = _dates_as_text(table)
    parts, rows = shapely.get_parts(cut_at_antimeridian(shapes), return_index=True)
    parts, rows = parts[is_placed := ~shapely.is_empty(parts)], rows[is_placed]
    are_points = bool((shapely.get_dimensions(parts) == 0).any())
    parts = parts if are_points else plotter_lines(parts)
    names = _names(table, are_points)[rows]
    branch = pd.Series(rows).groupby(rows).cumcount().to_numpy() + 1
    names = np.where(branch > 1, names + "/" + branch.astype(str).astype(object), names)
    if path.suffix.lower() == ".kml":
        label = "name" if "name" in table else "_name"
        columns = table.iloc[rows].reset_index(drop=True).assign(**{label: names})
        # A description is shown as HTML, so no column becomes one.
        options: dict[str, Any] = {
            "driver": "KML",
            "layer": "points" if are_points else "lines",
            "dataset_options": {"NameField": label, "DescriptionField": "_none"},
        }
    else:
        shown = table if are_points else table[table.columns.intersection(_DESCRIBED)].round(1)
        notes = [
            "; ".join(f"{name}: {value}" for name, value in row.items() if pd.notna(value))
            for row in shown.to_dict("records")
        ]
        columns = pd.DataFrame({"name": names, "desc": np.array(notes or [""] * len(table))[rows]})
        options = {"driver": "GPX", "layer": "waypoints" if are_points else "tracks"}
        options |= {"layer_options": {} if are_points else {"FORCE_GPX_TRACK": "YES"}}
    with replacing(path) as temporary:
        geopandas.GeoDataFrame(columns, geometry=parts, crs=4326).to_file(
            temporary, geometry_type="Point" if are_points else "LineString", **options
        )


def plotter_lines(lines: np.ndarray) -> np.ndarray:
    """Lines with as few points as a chart plotter needs, and no more than it takes."""
    lines, tolerance, chosen = lines.copy(), _TOLERANCE_DEGREES, np.ones(len(lines), bool)
    while chosen.any():
        lines[chosen] = shapely.simplify(lines[chosen], tolerance, preserve_topology=False)
        tolerance, chosen = 2 * tolerance, shapely.get_num_points(lines) > _MOST_POINTS
    return lines


def check_shapefile_is_new(path: Path) -> None:
    for part in map(path.with_suffix, _PARTS):
        if part.exists():
            raise InputError(
                f"{part} exists, and would be a part of {path.name}. Choose another name, or add "
                "--overwrite (overwrite=True)."
            )


def write_shapefile(table: pd.DataFrame, shapes: np.ndarray, path: Path) -> None:
    """The format has no times of day, and names of ten letters, to which GDAL cuts them."""
    import geopandas

    table = _dates_as_text(table)
    for name, column in table.items():
        if column.dtype.kind == "O" and any(
            len(str(text).encode()) > _LONGEST_TEXT for text in column.unique()
        ):
            raise InputError(
                f"A Shapefile would cut the text in {name!r} at {_LONGEST_TEXT} bytes. Write a "
                ".gpkg, or drop that column."
            )
    with replacing(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column names longer|Normalized/laundered")
        written = temporary.with_suffix(SHAPEFILE)
        geopandas.GeoDataFrame(table, geometry=cut_at_antimeridian(shapes), crs=4326).to_file(
            written
        )
        for suffix in _PARTS:
            if (part := written.with_suffix(suffix)).exists():
                part.replace(path.with_suffix(suffix))
            else:
                path.with_suffix(suffix).unlink(missing_ok=True)
        written.replace(temporary)


def _dates_as_text(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=str)
    dates = table.select_dtypes(["datetime", "datetimetz"])
    return table.assign(**{n: each.astype(str).where(each.notna()) for n, each in dates.items()})


def _names(table: pd.DataFrame, are_points: bool) -> np.ndarray:
    """A row's own name or its number, and for a line its date."""
    column = next((name for name in _NAMES if name in table), None)
    names = table[column] if column else pd.Series(range(1, len(table) + 1))
    names = names.astype(str).fillna("")
    if "time" in table and not are_points:
        names = (table["time"].astype(str).fillna("").str[:10] + " " + names).str.strip()
    return names.to_numpy(object)
