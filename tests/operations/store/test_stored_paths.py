"""A store's paths and hops equal those of one analysis of its days."""

import pytest
from feeds import TRANSECT, Feed, day, sea
from geopandas.testing import assert_geodataframe_equal

from oceanfront_xr import InputError
from oceanfront_xr.operations import forget, open_paths, reprocess, store_version

GATES = {"start": [[1.6, 29.1], [3.9, 29.1]], "end": [[1.6, 30.9], [3.9, 30.9]]}


def assert_holds_the_whole_path(feed):
    store = feed.open()
    expected = store.front.path(**GATES, field=store.sst)
    assert expected.step.notna().any()
    assert_geodataframe_equal(open_paths(feed.store, "coast"), expected)
    hopped = store.front.position(TRANSECT).hopped
    assert store.hopped.sel(transect="a").values.tolist() == hopped.values.tolist()


@pytest.mark.slow
def test_paths_follow_late_revised_and_forgotten_days(tmp_path):
    # A file ends on 14 January, and the next one's paths depend on the days before.
    sst = sea(18, clouds=True)
    feed = Feed(tmp_path, paths={"coast": GATES}, transects={"a": TRANSECT})
    revised = sst[12:13].copy(data=sst[12:13].roll(lon=9).values)
    for days in sst.drop_isel(time=11), sst[11:12], revised:
        feed.publish(days)
        assert feed.run().ok
        assert_holds_the_whole_path(feed)
    version = store_version(feed.store)
    feed.run()
    assert store_version(feed.store) == version
    forget(feed.store, day(14))
    assert_holds_the_whole_path(feed)
    reprocess(feed.store, "canny")
    assert_holds_the_whole_path(feed)


@pytest.mark.slow
def test_paths_may_come_and_go_and_are_mended(feed):
    feed.publish(sea(3))
    feed.run()
    feed.describe(paths={"far": {"start": [100, 0], "end": [2, 30]}})
    with pytest.raises(InputError, match=r"path 'far'.*misses the grid"):
        feed.run(dry_run=True)
    feed.describe(paths={"coast": GATES}, transects={"a": TRANSECT})
    assert str(feed.run()) == "Applied the new settings."
    (file,) = (feed.store / "bookkeeping" / "paths").iterdir()
    file.write_bytes(b"damaged")
    feed.run(recheck=True)
    assert_holds_the_whole_path(feed)
    feed.describe(paths={})
    feed.run()
    assert not file.exists()
    with pytest.raises(InputError, match="no path named 'coast'"):
        open_paths(feed.store, "coast")
