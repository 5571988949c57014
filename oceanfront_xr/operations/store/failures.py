"""What the store remembers of the days that a run could not do."""

import datetime
from typing import Any

from oceanfront_xr._core.time import date_of, day_of
from oceanfront_xr.operations.runs.report import RunReport
from oceanfront_xr.operations.sources.download import Absent
from oceanfront_xr.operations.sources.offers import Failure, Offer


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
