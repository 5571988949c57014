"""The monitor's speed and memory in a real Chromium: python benchmarks/dashboard.py FOLDER [PART].

The simulated stores are built in FOLDER once. PART is build, long, global, cloudy or tabs.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import xarray as xr
from browsing import chromium, new_tab, serving, wait_for_plot

from oceanfront_xr import operations
from oceanfront_xr.simulation import Instrument, observe, simulate_coastal_sea

CATALOG = """\
sources:
  sea:
    driver: netcdf
    args: {urlpath: "{{ CATALOG_DIR }}/sst.nc"}
    metadata:
      method: threshold
      regions: {south: [0, 26, 8, 29], middle: [0, 29, 8, 31], north: [0, 31, 8, 34]}
      transects: {offshore: [[1.5, 30], [5, 30]]}
"""
# From an action until the map has a new image and the browser has drawn it.
TIMED = """async (action) => {
    const view = plotView("map"), source = sourceOf("image")
    const [before, address, start] = [source.data.image[0], location.search, performance.now()]
    const frame = () => new Promise(requestAnimationFrame)
    if (action == "zoom") {
        view.model.x_range.setv({start: 190, end: 220})
        view.model.y_range.setv({start: 20, end: 40})
        view.trigger_ranges_update_event()
    } else [...Bokeh.index.all_views()].find((each) => each.model.label == action).click()
    // A nowcast of the day before may bring a new image too.
    const isOld = () => action != "zoom" && location.search == address
    while (source.data.image[0] === before || isOld()) await frame()
    await view.ready
    await frame()
    return performance.now() - start
}"""


def global_sea():
    """Mirrored copies of the coastal sea, north first and from 0 to 360 degrees."""
    sea = simulate_coastal_sea(days=4)
    values = np.pad(sea.values, ((0, 0), (0, 3440), (0, 7040)), "symmetric")
    axes = {"lat": 89.975 - 0.05 * np.arange(3600), "lon": 0.025 + 0.05 * np.arange(7200)}
    return xr.DataArray(values, {"time": sea.time} | axes, name="sst", attrs=sea.attrs)


def cloudy_sea():
    return observe(simulate_coastal_sea(days=30), Instrument(clouds=0.5))


def store_of(folder, simulate):
    if not (folder / "store.zarr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        simulate().to_netcdf(folder / "sst.nc")
        (folder / "catalog.yaml").write_text(CATALOG)
        operations.run(folder / "catalog.yaml", "sea", folder / "store.zarr")
        (folder / "sst.nc").unlink()
    return folder / "store.zarr"


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def days(page, steps, pause_ms=300):
    times = [(page.wait_for_timeout(pause_ms), page.evaluate(TIMED, "←"))[1] for _ in range(steps)]
    return f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"


def speed(browser, store, steps):
    with serving("oceanfront", "serve", store, "--port", 0) as (_, url):
        page = new_tab(browser, problems := [])

        def tab(name, plot):
            page.get_by_role("button", name=name).click()
            wait_for_plot(page, plot)

        print(f"  first map: {seconds(lambda: (page.goto(url), wait_for_plot(page))):.2f} s")
        print(f"  another day: {days(page, steps)}")
        if steps < 10:
            print(f"  zoom to full detail: {page.evaluate(TIMED, 'zoom'):.0f} ms")
        else:
            print(f"  History opens: {seconds(lambda: tab('History', 'position')):.2f} s")
            print(f"  another day, with History: {days(page, steps)}")
            print(f"  Climate opens: {seconds(lambda: tab('Climate', 'frequency')):.2f} s")
            counted = page.get_by_text("held a front.").filter(has_not_text="Counting")
            print(f"  all its days are counted after a further {seconds(counted.wait_for):.2f} s")
        page.close()
        assert not problems, problems


def clouds(browser, store):
    with serving("oceanfront", "serve", store, "--port", 0) as (_, url):
        page = new_tab(browser, problems := [])
        print(f"  first map: {seconds(lambda: (page.goto(url), wait_for_plot(page))):.2f} s")
        estimated = page.get_by_text("% estimated")
        estimated.wait_for()
        page.evaluate(TIMED, "←")
        print(f"  the nowcast follows after: {seconds(estimated.wait_for):.2f} s")
        # Long enough for each day's nowcast to have begun.
        print(f"  another day, during a nowcast: {days(page, 10, pause_ms=450)}")
        page.close()
        assert not problems, problems


def tabs(browser, store):
    with serving("oceanfront", "serve", store, "--port", 0) as (server, url):
        for count in range(1, 81):
            page = new_tab(browser, [])
            page.goto(url)
            wait_for_plot(page)
            page.close()
            if count == 1 or count % 10 == 0:
                memory = psutil.Process(server.pid).memory_info().rss / 2**20
                print(f"  after {count} tabs: {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ["long", "global", "cloudy", "tabs"]
    long = store_of(folder / "long", lambda: simulate_coastal_sea(7305, start="2002-01-01"))
    world = store_of(folder / "global", global_sea)
    cloudy = store_of(folder / "cloudy", cloudy_sea)
    with chromium() as browser:
        if "long" in parts:
            print("20 years of 160 x 160 cells")
            speed(browser, long, 20)
        if "global" in parts:
            print("3600 x 7200 cells")
            speed(browser, world, 3)
        if "cloudy" in parts:
            print("160 x 160 cells, half under cloud")
            clouds(browser, cloudy)
        if "tabs" in parts:
            print("The server's memory as tabs open and close")
            tabs(browser, long)
