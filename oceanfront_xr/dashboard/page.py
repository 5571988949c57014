"""The monitor: one page for each visitor, which follows the stores as they change."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import panel as pn
from bokeh import events, models
from bokeh.models.widgets import DataTable

from oceanfront_xr.dashboard import widgets
from oceanfront_xr.dashboard.data import StoredRecord, WatchedStore, named_stores
from oceanfront_xr.dashboard.map.day_map import DayMap
from oceanfront_xr.dashboard.markup import asset, html
from oceanfront_xr.dashboard.tabs.climate import Climate
from oceanfront_xr.dashboard.tabs.health import Health
from oceanfront_xr.dashboard.tabs.history import History
from oceanfront_xr.dashboard.tabs.today import Today
from oceanfront_xr.dashboard.view_state import TABS, View
from oceanfront_xr.errors import InputError

POLL_MS = 2000
EMPTY = "This store holds no day yet. Its first will appear here when `oceanfront run` stores it."


def monitor(*stores: str | PathLike[str] | WatchedStore) -> pn.Template:
    """The monitor of these stores, for one session of a Panel server.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> page = monitor(example_store()).servable()
    """
    query = {key: each[-1].decode(errors="replace") for key, each in pn.state.session_args.items()}
    page = Page(stores, View.from_query(query))
    if (document := pn.state.curdoc) and document.session_context:
        pn.state.onload(page.watch)
        document.js_on_event(events.ConnectionLost, models.CustomJS(code="connectionLost()"))
        document.config.update(reconnect_session=False, notify_connection_status=False)
    template = pn.Template(asset("page.html"))
    template.add_panel("main", page.layout)
    return template


class Page:
    """Every change goes to the ``view``, and ``show`` then brings what is visible up to date."""

    def __init__(self, stores: Iterable[str | PathLike[str] | WatchedStore], view: View) -> None:
        self.stores, self.view = named_stores(stores), view
        if not self.stores:
            raise InputError("Name at least one store: the --store folder of `oceanfront run`.")
        if view.store not in self.stores:
            view.store = ""
        self.record: StoredRecord | None = None
        self._day_map: DayMap | None = None
        self._tabs: dict[str, Any] = {}
        self._built_for: Any = None
        self.title = widgets.text(styles={"flex": "1 1 180px"})
        self.feed = widgets.text(sizing_mode=None, styles={"max-width": "100%"})
        self.problem = widgets.text(visible=False)
        self.body = widgets.row(gap=18, align="start")
        self.address = pn.widgets.TextInput(visible=False)
        self.address.jscallback(value="history.replaceState(null, '', cb_obj.value)")
        switch = pn.widgets.Select(
            options=list(self.stores),
            value=view.store or next(iter(self.stores)),
            visible=len(self.stores) > 1,
            width=140,
            css_classes=["store"],
            **widgets.CONTROL,
        )
        switch.param.watch(self._switch, "value")
        tabs = widgets.choice(view, "tab", {name.capitalize(): name for name in TABS})
        rule = {"border-bottom": "1px solid #d8dfe5", "padding-bottom": "8px"}
        header = widgets.row(self.title, switch, self.feed, tabs, styles=rule)
        # Panel sends the tables' script only with a page that has a table from the start.
        table = pn.pane.Bokeh(DataTable(visible=False), visible=False)
        self.layout = widgets.column(header, self.problem, self.body, self.address, table)
        view.param.watch(lambda *changes: self.show(), list(view.param.values().keys() - {"name"}))
        self.show()

    @property
    def _name(self) -> str:
        return self.view.store or next(iter(self.stores))

    def watch(self) -> None:
        """The timer ends with the session."""
        pn.state.add_periodic_callback(self.poll, POLL_MS)

    def poll(self) -> None:
        try:
            changed = self.stores[self._name].record() is not self.record
        except (InputError, OSError):
            changed = True
        if changed or self.problem.visible:
            self.show()

    def show(self) -> None:
        with pn.io.hold():
            self.address.value = self.view.query()
            try:
                self._show(self.stores[self._name].record())
            except (InputError, OSError) as error:
                words = f"The store cannot be read, so this page may be out of date. {error}"
                self.problem.param.update(object=html("message", words, "bad"), visible=True)
                self.feed.object = ""
            else:
                self.problem.visible = False

    def _show(self, record: StoredRecord) -> None:
        self.record, tab = record, self.view.tab
        self.title.object = html("title", record.status)
        self.feed.object = html("feed", record.status)
        # A store that was made anew may have another grid or field.
        kind = (record.extent, record.grid.spacing_km, record.field) if len(record) else ()
        if kind != self._built_for:
            self._clear()
            self._built_for = kind
        if not len(record) and tab != "health":
            self.body[:] = [widgets.text(html("message", EMPTY))]
            return
        has_map = tab in ("today", "history")
        if has_map and self._day_map is None:
            self._day_map = DayMap(self.view, record)
        if tab not in self._tabs:
            self._tabs[tab] = self._new_tab(tab)
        shown: list[Any] = [self._day_map, self._tabs[tab]] if has_map else [self._tabs[tab]]
        if not has_map and self._day_map:
            self._day_map.days.stop()
        try:
            for each in shown:
                each.show(record)
        finally:
            self._arrange(shown)

    def _arrange(self, shown: list[Any]) -> None:
        """Parts are hidden and not removed, so that the map is laid out only once."""
        built = [each for each in (self._day_map, *self._tabs.values()) if each]
        for each in built:
            each.layout.visible = each in shown
        if (layouts := [each.layout for each in built]) != self.body.objects:
            self.body[:] = layouts

    def _new_tab(self, name: str) -> Any:
        tab: Any
        if name == "history":
            assert self._day_map is not None
            tab = History(self.view, self._day_map.start_box)
        elif name == "health":
            tab = Health()
        else:
            tab = Today(self.view) if name == "today" else Climate(self.view)
        basis = "1 1 340px" if name == "today" else "1.2 1 520px"
        tab.layout.styles = tab.layout.styles | {"flex": basis, "min-width": "0"}
        return tab

    def _clear(self) -> None:
        if self._day_map:
            self._day_map.days.stop()
        self._day_map, self._tabs = None, {}
        self.body.clear()

    def _switch(self, event: Any) -> None:
        self._built_for = None
        self._clear()
        self.view.param.update(store=event.new, date=None, zoom=None, region="", box=None, track="")
