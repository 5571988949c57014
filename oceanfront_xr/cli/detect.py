"""``oceanfront detect``, and the options that other commands share with it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oceanfront_xr.cli.output import progress
from oceanfront_xr.errors import InputError

app = typer.Typer()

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
            help="Masks (.nc, .zarr, .tif), a row per front (.geojson, .gpkg, .csv) or a .png.",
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
    """Detect fronts in files, and write the masks, a table of the fronts, or a map."""
    from oceanfront_xr.exporting import FORMATS, VECTORS, check_layer, export
    from oceanfront_xr.fields.preparation import chunk_dataset
    from oceanfront_xr.fields.quantities import is_gradient
    from oceanfront_xr.reading import open_dataset
    from oceanfront_xr.selection import at_time
    from oceanfront_xr.writing import check_output

    check_output(output, files, overwrite, FORMATS)
    check_layer(output, layer)
    is_table = output.suffix.lower() in VECTORS
    if not is_table and (min_length, geometry) != (0, "outline"):
        raise InputError(f"--min-length and --geometry are for a table of fronts: {VECTORS}.")
    options = {"scale": scale, "sensitivity": sensitivity, "threshold": threshold, "device": device}
    options |= parse_options(option)
    dataset = chunk_dataset(open_dataset(files))
    field = dataset.front.field(variable, min_quality=min_quality, max_ice=max_ice)
    result = field.front.detect(method, **options)
    result = result if time is None else at_time(result, time)
    with progress():
        if is_table:
            has_sides = not (is_gradient(field) or options.get("input") == "gradient")
            result = result.front.objects(field if has_sides else None, min_length=min_length)
        export(result, output, layer=layer, geometry=geometry, overwrite=True)
    typer.echo(f"Wrote the fronts in {field.name} to {output}.")


def parse_options(texts: list[str] | None) -> dict[str, Any]:
    """``NAME=VALUE`` pairs as keyword arguments, with each value read as a YAML scalar."""
    import yaml

    options = {}
    for text in texts or []:
        name, equals, written = (part.strip() for part in text.partition("="))
        name = name.replace("-", "_")
        if name in ("data", "method"):
            raise InputError(f"--option cannot set {name}. Give the files and --method instead.")
        try:
            value = yaml.safe_load(written)
        except (yaml.YAMLError, ValueError):
            value = []
        is_scalar = value is None or isinstance(value, str | int | float)
        if not (equals and written and name.isidentifier() and is_scalar):
            raise InputError(f"--option takes NAME=VALUE, such as form=lines; not {text!r}.")
        # YAML reads 1e-3 as text, for want of a point.
        with suppress(ValueError):
            value = float(written) if isinstance(value, str) else value
        if name in ("scale", "sensitivity", "threshold") and not isinstance(value, int | float):
            raise InputError(f"{name} must be a number, not {written!r}.")
        options[name] = value
    return options
