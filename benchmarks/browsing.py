"""A monitor on loopback and a real Chromium, for the benchmark and the browser tests."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

PROGRAMS = Path(sys.executable).parent
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# The view of the first plot with this name, and a point of its data in the window's pixels.
_HELPERS = """
window.plotView = (name) => [...(window.Bokeh?.index?.all_views() ?? [])].find(
    (view) => view.model.name == name && view.frame && view.has_finished())
window.pixelOf = (name, x, y) => {
    const view = plotView(name), corner = view.canvas_view.el.getBoundingClientRect()
    return [corner.x + view.frame.x_scale.compute(x), corner.y + view.frame.y_scale.compute(y)]
}
window.sourceOf = (name) => plotView("map").model.renderers.find(
    (each) => each.data_source.name == name).data_source
"""


@contextmanager
def serving(*command):
    """A server's process and the address that it announces. Its output ends up in ``log``."""
    program, *arguments = map(str, command)
    server = subprocess.Popen(
        [PROGRAMS / program, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        said = ""
        while not (found := re.search(r"http://(127\.0\.0\.1|localhost):\d+/\w*", said)):
            said += (line := server.stdout.readline())
            assert line, said
        yield server, found[0]
    finally:
        server.terminate()
        server.log = server.communicate()[0]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET.split())
        yield browser
        browser.close()


def new_tab(browser, problems, width=1366):
    """A laptop's or a phone's tab. Errors, and requests that would leave, go to ``problems``."""

    def refuse(route):
        problems.append(f"Request for {route.request.url}")
        route.abort()

    is_phone = width < 600
    size = {"width": width, "height": 844 if is_phone else 768}
    page = browser.new_page(viewport=size, has_touch=is_phone, is_mobile=is_phone)
    page.set_default_timeout(60_000)
    page.add_init_script(_HELPERS)
    page.route(re.compile(r"^https?://(?!(127\.0\.0\.1|localhost):)"), refuse)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    return page


def wait_for_plot(page, name="map"):
    page.wait_for_function("(name) => !!plotView(name)", arg=name)


def pixel_of(page, point, plot="map"):
    """Where a point of a plot's data is in the window, once the plot is scrolled into it."""
    wait_for_plot(page, plot)
    page.evaluate("(name) => plotView(name).el.scrollIntoView({block: 'nearest'})", plot)
    return page.evaluate("(at) => pixelOf(...at)", [plot, *point])


def drag(page, start, end, plot="map"):
    """Drag between two points of a plot's data, such as (longitude, latitude)."""
    first, last = (pixel_of(page, at, plot) for at in (start, end))
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=5)
    page.mouse.up()
