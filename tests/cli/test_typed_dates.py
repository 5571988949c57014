"""Every option that takes a date takes the same spellings."""

import pandas as pd
import pytest
import xarray as xr
from feeds import Feed, sea
from manual import run_command

from oceanfront_xr import InputError

SPELLINGS = ["20200102", "2020/1/2", "2 Jan 2020", "Jan 2, 2020", "2020-01-02T00:00:00Z"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    feed = Feed(tmp_path_factory.mktemp("feed"))
    days = sea(3).assign_coords(time=pd.date_range("2020-01-01", periods=3))
    feed.publish(days)
    feed.run()
    fronts = days.front.detect("threshold")
    fronts.to_netcdf(feed.folder / "fronts.nc")
    days.to_dataset().assign(label=fronts.front_mask.astype("i1")).to_netcdf(
        feed.folder / "labelled.nc"
    )
    months = pd.date_range("2015", periods=120, freq="MS", name="time")
    pd.Series([n * n % 17 for n in range(120)], months, name="a").to_csv(feed.folder / "a.csv")
    return feed


@pytest.mark.parametrize(
    "command",
    [
        "trend a.csv --break '{date}'",
        "detect fronts.nc --time '{date}' -o out.nc --overwrite",
        "distance fronts.nc --time '{date}' -o out.nc --overwrite",
        "persistence fronts.nc --time '{date}' -o out.nc --overwrite",
        "run {feed.catalog} sea --store new.zarr --dry-run --start '{date}' --end '{date}'",
        "status {feed.store} --date '{date}'",
        "evaluate threshold labelled.nc --start '{date}' --end '{date}'",
    ],
)
def test_spellings_of_one_day_agree_and_an_unclear_one_is_refused(feed, command, monkeypatch):
    monkeypatch.chdir(feed.folder)

    def answer(date, status=0):
        printed = run_command("oceanfront " + command.format(feed=feed, date=date), status)
        return printed, str(xr.load_dataset("out.nc").time.values) if "out.nc" in command else None

    expected = answer("2020-01-02")
    assert [answer(date) for date in SPELLINGS] == [expected] * len(SPELLINGS)
    if command.startswith("status"):
        assert "ambiguous" in answer("01/02/2020", status=3)[0]
    else:
        with pytest.raises(InputError, match="ambiguous"):
            answer("01/02/2020")


def test_one_break_option_may_list_several(feed):
    line = f"oceanfront trend {feed.folder / 'a.csv'} --break 2018-01-01"
    assert run_command(f"{line},2021-01-01") == run_command(f"{line} --break 2021-01-01")
