"""``oceanfront demo``."""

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
    serve: Annotated[bool, Option("--serve", help="Then serve its monitor.")] = False,
    port: Port = 5006,
) -> None:
    """Run the whole job on a simulated sea. Needs no network."""
    from oceanfront_xr.cli.demo_job import STORE, run_demo

    for line in run_demo(out):
        typer.echo(line)
    if serve:
        dashboard.serve([out / STORE], port, announce=typer.echo)
    else:
        typer.echo(f"For the monitor: oceanfront serve {out / STORE}")
