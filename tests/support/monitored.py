"""Simulated stores for the monitor's tests."""

import yaml
from bokeh.models import Plot

from oceanfront_xr import operations
from oceanfront_xr.simulation import simulate_coastal_sea

SEA = simulate_coastal_sea(days=4)
MARKUP = '=1+1 <img src=x onerror="window.hacked=1"></script><b>$$x$$'


def feed(folder, sst, **metadata):
    folder.mkdir(exist_ok=True)
    sst.to_netcdf(folder / "sst.nc")
    settings = {
        "product": MARKUP.replace("/", ""),
        "regions": {"coast": [0, 26, 5, 34], MARKUP: [0, 30, 8, 34]},
        "transects": {MARKUP: [[1.5, 30], [5, 30]]},
    }
    source = {"driver": "netcdf", "args": {"urlpath": str(folder / "sst.nc")}}
    catalog = {"sources": {"sea": source | {"metadata": settings | metadata}}}
    (folder / "catalog.yaml").write_text(yaml.safe_dump(catalog, sort_keys=False))
    return folder / "catalog.yaml"


def stored(folder, sst, **metadata):
    assert operations.run(feed(folder, sst, **metadata), "sea", folder.with_suffix(".zarr")).ok
    return folder.with_suffix(".zarr")


def plots(view, name=None):
    found = view.get_root().select({"type": Plot})
    return [plot for plot in found if name in (None, plot.name)]
