"""Commands that describe fronts: objects, tracks, positions, maps and samples."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oceanfront_xr.cli.detect import (
    Geometry,
    Layer,
    Method,
    MinLength,
    Options,
    Overwrite,
    Sensitivity,
    Variable,
    open_fronts,
)
from oceanfront_xr.cli.output import progress
from oceanfront_xr.errors import InputError

app = typer.Typer()

Files = Annotated[list[Path], Argument(help="Detected fronts, a store, or SST to detect them in.")]
_FIGURE = "or a figure: .png, .pdf or .svg."
TableOutput = Annotated[Path, Option("--output", "-o", help=f".gpkg, .geojson, .csv, {_FIGURE}")]
MapOutput = Annotated[Path, Option("--output", "-o", help=f".tif, .nc, .zarr, .csv, {_FIGURE}")]
SeriesOutput = Annotated[Path, Option("--output", "-o", help=f".csv, .nc, .zarr, {_FIGURE}")]
By = Annotated[str | None, Option(help="month, season or year.", show_default="the whole record")]
Date = Annotated[str | None, Option(help="Write this date only.", show_default="all")]


@app.command()
def objects(
    files: Files,
    output: TableOutput,
    min_length: MinLength = 0.0,
    geometry: Geometry = "outline",
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """List each day's fronts, with outline, centre line, size and strength."""
    check(output, files, overwrite, "objects")
    fronts, field = open_fronts(files, method, variable, sensitivity, option)
    with progress():
        table = fronts.front.objects(field, min_length=min_length)
    write(table, output, f"{len(table)} fronts", geometry=geometry)


@app.command()
def track(
    files: Files,
    output: TableOutput,
    after: Annotated[
        Path | None, Option(help="Earlier tracks to continue; their days are skipped.")
    ] = None,
    max_gap: Annotated[int, Option(help="The days that a front may go unseen.")] = 2,
    reach: Annotated[float, Option(help="How far, in km, outlines may lie apart.")] = 20.0,
    step: Annotated[float | None, Option(help="The days between scenes.")] = None,
    min_length: MinLength = 0.0,
    geometry: Geometry = "outline",
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow every front from day to day, with its age, drift and trend."""
    from oceanfront_xr.objects import read_objects
    from oceanfront_xr.objects.tracking.identity import later_than

    check(output, files, overwrite, "objects")
    table = None if after is None else read_objects(after)
    fronts, field = open_fronts(files, method, variable, sensitivity, option)
    fronts = fronts if table is None else later_than(fronts, table)
    if fronts is None:
        typer.echo(f"The files hold no day later than those in {after}.")
    else:
        limits = {"max_gap": max_gap, "reach": reach, "step": step, "min_length": min_length}
        with progress():
            table = fronts.front.track(field, after=table, **limits)
    assert table is not None
    write(table, output, f"{table['track_id'].nunique()} tracks", geometry=geometry)


@app.command()
def position(
    files: Files,
    transect: Annotated[str, Option(help='"LON,LAT LON,LAT ...", or a GeoJSON file of one line.')],
    output: SeriesOutput,
    min_observed: Annotated[float, Option(help="The share of the line that must be seen.")] = 0.9,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Find where the strongest front crosses a line, in km along it, for each day."""
    check(output, files, overwrite, "series")
    fronts, _ = open_fronts(files, method, variable, sensitivity, option)
    with progress():
        series = fronts.front.position(_transect(transect), min_observed=min_observed).compute()
    write(series, output, f"the position on {int(series.count())} of {series.size} days")


@app.command()
def frequency(
    files: Files,
    output: MapOutput,
    by: By = None,
    min_days: Annotated[int, Option(help="The observed days that a cell needs.")] = 1,
    layer: Layer = None,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Map the share of observed days with a front, and the fronts' mean strength."""
    check(output, files, overwrite, "maps", layer)
    fronts, _ = open_fronts(files, method, variable, sensitivity, option)
    with progress():
        maps = fronts.front.frequency(by, min_days=min_days).compute()
    write(maps, output, "the frequency", layer=layer)


@app.command()
def persistence(
    files: Files,
    output: MapOutput,
    time: Date = None,
    max_gap: Annotated[float, Option(help="The unobserved days that end a spell.")] = 7.0,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Map for how many days in a row each cell has held a front."""
    check(output, files, overwrite, "maps")
    fronts, _ = open_fronts(files, method, variable, sensitivity, option)
    write(_on_date(fronts.front.persistence(max_gap=max_gap), time), output, "the persistence")


@app.command()
def distance(
    files: Files,
    output: MapOutput,
    time: Date = None,
    layer: Layer = None,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Map the distance to the nearest front in km, marked where unobserved sea is nearer."""
    check(output, files, overwrite, "maps", layer)
    fronts, _ = open_fronts(files, method, variable, sensitivity, option)
    write(_on_date(fronts.front.distance(), time), output, "the distance", layer=layer)


@app.command()
def sample(
    files: Files,
    points: Annotated[Path, Option(help="A CSV file of dates and positions.")],
    output: Annotated[Path, Option("--output", "-o", help="A .csv file.")],
    tolerance: Annotated[
        str | None, Option(help="How far a scene may be: days, or such as 6h.", show_default="1")
    ] = None,
    by: By = None,
    longitude: Annotated[str | None, Option(help="The column of longitudes.")] = None,
    latitude: Annotated[str | None, Option(help="The column of latitudes.")] = None,
    time: Annotated[str | None, Option(help="The column of dates.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How the file means 01/02/2020.")
    ] = None,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Add to each row of a table, such as catches or tags, what the fronts were there."""
    check(output, [*files, points] if points.exists() else files, overwrite, "rows")
    fronts, _ = open_fronts(files, method, variable, sensitivity, option)
    columns = {"longitude": longitude, "latitude": latitude, "time": time}
    with progress():
        table = fronts.front.sample(
            points, tolerance=tolerance, by=by, day_first=day_first, **columns
        )
    counts = ", ".join(f"{n} {name}" for name, n in table["front_status"].value_counts().items())
    write(table, output, f"{len(table)} rows ({counts or 'empty'})")


def check(
    output: Path, inputs: list[Path], overwrite: bool, kind: str, layer: str | None = None
) -> None:
    """Refuse, before any work, an output that cannot hold this kind of result."""
    from oceanfront_xr._io.atomic import check_output
    from oceanfront_xr.objects.exporting import FORMATS_OF, check_layer

    check_output(output, inputs, overwrite, FORMATS_OF[kind])
    check_layer(output, layer)


def _transect(text: str) -> Any:
    """Points if the text is numbers, else the name of a file."""
    try:
        numbers = [float(part) for part in re.findall(r"[^\s,;()[\]]+", text)]
    except ValueError:
        return text
    if len(numbers) % 2:
        raise InputError(f'{text!r} is not pairs of numbers. Write it as "-72,39 -70,36".')
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _on_date(maps: Any, date: str | None) -> Any:
    from oceanfront_xr._core.time import at_time

    return maps if date is None else at_time(maps, date)


def write(result: Any, output: Path, what: str, **options: Any) -> None:
    from oceanfront_xr.objects.exporting import export

    with progress():
        export(result, output, overwrite=True, **options)
    typer.echo(f"Wrote {what} to {output}.")
