"""The command that traces one front between two gates."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from oceanfront_xr.cli.options import (
    Files,
    Method,
    Options,
    Overwrite,
    Sensitivity,
    TableOutput,
    Variable,
    points_or_file,
)
from oceanfront_xr.cli.steps import Detection, OutputFile, write_from_fronts

app = typer.Typer()

Gate = Annotated[str, Option(help='A point "LON,LAT", a gate "LON,LAT LON,LAT", or GeoJSON.')]


@app.command()
def path(
    files: Files,
    start: Gate,
    end: Gate,
    output: TableOutput,
    mean: Annotated[Path | None, Option(help="Also write the mean path and envelope.")] = None,
    along: Annotated[
        Path | None, Option(help="Also write displacement and strength along it: .nc or .csv.")
    ] = None,
    side_km: Annotated[float, Option(help="How far to each side the step is taken.")] = 25.0,
    geometry: Annotated[str, Option(help="line, or none for a .csv without shapes.")] = "line",
    method: Method = "default",
    variable: Variable = None,
    sensitivity: Sensitivity = 1.0,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Trace one front as one line a day, from a start to an end."""
    from oceanfront_xr.objects import along_path, mean_path

    mean_file = OutputFile(mean, "objects", overwrite) if mean else None
    along_file = OutputFile(along, "series", overwrite) if along else None
    for each in filter(None, (mean_file, along_file)):
        each.check(files)

    def compute(fronts: Any, field: Any) -> tuple[Any, str]:
        gates = points_or_file(start), points_or_file(end)
        table = fronts.front.path(*gates, field, side_km=side_km)
        if mean_file:
            mean_file.write(mean_path(table), "the mean path and its envelope")
        if along_file:
            along_file.write(along_path(table, fronts), "displacement and strength along it")
        return table, f"the path on {table.length_km.count()} of {len(table)} days"

    detection = Detection(method, variable, sensitivity, option)
    write_from_fronts(
        files, detection, compute, OutputFile(output, "objects", overwrite, geometry=geometry)
    )
