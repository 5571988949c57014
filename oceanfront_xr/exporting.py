"""``export``: any result to the format that a file's name asks for."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr import trend_files, writing
from oceanfront_xr.errors import InputError
from oceanfront_xr.grid.coordinates import spans_map
from oceanfront_xr.results import judged_gradient
from oceanfront_xr.tables import write_table
from oceanfront_xr.trends.summary import is_decadal

VECTORS = ".geojson", ".gpkg", ".csv"
RASTERS = ".tif", ".tiff"
FORMATS = (*writing.FORMATS, *VECTORS, *RASTERS)
_MOST_CSV_ROWS = 20_000_000


def export(
    data: xr.Dataset | xr.DataArray | pd.DataFrame | pd.Series,
    path: str | PathLike[str],
    *,
    layer: Hashable | None = None,
    geometry: Any = "outline",
    overwrite: bool = False,
) -> None:
    """Write a result to a file, which appears only when it is complete.

    ============================  ==============================================================
    Result                        Formats
    ============================  ==============================================================
    ``detect``                    .geojson, .gpkg, .csv (its objects); .tif; .nc, .zarr; .png
    ``objects``, ``track``        .geojson, .gpkg, .csv; .png
    A map, such as ``frequency``  .tif; .csv (a row for each cell with a value); .nc, .zarr; .png
    A series                      .csv; .nc, .zarr; .png
    ``sample``                    .csv; from a GeoDataFrame also .geojson, .gpkg
    ============================  ==============================================================

    Parameters
    ----------
    layer
        The variable or coordinate for a GeoTIFF, such as ``"gradient"`` or ``"mean_strength"``.
        By default the result itself, or ``front_mask``: 1 front, 0 none, 255 unobserved.
    geometry
        The geometry of a GeoJSON or CSV file's features, ``"outline"`` or ``"line"``; the other is
        a column of WKT. ``"none"`` gives a CSV file without either, for spreadsheets.
    overwrite
        Replace the file if it exists.

    Examples
    --------
    >>> import tempfile
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> fronts = simulate_coastal_sea(days=2).front.detect()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fronts.front.export(f"{folder}/fronts.geojson")
    ...     export(fronts.front.track(), f"{folder}/tracks.gpkg")
    """
    path = Path(path).expanduser()
    writing.check_output(path, [], overwrite, FORMATS)
    suffix = path.suffix.lower()
    check_layer(path, layer)
    if isinstance(data, pd.DataFrame | pd.Series):
        data = _with_index(data.to_frame() if isinstance(data, pd.Series) else data)
    elif not isinstance(data, xr.Dataset | xr.DataArray):
        raise InputError(f"export(data, path) takes a table or xarray data, not {data!r:.80}.")
    elif 0 in data.sizes.values():
        raise InputError(f"The data are empty, {dict(data.sizes)}. Check the selection.")
    has_fronts = _has_fronts(data)
    if suffix == ".png":
        from oceanfront_xr.plotting import plot, save_figure

        save_figure(plot(data), path)
    elif isinstance(data, pd.DataFrame) or (has_fronts and suffix in VECTORS):
        _write_rows(data.front.objects() if has_fronts else data, path, geometry)
    elif suffix in RASTERS:
        from oceanfront_xr.geotiff import write_geotiff

        write_geotiff(_layer(data, layer), path)
    elif isinstance(data, xr.Dataset) and is_decadal(data) and suffix in trend_files.FORMATS:
        trend_files.write_trend(data, path)
    elif suffix == ".csv":
        write_table(_as_table(data), path)
    elif suffix in VECTORS:
        raise InputError(f"Only fronts have shapes for a {suffix} file. Write .tif, .csv or .nc.")
    else:
        writing.write_dataset(_as_dataset(data), path)


def check_layer(path: Path, layer: Hashable | None) -> None:
    if layer is not None and path.suffix.lower() not in RASTERS:
        raise InputError("A layer is chosen only for a .tif. Other formats hold them all.")


def _has_fronts(data: Any) -> bool:
    return isinstance(data, xr.Dataset) and {"front_mask", "gradient"} <= set(data)


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """An index that is more than row numbers, such as the time, becomes columns."""
    if table.index.names == [None]:
        return table if table.index.dtype.kind in "iu" else table.reset_index()
    return table.reset_index([n for n, name in enumerate(table.index.names) if name not in table])


def _write_rows(table: pd.DataFrame, path: Path, geometry: Any) -> None:
    from oceanfront_xr.objects.files import write_objects

    has_shapes = any(table[n].dtype == "geometry" for n in {"geometry", "centre_line"} & set(table))
    formats = VECTORS if has_shapes else (".csv",)
    if path.suffix.lower() not in formats:
        raise InputError(f"This table cannot be a {path.suffix} file. Write one of {formats}.")
    if has_shapes:
        write_objects(table, path, geometry)
    else:
        write_table(table, path)


def _as_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Companions that are maps become variables, which are compressed and written in chunks."""
    if isinstance(data, xr.Dataset):
        return data
    data = data.drop_vars([data.name], errors="ignore")
    dataset = data.to_dataset(name=data.name or "value")
    companions = ("mean_strength", "observed_days", "unobserved_nearer")
    names = [name for name in companions if name in data.coords]
    return dataset.reset_coords(names)[[*dataset, *names]]


def _layer(data: xr.Dataset | xr.DataArray, layer: Hashable | None) -> xr.DataArray:
    from oceanfront_xr.geotiff import NO_DATA

    dataset = _as_dataset(data)
    maps = [name for name, array in dataset.data_vars.items() if spans_map(array)]
    if not maps:
        raise InputError("A GeoTIFF holds maps, and this result has none. Write .csv or .nc.")
    name = layer or ("front_mask" if "front_mask" in maps else maps[0])
    if name not in maps:
        raise InputError(f"There is no layer {name!r}. Choose one of {maps}.")
    array = dataset[name]
    seen = judged_gradient(dataset).values if _has_fronts(dataset) else dataset.get("distance")
    if seen is not None and (name in ("front_mask", "front_class") or array.dtype == bool):
        known = array.notnull() & seen.variable.notnull()
        array = array.fillna(0).astype(np.uint8).where(known, np.uint8(NO_DATA))
    return array.assign_attrs({key: dataset.attrs[key] for key in {"history"} & set(dataset.attrs)})


def _as_table(data: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    dataset = _as_dataset(data)
    first = next(iter(dataset.data_vars.values()))
    if first.size > _MOST_CSV_ROWS:
        raise InputError(
            f"This would be {first.size:,} rows, and the limit for CSV is {_MOST_CSV_ROWS:,}. "
            "Write .nc or .tif, or select a part."
        )
    is_map = spans_map(first)
    dataset = dataset.drop_dims(set(dataset.dims) - set(first.dims)).compute()
    table = (dataset if first.ndim else dataset.expand_dims("row")).to_dataframe(first.dims or None)
    table = table.reset_index(drop=not first.ndim)
    return table[table[first.name].notna()] if is_map else table
