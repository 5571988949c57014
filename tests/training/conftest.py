"""Simulated seas with labels, written to the test's own folder."""

import numpy as np
import pytest
import xarray as xr
from labelling import NAMES
from one_thread import one_thread  # noqa: F401
from seas import sea, turbulence


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scenes():
    """A small sea, for tests of how labels are read."""
    sst = sea(turbulence((16, 24, 32), strength=5, grain=4))
    label = (sst.front.gradient() > 6.5) * xr.where(sst.lon < 120.8, 2, 7)
    label.attrs = NAMES
    dataset = xr.Dataset({"sst": sst, "label": label})
    dataset.to_netcdf("labelled.nc")
    sst.to_netcdf("sst.nc")
    return dataset


@pytest.fixture
def labelled():
    """Labels from someone who calls only gradients above 6.5 fronts, and names two sides."""
    sst = sea(turbulence((20, 40, 48), strength=5))[:, ::-1]
    label = ((sst.front.gradient() > 6.5) * xr.where(sst.lon < 121.2, 2, 7)).astype(np.uint8)
    label.attrs = {"flag_values": [0, 2, 7], "flag_meanings": "none western eastern"}
    dataset = xr.Dataset({"sst": sst, "label": label})
    dataset.to_netcdf("labelled.nc")
    return dataset
