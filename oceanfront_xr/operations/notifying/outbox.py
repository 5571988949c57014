"""The episodes that were raised, and who has yet to hear of each. It is outside the commits."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
from pydantic import BaseModel

from oceanfront_xr._io.store.layout import BOOKKEEPING, is_store
from oceanfront_xr.operations.health.alerts import Alert
from oceanfront_xr.operations.runs.history import now
from oceanfront_xr.operations.store.journal import patiently

# An alert that could not be sent for so long is no longer news.
_TRIED_FOR = datetime.timedelta(days=7)
_LOCK_SECONDS = 300


class Letter(BaseModel):
    """An episode's first alert, and the keys of the destinations that have it."""

    alert: Alert
    raised: datetime.datetime
    sent_to: list[str] = []


class Outbox(BaseModel):
    """``first_day`` was the newest at the first look. Earlier days are history, and never sent."""

    first_day: datetime.date | None = None
    # The newest day at the last look.
    last_day: datetime.date | None = None
    # The kinds of trouble that the feed is in.
    troubles: list[str] = []
    # By kind and then by region or place, the last day that raised the alert.
    last_raised: dict[str, dict[str, datetime.date]] = {}
    letters: list[Letter] = []

    def add_troubles(self, alerts: list[Alert], *, are_all: bool) -> None:
        """Post the feed's new troubles. If these are all, any other is over."""
        for alert in alerts:
            if alert.kind not in self.troubles:
                self.troubles.append(alert.kind)
                self._post(alert)
        if are_all:
            self.troubles = sorted({alert.kind for alert in alerts})

    def add_front_alert(
        self,
        alert: Alert,
        begins_anew: Callable[[Alert, datetime.date], bool],
        recent: datetime.date,
    ) -> None:
        """Post an alert about a region or a place, unless its episode is known or it is old."""
        assert alert.date is not None and alert.region is not None
        dates = self.last_raised.setdefault(alert.kind, {})
        last = dates.get(alert.region)
        if last is None or begins_anew(alert, last):
            if alert.date < recent:
                return
            self._post(alert)
        dates[alert.region] = max(alert.date, last or alert.date)

    def _post(self, alert: Alert) -> None:
        self.letters.append(Letter(alert=alert, raised=now()))

    def drop_finished(self, keys: list[str]) -> None:
        """Drop the letters that all of these destinations have, and those that are too old."""
        self.letters = [
            letter
            for letter in self.letters
            if not set(keys) <= set(letter.sent_to) and now() - letter.raised < _TRIED_FOR
        ]


@contextmanager
def opened(root: Path) -> Iterator[tuple[Outbox, Callable[[], None]]]:
    """A store's outbox for one sender at a time, and the function that saves it.

    If the first runs were refused there is no store, and it lies beside where that would be. Where
    it cannot be written, alerts repeat: that is better than silence about a full disk.
    """
    beside = root.parent / f".{root.name}.outbox.json"
    path = root / BOOKKEEPING / "outbox.json" if is_store(root) else beside

    def save() -> None:
        draft = path.with_suffix(".part")
        with suppress(OSError):
            draft.write_text(outbox.model_dump_json(), "utf-8")
            patiently(draft.replace, path)
            if path != beside:
                beside.unlink(missing_ok=True)
                beside.with_suffix(".lock").unlink(missing_ok=True)

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), _LOCK_SECONDS))
        outbox = _read(path) or _read(beside) or Outbox()
        yield outbox, save


def _read(path: Path) -> Outbox | None:
    try:
        return Outbox.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None
