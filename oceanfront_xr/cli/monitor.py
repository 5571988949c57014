"""``oceanfront serve``, ``report`` and ``bulletin``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from oceanfront_xr import dashboard, operations
from oceanfront_xr.cli.options import (
    Port,
    Store,
)

app = typer.Typer()


@app.command()
def serve(
    stores: Annotated[list[Path], Argument(help="Folders that `oceanfront run` writes.")],
    port: Port = 5006,
    address: Annotated[
        str, Option(help="The address to listen on. Add --users if others can reach it.")
    ] = "127.0.0.1",
    origin: Annotated[
        list[str] | None, Option(help="Another HOST:PORT under which browsers reach it.")
    ] = None,
    users: Annotated[
        Path | None, Option(help="A JSON file of names and passwords, to ask for a login.")
    ] = None,
) -> None:
    """Serve the monitor: today's fronts, their history and climate, and the feed's health."""
    dashboard.serve(stores, port, address, origin or (), typer.echo, users=users)


@app.command()
def report(
    store: Store,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file.")] = Path("report.html"),
    date: Annotated[
        str | None, Option(help="Report on this day.", show_default="the newest")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is no earlier report.")
    ] = False,
) -> None:
    """Write one HTML file to print or to send on. It needs no script, server or network."""
    dashboard.write_report(store, output, date=date, overwrite=overwrite)
    typer.echo(f"Wrote {output}")


@app.command()
def bulletin(
    store: Store,
    date: Annotated[
        str | None, Option(help="Give the bulletin as of this day.", show_default="today")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the text, the GPX file and the maps.")
    ] = Path("bulletin"),
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files that are no earlier bulletin's.")
    ] = False,
) -> None:
    """Print the strong fronts near each of the catalog's places, and write maps and a GPX file."""
    result = operations.bulletin(store, date)
    paths = result.write(output, overwrite=overwrite)
    typer.echo(result)
    typer.echo(f"Wrote {', '.join(path.name for path in paths)} in {output}", err=True)
