"""Requests name the package, whichever library makes them."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import pytest
from feeds import Feed, sea

from oceanfront_xr.operations import run

OURS = f"oceanfront_xr/{version('oceanfront_xr')}"


@pytest.fixture
def served(tmp_path):
    """A feed, the address of its folder, and the agents that asked there."""
    feed, agents = Feed(tmp_path), set()
    feed.publish(sea(1))

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            agents.add(self.headers["User-Agent"])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield feed, f"http://127.0.0.1:{server.server_port}", agents
        server.shutdown()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    ("driver", "path"),
    [("netcdf", "sst/2020-01-01.nc"), ("netcdf", "sst/*.nc"), ("zarr", "a.zarr"), ("opendap", "a")],
)
def test_every_request_names_the_package(served, driver, path):
    feed, url, agents = served
    sea(1).to_zarr(feed.folder / "a.zarr")
    args = {"urlpath": f"{url}/{path}", "cache_dir": str(feed.folder / "cache"), "retries": 0}
    feed.source = {"driver": driver, "args": args}
    feed.describe()
    # A server of plain files knows no OPeNDAP, but sees who asks.
    assert run(f"{url}/catalog.yaml", "sea", feed.store).ok == (driver != "opendap")
    assert agents == {OURS}


def test_an_entry_may_give_another_name(served):
    feed, url, agents = served
    feed.source["args"] = {
        "urlpath": f"{url}/sst/2020-01-01.nc",
        "cache_dir": str(feed.folder / "cache"),
        "headers": {"user-agent": "our-lab"},
    }
    feed.describe()
    assert feed.run().ok
    assert agents == {"our-lab"}
