"""Small pieces of layout, and work that must not hold up the page."""

import tempfile
import threading
from collections.abc import Callable, Hashable
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import panel as pn
from panel.io.state import set_curdoc

from oceanfront_xr.dashboard.raster import Box
from oceanfront_xr.dashboard.words import asset, html
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.exporting import export

STYLE = asset("parts.css")
_CONTROLS = """
.bk-btn, .bk-input { font-size: 13px; height: 31px; }
.bk-btn-default { background: #fff; border: 1px solid #c7d0d8; }
.bk-btn-default.bk-active, :host(.solid) .bk-btn.bk-btn-default.bk-active {
  background: #0b7a75; border-color: #0b7a75; color: #fff; box-shadow: none !important;
}
:host(.solid) .bk-btn.bk-btn-default { background: #fff; border: 1px solid #c7d0d8; }
"""
CONTROL: dict[str, Any] = {"margin": 0, "stylesheets": [_CONTROLS]}


def text(content: str = "", **options: Any) -> pn.pane.HTML:
    """A pane for the result of ``html``."""
    options = {"sizing_mode": "stretch_width", "margin": 0} | options
    return pn.pane.HTML(content, stylesheets=[STYLE], disable_math=True, **options)


def row(
    *items: Any, gap: int = 8, align: str = "center", styles: dict[str, str] | None = None
) -> pn.Row:
    """A row that wraps on a narrow screen."""
    styles = {"flex-wrap": "wrap", "gap": f"{gap}px", "min-width": "0"} | (styles or {})
    for item in items:
        item.align = ("start", align)
    return pn.Row(*items, sizing_mode="stretch_width", styles=styles)


def column(*items: Any, basis: int | None = None, grow: float = 1) -> pn.Column:
    styles = {"gap": "6px", "min-width": "0"}
    styles |= {"flex": f"{grow} 1 {basis}px"} if basis else {}
    return pn.Column(*items, sizing_mode="stretch_width", styles=styles)


def chart(plot: Any) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(plot, sizing_mode="stretch_width", margin=0)


def map_styles(extent: Box, tallest: str) -> dict[str, str]:
    """A frame that has the map's shape, as far as the screen allows."""
    shape = f"{min(max(extent.aspect * 0.92, 0.75), 2):.2f}"
    limits = {"max-height": f"max({tallest}, 300px)", "min-height": "260px"}
    # Else the least height would set a least width too.
    limits |= {"min-width": "0", "max-width": "100%"}
    return {"aspect-ratio": shape, "width": "100%", "height": "auto", "flex": "none", **limits}


def map_pane(plot: Any, extent: Box, tallest: str) -> pn.pane.Bokeh:
    plot.update(sizing_mode="stretch_width", height=None, styles=map_styles(extent, tallest))
    return pn.pane.Bokeh(plot, margin=0)


def choice(view: Any, name: str, options: Any, **more: Any) -> pn.widgets.RadioButtonGroup:
    return pn.widgets.RadioButtonGroup.from_param(
        view.param[name], options=options, **CONTROL, **more
    )


def download(label: str, make: Callable[[], tuple[Any, str]]) -> pn.widgets.FileDownload:
    """A button for the table and the file name that ``make`` gives when it is pressed."""

    def content() -> BytesIO:
        table, button.filename = make()
        with tempfile.TemporaryDirectory() as folder:
            export(table, path := Path(folder, button.filename))
            return BytesIO(path.read_bytes())

    button = pn.widgets.FileDownload(callback=content, label=label, filename="file", **CONTROL)
    return button


class Slot:
    """A place for something slow, which is computed on a thread. The latest request wins."""

    def __init__(self, waiting: str) -> None:
        self.layout, self._waiting = column(), waiting
        self._wanted: tuple[Hashable, Callable, Callable] | None = None
        self._busy = False

    def fill(self, key: Hashable, compute: Callable[[], Any], draw: Callable[[Any], list]) -> bool:
        """Show ``draw(compute())``, and say whether that differs from the last request."""
        if self._wanted and self._wanted[0] == key:
            return False
        self._wanted = key, compute, draw
        if not len(self.layout):
            self.layout[:] = [text(html("message", self._waiting))]
        self.layout.loading = len(self.layout) > 1
        if not self._busy:
            self._busy = True
            # Panel drops what changes while the browser is still loading the page.
            pn.state.onload(self._start)
        return True

    def _start(self) -> None:
        assert self._wanted is not None
        wanted, document = self._wanted, cast(Any, pn.state.curdoc)

        def work() -> None:
            try:
                outcome = wanted[1]()
            except Exception as error:
                outcome = error
            # A page that was closed meanwhile has no session.
            if document.session_context:
                document.add_next_tick_callback(lambda: finish(outcome))

        def finish(outcome: Any) -> None:
            self._busy = False
            with set_curdoc(document):
                if self._wanted is not wanted:
                    return self._start()
                self.layout.loading = False
                if not isinstance(outcome, Exception):
                    self.layout[:] = wanted[2](outcome)
                    return
                self.layout[:] = [text(html("message", str(outcome), "warn"))]
                if not isinstance(outcome, InputError | OSError):
                    raise outcome

        self._busy = True
        threading.Thread(target=work, daemon=True).start()
