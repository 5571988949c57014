"""The report as one HTML file."""

import json

import panel as pn
import pytest
from feeds import Feed, sea
from monitored import SEA, stored

from oceanfront_xr import InputError, dashboard, open_store, operations
from oceanfront_xr.dashboard import markup
from oceanfront_xr.dashboard.page import Page
from oceanfront_xr.dashboard.view_state import View

pytestmark = pytest.mark.slow


def test_the_report_of_a_long_record_has_its_season_and_trend(long_store, tmp_path):
    dashboard.write_report(long_store, path := tmp_path / "r.html", date="2025-06")
    page = path.read_text("utf-8")
    state = operations.status(long_store, "2025-06").regions[0]
    slope = open_store(long_store).intensity.sel(region="coast").front.decadal_trend()
    assert f"percentile {state.percentile:.0f}" in page and "Jun 2025" in page
    assert (
        markup.number(
            float(slope.slope_high), "+", float(max(abs(slope.slope_low), abs(slope.slope_high)))
        )
        in page
    )
    assert "<img src=x" not in page
    size = float(max(abs(slope.adjusted_slope_low), abs(slope.adjusted_slope_high)))
    adjusted = page.partition("Allowing for steps at the known breaks (2023-01)")[2]
    assert markup.number(float(slope.adjusted_slope), "+", size) in adjusted[:300]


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
