"""``oceanfront inspect``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from oceanfront_xr.cli.options import Variable

app = typer.Typer()


@app.command()
def inspect(
    files: Annotated[list[Path], Argument(help="NetCDF, zarr or GeoTIFF files, or a folder.")],
    variable: Variable = None,
) -> None:
    """Show what would be analysed in files, and on what evidence. Only the first map is read."""
    from oceanfront_xr._io.datasets import open_dataset
    from oceanfront_xr.fields.inspection import inspection

    with open_dataset(files) as dataset:
        for topic, text in inspection(dataset, variable):
            typer.echo(f"{topic:<10}{text}")
