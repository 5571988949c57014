"""From the files that ``oceanfront trend`` is given to a series, and from its result to files."""

from pathlib import Path
from typing import Any

import xarray as xr

from oceanfront_xr import tables, writing
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields.preparation import chunk_dataset
from oceanfront_xr.grid.coordinates import spans_map, with_positions_as_coordinates
from oceanfront_xr.reading import open_dataset
from oceanfront_xr.trends.decadal import record_months
from oceanfront_xr.trends.series import choose_series
from oceanfront_xr.trends.summary import as_table, is_decadal

FORMATS = (*writing.FORMATS, ".csv")


def open_series(
    files: list[Path],
    variable: str | None,
    region: str | None,
    per_pixel: bool,
    day_first: bool | None,
    decimal: str | None,
) -> xr.DataArray:
    """A file's series, or for maps their fronts' intensity, or ``per_pixel`` their gradient."""
    if any(file.suffix.lower() in tables.SUFFIXES for file in files):
        if len(files) > 1:
            raise InputError("Give one CSV file at a time, with the whole series in it.")
        series = tables.read_series(files[0], variable, day_first=day_first, decimal=decimal)
        return _without_map(series, region, per_pixel)
    return _from_dataset(chunk_dataset(open_dataset(files)), variable, region, per_pixel)


def write_trend(result: xr.Dataset, path: Path) -> None:
    """Write a decadal result as data, a table or a figure, by the path's suffix."""
    if path.suffix.lower() == ".png":
        from oceanfront_xr.plotting import plot, save_figure

        save_figure(plot(result), path)
    elif path.suffix.lower() == ".csv":
        tables.write_table(as_table(result), path)
    else:
        writing.write_dataset(result.assign(best_model=result["best_model"].astype(object)), path)


def _from_dataset(
    dataset: xr.Dataset, variable: str | None, region: str | None, per_pixel: bool
) -> xr.DataArray:
    if is_decadal(dataset):
        raise InputError("This file is a decadal result already. Give the series it came from.")
    dataset = with_positions_as_coordinates(dataset)
    series = choose_series(dataset, variable)
    if not spans_map(series):
        return _without_map(series, region, per_pixel)
    # Before the network is loaded for nothing.
    record_months(series)
    has_fronts = {"front_mask", "gradient"} <= set(dataset)
    if per_pixel:
        if region is not None:
            raise InputError("--map covers the whole grid. Leave out --region, or --map.")
        return series if has_fronts else series.front.gradient()
    fronts = dataset if has_fronts else series.front.detect()
    return fronts.front.intensity(_region(region))


def _without_map(series: xr.DataArray, region: str | None, per_pixel: bool) -> xr.DataArray:
    if region is not None or per_pixel:
        raise InputError("This is a series, not a map. Leave out --region and --map.")
    return series


def _region(text: str | None) -> Any:
    """A box if the text is numbers, else the name of a file."""
    try:
        return text and tuple(map(float, text.split(",")))
    except ValueError:
        return text
