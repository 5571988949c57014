"""The controls that choose the day."""

from typing import Any

import panel as pn

from oceanfront_xr.dashboard.data import StoredRecord
from oceanfront_xr.dashboard.view_state import View
from oceanfront_xr.dashboard.widgets import CONTROL

_FRAME_MS = 600
_REPLAYED_STEPS = 14


class DayBar:
    """The date picker and the player."""

    def __init__(self, view: View, record: StoredRecord) -> None:
        self.view, self.record = view, record
        self._showing = False
        self._timer: Any = None
        self.picker = pn.widgets.DatePicker(width=100, css_classes=["day-picker"], **CONTROL)
        self.slider = pn.widgets.IntSlider(
            end=1,
            show_value=False,
            tooltips=False,
            sizing_mode="stretch_width",
            margin=(0, 8),
            styles={"min-width": "44px", "flex": "1 1 44px"},
            css_classes=["day-slider"],
        )
        self.back, self.forward, self.play, self.newest = (
            pn.widgets.Button(label=label, width=width, **CONTROL)
            for label, width in (("←", 34), ("→", 34), ("Play", 54), ("Newest", 64))
        )
        self.back.on_click(lambda event: self.go(self.row - 1))
        self.forward.on_click(lambda event: self.go(self.row + 1))
        self.newest.on_click(self._to_newest)
        self.play.on_click(lambda event: self.stop() if self._timer else self._play())
        # Not ``value_throttled``, which stays silent on a second drop at the same place.
        self.slider.param.watch(self._slid, "value")
        self.picker.param.watch(self._picked, "value")
        self.controls = self.back, self.picker, self.forward, self.play, self.newest, self.slider

    @property
    def row(self) -> int:
        return self.record.row_of(self.view.date)

    def go(self, row: int) -> None:
        self.view.date = self.record.date_to_view(row)

    def show(self, record: StoredRecord) -> None:
        self.record, self._showing = record, True
        last, row = len(record) - 1, self.row
        # The limits go first, since the browser blanks a date that lies beyond the old ones.
        self.picker.param.update(start=record.date_of(0), end=record.date_of(last))
        self.picker.value = record.date_of(row)
        self.slider.param.update(end=max(last, 1), disabled=not last)
        self.slider.value = row
        self.back.disabled, self.play.disabled = not row, not last
        self.forward.disabled, self.newest.disabled = row == last, self.view.date is None
        self._showing = False

    def stop(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer, self.play.label = None, "Play"

    def _to_newest(self, event: Any) -> None:
        self.stop()
        self.view.date = None

    def _slid(self, event: Any) -> None:
        if not self._showing:
            self.go(event.new)

    def _picked(self, event: Any) -> None:
        if not self._showing and event.new:
            self.view.date = None if event.new >= self.record.date_of(-1) else event.new

    def _play(self) -> None:
        def advance() -> None:
            self.go(self.row + 1)
            if self.view.date is None:
                self.stop()

        if self.row == len(self.record) - 1:
            self.go(self.row - _REPLAYED_STEPS)
        self._timer = pn.state.add_periodic_callback(advance, _FRAME_MS)
        self.play.label = "Pause"
