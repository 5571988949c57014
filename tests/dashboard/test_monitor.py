"""The monitor's parts, the report and explore(), without a browser."""

import datetime
import gc
import json
import socket
import time
import urllib.request
from types import SimpleNamespace
from urllib.parse import parse_qsl

import numpy as np
import panel as pn
import pytest
import shapely
import xarray as xr
from bokeh.models import ColumnDataSource, Plot
from feeds import Feed, sea
from monitored import MARKUP, feed, stored

from oceanfront_xr import InputError, dashboard, open_store, operations
from oceanfront_xr._grid import find_grid
from oceanfront_xr.dashboard import server, words
from oceanfront_xr.dashboard.front_table import FrontTable
from oceanfront_xr.dashboard.maps import FrontMap
from oceanfront_xr.dashboard.page import Page
from oceanfront_xr.dashboard.raster import Box, Raster
from oceanfront_xr.dashboard.record import Record, Store, StoredRecord, named_stores
from oceanfront_xr.dashboard.view import View
from oceanfront_xr.simulation import simulate_coastal_sea

SEA = simulate_coastal_sea(days=4)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("monitor") / "coast", SEA, method="threshold")


@pytest.fixture(scope="module")
def long_store(tmp_path_factory):
    sst = simulate_coastal_sea(6 * 365, every=10)[:, ::4, ::4]
    return stored(
        tmp_path_factory.mktemp("monitor") / "long", sst, method="threshold", breaks=["2023-01-01"]
    )


def plots(view):
    return list(view.get_root().select({"type": Plot}))


@pytest.mark.parametrize("most", [10**6, 2000])
@pytest.mark.parametrize(
    "form",
    ["plain", "descending", "past 180", "wrapped", "sorted", "transposed", "uneven", "curved"],
)
def test_every_pixel_shows_the_cell_at_its_place(form, most):
    lat, lon = np.arange(40, 50, 0.1), np.arange(10, 30, 0.1)
    lat = {"descending": lat[::-1], "uneven": 40 + (lat - 40) ** 1.1 / 1.25}.get(form, lat)
    lon = lon + 160 * (form in ("past 180", "wrapped", "sorted"))
    lon = (lon + 180) % 360 - 180 if form in ("wrapped", "sorted") else lon
    data = xr.DataArray(
        np.zeros((100, 200)), {"lat": lat, "lon": np.sort(lon) if form == "sorted" else lon}
    )
    if form == "curved":
        y, x = xr.broadcast(data.lat + 0.1 * data.lon, data.lon + 0.1 * data.lat)
        dims = "row", "column"
        data = xr.DataArray(data.values, {"lat": (dims, y.values), "lon": (dims, x.values)}, dims)
    data = data.T if form == "transposed" else data
    grid = find_grid(data)
    raster = Raster(grid, most=most)
    north, east = (
        raster.of(grid.arrange((data + data[name]).variable).values) for name in ("lat", "lon")
    )
    assert north.size <= 1.1 * most and np.isfinite(north).mean() > 0.6
    assert raster.box.width < 25
    assert np.nanmax(np.abs(north - raster.y[:, None])) < 0.08
    assert np.nanmax(np.abs((east - raster.x + 180) % 360 - 180)) < 0.08


def test_a_large_grid_keeps_thin_fronts_and_gains_detail_on_zoom():
    axes = {"lat": np.arange(-89.9, 90, 0.2), "lon": np.arange(0.1, 360, 0.2)}
    grid = find_grid(mask := xr.DataArray(np.zeros((900, 1800), bool), axes))
    whole = Raster(grid, most=50_000)
    for column in range(600, 607):
        mask[:] = False
        mask[:, column] = True
        assert whole.share(mask.values).any(axis=1).all()
    near = Raster(grid, Box(200, 10, 220, 30), most=50_000)
    assert whole.stride > 1 and near.stride == 1
    assert near.box.west <= 200 and near.box.north >= 30


def test_land_and_cloud_differ_and_kelvin_reads_as_celsius(tmp_path):
    sst = (SEA + 273.15).assign_attrs(units="degrees Kelvin")
    sst[-1, 100:120, 120:140] = np.nan
    day_map = FrontMap(Store(stored(tmp_path / "cloudy", sst, method="threshold")).record())
    day_map.show(3, "field")
    ground, image = (each.data_source.data["image"][0] for each in day_map.plot.renderers[:2])
    np.testing.assert_allclose(image, sst[-1] - 273.15, atol=1e-3)
    np.testing.assert_array_equal(ground, SEA[0].isnull())


def test_named_fronts_are_named_on_the_map(store):
    data = open_store(store).load()
    flags = {"flag_values": [0, 1], "flag_meanings": "background coastal_front"}
    day_map = FrontMap(
        Record(data.assign(front_class=data.front_mask.astype("i1").assign_attrs(flags)))
    )
    day_map.show(0, "gradient")
    sources = day_map.plot.select({"type": ColumnDataSource})
    assert any("coastal front" in each.data.get("text", ()) for each in sources)


