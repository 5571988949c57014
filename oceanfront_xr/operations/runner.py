"""``run``: work out which days are new, late or revised, and do only those."""

import datetime
import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from oceanfront_xr.errors import InputError
from oceanfront_xr.operations import journal
from oceanfront_xr.operations.catalog import Entry, find_entry
from oceanfront_xr.operations.daily import DailyFeed
from oceanfront_xr.operations.days import date_of, day_of, day_range, parse_day, spans, today
from oceanfront_xr.operations.download import Absent, Unreachable, is_remote
from oceanfront_xr.operations.files import Held, Listing
from oceanfront_xr.operations.journal import BOOKKEEPING, FORMAT_VERSION
from oceanfront_xr.operations.offers import Failure, Offer
from oceanfront_xr.operations.recipe import (
    check_recipe,
    fixed_coordinates,
    how_to_reprocess,
    make_job,
    recipe_of,
)
from oceanfront_xr.operations.scenes import Mismatch, Template
from oceanfront_xr.operations.series import Series
from oceanfront_xr.operations.settings import plain_regions, plain_transects
from oceanfront_xr.operations.tracking import outdate_tracks, update_tracks
from oceanfront_xr.operations.work import Batch, Job, Outcome, context_of
from oceanfront_xr.operations.workers import workers
from oceanfront_xr.operations.writer import CONTEXT, DIGEST, SIGNATURE, Writer

Progress = Callable[[str, int, int], None]
_TEMPLATE, _INDEX = f"{BOOKKEEPING}/template.json", f"{BOOKKEEPING}/sources.json"
_CELLS_PER_BATCH = 2**22
_DAYS_PER_BATCH = 512
_DOWNLOADS_PER_BATCH = 12
_MISMATCHES_TO_REFUSE = 5
_OUTAGES_TO_STOP = 24


