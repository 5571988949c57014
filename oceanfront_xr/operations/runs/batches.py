"""Cut a run's days into batches, each with what its worker needs from the store."""

import math
from collections.abc import Iterator

import numpy as np

from oceanfront_xr.operations.runs.work import Batch, Job, context_of
from oceanfront_xr.operations.sources.reader import DayRequest
from oceanfront_xr.operations.store.writer import CONTEXT, DIGEST, Writer

_CELLS_PER_BATCH = 2**22
_DAYS_PER_BATCH = 512
_DOWNLOADS_PER_BATCH = 12


def batches_to_read(
    writer: Writer, job: Job, requests: list[DayRequest], one_by_one: bool
) -> Iterator[Batch]:
    """Batches of days to read. They are small if the days are fetched ``one_by_one``."""
    size = _batch_size(job, len(requests), one_by_one)
    for at in range(0, len(requests), size):
        yield _batch(writer, job, requests[at : at + size], [])


def batches_to_redo(writer: Writer, job: Job) -> Iterator[Batch]:
    """Batches of the stored days that are damaged, or whose neighbours came or changed since."""
    if not job.input:
        return
    stale = set(writer.damaged)
    if job.days_around:
        days = writer.days.tolist()
        digests = dict(zip(days, writer.column(DIGEST).tolist(), strict=True))
        for day, context in zip(days, writer.column(CONTEXT).tolist(), strict=True):
            if context != context_of(day, digests, job.days_around):
                stale.add(day)
    whole = [day for day in sorted(stale) if not writer.is_damaged(day, job.input)]
    yield from batches_of_stored(writer, job, whole)


def batches_of_stored(writer: Writer, job: Job, days: list[int]) -> Iterator[Batch]:
    """Batches that detect stored days again, from their stored field."""
    size = _batch_size(job, 0, one_by_one=False)
    for at in range(0, len(days), size):
        yield _batch(writer, job, [], days[at : at + size])


def _batch_size(job: Job, days: int, one_by_one: bool) -> int:
    cells = math.prod(job.template.shape)
    size = min(max(_CELLS_PER_BATCH // cells, 1), _DAYS_PER_BATCH)
    if one_by_one:
        size = min(size, _DOWNLOADS_PER_BATCH)
    elif size * cells > _CELLS_PER_BATCH // 2:
        # At least three, so that reading, detecting and writing overlap.
        size = min(size, max(math.ceil(days / 3), size // 4, 1))
    return max(size, 8 * job.days_around)


def _batch(writer: Writer, job: Job, requests: list[DayRequest], again: list[int]) -> Batch:
    days = np.array([request.day for request in requests] + again)
    known, around = {}, {}
    for row in np.flatnonzero(np.isin(writer.days, days)).tolist():
        if (day := int(writer.days[row])) not in writer.damaged:
            known[day] = int(writer.column(DIGEST)[row])
    if job.days_around or again:
        nearby = days[:, None] + np.arange(-job.days_around, job.days_around + 1)
        for row in np.flatnonzero(np.isin(writer.days, nearby)).tolist():
            if not writer.is_damaged(day := int(writer.days[row]), job.input):
                around[day] = _input(writer, job, row)
    return Batch(requests, known, around, again)


def _input(writer: Writer, job: Job, row: int) -> bytes:
    if job.input in writer.arrays:
        return writer.content(job.input, row)
    # 0.2.0 did not keep the margin, which then counts as unobserved.
    array, window = job.arrays[job.input], job.template.window
    scene = array.blank(1)[0]
    scene[tuple(window[dim] for dim in job.template.dims)] = writer.scene(job.field, row)
    return array.encode(scene)
