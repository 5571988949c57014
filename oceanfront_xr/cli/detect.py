"""``oceanfront detect``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from oceanfront_xr.cli.output import progress
from oceanfront_xr.errors import InputError

app = typer.Typer()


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
    with progress():
        if is_map:
            from oceanfront_xr.plotting import plot, save_figure

            save_figure(plot(fronts, time), output)
        else:
            write_dataset(fronts, output)
    typer.echo(f"Wrote the fronts in {field.name} to {output}.")
