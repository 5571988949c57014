"""The examples of the pages on analysis, fronts and trends, on simulated seas."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from manual import run_commands, run_python

from oceanfront_xr.objects import read_objects
from oceanfront_xr.simulation import simulate_coastal_sea


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_commands_of_the_page_on_analysis():
    sst = simulate_coastal_sea(days=3).assign_coords(time=pd.date_range("2020-01-14", periods=3))
    Path("downloads").mkdir()
    for path in ("sst.nc", "downloads/sst.nc"):
        sst.to_netcdf(path)
    run_commands("docs/analysis.md")
    expected = xr.load_dataset("fronts.nc").front.intensity((0, 26, 5, 34))
    assert pd.read_csv("series.csv").intensity.tolist() == pytest.approx(expected.values)


@pytest.mark.slow
def test_the_page_on_fronts():
    names = run_python("docs/fronts.md")
    assert len(names["series"]) == names["position"].count() == 40
    assert (names["sampled"].front_status == "ok").all()
    for path in Path().iterdir():
        path.unlink()
    names["sst"][12:16].to_netcdf("sst.nc")
    names["sst"][16:18].to_netcdf("newer.nc")
    names["catches"].assign(date="2020-01-15").to_csv("catches.csv", index=False)
    run_commands("docs/fronts.md")
    assert read_objects("tracks.gpkg").age_days.max() == 5
    assert pd.read_csv("position.csv").position.count() == 4


@pytest.mark.slow
def test_the_decadal_study_gives_the_same_in_python_and_by_command():
    sst = simulate_coastal_sea(days=120 * 30, every=30)[:, ::5, ::5]
    months = pd.date_range("2003", periods=120, freq="MS")
    sst.assign_coords(time=months, lon=sst.lon + 147, lat=sst.lat - 71).to_netcdf("sst.nc")
    names = run_python("docs/trends.md")
    assert names["result"].front.summary() in run_commands("docs/trends.md")[0]
    assert pd.read_csv("regions.csv").region.tolist() == ["north", "south"]
    assert names["frequency_trend"].slope.any() and names["year"].coverage.all()
