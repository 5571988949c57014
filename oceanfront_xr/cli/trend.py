"""``oceanfront trend``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from oceanfront_xr.cli.output import progress

app = typer.Typer()


@app.command()
def trend(
    files: Annotated[
        list[Path],
        Argument(help="A CSV of dates and values, an intensity series, detected fronts, or SST."),
    ],
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", help="A .nc, .zarr, .csv or .png file. Repeat for several."),
    ] = None,
    variable: Annotated[str | None, Option(help="The variable or column to use.")] = None,
    region: Annotated[
        str | None, Option(help="WEST,SOUTH,EAST,NORTH, or a GeoJSON file.", show_default="all")
    ] = None,
    per_pixel: Annotated[
        bool, Option("--map", help="Map the gradient's trend, instead of the fronts' intensity.")
    ] = False,
    breaks: Annotated[
        list[str] | None,
        Option("--break", help="A date when the sensor or product changed. Repeat for several."),
    ] = None,
    method: Annotated[str, Option(help="default, or paper for the published recipe.")] = "default",
    alpha: Annotated[float, Option(help="The level of the tests.")] = 0.05,
    min_coverage: Annotated[float, Option(help="The share of its days a month needs.")] = 0.5,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How a CSV means 01/02/2020.")
    ] = None,
    decimal: Annotated[str | None, Option(help="A CSV's decimal mark, if unclear.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output.")] = False,
) -> None:
    """Find the decadal trend and the change point, and print them in words."""
    from oceanfront_xr.trend_files import FORMATS, open_series, write_trend
    from oceanfront_xr.writing import check_output

    for path in output or []:
        check_output(path, files, overwrite, FORMATS)
    with progress():
        series = open_series(files, variable, region, per_pixel, day_first, decimal)
        result = series.front.decadal_trend(
            method,
            breaks=",".join(breaks) if breaks else None,
            alpha=alpha,
            min_coverage=min_coverage,
        ).compute()
    typer.echo(result.front.summary())
    for path in output or []:
        write_trend(result, path)
        typer.echo(f"Wrote {path}.")
