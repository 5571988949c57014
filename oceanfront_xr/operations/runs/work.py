"""What a worker does with a batch of days: read, detect and compress, but not write."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr.detectors import detect
from oceanfront_xr.errors import InputError
from oceanfront_xr._io.store.arrays import Array
from oceanfront_xr._core.time import as_times
from oceanfront_xr.operations.sources.download import Unreachable, redacted
from oceanfront_xr.operations.sources.offers import Failure, Offer, Reader
from oceanfront_xr.operations.store.template import Mismatch, Template


class Source(NamedTuple):
    """Where a day was read. Without a ``stamp``, the source said that it had not changed."""

    name: str
    signature: str
    preliminary: bool
    stamp: int | None


class Product(NamedTuple):
    """A day's compressed maps and other values, with digests of its field and of those around."""

    maps: dict[str, bytes]
    values: dict[str, Any]
    digest: int
    context: int


@dataclass
class Outcome:
    sources: dict[int, Source] = field(default_factory=dict)
    products: dict[int, Product] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Batch:
    """Days to read, the stored fields around them, and stored days to detect again.

    An offer whose field has its ``known`` digest needs no detection.
    """

    offers: list[Offer]
    known: dict[int, int]
    around: dict[int, bytes]
    again: list[int]


@dataclass(frozen=True, repr=False)
class Job:
    """What all batches share. ``input`` names the array that keeps the field with its margin."""

    reader: Reader
    template: Template
    method: str
    options: dict[str, Any]
    weights: str | None
    days_around: int
    arrays: dict[str, Array]
    field: str
    input: str


def context_of(day: int, digests: Mapping[int, int], days_around: int) -> int:
    """A digest of every field that can change a day's fronts."""
    nearby = range(day - days_around, day + days_around + 1)
    return zlib.crc32(np.array([digests.get(other, -1) for other in nearby], "<i8").data)


def process(job: Job, batch: Batch) -> Outcome:
    outcome = Outcome()
    fields = {day: job.arrays[job.input].decode(each)[0] for day, each in batch.around.items()}
    fresh = _read(job, batch.offers, outcome) if batch.offers else {}
    fields |= fresh
    digests = {day: zlib.crc32(values.data) for day, values in fields.items()}
    wanted = sorted([*batch.again, *(d for d in fresh if digests[d] != batch.known.get(d))])
    if not wanted:
        return outcome
    days = sorted(fields) if job.days_around else wanted
    scenes = job.template.labelled(
        np.stack([fields.pop(day) for day in days]), as_times(np.array(days))
    )
    del fresh
    fronts = detect(scenes, job.method, **job.options)
    if fronts.attrs.get("weights_sha256") != job.weights:
        raise InputError(
            f"A worker has other weights for {job.method!r} than the store. Install the same "
            "oceanfront_xr, and the same checkpoint, on every worker."
        )
    cubes = {name: each.values for name, each in by_day(fronts, job.template).items()}
    if job.field:
        cubes[job.field] = scenes.isel(job.template.window).values
    if job.input:
        cubes[job.input] = scenes.values
    for day, step in zip(wanted, np.searchsorted(days, wanted), strict=True):
        maps, values = {}, {}
        for name, cube in cubes.items():
            if job.arrays[name].days == 1:
                maps[name] = job.arrays[name].encode(cube[step])
            else:
                values[name] = cube[step]
        context = context_of(day, digests, job.days_around)
        outcome.products[day] = Product(maps, values, digests[day], context)
    return outcome


def by_day(fronts: xr.Dataset, template: Template) -> dict[str, xr.Variable]:
    """The variables of ``detect`` without the margin, each with time first."""
    cropped = fronts.isel(template.window)
    return {
        str(name): array.variable.set_dims({"time": fronts.sizes["time"], **array.sizes})
        for name, array in cropped.data_vars.items()
    }


def _read(job: Job, offers: list[Offer], outcome: Outcome) -> dict[int, np.ndarray]:
    fields: dict[int, np.ndarray] = {}
    for found in job.reader.read(offers):
        if isinstance(found, Failure):
            outcome.failures.append(found)
            continue
        stamps: list[Any] = found.stamps or [None] * len(found.offers)
        if found.scenes is not None:
            try:
                values = job.template.aligned(found.scenes)
            except Mismatch as error:
                for offer in found.offers:
                    problem = Mismatch(f"{redacted(offer.address)} {error}")
                    outcome.failures.append(Failure(offer.day, problem))
                continue
            fields |= {offer.day: each for offer, each in zip(found.offers, values, strict=True)}
        for offer, stamp in zip(found.offers, stamps, strict=True):
            name = redacted(offer.address)
            outcome.sources[offer.day] = Source(name, offer.signature, offer.preliminary, stamp)
    return fields


def lost(batch: Batch, reason: str) -> Outcome:
    """The outcome of a batch whose workers died."""
    return Outcome(failures=[Failure(offer.day, Unreachable(reason)) for offer in batch.offers])
