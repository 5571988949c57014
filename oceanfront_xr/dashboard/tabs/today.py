"""The Today tab: the alerts, and a card for each region."""

from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.data import StoredRecord
from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.dashboard.view_state import View


class Today:
    def __init__(self, view: View) -> None:
        self.view, self.layout = view, widgets.text()

    def show(self, record: StoredRecord) -> None:
        def link(region: str) -> str:
            return self.view.query(tab="history", region=region, box=None, track="", path="")

        row = record.row_of(self.view.date)
        on_day = record.status_on(row)
        alerts = html("alerts", record.status, on_day)
        self.layout.object = alerts + html("cards", record, row, on_day, link)
