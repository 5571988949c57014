"""``oceanfront detect``, and the options that other commands share with it."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oceanfront_xr.cli.output import progress
from oceanfront_xr.errors import InputError

app = typer.Typer()

_DEFAULTS = {
    "method": "default",
    "sensitivity": 1,
    "device": "auto",
    "min_quality": 4,
    "max_ice": 0.15,
}
_DETECTED = r"oceanfront_xr \S+: (detect|frequency|persistence|distance)\("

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
    Option(metavar="NAME=VALUE", help="An argument of detect(), such as form=lines. Repeatable."),
]
MinLength = Annotated[float, Option(help="Leave out shorter fronts, in km.")]
Geometry = Annotated[str, Option(help="Of a .geojson or .csv: outline, line, or none (.csv).")]
Layer = Annotated[str | None, Option(help="The variable that a .tif holds.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output.")]


@app.command()
def detect(
    files: Annotated[list[Path], Argument(help="NetCDF, zarr or GeoTIFF files, or a folder.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="Masks (.nc, .zarr, .tif), a row per front (.geojson, .gpkg, .csv) or a map "
            "(.png, .pdf, .svg).",
        ),
    ],
    method: Method = "default",
    variable: Variable = None,
    scale: Annotated[
        float | None, Option(help="Detection scale in km.", show_default="5.56")
    ] = None,
    sensitivity: Sensitivity = 1.0,
    threshold: Annotated[float | None, Option(help="For methods that have one.")] = None,
    option: Options = None,
    min_quality: Annotated[int, Option(help="Lowest GHRSST quality_level to keep.")] = 4,
    max_ice: Annotated[float, Option(help="Largest ice fraction of open water.")] = 0.15,
    time: Annotated[
        str | None, Option(help="Write this date only.", show_default="all; the latest in a .png")
    ] = None,
    min_length: MinLength = 0.0,
    geometry: Geometry = "outline",
    layer: Layer = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Detect fronts in files, and write the masks, a table of the fronts, or a map.

    Files that hold fronts already are written as they are, in the output's format.
    """
    from oceanfront_xr._core.time import at_time
    from oceanfront_xr._io.atomic import check_output
    from oceanfront_xr.objects.exporting import FORMATS, VECTORS, check_layer, export

    check_output(output, files, overwrite, FORMATS)
    check_layer(output, layer)
    is_table = output.suffix.lower() in VECTORS
    if not is_table and (min_length, geometry) != (0, "outline"):
        raise InputError(f"--min-length and --geometry are for a table of fronts: {VECTORS}.")
    settings = {"scale": scale, "threshold": threshold, "device": device}
    flags = {"min_quality": min_quality, "max_ice": max_ice}
    result, field = open_fronts(files, method, variable, sensitivity, option, **settings, **flags)
    result = result if time is None else at_time(result, time)
    with progress():
        if is_table:
            result = result.front.objects(field, min_length=min_length)
        export(result, output, layer=layer, geometry=geometry, overwrite=True)
    typer.echo(f"Wrote the fronts{'' if field is None else f' in {field.name}'} to {output}.")


def open_fronts(
    files: list[Path],
    method: str,
    variable: str | None,
    sensitivity: float,
    option: list[str] | None,
    **settings: Any,
) -> tuple[Any, Any]:
    """The files' fronts, and the field if they were detected now, and not in a gradient."""
    from oceanfront_xr._core.chunks import chunk_dataset
    from oceanfront_xr._core.quantities import is_gradient
    from oceanfront_xr._core.result import has_fronts
    from oceanfront_xr._io.datasets import open_dataset

    settings |= {"method": method, "sensitivity": sensitivity}
    options = {name: value for name, value in settings.items() if value != _DEFAULTS.get(name)}
    options |= _parsed(option or [])
    variable = options.pop("variable", variable)
    dataset = chunk_dataset(open_dataset(files))
    if variable is None and has_fronts(dataset):
        if options:
            raise InputError(
                f"These files hold fronts already, so {', '.join(options)} would do nothing. Give "
                "the SST, or name the --variable in which to detect anew."
            )
        return dataset, None
    histories = (str(each.attrs.get("history")) for each in (dataset, *dataset.values()))
    if variable is None and any(re.search(_DETECTED, history) for history in histories):
        raise InputError(
            "These files were made from fronts, but lack their front_mask and gradient. Give the "
            "SST or detect's .nc or .zarr, or name the --variable in which to detect anew."
        )
    flags = {name: options.pop(name) for name in ("min_quality", "max_ice") if name in options}
    field = dataset.front.field(variable, **flags)
    has_sides = not (is_gradient(field) or options.get("input") == "gradient")
    return field.front.detect(**options), field if has_sides else None


def _parsed(texts: list[str]) -> dict[str, Any]:
    """``NAME=VALUE`` pairs as keyword arguments. ``detect`` reads true and false itself."""
    options: dict[str, Any] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        name = name.replace("-", "_")
        if name in ("data", "method"):
            raise InputError(f"--option cannot set {name}. Give the files and --method instead.")
        if not (value and name.isidentifier()):
            raise InputError(f"--option takes NAME=VALUE, such as form=lines; not {text!r}.")
        try:
            options[name] = value if name in ("variable", "device") else float(value)
        except ValueError:
            if name in ("min_quality", "max_ice"):
                raise InputError(f"{name} must be one number, not {value!r}.") from None
            options[name] = value
    return options
