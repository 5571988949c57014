"""``oceanfront detect`` and ``demo``."""

import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from seas import assert_same_fronts, sea, turbulence, with_clouds
from typer.testing import CliRunner

from oceanfront_xr import InputError, open_dataset
from oceanfront_xr.cli import app

pytestmark = pytest.mark.usefixtures("float32")


@pytest.fixture
def sst(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sst = sea(with_clouds(turbulence((3, 60, 80))), west=358.025)
    sst.to_netcdf("sst.nc")
    return sst


def oceanfront(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("name", ["out.nc", "new/out.zarr"])
@pytest.mark.slow
def test_detect_writes_what_python_gives(sst, name):
    oceanfront("detect", "sst.nc", "-o", name)
    oceanfront("detect", "sst.nc", "-o", name, "--overwrite", "--sensitivity", "1.2")
    written = open_dataset(name).load()
    assert written.front_mask.dtype == bool
    assert_same_fronts(written, sst.front.detect(sensitivity=1.2))
    assert written.front.intensity().notnull().all()


@pytest.mark.slow
def test_detect_draws_a_map(sst):
    oceanfront("detect", "sst.nc", "-o", "map.png", "--time", "2020-01-02")
    red, green, _ = matplotlib.image.imread("map.png")[..., :3].T
    assert ((red > 0.9) & (green < 0.4)).sum() > 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.nc", "-o", "out.nc"], "No NetCDF"),
        (["sst.nc", "-o", "out.txt"], "format"),
        (["sst.nc", "-o", "sst.nc", "--overwrite"], "also an input"),
        (["sst.nc", "-o", "kept.nc"], "--overwrite"),
        (["sst.nc", "-o", "folder.zarr", "--overwrite"], "no zarr store"),
        (["sst.nc", "-o", "kept.nc", "--overwrite", "--method", "magic"], "Unknown method"),
        (["sst.nc", "-o", "out.png", "--time", "1999-01-01"], "no scene"),
    ],
)
def test_mistakes_change_no_file(sst, arguments, message):
    Path("kept.nc").write_text("precious")
    Path("folder.zarr").mkdir()
    with pytest.raises(InputError, match=message):
        oceanfront("detect", *arguments)
    assert {path.name for path in Path().iterdir()} == {"sst.nc", "kept.nc", "folder.zarr"}
    assert Path("kept.nc").read_text() == "precious"


@pytest.mark.slow
def test_the_command_reports_a_mistake_without_a_traceback(sst):
    Path("page.nc").write_text("<html>404</html>")
    command = [Path(sys.executable).with_name("oceanfront"), "detect", "page.nc", "-o", "out.nc"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "page.nc cannot be read as NetCDF" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_the_demo_finds_the_simulated_front(tmp_path):
    output = oceanfront("demo", "--out", str(tmp_path))
    assert "simulated_fronts.png" in output
    assert "Offshore eddies" in (tmp_path / "report.html").read_text("utf-8")
    assert '"days": 365' in oceanfront("status", str(tmp_path / "store.zarr"), "--json")
    series = xr.load_dataset(tmp_path / "simulated_intensity.nc").intensity
    assert series.notnull().all()
    assert series.sel(time="2020-02").mean() > 1.2 * series.sel(time="2020-08").mean()