@dataclass
class RunReport:
    """What a run did or, in a dry run, would try.

    ``late`` days came after a later day. ``missing`` ones are not at the provider. ``failed`` gives
    the reason by date, or by file where the date is unknown; the next run tries them again.
    """

    new: list[datetime.date] = field(default_factory=list)
    late: list[datetime.date] = field(default_factory=list)
    revised: list[datetime.date] = field(default_factory=list)
    missing: list[datetime.date] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    dry_run: bool = False

    @property
    def ok(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        groups = {"New": self.new, "Late": self.late, "Revised": self.revised}
        if self.dry_run:
            groups = {
                "Would add": self.new,
                "Would fill in": self.late,
                "Would check": self.revised,
            }
        lines = [
            f"{title}: {len(dates)} day{'s' * (len(dates) > 1)} ({spans(dates)})"
            for title, dates in (groups | {"Not at the provider": self.missing}).items()
            if dates
        ]
        lines += [f"Failed: {name}: {reason}" for name, reason in list(self.failed.items())[:20]]
        if len(self.failed) > 20:
            lines.append(f"Failed: {len(self.failed) - 20} more; see `oceanfront status --json`.")
        return "\n".join(lines) or "Nothing to do: the store is up to date."


def run(
    catalog: Any,
    entry: str,
    store: str | PathLike[str],
    *,
    start: Any = None,
    end: Any = None,
    scheduler: Any = None,
    dry_run: bool = False,
    recheck: bool = False,
    progress: Progress | None = None,
) -> RunReport:
    """Bring a store up to date with a catalog's entry. It is safe to kill, and to run again.

    Parameters
    ----------
    catalog
        The path of an intake catalog, the result of ``open_catalog``, or ``"builtin"``.
    store
        A folder, which is made if need be.
    start, end
        Dates, months or years, both included. By default the entry's own, else all that it has.
    scheduler
        A dask scheduler's address, a cluster or a ``Client``. By default, this process's threads.
    dry_run
        Only say which days would be tried.
    recheck
        Read stored days again even if their sources seem unchanged, and mend damaged ones.
    progress
        Called with a stage's name, the days done and the days in all.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> print(run(example_store().parent / "catalog.yaml", "simulated", example_store()))
    Nothing to do: the store is up to date.
    """
    found, root = find_entry(catalog, entry), Path(store).expanduser().absolute()
    if is_remote(str(store)):
        raise InputError("A store must be a folder on a file system. Copy it elsewhere afterwards.")
    settings = found.settings
    days = day_range(
        settings.start if start is None else start, settings.end if end is None else end
    )
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(journal.locked(root))
            journal.recover(root)
        update = _Update(found, Writer(root), progress or (lambda *_: None))
        if recheck and not dry_run:
            update.forget_damaged_days()
        listing = update.list_days(*days, recheck)
        if dry_run:
            return update.plan(listing)
        return update.carry_out(listing, scheduler)


class _Update:
    """One run. An entry that does not suit the store is refused before anything is written."""

    def __init__(self, entry: Entry, writer: Writer, progress: Progress) -> None:
        self.entry, self.writer, self.progress = entry, writer, progress
        self.regions = plain_regions(entry.settings.regions, entry.folder)
        self.newest = int(writer.days[-1]) if len(writer.days) else -math.inf
        self.report = RunReport()
        self.job: Job | None = None
        self.failures: dict[str, Any] = dict(writer.manifest.get("failures", {}))
        self.index = writer.read_json(_INDEX, {})
        if writer.arrays:
            self._prepare(Template.from_json(writer.read_json(_TEMPLATE, None)))

    def list_days(self, first: int | None, last: int | None, recheck: bool) -> Listing:
        tables, held = self.writer.tables, {}
        if tables:
            columns = "provenance/source", SIGNATURE, "provenance/preliminary"
            rows = map(Held._make, zip(*(tables[name].tolist() for name in columns), strict=True))
            held = dict(zip(self.writer.days.tolist(), rows, strict=True))
        if recheck:
            held = {day: Held(each.source, "", True) for day, each in held.items()}
        return self.entry.feed.listing(first, last, held, {} if recheck else self.index)

    def plan(self, listing: Listing) -> RunReport:
        self._sort_into_report([offer.day for offer in listing.offers])
        return replace(self.report, failed=listing.problems, dry_run=True)

    def forget_damaged_days(self) -> None:
        writer, damaged = self.writer, []
        for row in range(len(writer.days)):
            try:
                for name in (name for name, array in writer.arrays.items() if array.days == 1):
                    writer.content(name, row)
            except journal.Unreadable:
                damaged.append(row)
        if damaged:
            outdate_tracks(writer, int(writer.days[damaged[0]]))
            writer.forget(damaged)
            self.series.rebuild()
            writer.commit()

    def carry_out(self, listing: Listing, scheduler: Any) -> RunReport:
        writer, offers = self.writer, listing.offers
        if listing.index != self.index:
            writer.write(_INDEX, json.dumps(listing.index).encode())
        # What the listing found wrong last time holds only if it finds it again.
        for name in [
            name for name, failure in self.failures.items() if failure["kind"] == "listing"
        ]:
            del self.failures[name]
        for name, reason in listing.problems.items():
            self._fail(name, reason, "listing")
        with workers(scheduler) as work:
            if self.job is None:
                offers = self._create(listing)
            if self.job is not None:
                self._check_origin(offers)
                self._store_all(offers, work(self.job, self._batches(offers, [])))
                stale = self._days_with_other_neighbours()
                for outcome in work(self.job, self._batches([], stale)):
                    self._store(outcome)
        if not (len(writer.days) or self.failures):
            raise InputError(f"{self.entry.name!r} has no day between these dates. Check them.")
        self._commit()
        if self.job is not None:
            update_tracks(writer, self.entry.settings.tracks, self.progress)
        return self.report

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

    def _create(self, listing: Listing) -> list[Offer]:
        """Take the grid from the first readable day, and return the offers from that one on."""
        settings, outages = self.entry.settings, 0
        origin = min(0, day_of(date_of(listing.first_day or 0).replace(month=1, day=1)))
        origin = origin if settings.origin is None else parse_day(settings.origin, "origin")
        for at, offer in enumerate(listing.offers):
            found = next(self.entry.feed.reader.read([offer]))
            if not isinstance(found, Failure):
                assert found.scenes is not None
                self._prepare(Template.of(found.scenes, settings.box), origin)
                return listing.offers[at:]
            self._note_failure(found)
            outages += isinstance(found.error, Unreachable)
            if outages >= _OUTAGES_TO_STOP // 4:
                break
        return []

    def _check_origin(self, offers: list[Offer]) -> None:
        if offers and offers[0].day < self.writer.origin:
            raise InputError(
                f"The store's time axis starts on {date_of(self.writer.origin)}, after "
                f"{date_of(offers[0].day)}. Give a later --start, or put `origin: "
                f"{date_of(offers[0].day).year}` in the entry's metadata and run into a new folder."
            )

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
                known[int(writer.days[row])] = int(writer.tables[DIGEST][row])
            if job.days_around:
                nearby = days[:, None] + np.arange(-job.days_around, job.days_around + 1)
                for row in np.flatnonzero(np.isin(writer.days, nearby)).tolist():
                    around[int(writer.days[row])] = writer.content(job.input, row)
            yield Batch(some, known, around, redone)

    def _days_with_other_neighbours(self) -> list[int]:
        """Stored days that were detected before a day beside them came or changed."""
        assert self.job is not None
        reach, tables, days = self.job.days_around, self.writer.tables, self.writer.days.tolist()
        if not reach:
            return []
        digests = dict(zip(days, tables[DIGEST].tolist(), strict=True))
        contexts = zip(days, tables[CONTEXT].tolist(), strict=True)
        return [day for day, context in contexts if context != context_of(day, digests, reach)]

    def _store_all(self, offers: list[Offer], outcomes: Iterator[Outcome]) -> None:
        done, outages, fits = 0, 0, False
        mismatches: list[Exception] = []
        self.progress("Days", 0, len(offers))
        for outcome in outcomes:
            for failure in outcome.failures:
                is_new = str(date_of(failure.day)) not in self.failures
                mismatches += [failure.error] * (is_new and isinstance(failure.error, Mismatch))
                outages += isinstance(failure.error, Unreachable)
                self._note_failure(failure)
            if outcome.sources:
                fits, outages = True, 0
                self._sort_into_report(sorted(outcome.products))
                self._store(outcome)
            done += len(outcome.sources) + len(outcome.failures)
            self.progress("Days", done, len(offers))
            if not fits and len(mismatches) >= _MISMATCHES_TO_REFUSE:
                break
            if outages >= _OUTAGES_TO_STOP and done < len(offers):
                reason = (
                    f"{len(offers) - done} days were not tried, as the source seems to be down."
                )
                self._fail(f"From {date_of(offers[done].day)}", reason, "listing")
                break
        if mismatches and not fits:
            raise InputError(f"{mismatches[0]} {how_to_reprocess()}")

    def _store(self, outcome: Outcome) -> None:
        self._follow_settings()
        if outcome.products:
            self.series.put(outcome.products)
            outdate_tracks(self.writer, min(outcome.products))
        self.writer.note(outcome.sources)
        for day in outcome.sources if self.failures else ():
            self.failures.pop(str(date_of(day)), None)
        self._commit()

    def _follow_settings(self) -> None:
        """Regions, transects, splice dates and alert rules may change in a store's life."""
        writer = self.writer
        if not self.series.is_current:
            self.series.rebuild()
        writer.manifest["attrs"] |= {"entry": self.entry.name}
        for attrs in (writer.arrays[name].attrs for name in ("intensity", "gradient")):
            attrs.pop("breaks", None)
            attrs |= {"breaks": self.breaks} if self.breaks else {}
        writer.manifest["attrs"].pop("breaks", None)
        writer.manifest["attrs"] |= {"breaks": self.breaks} if self.breaks else {}

    def _commit(self) -> None:
        if self.job is not None:
            self._follow_settings()
        rules = self.entry.settings.alerts.model_dump(exclude_unset=True)
        self.writer.manifest |= {"failures": dict(sorted(self.failures.items())), "alerts": rules}
        self.writer.commit()

    def _sort_into_report(self, days: list[int]) -> None:
        report = self.report
        for day, is_stored in zip(days, np.isin(days, self.writer.days), strict=True):
            kind = report.revised if is_stored else report.late if day < self.newest else report.new
            kind.append(date_of(day))

    def _note_failure(self, failure: Failure) -> None:
        name, feed = str(date_of(failure.day)), self.entry.feed
        if not isinstance(failure.error, Absent):
            self._fail(name, str(failure.error), "failed")
            return
        delay = feed.provider.delay if isinstance(feed, DailyFeed) else 0
        if failure.day >= today() - delay or failure.day in self.writer.days:
            self.failures.pop(name, None)
            return
        self.report.missing.append(date_of(failure.day))
        # A lasting hole in an archive fails one run, and not every run after it.
        if self.failures.get(name, {}).get("kind") != "absent" or not len(self.writer.days):
            self._fail(name, str(failure.error), "absent")

    def _fail(self, name: str, reason: str, kind: str) -> None:
        self.report.failed[name] = reason
        self.failures[name] = {"kind": kind, "reason": reason}
