"""The arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from oceanfront_xr.errors import InputError

Files = Annotated[list[Path], Argument(help="Detected fronts, a store, or SST to detect them in.")]
Store = Annotated[Path, Argument(help="The folder that `oceanfront run` writes.")]
Port = Annotated[int, Option(min=0, max=65535, help="The monitor's port; 0 takes a free one.")]

# Detection
Method = Annotated[
    str,
    Option(
        help="default, china-seas, sqnet, unet3d, threshold, belkin-oreilly, cayula-cornillon, "
        "canny, heterogeneity, or a checkpoint."
    ),
]
Variable = Annotated[str | None, Option(help="The variable to use, if not SST.")]
Sensitivity = Annotated[float, Option(help="2 finds fronts half as strong.")]
Options = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE",
        help="An argument of detect() or field(), such as form=lines or depth=50. Repeatable.",
    ),
]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]

# CSV input
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How a CSV means 01/02/2020.")
]

# Output
_FIGURE = "or a figure: .png, .pdf or .svg."
SHAPES = ".gpkg, .geojson, .csv, .shp, .gpx, .kml"
TableOutput = Annotated[Path, Option("--output", "-o", help=f"{SHAPES}, {_FIGURE}")]
MapOutput = Annotated[Path, Option("--output", "-o", help=f".tif, .nc, .zarr, .csv, {_FIGURE}")]
SeriesOutput = Annotated[Path, Option("--output", "-o", help=f".csv, .nc, .zarr, {_FIGURE}")]
MinLength = Annotated[float, Option(help="Leave out shorter fronts, in km.")]
Geometry = Annotated[str, Option(help="Of a .geojson or .csv: outline, line, or none (.csv).")]
Layer = Annotated[str | None, Option(help="The variable that a .tif holds.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output.")]


def points_or_file(text: str) -> Any:
    """Points if the text is numbers, else the name of a file."""
    try:
        numbers = [float(part) for part in re.findall(r"[^\s,;()[\]]+", text)]
    except ValueError:
        return text
    if len(numbers) % 2:
        raise InputError(f'{text!r} is not pairs of numbers. Write it as "-72,39 -70,36".')
    return list(zip(numbers[::2], numbers[1::2], strict=True))
