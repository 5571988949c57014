"""How a store is made, and whether a run would make it in the same way."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr.detectors import detect
from oceanfront_xr.detectors.learned import days_around
from oceanfront_xr.errors import InputError
from oceanfront_xr._core.quantities import TEMPERATURE, is_gradient, quantity_of
from oceanfront_xr._io.store.arrays import DAYS_PER_TABLE_CHUNK, Array, plain
from oceanfront_xr._core.time import as_times
from oceanfront_xr.operations.sources.drivers import Entry
from oceanfront_xr._io.store.layout import BOOKKEEPING, TEMPLATE
from oceanfront_xr.operations.sources.template import FieldTemplate
from oceanfront_xr.operations.store.writer import Writer
from oceanfront_xr._io.store.manifest import FORMAT_VERSION
from oceanfront_xr.operations.runs.work import Job, by_day

# These change how a result is computed or described, and not what it is.
_INCIDENTAL = {"Conventions", "title", "history", "precision", "device"}
_WEIGHTS = "weights_sha256"


def create_store(entry: Entry, writer: Writer, template: FieldTemplate, origin: int) -> Job:
    """Lay out a new store for the entry, and return the job that fills it."""
    job, attrs = _make_job(entry, template)
    recipe = _recipe_of(entry, job, attrs)
    attrs |= {"product": entry.product, "field": job.field}
    attrs["oceanfront_store_format"] = FORMAT_VERSION
    cropped = template.coordinates.isel(template.window, missing_dims="ignore")
    coordinates = {str(name): variable for name, variable in cropped.variables.items()}
    writer.create(origin, job.arrays, coordinates, recipe, attrs)
    writer.write(TEMPLATE, json.dumps(template.to_json()).encode())
    return job


def resume_store(entry: Entry, writer: Writer) -> Job:
    """The job that adds to a store, if the entry would make it in the same way."""
    job, attrs = _make_job(entry, FieldTemplate.from_json(writer.read_json(TEMPLATE, None)))
    _check_recipe(writer.manifest.recipe, _recipe_of(entry, job, attrs), writer.root)
    return job


def _make_job(entry: Entry, template: FieldTemplate) -> tuple[Job, dict[str, Any]]:
    """The workers' job and the attributes of its results, from a detection that is not computed."""
    settings = entry.settings
    checkpoint = entry.folder / Path(settings.method).expanduser()
    method = str(checkpoint) if checkpoint.is_file() else settings.method
    blank = da.empty((1, *template.shape), dtype=template.dtype, chunks=-1)
    scenes = template.labelled(blank, as_times(np.zeros(1, int)))
    # Only the workers need have the device.
    options: dict[str, Any] = settings.options | {"device": "cpu"}
    try:
        fronts = detect(scenes, method, **options)
    except TypeError as error:
        raise InputError(f"The options of {entry.name!r} do not suit detect(): {error}.") from None
    arrays = {
        name: Array.like(variable, 1 if variable.ndim > 2 else DAYS_PER_TABLE_CHUNK)
        for name, variable in by_day(fronts, template).items()
    }
    name = ""
    if not (is_gradient(scenes) or settings.options.get("input") == "gradient"):
        name = "sst" if quantity_of(scenes) is TEMPERATURE else re.sub(r"\W", "_", template.name)
        arrays[name] = Array.like(scenes.isel(template.window).variable, 1)
    # A day that comes later changes its neighbours, whose sources may be gone by then.
    around, kept = days_around(method), ""
    if around:
        kept = name if name and not template.window else f"{BOOKKEEPING}/input"
        dims = tuple(f"input_{dim}" for dim in template.dims)
        arrays.setdefault(kept, Array(dims, template.shape, template.dtype, 1))
    weights = fronts.attrs.get(_WEIGHTS)
    # A file that lacks the variable must fail, and not give its next best.
    reader = replace(
        entry.feed.reader, settings=settings.model_copy(update={"variable": template.name})
    )
    job = Job(reader, template, method, settings.options, weights, around, arrays, name, kept)
    return job, plain(fronts.attrs)


def _recipe_of(entry: Entry, job: Job, attrs: dict[str, Any]) -> dict[str, Any]:
    settings = entry.settings
    recipe = {
        "product": entry.product,
        "variable": settings.variable or job.template.name,
        "box": settings.box,
        "margin": settings.margin,
        "flags": settings.flags.given(),
        **{name: value for name, value in attrs.items() if name not in _INCIDENTAL},
        "variables": sorted(job.arrays),
    }
    return json.loads(json.dumps(recipe))


def _check_recipe(stored: dict[str, Any], wanted: dict[str, Any], store: Path) -> None:
    """Refuse to mix two kinds of day. A parameter that only one release records is ignored."""
    names = [name for name in stored if name in wanted]
    if _WEIGHTS in names and stored[_WEIGHTS] == wanted[_WEIGHTS]:
        names.remove("method")
    changed = [name for name in names if not _same(stored[name], wanted[name])]
    if not changed:
        return
    shown = ["method"] if "method" in changed else changed
    differences = "; ".join(
        f"{name.replace(_WEIGHTS, 'weights')} {stored[name]!r}, not {wanted[name]!r}"
        for name in shown
    )
    advice = how_to_reprocess()
    if changed == ["product"]:
        advice += (
            f" If it is the same product in another place, put `product: "
            f"{json.dumps(stored['product'])}` in the entry's metadata."
        )
    raise InputError(f"{store} was made with {differences}. {advice}")


def how_to_reprocess() -> str:
    return (
        "Nothing was written. To reprocess, run into a new folder with --store, and swap the "
        "folders when it is done."
    )


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=1e-6)
    return bool(first == second)
