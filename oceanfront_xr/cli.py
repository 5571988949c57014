"""The ``oceanfront`` command. Each subcommand imports what it needs, so ``--help`` is quick."""

import signal
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oceanfront_xr.errors import InputError

app = typer.Typer(
    help="Ocean fronts, their intensity and their trends.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    out: Annotated[Path, Option(help="Folder for the outputs.")] = Path("oceanfront-demo"),
) -> None:
    """Run the whole job on a simulated sea. Needs no network."""
    from oceanfront_xr.demo import run_demo

    for line in run_demo(out):
        typer.echo(line)


@app.command()
def detect(
    files: Annotated[list[Path], Argument(help="NetCDF, zarr or GeoTIFF files, or a folder.")],
    output: Annotated[Path, Option("--output", "-o", help="A .nc, .zarr or .png file.")],
    method: Annotated[str, Option(help="default, threshold, or a checkpoint.")] = "default",
    variable: Annotated[str | None, Option(help="The variable to use, if not SST.")] = None,
    scale: Annotated[
        float | None, Option(help="Detection scale in km.", show_default="5.56")
    ] = None,
    sensitivity: Annotated[float, Option(help="2 finds fronts half as strong.")] = 1.0,
    threshold: Annotated[float | None, Option(help="For --method threshold.")] = None,
    min_quality: Annotated[int, Option(help="Lowest GHRSST quality_level to keep.")] = 4,
    max_ice: Annotated[float, Option(help="Largest ice fraction of open water.")] = 0.15,
    time: Annotated[
        str | None, Option(help="The date that a .png shows.", show_default="latest")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output.")] = False,
) -> None:
    """Detect fronts in files, and write the masks or draw a map."""
    from oceanfront_xr.fields.preparation import chunk_dataset
    from oceanfront_xr.reading import open_dataset
    from oceanfront_xr.writing import check_output, write_dataset

    check_output(output, files, overwrite)
    is_map = output.suffix.lower() == ".png"
    if time is not None and not is_map:
        raise InputError("--time chooses the scene of a .png. Other outputs hold every time.")
    dataset = chunk_dataset(open_dataset(files))
    field = dataset.front.field(variable, min_quality=min_quality, max_ice=max_ice)
    fronts = field.front.detect(
        method, scale=scale, sensitivity=sensitivity, threshold=threshold, device=device
    )
    with _progress():
        if is_map:
            from oceanfront_xr.plotting import plot, save_figure

            save_figure(plot(fronts, time), output)
        else:
            write_dataset(fronts, output)
    typer.echo(f"Wrote the fronts in {field.name} to {output}.")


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
    with _progress():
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


@app.command()
def train(
    recipe: Annotated[Path, Argument(help="A YAML recipe.")],
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors checkpoint.")],
    data: Annotated[Path, Option(help="The folder of the recipe's files.")] = Path(),
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the checkpoint.")] = False,
) -> None:
    """Train a network. `oceanfront detect --method CHECKPOINT` then uses it."""
    from oceanfront_xr import training
    from oceanfront_xr.writing import check_output

    check_output(output, [recipe], overwrite, (".safetensors",))
    training.train(training.load_recipe(recipe), output, data, device, typer.echo)
    typer.echo(f"Wrote {output}.")


def main() -> None:
    """Run the command, turning a user's mistake into a message."""
    warnings.showwarning = _show_warning
    # Exit through the handlers that remove unfinished output.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except RuntimeError as error:
        # The NetCDF library has no exception of its own for a damaged chunk or a full disk.
        if not str(error).startswith("NetCDF"):
            raise
        sys.exit(f"Error: {error}. An input may be damaged (download it again), or the disk full.")


def _progress() -> AbstractContextManager[Any]:
    from dask.diagnostics import ProgressBar

    return ProgressBar(minimum=2, out=sys.stderr) if sys.stderr.isatty() else nullcontext()


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)
