"""What a user is looking at, and its place in the page's address."""

import datetime
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import param

from oceanfront_xr._core.time import date_of, parse_day
from oceanfront_xr._grid.boxes import Box

TABS = "today", "history", "climate", "health"
SPANS = {"3 months": 92, "1 year": 366, "5 years": 1827, "All": 0}


class View(param.Parameterized):
    """Without a ``date``, the page follows the newest day. A ``box`` takes the region's place."""

    store = param.String("")
    tab: Any = param.Selector(objects=list(TABS))
    date = param.CalendarDate(None)
    layer: Any = param.Selector(objects=["field", "gradient"])
    fronts: Any = param.Selector(objects=["lines", "zones", "off"])
    zoom = param.ClassSelector(class_=Box)
    region = param.String("")
    box = param.ClassSelector(class_=Box)
    span: Any = param.Selector(objects=list(SPANS))
    track = param.String("")

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "View":
        """A value that makes no sense leaves its default."""
        view = cls()
        readers: dict[str, Any] = {"date": _date, "zoom": _box, "box": _box}
        for name in query.keys() & view.param.values().keys() - {"name"}:
            with suppress(ValueError, TypeError):
                setattr(view, name, readers.get(name, str)(query[name]))
        return view

    def query(self, **changes: Any) -> str:
        def text(value: Any) -> str:
            is_box = isinstance(value, Box)
            return ",".join(f"{round(edge, 3):g}" for edge in value) if is_box else str(value)

        values = self.param.values() | changes
        chosen = {
            name: text(value)
            for name, value in values.items()
            if name != "name" and value != self.param[name].default
        }
        return "?" + urlencode(chosen, safe=",")


def _date(text: str) -> datetime.date:
    return date_of(parse_day(text, "The date", last=True))


def _box(text: str) -> Box:
    box = Box(*map(float, text.split(",")))
    if not (math.isfinite(sum(box)) and 0 < box.width < 3600 and 0 < box.height < 3600):
        raise ValueError(text)
    return box
