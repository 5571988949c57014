"""The Health tab: what is wrong with the store, and what made it."""

from typing import Any

from oceanfront_xr import operations
from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.markup import html


class Health:
    def __init__(self) -> None:
        self.layout, self._shown = widgets.text(), None

    def show(self, record: Any) -> None:
        if record is not self._shown:
            self.layout.object = html("health", record, operations.provenance(record.path))
            self._shown = record
