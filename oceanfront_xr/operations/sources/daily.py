"""A feed with an address for each day."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field

from oceanfront_xr._core.time import date_of, parse_day, today
from oceanfront_xr._grid import KM_PER_DEGREE
from oceanfront_xr._grid.boxes import Box
from oceanfront_xr._grid.longitude import east_of
from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.settings import Strict
from oceanfront_xr.operations.sources.cutting import margin_degrees
from oceanfront_xr.operations.sources.download import is_remote, redacted
from oceanfront_xr.operations.sources.files import (
    Listing,
    StoredSource,
    has_changed,
    local_path,
    signature_of,
)
from oceanfront_xr.operations.sources.reader import DayRequest, FeedReader


class Provider(Strict):
    """A provider's addresses and habits. ``url`` may be several, by the day that each starts."""

    url: str | dict[datetime.date, str] = Field(repr=False)
    preliminary_url: str = Field(default="", repr=False)
    server: str = Field(default="", repr=False)
    protocol: Literal["file", "erddap", "opendap"] = "file"
    variables: tuple[str, ...] = ()
    resolution: Annotated[float, Field(gt=0)] = 0.05
    west_edge: Literal[-180, 0] = -180
    first: Any = None
    last: Any = None
    delay: Annotated[int, Field(ge=0)] = 2
    revisit: Annotated[int, Field(ge=0)] = 0

    def addresses(self, day: int) -> tuple[str, str]:
        """The day's final and preliminary address."""
        date = date_of(day)
        url = self.url
        if isinstance(url, dict):
            url = url[max((start for start in url if start <= date), default=min(url))]
        try:
            final, early = (each.format(day=date) for each in (url, self.preliminary_url))
        except (KeyError, ValueError, IndexError, AttributeError):
            raise InputError(
                f"{redacted(url)} has braces that are not the date. Write it as {{day:%Y%m%d}}."
            ) from None
        server = self.server.rstrip("/") + "/" if self.server else ""
        return server + final, server + early if early else ""


@dataclass(frozen=True)
class DailyFeed:
    provider: Provider
    addresses: Callable[[int], tuple[str, str]]
    reader: FeedReader

    def listing(
        self,
        first: int | None,
        last: int | None,
        held: Mapping[int, StoredSource],
        index: dict[str, Any],
    ) -> Listing:
        """The days from first to last that are not held, or that the provider may still change."""
        provider, now = self.provider, today()
        if first is None and not held:
            raise InputError(
                "This entry has an address for each day, so it needs a day to start from. Give "
                "--start, or put `start` in the entry's metadata."
            )
        first = min(held) if first is None else first
        last = now if last is None else min(last, now)
        if provider.first is not None:
            first = max(first, parse_day(provider.first, "first"))
        if provider.last is not None:
            last = min(last, parse_day(provider.last, "last", last=True))
        days = range(first, last + 1)
        if not is_remote(self.addresses(first)[0]):
            requests = (self._on_disk(day, held.get(day)) for day in days)
            return Listing([request for request in requests if request], first_day=first)
        wanted = [day for day in days if day not in held or held[day].preliminary]
        return Listing(
            [self._offer(day, held.get(day), now - day < provider.revisit) for day in wanted],
            first_day=first,
        )

    def _on_disk(self, day: int, before: StoredSource | None) -> DayRequest | None:
        for preliminary, address in enumerate(filter(None, self.addresses(day))):
            path = local_path(address)
            if signature := signature_of(path):
                if before is None or has_changed(before, str(path), signature):
                    return DayRequest(day, str(path), signature, bool(preliminary))
                break
        return None

    def _offer(self, day: int, before: StoredSource | None, unsettled: bool) -> DayRequest:
        address, fallback = self.addresses(day)
        if self.provider.protocol == "erddap":
            address, *rest = self._cuts(address, day)
            return DayRequest(day, address, "", unsettled, rest="".join(rest))
        # A passing 404 must not bring the preliminary version back.
        if before and before.source == redacted(address):
            return DayRequest(day, address, before.signature, unsettled)
        known = before.signature if before and before.source == redacted(fallback) else ""
        return DayRequest(day, address, known, unsettled, fallback)

    def _cuts(self, dataset: str, day: int) -> list[str]:
        """ERDDAP's requests for the box and its margin: two if they lie across the grid's edge."""
        provider, settings = self.provider, self.reader.settings
        names = provider.variables or [settings.variable or ""]
        if not names[0]:
            raise InputError("An ERDDAP entry must list its `variables`, such as [analysed_sst].")
        step, edge = provider.resolution, provider.west_edge
        rows, columns = "[0:last]", ["[0:last]"]
        if settings.box is not None:
            margin = margin_degrees(settings, step * KM_PER_DEGREE) + step
            box = Box.of(settings.box).widened(margin)
            # ERDDAP refuses a value past the end of an axis.
            rows = f"[({max(box.south, step / 2 - 90):.4f}):({min(box.north, 90 - step / 2):.4f})]"
            west = east_of(box.west, edge)
            east = west + box.width
            start = f"({west:.4f})" if west > edge + step else "0"
            stop = f"({east:.4f})" if east < edge + 360 - step else "last"
            if box.width < 360 - 2 * step:
                columns = [f"[{start}:{stop}]"]
                if east > edge + 360 + step:
                    columns.append(f"[0:({east - 360:.4f})]")
        base, _, query = dataset.partition("?")
        # ERDDAP takes the nearest step, and at noon exactly that is the next day's midnight.
        time = f"[({date_of(day)}T11:59:00Z)]"
        return [
            f"{base.removesuffix('.html').removesuffix('.nc')}.nc?"
            + quote(",".join(name + time + rows + part for name in names), safe=",:()")
            + (f"&{query}" if query else "")
            for part in columns
        ]
