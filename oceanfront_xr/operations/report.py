"""What a run did, and what the store remembers of the days that it could not do."""

import datetime
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from oceanfront_xr.operations.days import date_of, day_of, spans
from oceanfront_xr.operations.download import Absent
from oceanfront_xr.operations.offers import Failure, Offer

_REASONS_SHOWN = 10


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
        titles = ("New", "Late", "Revised", "Not at the provider")
        if self.dry_run:
            titles = ("Would add", "Would fill in", "Would check for a revision", "")
        groups = self.new, self.late, self.revised, self.missing
        lines = [
            f"{title}: {in_days(len(dates))} ({spans(sorted(dates))})"
            for title, dates in zip(titles, groups, strict=True)
            if dates
        ]
        lines += failure_lines(self.failed)
        return "\n".join(lines) or "Nothing to do: the store is up to date."


class Failures:
    """The store's record of what went wrong, by date or by file, and this run's part in it.

    A ``kind`` is ``failed``, ``absent`` (the provider lacks the day), or ``listing`` for what each
    run finds anew.
    """

    def __init__(self, saved: dict[str, Any], report: RunReport) -> None:
        self.known, self.report = dict(saved), report

    def __contains__(self, day: int) -> bool:
        return str(date_of(day)) in self.known

    def renew(self, offers: list[Offer], first: int | None, last: int | None) -> None:
        """Forget what no longer applies, such as the failure of a file that was taken away."""
        offered = {offer.day for offer in offers}
        for name, failure in list(self.known.items()):
            if failure["kind"] != "listing":
                day = day_of(datetime.date.fromisoformat(name))
                is_outside = (first is not None and day < first) or (
                    last is not None and day > last
                )
                if is_outside or day in offered:
                    continue
            del self.known[name]

    def add(self, name: str, reason: str, kind: str = "listing") -> None:
        self.report.failed[name] = reason
        self.known[name] = {"kind": kind, "reason": reason}

    def note(self, failure: Failure, is_due: bool, has_days: bool) -> None:
        """An absent day counts only if it ``is_due``."""
        name = str(date_of(failure.day))
        if not isinstance(failure.error, Absent):
            self.add(name, str(failure.error), "failed")
        elif not is_due:
            self.clear(failure.day)
        else:
            self.report.missing.append(date_of(failure.day))
            # A lasting hole in an archive fails one run, and not every run after it.
            if self.known.get(name, {}).get("kind") != "absent" or not has_days:
                self.add(name, str(failure.error), "absent")

    def clear(self, day: int) -> None:
        if self.known:
            self.known.pop(str(date_of(day)), None)


def failure_lines(failed: dict[str, str]) -> list[str]:
    """A line for each reason, and for the last few only."""
    names = defaultdict(list)
    for name, reason in failed.items():
        names[reason].append(name)
    lines = []
    for reason, (first, *others) in names.items():
        which = f"{first} and {len(others)} more: " if others else f"{first}: "
        lines.append(f"Failed: {'' if reason.startswith(first) else which}{reason}")
    if len(lines) > _REASONS_SHOWN:
        lines[:-_REASONS_SHOWN] = [f"Failed: {len(failed)} in all; `status --json` lists them."]
    return lines


def in_days(count: int) -> str:
    return f"{count:,} day{'s' * (count != 1)}"
