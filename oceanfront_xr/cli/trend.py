"""Commands that follow fronts through the years: intensity, climatology, trend and regress."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oceanfront_xr.cli.options import (
    DayFirst,
    Files,
    Method,
    Options,
    Overwrite,
    Sensitivity,
    SeriesOutput,
    Variable,
)
from oceanfront_xr.cli.output import progress
from oceanfront_xr.cli.steps import (
    Detection,
    OutputFile,
    parse_options,
    take_field,
    write_from_fronts,
)
from oceanfront_xr.errors import InputError

app = typer.Typer()

Regions = Annotated[
    list[str] | None,
    Option(
        "--region",
        help="WEST,SOUTH,EAST,NORTH, or a GeoJSON file. Repeat as NAME=... for several.",
        show_default="all",
    ),
]
Alpha = Annotated[float, Option(help="The level of tests; 0.05 gives 95% intervals.")]
Records = Annotated[
    list[Path],
    Argument(help="A CSV of dates and values, an intensity series, detected fronts, or SST."),
]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output",
        "-o",
        help=".nc, .zarr, .csv, .png, .pdf, .svg, or with --map .tif. Repeat for several.",
    ),
]
Column = Annotated[str | None, Option(help="The variable or column to use.")]
PerPixel = Annotated[
    bool, Option("--map", help="Map the gradient's slope; with --variable front_mask, frequency's.")
]
Decimal = Annotated[str | None, Option(help="A CSV's decimal mark, if unclear.")]
FieldOptions = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="An argument of field(), such as units=degF. Repeatable."),
]
MinCoverage = Annotated[float, Option(help="The share of its days a month needs.")]


@app.command()
def intensity(
    files: Files,
    output: SeriesOutput,
    regions: Regions = None,
    min_observed: Annotated[float, Option(help="The share of the sea that must be seen.")] = 0.25,
    anomalies: Annotated[bool, Option("--anomalies", help="Take out the seasonal cycle.")] = False,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow the fronts' intensity and area over time."""

    def compute(fronts: Any, field: Any) -> tuple[Any, str]:
        series = fronts.front.intensity(_region(regions), min_observed=min_observed)
        return (series.front.anomalies() if anomalies else series).compute(), "the intensity"

    detection = Detection(method, variable, sensitivity, option)
    write_from_fronts(files, detection, compute, OutputFile(output, "series", overwrite))


