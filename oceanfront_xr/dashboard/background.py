"""Work that must not hold up the page."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import panel as pn
from panel.io.state import set_curdoc

from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.dashboard.widgets import column, text
from oceanfront_xr.errors import InputError


class _Request(NamedTuple):
    key: Hashable
    compute: Callable[[], Any]
    use: Callable[[Any], None]


class Background:
    """Something slow, which is computed on a thread. The latest request wins.

    It starts once no newer request has come for ``patience`` milliseconds. Outside a server's
    session there is no page to hold up, and it is done at once.
    """

    def __init__(self, failed: Callable[[str], object], patience: int = 0) -> None:
        self._failed, self._patience = failed, patience
        self._wanted: _Request | None = None
        self._busy = False

    def ask(self, key: Hashable, compute: Callable[[], Any], use: Callable[[Any], None]) -> None:
        """Call ``use(compute())``, unless the last request had this key."""
        if self.has(key):
            return
        self._wanted = wanted = _Request(key, compute, use)
        if not (pn.state.curdoc and pn.state.curdoc.session_context):
            self._deliver(wanted, _outcome(compute))
        elif not self._busy:
            self._busy = True
            # Panel drops what changes while the browser is still loading the page.
            pn.state.onload(self._start)

    def has(self, key: Hashable) -> bool:
        return self._wanted is not None and self._wanted.key == key

    def cancel(self) -> None:
        self._wanted = None

    def _start(self) -> None:
        wanted, document = self._wanted, pn.state.curdoc
        self._busy = wanted is not None
        if wanted is None or document is None:
            return

        def work() -> None:
            outcome = _outcome(wanted.compute) if self._wanted is wanted else None
            # A page that was closed meanwhile has no session.
            if document.session_context:
                document.add_next_tick_callback(lambda: finish(outcome))

        def finish(outcome: Any) -> None:
            with set_curdoc(document):
                if self._wanted is not wanted:
                    return self._start()
                self._busy = False
                with pn.io.hold():
                    self._deliver(wanted, outcome)

        thread = threading.Timer(self._patience / 1000, work)
        thread.daemon = True
        thread.start()

    def _deliver(self, request: _Request, outcome: Any) -> None:
        if not isinstance(outcome, Exception):
            return request.use(outcome)
        self._failed(str(outcome))
        if not isinstance(outcome, InputError | OSError):
            raise outcome


def _outcome(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except Exception as error:
        return error


class BackgroundPane:
    """A place on the page for the result of a ``Background``."""

    def __init__(self, waiting: str) -> None:
        self.layout = column(text(html("message", waiting)))
        self._work = Background(lambda words: self._show([text(html("message", words, "warn"))]))

    def fill(self, key: Hashable, compute: Callable[[], Any], draw: Callable[[Any], list]) -> None:
        """Show ``draw(compute())``. Until then, what is there is greyed out."""
        if not self._work.has(key):
            self.layout.loading = len(self.layout) > 1
            self._work.ask(key, compute, lambda outcome: self._show(draw(outcome)))

    def _show(self, items: list) -> None:
        self.layout.param.update(objects=items, loading=False)