def test_the_view_survives_its_address():
    view = View(date=datetime.date(2020, 1, 2), region=MARKUP + "&tab=health", tab="history")
    view.box = Box(170.25, -3, 190, 4.5)
    again = View.from_query(dict(parse_qsl(view.query()[1:])))
    assert again.param.values() | {"name": ""} == view.param.values() | {"name": ""}


def test_selecting_a_front_out_of_view_brings_it_in(store):
    page = Page([store], View(zoom=Box(7, 26, 8, 27)))
    page.view.track = "20200101-1"
    assert page.view.zoom.west < 2 and page.view.zoom.north > 33
    assert "zoom=" + f"{round(page.view.zoom.west, 3):g}" in page.address.value


def test_the_table_lists_the_fronts_of_its_area_and_a_short_one_gets_a_ring(store):
    record, table = Store(store).record(), FrontTable(View())
    fronts = record.fronts(3)
    for area, box in ("coast", (0, 26, 5, 34)), (Box(365, 26, 368, 34), (5, 26, 8, 34)):
        table.show(record, area)
        inside = fronts.track_id[fronts.intersects(shapely.box(*box))]
        assert table.source.data["name"] == list(inside) and 0 < len(inside) < len(fronts)
    day_map = FrontMap(record)
    ring = day_map.plot.select_one({"name": "ring"})
    day_map.highlight(3, "20200101-1")
    assert not ring.data["x"]
    day_map.look(Box(-180, -90, 180, 90))
    day_map.highlight(3, "20200101-1")
    assert 0 < ring.data["x"][0] < 5


def test_a_box_reads_as_the_axes_do():
    assert words.box_text(Box(170, -3, 190.25, 4.5)) == "170°E to 169.75°W, 3°S to 4.5°N"


def test_stores_of_one_name_are_told_apart():
    assert list(named_stores(["/a/s.zarr", "/b/s.zarr", "/a/s.zarr"])) == ["a/s.zarr", "b/s.zarr"]


def test_a_page_follows_a_store_from_empty_through_lost_to_back(tmp_path):
    (path := tmp_path / "sea.zarr").mkdir()
    page = Page([path], View())
    assert "holds no day" in page.body[0].object
    operations.run(feed(tmp_path / "sea", SEA[:1], method="threshold"), "sea", path)
    page.poll()
    assert len(page.record) == 1 and len(plots(page.layout)) == 1
    path.rename(tmp_path / "aside")
    page.poll()
    assert page.problem.visible and "does not exist" in page.problem.object
    (tmp_path / "aside").rename(path)
    page.poll()
    assert not page.problem.visible


def test_fifty_closed_sessions_leave_no_page_and_no_timer(store):
    def pages():
        gc.collect()
        return sum(type(each) is Page for each in gc.get_objects())

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared, before = Store(store), pages()
    lifetimes = {
        "check_unused_sessions_milliseconds": 200,
        "unused_session_lifetime_milliseconds": 1,
    }
    options = {"port": port, "address": "127.0.0.1", "threaded": True, "show": False}

    def loaded_page():
        page = dashboard.monitor(shared)
        # What a browser's arrival sets off: the timer.
        for callback, _ in pn.state._onload.pop(pn.state.curdoc):
            callback()
        assert pn.state._periodic[pn.state.curdoc]
        return page

    pn.serve(loaded_page, **options, **lifetimes)
    opener, visits = urllib.request.build_opener(urllib.request.ProxyHandler({})), 0
    try:
        for _ in range(600):
            try:
                visits += b"connectionLost" in opener.open(f"http://127.0.0.1:{port}/").read()
            except urllib.error.URLError:
                time.sleep(0.1)
            if visits == 50:
                break
        assert visits == 50
        assert any(time.sleep(0.5) or pages() <= before for _ in range(60))
        assert not any(pn.state._periodic.values())
    finally:
        pn.state.kill_all_servers()


def test_panel_serve_keeps_to_its_machine_unless_told(store, monkeypatch):
    def visit(remote_ip, *more, user=None):
        context = SimpleNamespace(request=SimpleNamespace(remote_ip=remote_ip))
        state = SimpleNamespace(user=user, curdoc=SimpleNamespace(session_context=context))
        monkeypatch.setattr(server, "pn", SimpleNamespace(state=state))
        return isinstance(server.panel_app([str(store), *more]), pn.Template)

    assert visit("127.0.0.1") and visit("::1") and not visit("192.0.2.1")
    assert visit("192.0.2.1", "--public") and visit("192.0.2.1", user="operator")


