"""Stores that the tests only read."""

import pytest
from monitored import SEA, stored

from oceanfront_xr.simulation import simulate_coastal_sea


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("monitor") / "coast", SEA, method="threshold")


@pytest.fixture(scope="session")
def long_store(tmp_path_factory):
    sst = simulate_coastal_sea(6 * 365, every=10)[:, ::4, ::4]
    return stored(
        tmp_path_factory.mktemp("monitor") / "long", sst, method="threshold", breaks=["2023-01-01"]
    )
