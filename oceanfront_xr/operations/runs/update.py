"""One run, from the list of days to the last commit."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oceanfront_xr.errors import InputError
from oceanfront_xr._io.store import journal
from oceanfront_xr.operations.sources.daily import DailyFeed
from oceanfront_xr._core.time import date_of
from oceanfront_xr._core.time import day_of
from oceanfront_xr._core.time import parse_day
from oceanfront_xr._core.time import today
from oceanfront_xr.operations.sources.download import Absent, is_remote, redacted
from oceanfront_xr.operations.sources.drivers import Entry
from oceanfront_xr.operations.store.failures import Failures
from oceanfront_xr.operations.sources.files import HeldDays, Listing
from oceanfront_xr._io.store.journal import BOOKKEEPING, FORMAT_VERSION
from oceanfront_xr.operations.sources.offers import Failure, Offer
from oceanfront_xr.operations.runs.recipe import (
    check_recipe,
    fixed_coordinates,
    how_to_reprocess,
    make_job,
    recipe_of,
)
from oceanfront_xr.operations.runs.report import RunReport, in_days
from oceanfront_xr.operations.store.series import Series
from oceanfront_xr.operations.settings import plain_regions, plain_transects
from oceanfront_xr.operations.store.template import Mismatch, Template
from oceanfront_xr.operations.store.tracking import outdate_tracks, update_tracks
from oceanfront_xr.operations.store.tracks import first_day_of, track_files
from oceanfront_xr.operations.runs.work import Batch, Job, Outcome, context_of
from oceanfront_xr.operations.runs.workers import workers
from oceanfront_xr.operations.store.writer import CONTEXT, DIGEST, SIGNATURE, Writer

Progress = Callable[[str, int, int], None]
_TEMPLATE, _INDEX = f"{BOOKKEEPING}/template.json", f"{BOOKKEEPING}/sources.json"
_CELLS_PER_BATCH = 2**22
_DAYS_PER_BATCH = 512
_DOWNLOADS_PER_BATCH = 12
_MISMATCHES_TO_REFUSE = 5
_FAILURES_TO_STOP = 24
# A commit replaces some forty small files, which on many disks takes longer than a batch of days.
_SECONDS_PER_COMMIT = 1.0
_BYTES_PER_COMMIT = 2**26


class Update:
    """One run. An entry that does not suit the store is refused before anything is written."""

    def __init__(self, entry: Entry, writer: Writer, progress: Progress) -> None:
        self.entry, self.writer, self.progress = entry, writer, progress
        self.regions = plain_regions(entry.settings.regions, entry.folder)
        self.newest = int(writer.days[-1]) if len(writer.days) else -math.inf
        self.report = RunReport()
        self.job: Job | None = None
        self.failures = Failures(writer.manifest.get("failures", {}), self.report)
        self.index: dict[str, Any] = {}
        self.to_mend: list[int] = []
        self.committed_at, self.has_uncommitted_days = time.monotonic(), False
        if writer.arrays:
            self._prepare(Template.from_json(writer.read_json(_TEMPLATE, None)))

    def list_days(self, first: int | None, last: int | None, recheck: bool) -> Listing:
        tables, days = self.writer.tables, self.writer.days.tolist()
        columns = "provenance/source", SIGNATURE, "provenance/preliminary"
        held = HeldDays(days, *(tables[name].tolist() for name in columns if tables))
        if recheck:
            held = HeldDays(days, held.sources, [""] * len(days), [True] * len(days))
        else:
            self.index = self.writer.read_json(_INDEX, {})
        listing = self.entry.feed.listing(first, last, held, self.index)
        self.failures.renew(listing.offers, first, last)
        return listing

    def plan(self, listing: Listing) -> RunReport:
        if self.job is not None and not self.series.is_current:
            self.series.check()
            self.report.new_settings = True
        offered = [offer.day for offer in listing.offers]
        self._sort_into_report(offered)
        self._report_damage(set(self.to_mend) - set(offered))
        return replace(self.report, failed=listing.problems | self.report.failed, dry_run=True)

    def find_damage(self) -> None:
        """Mark what no longer has its checksum, so that the run makes it anew. No day is lost."""
        writer = self.writer
        maps = [name for name, array in writer.arrays.items() if array.days == 1]
        writer.damaged = {}
        for row, day in enumerate(writer.days.tolist()):
            if names := [name for name in maps if _is_damaged(writer.content, name, row)]:
                writer.damaged[day] = names
        self.to_mend = list(writer.damaged)
        tracks = set(track_files(writer))
        for key in [key for key in writer.manifest["files"] if _is_damaged(writer.read, key)]:
            if key in tracks:
                outdate_tracks(writer, first_day_of(key))
            if key in tracks or key == _INDEX:
                writer.write(key, None)
            else:
                # zarr's metadata or time axis, which a commit writes unless it is listed.
                del writer.manifest["files"][key]

    def carry_out(self, listing: Listing, scheduler: Any) -> RunReport:
        writer, settings = self.writer, self.entry.settings
        if any(self.index.get(name) != known for name, known in listing.index.items()):
            writer.write(_INDEX, json.dumps(listing.index).encode())
        for name, reason in listing.problems.items():
            self.failures.add(name, reason)
        # Days that failed before come last, or they could keep a run from reaching the others.
        offers = sorted(listing.offers, key=lambda offer: offer.day in self.failures)
        with workers(scheduler) as work:
            if self.job is None:
                offers = self._create(offers, listing.first_day or 0)
            if self.job is not None:
                offers = self._from_origin(offers)
                self._store_all(offers, work(self.job, self._batches(offers, [])))
                stale = self._days_with_other_neighbours()
                for outcome in work(self.job, self._batches([], stale)):
                    self._store(outcome)
        if not (len(writer.days) or self.failures.known):
            raise InputError(f"{self.entry.name!r} has no day between these dates. Check them.")
        self._report_damage(writer.damaged.keys() & self.to_mend)
        self._commit(self.job is not None and self._follow_settings())
        if self.job is not None:
            update_tracks(writer, settings.tracks, self.progress)
        for dates in self.report.new, self.report.late, self.report.revised, self.report.missing:
            dates.sort()
        return self.report

    def _report_damage(self, days: set[int]) -> None:
        for day in sorted(days):
            name, maps = str(date_of(day)), ", ".join(self.writer.damaged[day])
            cause = self.report.failed.get(name, "No source was found for it in the run's dates.")
            self.failures.add(
                name,
                f"Damaged, and not made anew: {maps}. {cause} The rest of the day is kept. Bring "
                "back its source, or its files from a backup, and run --recheck again.",
            )

    def _prepare(self, template: Template, origin: int = 0) -> None:
        """Make the job, and lay out a new store or check an old one."""
        writer, settings = self.writer, self.entry.settings
        self.job, attrs = make_job(self.entry, template)
        recipe = recipe_of(self.entry, self.job, attrs)
        if writer.arrays:
            check_recipe(writer.manifest["recipe"], recipe, writer.root)
        else:
            writer.create(origin, self.job.arrays)
            coordinates = fixed_coordinates(template)
            for name, variable in coordinates.items():
                writer.set(name, variable)
            attrs |= {"product": self.entry.product, "field": self.job.field}
            attrs["oceanfront_store_format"] = FORMAT_VERSION
            writer.manifest |= {"recipe": recipe, "attrs": attrs, "grid": list(coordinates)}
            writer.write(_TEMPLATE, json.dumps(template.to_json()).encode())
        transects = plain_transects(settings.transects, self.entry.folder)
        self.series = Series(writer, self.regions, transects, settings.weighted)
        self.breaks = settings.break_dates()

    def _create(self, offers: list[Offer], first_day: int) -> list[Offer]:
        """Take the grid from the first readable day, and return the offers from that one on."""
        settings = self.entry.settings
        origin = min(0, day_of(date_of(first_day).replace(month=1, day=1)))
        if settings.time_origin is not None:
            origin = parse_day(settings.time_origin, "time_origin")
        for at, offer in enumerate(offers):
            if at == _FAILURES_TO_STOP // 2:
                self._stop(len(offers) - at)
                break
            found = next(self.entry.feed.reader.read([offer]))
            if not isinstance(found, Failure):
                assert found.scenes is not None
                self._prepare(Template.of(found.scenes, settings.box), origin)
                return offers[at:]
            self._note(found)
        return []

    def _from_origin(self, offers: list[Offer]) -> list[Offer]:
        """The offers that the time axis can hold. A misdated file must not hold up the others."""
        origin = self.writer.origin
        held = [offer for offer in offers if offer.day >= origin]
        if len(held) < len(offers):
            first = min(offers)
            problem = (
                f"The store's time axis starts on {date_of(origin)}, after {date_of(first.day)} in "
                f"{redacted(first.address)}. Give a later --start, or put `time_origin: "
                f"{date_of(first.day).year}` in the entry's metadata and run into a new folder."
            )
            if not held:
                raise InputError(problem)
            self.failures.add(str(date_of(first.day)), problem)
        return held

    def _batches(self, offers: list[Offer], again: list[int]) -> Iterator[Batch]:
        writer, job = self.writer, self.job
        assert job is not None
        size = min(max(_CELLS_PER_BATCH // math.prod(job.template.shape), 1), _DAYS_PER_BATCH)
        if offers and isinstance(self.entry.feed, DailyFeed):
            size = min(size, _DOWNLOADS_PER_BATCH)
        elif size * math.prod(job.template.shape) > _CELLS_PER_BATCH // 2:
            # At least three, so that reading, detecting and writing overlap.
            size = min(size, max(math.ceil(len(offers) / 3), size // 4, 1))
        size = max(size, 8 * job.days_around)
        for at in range(0, len(offers) + len(again), size):
            some, redone = offers[at : at + size], again[at : at + size]
            days = np.array([offer.day for offer in some] + redone)
            known, around = {}, {}
            for row in np.flatnonzero(np.isin(writer.days, days)).tolist():
                if (day := int(writer.days[row])) not in writer.damaged:
                    known[day] = int(writer.tables[DIGEST][row])
            if job.days_around:
                nearby = days[:, None] + np.arange(-job.days_around, job.days_around + 1)
                for row in np.flatnonzero(np.isin(writer.days, nearby)).tolist():
                    if not writer.is_damaged(day := int(writer.days[row]), job.input):
                        around[day] = writer.content(job.input, row)
            yield Batch(some, known, around, redone)

    def _days_with_other_neighbours(self) -> list[int]:
        """Stored days that were detected before a day beside them came or changed."""
        assert self.job is not None
        reach, tables, days = self.job.days_around, self.writer.tables, self.writer.days.tolist()
        if not reach:
            return []
        digests = dict(zip(days, tables[DIGEST].tolist(), strict=True))
        contexts = zip(days, tables[CONTEXT].tolist(), strict=True)
        stale = (day for day, context in contexts if context != context_of(day, digests, reach))
        return [day for day in stale if not self.writer.is_damaged(day, self.job.input)]

    def _store_all(self, offers: list[Offer], outcomes: Iterator[Outcome]) -> None:
        done, failed_in_a_row, fits = 0, 0, False
        mismatches: list[Exception] = []
        self.progress("Days", 0, len(offers))
        for outcome in outcomes:
            for failure in outcome.failures:
                if isinstance(failure.error, Mismatch) and failure.day not in self.failures:
                    mismatches.append(failure.error)
                failed_in_a_row += not isinstance(failure.error, Absent)
                self._note(failure)
            if outcome.sources:
                fits, failed_in_a_row = True, 0
                self._sort_into_report(list(outcome.products))
                self._store(outcome)
            done += len(outcome.sources) + len(outcome.failures)
            # Only what a kill can no longer take away counts as done.
            if not self.has_uncommitted_days:
                self.progress("Days", done, len(offers))
            if not fits and len(mismatches) >= _MISMATCHES_TO_REFUSE:
                break
            # A server that is down takes a while to fail each time.
            is_down = failed_in_a_row >= _FAILURES_TO_STOP and is_remote(offers[0].address)
            if is_down and done < len(offers):
                self._stop(len(offers) - done)
                break
        if mismatches and not fits:
            raise InputError(f"{mismatches[0]} {how_to_reprocess()}")
        if self.has_uncommitted_days:
            self._commit()
            self.progress("Days", done, len(offers))

    def _store(self, outcome: Outcome) -> None:
        self._follow_settings()
        if outcome.products:
            for day, product in outcome.products.items():
                if not self.writer.only_mends(day, product):
                    outdate_tracks(self.writer, day)
            self.series.put(outcome.products)
        self.writer.note(outcome.sources)
        for day in outcome.sources:
            self.failures.clear(day)
        self.has_uncommitted_days = True
        is_due = time.monotonic() - self.committed_at >= _SECONDS_PER_COMMIT
        if is_due or self.writer.uncommitted_bytes >= _BYTES_PER_COMMIT:
            self._commit()

    def _follow_settings(self) -> bool:
        """Take on the entry's name, regions, transects and splice dates; say if any changed."""
        writer, was_current = self.writer, self.series.is_current
        if not was_current:
            self.series.rebuild()
        before = dict(writer.manifest["attrs"])
        writer.manifest["attrs"]["entry"] = self.entry.name
        described = (writer.arrays[name].attrs for name in ("intensity", "gradient"))
        for attrs in writer.manifest["attrs"], *described:
            if self.breaks:
                attrs["breaks"] = self.breaks
            else:
                attrs.pop("breaks", None)
        has_changed = not was_current or before != writer.manifest["attrs"]
        self.report.new_settings |= has_changed and bool(len(writer.days))
        return has_changed

    def _commit(self, has_new_settings: bool = False) -> None:
        settings = self.entry.settings
        rules = settings.alerts.model_dump(exclude_unset=True)
        # A study that has ended is not a feed that can go stale.
        if settings.end is not None and parse_day(settings.end, "The end", last=True) < today():
            rules = {"stale_after": None} | rules
        failures = dict(sorted(self.failures.known.items()))
        self.writer.manifest |= {"failures": failures, "alerts": rules}
        if arrays := has_new_settings or self.has_uncommitted_days:
            self.series.derive()
        self.writer.commit(arrays=arrays)
        self.committed_at, self.has_uncommitted_days = time.monotonic(), False

    def _sort_into_report(self, days: list[int]) -> None:
        report = self.report
        for day, is_stored in zip(days, np.isin(days, self.writer.days), strict=True):
            is_whole = is_stored and day not in self.writer.damaged
            kind = report.revised if is_whole else report.late if day < self.newest else report.new
            kind.append(date_of(day))

    def _note(self, failure: Failure) -> None:
        feed, days = self.entry.feed, self.writer.days
        delay = feed.provider.delay if isinstance(feed, DailyFeed) else 0
        is_due = failure.day < today() - delay and failure.day not in days
        self.failures.note(failure, is_due, bool(len(days)))

    def _stop(self, left: int) -> None:
        reason = f"{in_days(left)} were not tried, after too many failures in a row."
        self.failures.add("Stopped", reason)


def _is_damaged(read: Callable[..., bytes], *arguments: Any) -> bool:
    try:
        read(*arguments)
    except journal.Unreadable:
        return True
    return False
