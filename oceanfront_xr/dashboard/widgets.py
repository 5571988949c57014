"""Panel's widgets and layouts, in the monitor's style."""

import re
import tempfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import panel as pn

from oceanfront_xr.dashboard.markup import asset
from oceanfront_xr.objects import export

STYLE = asset("parts.css") + asset("live.css")
_CONTROLS = """
.bk-btn, .bk-input { font-size: 13px; height: 31px; padding-inline: 8px; }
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


def map_pane(plot: Any) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(plot, margin=0)


def choice(view: Any, name: str, options: Any, **more: Any) -> pn.widgets.RadioButtonGroup:
    return pn.widgets.RadioButtonGroup.from_param(
        view.param[name], options=options, **CONTROL, **more
    )


class File(NamedTuple):
    """A table to download, and the words that its file is named for."""

    table: Any
    words: tuple[str, ...]
    suffix: str

    @property
    def name(self) -> str:
        plain = (re.sub(r"[^\w.-]+", "-", word)[:60].strip("-.") for word in self.words)
        return "_".join(plain) + self.suffix


def download(label: str, make: Callable[[], File]) -> pn.widgets.FileDownload:
    """A button for the file that ``make`` gives when it is pressed."""

    def content() -> BytesIO:
        file = make()
        button.filename = file.name
        with tempfile.TemporaryDirectory() as folder:
            export(file.table, path := Path(folder, file.name))
            return BytesIO(path.read_bytes())

    button = pn.widgets.FileDownload(callback=content, label=label, filename="file", **CONTROL)
    return button
