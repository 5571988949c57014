"""``oceanfront demo``."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oceanfront_xr import dashboard
from oceanfront_xr.cli.options import Port

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, Option(help="Folder for the outputs.")] = Path("oceanfront-demo"),
    serve: Annotated[
        bool, Option("--serve", help="Also track the fronts, and serve the monitor.")
    ] = False,
    port: Port = 5006,
    show: Annotated[bool, Option(help="On a terminal, open the picture at the end.")] = True,
) -> None:
    """Find fronts in a simulated, turbulent sea under clouds, and draw them. Needs no network."""
    typer.echo("A first run also compiles the kernels. Later runs are quicker.")
    from oceanfront_xr.cli.demo_job import PICTURE, STORE, run_demo

    for line in run_demo(out, monitored=serve):
        typer.echo(line)
    if serve:
        dashboard.serve([out / STORE], port, announce=typer.echo)
        return
    typer.echo(f"For the monitor: oceanfront serve {out / STORE}")
    if show and sys.stdout.isatty():
        typer.launch(str((out / PICTURE).resolve()))
