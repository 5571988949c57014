"""Work that must not hold up the page."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

import panel as pn
from panel.io.state import set_curdoc

from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.dashboard.widgets import column, text
from oceanfront_xr.errors import InputError


class _Request(NamedTuple):
    key: Hashable
    compute: Callable[[], Any]
    draw: Callable[[Any], list]


class BackgroundPane:
    """A place for something slow, which is computed on a thread. The latest request wins."""

    def __init__(self, waiting: str) -> None:
        self.layout, self._waiting = column(), waiting
        self._wanted: _Request | None = None
        self._busy = False

    def fill(self, key: Hashable, compute: Callable[[], Any], draw: Callable[[Any], list]) -> bool:
        """Show ``draw(compute())``, and say whether that differs from the last request."""
        if self._wanted and self._wanted.key == key:
            return False
        self._wanted = _Request(key, compute, draw)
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
                outcome = wanted.compute()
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
                    self.layout[:] = wanted.draw(outcome)
                    return
                self.layout[:] = [text(html("message", str(outcome), "warn"))]
                if not isinstance(outcome, InputError | OSError):
                    raise outcome

        self._busy = True
        threading.Thread(target=work, daemon=True).start()
