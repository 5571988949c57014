"""How a store's damage is noticed and mended."""

import shutil

import numpy as np
import pytest
from feeds import assert_holds, day, sea

from oceanfront_xr import InputError
from oceanfront_xr.operations import open_tracks


def test_damage_is_noticed_and_mended(feed):
    sst = sea(5, clouds=True)
    feed.describe(tracks=True)
    feed.publish(sst)
    feed.run()
    chunks = sorted((feed.store / "gradient").glob("c.*"))
    chunks[1].write_bytes(chunks[2].read_bytes())
    chunks[3].unlink()
    with pytest.raises(InputError, match="--recheck"):
        feed.open().load()
    assert feed.run(recheck=True).late == [day(2), day(4)]
    assert_holds(feed.open(), sst)
    assert open_tracks(feed.store).time.nunique() == 5


@pytest.mark.parametrize("name", ["gradient", "front_mask", "sst"])
@pytest.mark.parametrize("lost", [slice(2, 3), slice(None)])
@pytest.mark.slow
def test_a_recheck_keeps_and_reports_what_it_cannot_make_anew(feed, name, lost):
    sst = sea(5, clouds=True)
    feed.describe(tracks=True)
    feed.publish(sst[:4])
    feed.run()
    rest, tracks = feed.open().drop_vars(name).load(), open_tracks(feed.store)
    damaged = sorted((feed.store / name).glob("c.*"))[lost]
    for path in *feed.files.iterdir(), *damaged:
        path.unlink()
    for dry_run in True, False, False:
        report = feed.run(recheck=True, dry_run=dry_run)
        assert len(report.failed) == len(damaged)
        assert f"not made anew: {name}" in str(report)
        assert feed.open().drop_vars(name).identical(rest)
        assert open_tracks(feed.store).equals(tracks)
    feed.publish(sst[4:])
    assert feed.run().new == [day(5)]
    np.testing.assert_array_equal(feed.open().front_area[:4], rest.front_area)
    sst[2, :5] = np.nan
    feed.publish(sst)
    assert feed.run(recheck=True).ok
    assert_holds(feed.open(), sst)


def test_a_recheck_makes_a_deleted_variable_anew(feed):
    feed.publish(sea(3))
    feed.run()
    shutil.rmtree(feed.store / "gradient")
    assert feed.run(recheck=True).ok
    assert_holds(feed.open(), sea(3))
    assert (feed.store / "gradient" / "zarr.json").exists()