@app.command()
def climatology(
    files: Files,
    output: SeriesOutput,
    regions: Regions = None,
    alpha: Alpha = 0.05,
    min_coverage: MinCoverage = 0.5,
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the fronts' usual year: coverage, strengthening and intensity by month."""

    def compute(fronts: Any, field: Any) -> tuple[Any, str]:
        year = fronts.front.climatology(_region(regions), alpha=alpha, min_coverage=min_coverage)
        return year.compute(), "the climatology"

    detection = Detection(method, variable, sensitivity, option)
    write_from_fronts(files, detection, compute, OutputFile(output, "series", overwrite))


@app.command()
def trend(
    files: Records,
    output: Outputs = None,
    variable: Column = None,
    regions: Regions = None,
    per_pixel: PerPixel = False,
    by: Annotated[str | None, Option(help="season, for a trend in each.")] = None,
    breaks: Annotated[
        list[str] | None,
        Option("--break", help="A date when the sensor or product changed. Repeat for several."),
    ] = None,
    method: Annotated[str, Option(help="default, or paper for the published recipe.")] = "default",
    alpha: Alpha = 0.05,
    min_coverage: MinCoverage = 0.5,
    day_first: DayFirst = None,
    option: FieldOptions = None,
    decimal: Decimal = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the decadal trend and the change point, and print them in words.

    SST gets the default detector. For another, give the output of `detect` or `intensity`.
    """
    if method not in ("default", "paper"):
        raise InputError(
            f"--method is default or paper here, not {method}. To choose a detector, run "
            "oceanfront intensity --method NAME first, and give its output."
        )
    outputs = _outputs(output, files, per_pixel, overwrite)
    with progress():
        data, variable = _read(files, variable, day_first, decimal)
        data = _with_options(data, variable, option) if option else data
        series = _series(data, variable, _region(regions), per_pixel, is_decadal=True)
        result = series.front.decadal_trend(
            method,
            by=by,
            breaks=";".join(breaks) if breaks else None,
            alpha=alpha,
            min_coverage=min_coverage,
        ).compute()
    typer.echo(result.front.summary())
    for each in outputs:
        each.write(result, "the trend")


@app.command()
def regress(
    files: Records,
    output: Outputs = None,
    on: Annotated[
        Path | None, Option(help="An index, such as ENSO's: CSV or NetCDF.", show_default="time")
    ] = None,
    on_variable: Annotated[str | None, Option(help="The index's variable or column.")] = None,
    per: Annotated[str | None, Option(help="day, year or decade.", show_default="day")] = None,
    variable: Column = None,
    regions: Regions = None,
    per_pixel: PerPixel = False,
    alpha: Alpha = 0.05,
    day_first: DayFirst = None,
    option: FieldOptions = None,
    decimal: Decimal = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the slope against time or an index, on a record of any length."""
    from oceanfront_xr.trends.inputs import choose_series

    if on_variable and not on:
        raise InputError("--on-variable chooses from the file of --on. Give that too.")
    outputs = _outputs(output, [*files, on] if on else files, per_pixel, overwrite)
    with progress():
        try:
            index = choose_series(*_read([on], on_variable, day_first, decimal)) if on else None
        except InputError as error:
            raise InputError(str(error).replace("--variable", "--on-variable")) from None
        data, variable = _read(files, variable, day_first, decimal)
        data = _with_options(data, variable, option) if option else data
        series = _series(data, variable, _region(regions), per_pixel, is_decadal=False)
        result = series.front.regress(index, per=per, alpha=alpha).compute()
    typer.echo(result.front.summary())
    for each in outputs:
        each.write(result, "the regression")


def _outputs(
    paths: list[Path] | None, inputs: list[Path], per_pixel: bool, overwrite: bool
) -> list[OutputFile]:
    kind = "maps" if per_pixel else "series"
    outputs = [OutputFile(path, kind, overwrite) for path in paths or []]
    for each in outputs:
        each.check(inputs)
    return outputs


def _read(
    files: list[Path], variable: str | None, day_first: bool | None, decimal: str | None
) -> tuple[Any, str | None]:
    """The data, and the variable if it is still to be chosen from them."""
    from oceanfront_xr import tables

    if not any(file.suffix.lower() in tables.SUFFIXES for file in files):
        return _open(files), variable
    if len(files) > 1:
        raise InputError("Give one CSV file at a time, with the whole series in it.")
    return tables.read_series(files[0], variable, day_first=day_first, decimal=decimal), None


def _open(files: list[Path]) -> Any:
    from oceanfront_xr._core.chunks import chunk_dataset
    from oceanfront_xr._grid.coordinates import with_positions_as_coordinates
    from oceanfront_xr._io.datasets import open_dataset
    from oceanfront_xr.trends.summary import is_decadal

    dataset = chunk_dataset(open_dataset(files))
    if is_decadal(dataset):
        raise InputError("This file is a decadal result already. Give the series it came from.")
    return with_positions_as_coordinates(dataset)


def _with_options(data: Any, variable: str | None, typed: list[str]) -> Any:
    """A Dataset of the field alone, read with these arguments of ``field``."""
    from oceanfront_xr._core.result import has_fronts
    from oceanfront_xr._grid.coordinates import spans_map

    options = parse_options(typed)
    if not has_fronts(data):
        field = take_field(data, variable, options)
        if spans_map(field) and not options:
            return field.to_dataset().assign_attrs(data.attrs)
    raise InputError(
        "Here --option takes arguments of field(), for maps of SST or another field. For "
        "detect()'s, run oceanfront intensity --option first, and give its output."
    )


def _series(data: Any, variable: str | None, region: Any, per_pixel: bool, is_decadal: bool) -> Any:
    """A file's series, or for maps their fronts' intensity, or ``per_pixel`` their gradient."""
    from oceanfront_xr._core.result import has_fronts
    from oceanfront_xr._grid.coordinates import spans_map
    from oceanfront_xr._grid.regions import cut_to_region
    from oceanfront_xr.trends.decadal import record_months
    from oceanfront_xr.trends.inputs import choose_series

    series = choose_series(data, variable)
    if not spans_map(series):
        if region is not None or per_pixel:
            raise InputError("This is a series, not a map. Leave out --region and --map.")
        return series
    is_yearly = "year" in series.dims
    if is_yearly and not per_pixel:
        raise InputError("These are yearly maps, not fronts or SST. Add --map.")
    if is_decadal and not is_yearly:
        # Before the network is loaded for nothing.
        record_months(series)
    if not per_pixel:
        return (data if has_fronts(data) else series.front.detect()).front.intensity(region)
    if isinstance(region, dict):
        raise InputError("--map takes one --region, without a name.")
    maps = series if has_fronts(data) or is_yearly else series.front.gradient()
    return maps if region is None else cut_to_region(maps, region)


def _region(texts: list[str] | None) -> Any:
    """One region, or by name those that are several or have a name."""
    regions: dict[str, Any] = {}
    for text in texts or []:
        name, _, place = ("", "", text) if Path(text).is_file() else text.rpartition("=")
        if (key := name.strip() or text) in regions:
            raise InputError(f"--region {key} is given twice. Give each region its own name.")
        try:
            regions[key] = tuple(map(float, place.split(",")))
        except ValueError:
            regions[key] = place
    return regions[texts[0]] if texts and [*regions] == texts[:1] else regions or None
