"""``oceanfront demo``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, Option(help="Folder for the outputs.")] = Path("oceanfront-demo"),
) -> None:
    """Run the whole job on a simulated sea. Needs no network."""
    from oceanfront_xr.demo import run_demo

    for line in run_demo(out):
        typer.echo(line)
