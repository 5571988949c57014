"""What the maps and the charts share."""

from typing import Any

import bokeh.models
import bokeh.plotting

# Bokeh's type stubs lack many models and refuse valid arguments.
models: Any = bokeh.models
figure: Any = bokeh.plotting.figure


def plain_label(text: str) -> str:
    """Bokeh typesets what lies between pairs of dollars, or in escaped brackets."""
    return text.replace("$$", "$\u200b$").replace("\\", "\\\u200b")


def style_axes(plot: Any) -> None:
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color="#b8c2cc",
            minor_tick_line_color=None,
            major_tick_in=0,
            major_tick_out=3,
            major_label_text_color="#51606e",
            axis_label_text_font_style="normal",
            axis_label_text_font_size="12px",
        )
