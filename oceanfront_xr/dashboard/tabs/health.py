"""The Health tab: how the job runs, what is wrong with the store, and what made it."""

from typing import Any

from oceanfront_xr import operations
from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.data import StoredRecord
from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.operations.runs.history import read_runs

_RUNS_LISTED = 10


class Health:
    def __init__(self) -> None:
        self.runs, self.store = widgets.text(), widgets.text()
        self.layout = widgets.column(self.runs, self.store)
        self._shown: Any = None

    def show(self, record: StoredRecord) -> None:
        # A run that finds nothing new leaves the record as it is.
        self.runs.object = html("frame.runs", read_runs(record.path)[::-1][:_RUNS_LISTED], record)
        if record is not self._shown:
            self.store.object = html("health", record, operations.provenance(record.path))
            self._shown = record
