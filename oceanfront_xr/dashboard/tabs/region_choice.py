"""The list of regions, which History and Climate share."""

from typing import Any

import panel as pn

from oceanfront_xr.dashboard.data import FrontRecord
from oceanfront_xr.dashboard.view_state import View
from oceanfront_xr.dashboard.widgets import CONTROL


def region_of(view: View, record: FrontRecord) -> str:
    return view.region if view.region in record.regions else record.regions[0]


class RegionChoice:
    """A list of the regions, and of the box if there is one."""

    def __init__(self, view: View, with_box: bool) -> None:
        self.view, self._with_box, self._showing = view, with_box, False
        self.widget = pn.widgets.Select(width=140, css_classes=["region"], **CONTROL)
        self.widget.param.watch(self._chosen, "value")

    def show(self, record: FrontRecord) -> None:
        names = {"Whole map" if name == "all" else name: name for name in record.regions}
        has_box = self._with_box and self.view.box is not None
        self._showing = True
        self.widget.param.update(
            options=names | ({"Your box": ""} if has_box else {}),
            value="" if has_box else region_of(self.view, record),
        )
        self._showing = False

    def _chosen(self, event: Any) -> None:
        if event.new and not self._showing:
            self.view.param.update(region=event.new, box=None, track="", path="")
