"""A user's first jobs, in the current folder. Lists what numba compiled in compiled.txt."""

import re
import subprocess
import sys
from pathlib import Path

import intake
import xarray as xr
from bokeh.client import pull_session
from numba.core import event

import oceanfront_xr
from oceanfront_xr.cli import app
from oceanfront_xr.simulation import simulate_coastal_sea

PACKAGE = Path(oceanfront_xr.__file__).parent


def command(line):
    assert not app(line.split(), standalone_mode=False), line


def demo():
    command("demo")
    assert Path("oceanfront-demo/report.html").stat().st_size > 10_000
    assert oceanfront_xr.open_store("oceanfront-demo/store.zarr").front_mask.any()


def detect_with_every_model():
    # The regional networks want the China seas, from 118 to 131 E and 23 to 40 N.
    sea = simulate_coastal_sea(days=3).interpolate_na("lon", "nearest", fill_value="extrapolate")
    sst = (2 * sea).assign_coords(lon=117 + 2 * sea.lon, lat=22 + 2.5 * (sea.lat - 26))
    sst.attrs = sea.attrs
    models = sorted(file.stem for file in PACKAGE.glob("networks/weights/*.safetensors"))
    assert "default" in models
    for model in models:
        fronts = sst.front.nowcast() if model == "nowcast" else sst.front.detect(model)
        assert 0 < fronts.front_mask.mean() < 0.5, model
    print("Detected with", ", ".join(models))


def catalog():
    """List the providers' entries, which asks them nothing. The demo has run a local entry."""
    assert "geopolar" in oceanfront_xr.open_catalog()
    assert "geopolar" in intake.cat.oceanfront


def dashboard():
    arguments = [Path(sys.executable).with_name("oceanfront"), "serve", "--port", "0"]
    with subprocess.Popen(
        [*arguments, "oceanfront-demo/store.zarr"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with pull_session(url=address) as session:
                assert "Southern eddies" in str(session.document.to_json())
        finally:
            server.terminate()


def train_and_export():
    """GIS files are here because their libraries are loaded by name, and not imported."""
    sst = simulate_coastal_sea(days=8)
    xr.Dataset({"sst": sst, "drawn": sst.front.gradient() > 6}).to_netcdf("labelled.nc")
    recipe = "data: {files: labelled.nc, label: drawn}\nstart_from: default\nsteps: 2\n"
    Path("own.yaml").write_text(recipe)
    command("train own.yaml")
    for output in ("own.tif", "own.gpkg"):
        command(f"detect labelled.nc --time 2020-01-01 --method own.safetensors -o {output}")
    assert oceanfront_xr.open_dataset("own.tif").to_dataarray().max() == 1
    assert len(oceanfront_xr.objects.read_objects("own.gpkg"))


if __name__ == "__main__":
    assert PACKAGE.is_relative_to(sys.prefix), f"{PACKAGE} is not the installed package."
    with event.install_recorder("numba:compile") as recorder:
        for job in (demo, detect_with_every_model, catalog, dashboard, train_and_export):
            job()
    compiled = [each.data["dispatcher"] for _, each in recorder.buffer if each.is_start]
    Path("compiled.txt").write_text("".join(f"{each}\n" for each in compiled))