def test_serve_names_a_wrong_store_and_a_taken_port(store, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        dashboard.serve([tmp_path / "none.zarr"])
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        dashboard.serve([store], taken.getsockname()[1])
    with pytest.raises(InputError, match="HOST:PORT"):
        dashboard.serve([store], 0, origins=["localhost:http"])


def test_the_report_of_a_long_record_has_its_season_and_trend(long_store, tmp_path):
    dashboard.write_report(long_store, path := tmp_path / "r.html", date="2025-06")
    page = path.read_text("utf-8")
    state = operations.status(long_store, "2025-06").regions[0]
    slope = open_store(long_store).intensity.sel(region="coast").front.decadal_trend()
    assert f"percentile {state.percentile:.0f}" in page and "Jun 2025" in page
    assert (
        words.number(
            float(slope.slope_high), "+", float(max(abs(slope.slope_low), abs(slope.slope_high)))
        )
        in page
    )
    assert "<img src=x" not in page
    size = float(max(abs(slope.adjusted_slope_low), abs(slope.adjusted_slope_high)))
    adjusted = page.partition("Allowing for steps at the known breaks (2023-01)")[2]
    assert words.number(float(slope.adjusted_slope), "+", size) in adjusted[:300]


def test_a_report_names_a_broken_file_without_its_folder_and_a_day_that_is_missing(tmp_path):
    feed = Feed(tmp_path / "my data")
    feed.publish(sea(3)[[0, 2]])
    (feed.files / "broken.nc").write_text("<html>")
    feed.run()
    dashboard.write_report(feed.store, path := tmp_path / "r.html", date="2020-01-02")
    page = path.read_text("utf-8")
    assert "<b>broken.nc</b> cannot be read" in page and "Failed: broken.nc." in page
    assert "my data" not in page and "no data for 2 Jan 2020" in page


def test_a_report_replaces_only_a_report(store, tmp_path):
    (path := tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        dashboard.write_report(store, path)
    with pytest.raises(InputError, match="begins on 2020-01-01"):
        dashboard.write_report(store, path, date="2019", overwrite=True)
    assert path.read_text() == "mine"
    (empty := tmp_path / "empty.zarr").mkdir()
    dashboard.write_report(empty, path, overwrite=True)
    dashboard.write_report(empty, path)
    assert "holds no day" in path.read_text("utf-8")


@pytest.mark.parametrize("sst", [SEA[:1], SEA * 0 + 20, SEA.where(SEA.time < SEA.time[-1])])
def test_one_day_no_front_and_a_clouded_day_make_a_report_and_a_download(sst, tmp_path):
    path = stored(tmp_path / "odd", sst.assign_attrs(SEA.attrs), method="threshold")
    dashboard.write_report(path, tmp_path / "r.html")
    assert "Too short for a decadal trend" in (tmp_path / "r.html").read_text("utf-8")
    (button,) = Page([path], View()).layout.select(pn.widgets.FileDownload)
    assert bool(json.load(button.callback())["features"]) == (len(sst) == 1)


def test_explore_follows_its_slider():
    fronts = SEA.front.detect("threshold")
    view = fronts.front.explore()
    (day_map,) = (each for each in plots(view) if each.name == "map")
    view.select(pn.widgets.DiscreteSlider)[0].value = 1
    image = day_map.renderers[1].data_source.data["image"][0]
    np.testing.assert_array_equal(image, fronts.gradient[1])


def test_explore_takes_every_kind_of_result(store, long_store):
    fronts = SEA.front.detect("threshold")
    noleap = fronts.convert_calendar("noleap").rename(time="valid_time")
    series = open_store(long_store).intensity
    for data, count in (
        (open_store(store), 3),
        (noleap, 2),
        (fronts.chunk(time=2), 2),
        (fronts.isel(time=0), 1),
        (fronts.isel(time=0, drop=True), 1),
        (SEA, 1),
        (SEA.to_dataset(), 1),
        (fronts.front.frequency("month"), 1),
        (fronts.front_mask, 1),
        (series, 2),
        (series.front.trend_labels(), 2),
        (series.front.decadal_trend(), 2),
    ):
        assert len(plots(data.front.explore())) == count
    assert len(plots(open_store(store).front.explore(region=(0, 26, 5, 30)))) == 2
    with pytest.raises(InputError, match="a map or a series"):
        series[0, 0].front.explore()


def test_sea_that_a_regional_network_does_not_judge_is_veiled_and_not_counted(data, tmp_path):
    sst = xr.open_dataset(data / "series" / "nw_pacific_march.nc").sst[:2]
    path = stored(
        tmp_path / "china",
        sst.sel(lon=slice(117, 133), lat=slice(22, 41)),
        method="sqnet",
        regions={},
        transects={},
    )
    record = StoredRecord(path)
    frequency = record.frequency().sel(season="MAM")
    assert frequency.sel(lon=130, lat=38, method="nearest").isnull()
    assert frequency.sel(lon=128, lat=25, method="nearest") == 0
    view = FrontMap(record)
    view.show(0, "field")
    assert 0.1 < view.plot.select_one({"name": "unjudged"}).data["image"][0].mean() < 0.5
    dashboard.write_report(path, tmp_path / "report.html")
    assert str(tmp_path) not in (tmp_path / "report.html").read_text("utf-8")
