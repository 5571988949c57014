"""A browser, and stores that the tests only read."""

import os

import pytest
from browsing import CHROMIUM, chromium
from monitored import SEA, stored

from oceanfront_xr.simulation import simulate_coastal_sea


# Not for the session: while it is open, its event loop keeps other tests from running theirs.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("monitor") / "coast", SEA, method="threshold")


@pytest.fixture(scope="session")
def long_store(tmp_path_factory):
    sst = simulate_coastal_sea(6 * 365, every=10)[:, ::4, ::4]
    return stored(
        tmp_path_factory.mktemp("monitor") / "long", sst, method="threshold", breaks=["2023-01-01"]
    )
