import os
from contextlib import contextmanager
from pathlib import Path

import dask
import matplotlib.pyplot as plt
import pytest
from hypothesis import HealthCheck, settings

plt.switch_backend("Agg")
settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Without it tests skip, but a folder that was named must exist."""
    named = os.environ.get("OCEANFRONT_DATA")
    folder = Path(named or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        stop = pytest.fail if named else pytest.skip
        stop(f"The real data are not in {folder}. Set OCEANFRONT_DATA to their folder.")
    return folder


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def small_chunks(monkeypatch):
    """For tests that look for seams: the many chunks of a small map are not merged."""
    monkeypatch.setattr("oceanfront_xr._core.chunks._FEW_CHUNKS", 10**9)


@pytest.fixture(scope="module")
def float32():
    """A device without bfloat16, on which results can be compared cell by cell."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oceanfront_xr.networks.inference.has_bfloat16", lambda kind: False)
        yield


@pytest.fixture
def no_compute():
    """A context in which computing a dask array is an error."""

    def refuse(*args, **kwargs):
        raise AssertionError("Something was computed.")

    @contextmanager
    def context():
        with dask.config.set(scheduler=refuse):
            yield

    return context
