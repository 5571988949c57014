"""The monitor's speed and memory in a real Chromium: python benchmarks/dashboard.py FOLDER [PART].

The simulated stores are built in FOLDER once. PART is build, long, global or tabs.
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
from oceanfront_xr.simulation import simulate_coastal_sea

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
    const [before, start] = [source.data.image[0], performance.now()]
    const frame = () => new Promise(requestAnimationFrame)
    if (action == "zoom") {
        view.model.x_range.setv({start: 190, end: 220})
        view.model.y_range.setv({start: 20, end: 40})
        view.trigger_ranges_update_event()
    } else [...Bokeh.index.all_views()].find((each) => each.model.label == action).click()
    while (source.data.image[0] === before) await frame()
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


def speed(browser, store, steps):
    with serving("oceanfront", "serve", store, "--port", 0) as (_, url):
        page = new_tab(browser, problems := [])

        def days():
            times = [
                (page.wait_for_timeout(300), page.evaluate(TIMED, "←"))[1] for _ in range(steps)
            ]
            return f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"

        def tab(name, plot):
            page.get_by_role("button", name=name).click()
            wait_for_plot(page, plot)

        print(f"  first map: {seconds(lambda: (page.goto(url), wait_for_plot(page))):.2f} s")
        print(f"  another day: {days()}")
        if steps < 10:
            print(f"  zoom to full detail: {page.evaluate(TIMED, 'zoom'):.0f} ms")
        else:
            print(f"  History opens: {seconds(lambda: tab('History', 'position')):.2f} s")
            print(f"  another day, with History: {days()}")
            print(f"  Climate opens: {seconds(lambda: tab('Climate', 'frequency')):.2f} s")
        page.close()
        assert not problems, problems


def tabs(browser, store):
    with serving("oceanfront", "serve", store, "--port", 0) as (server, url):
        for count in range(1, 51):
            page = new_tab(browser, [])
            page.goto(url)
            wait_for_plot(page)
            page.close()
            if count == 1 or count % 10 == 0:
                memory = psutil.Process(server.pid).memory_info().rss / 2**20
                print(f"  after {count} tabs: {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ["long", "global", "tabs"]
    long = store_of(folder / "long", lambda: simulate_coastal_sea(7305, start="2002-01-01"))
    world = store_of(folder / "global", global_sea)
    with chromium() as browser:
        if "long" in parts:
            print("20 years of 160 x 160 cells")
            speed(browser, long, 20)
        if "global" in parts:
            print("3600 x 7200 cells")
            speed(browser, world, 3)
        if "tabs" in parts:
            print("The server's memory as tabs open and close")
            tabs(browser, long)
