import pytest
from provider import Provider


@pytest.fixture
def provider(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("oceanfront_xr.operations.sources.drivers._CACHE", tmp_path / "cache")
    monkeypatch.setattr("oceanfront_xr.operations.sources.download._NOT_BEFORE", {})
    with Provider() as server:
        yield server
        server.shutdown()
