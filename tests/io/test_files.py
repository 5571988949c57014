"""Reading and writing files."""

from pathlib import Path

import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from manual import run_command
from seas import assert_same_fronts, sea, turbulence, with_clouds

from oceanfront_xr import InputError, open_dataset
from oceanfront_xr._io.writing import write_dataset

pytestmark = pytest.mark.usefixtures("float32")


@pytest.fixture
def sst(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sst = sea(with_clouds(turbulence((3, 60, 80))), west=358.025)
    sst.to_netcdf("sst.nc")
    return sst


def test_an_archive_that_changes_convention_stays_on_one_grid(sst):
    sst = sst.assign_coords(lon=sst.lon - 360)
    sst[2:].assign_coords(lon=sst.lon % 360).sortby("lon").to_netcdf("day_b.nc")
    sst[0].to_netcdf("day_a.nc")
    sst[1:2, ::-1].assign_coords(lon=sst.lon.astype("f4")).to_netcdf("day_c.nc")
    xr.testing.assert_equal(open_dataset("day_*.nc").sst.compute(), sst)


def test_files_on_other_grids_or_with_one_date_twice_are_refused(sst):
    sst.assign_coords(lat=sst.lat + 0.02).to_netcdf("moved.nc")
    with pytest.raises(InputError, match=r"moved\.nc.*different grids"):
        open_dataset(["sst.nc", "moved.nc"])
    sst[:1].to_netcdf("again.nc")
    with pytest.raises(InputError, match=r"2020-01-01.*more than one file"):
        open_dataset(["sst.nc", "again.nc"])


def test_each_file_keeps_its_own_packing_and_flags(sst):
    for day, offset in enumerate((20.0, 0.0)):
        scene = (
            sst[day]
            .to_dataset()
            .assign(quality_level=xr.where(sst.lat > 31 + day, 5, 1) + 0 * sst.lon)
        )
        packing = {
            "dtype": "int16",
            "scale_factor": 0.001,
            "add_offset": offset,
            "_FillValue": -32768,
        }
        scene.to_netcdf(f"day_{day}.nc", encoding={"sst": packing})
    field = open_dataset("day_*.nc").front.field()
    expected = sst[:2].where(sst.lat > 31 + xr.DataArray([0, 1], dims="time"))
    xr.testing.assert_allclose(field.compute(), expected, atol=1e-3)


def test_a_variable_with_undecodable_time_units_does_not_stop_the_file(sst):
    tau = xr.DataArray([0.0, 24, 48], dims="time", attrs={"units": "hours since analysis"})
    sst.to_dataset().assign(tau=tau).to_netcdf("hycom.nc")
    xr.testing.assert_equal(open_dataset("hycom.nc").front.field(), sst)


def test_an_unfinished_download_is_refused(sst):
    sst.to_netcdf("classic.nc", format="NETCDF3_CLASSIC")
    assert open_dataset("classic.nc").sst.equals(sst)
    for name in ("classic.nc", "sst.nc"):
        Path(f"cut_{name}").write_bytes(Path(name).read_bytes()[:-9000])
        with pytest.raises(InputError, match="ownload"):
            open_dataset(f"cut_{name}")


def test_a_geotiff_gives_the_same_fronts(sst):
    scene = sst[0, ::-1].drop_vars("time")
    scene.rename(lat="y", lon="x").rio.write_crs(4326).rio.to_raster("sst.tif")
    run_command("oceanfront detect sst.tif -o out.nc")
    written = xr.load_dataset("out.nc")
    assert_same_fronts(written, scene.front.detect())
    assert written[written.front_mask.grid_mapping].grid_mapping_name == "latitude_longitude"


def test_no_file_is_judged_by_the_first_ones_attributes(sst):
    for day in range(3):
        scene = sst[day].drop_vars("time") + 5 * day
        scene.attrs = {
            "units": "degC",
            "valid_min": scene.min().item(),
            "valid_max": scene.max().item(),
        }
        scene.to_dataset().assign_coords(time=sst.time[day : day + 1]).to_netcdf(f"day_{day}.nc")
    np.testing.assert_allclose(
        open_dataset("day_*.nc").front.gradient(), sst.front.gradient(), atol=1e-3
    )
    sst[2].assign_attrs(units="degF").to_netcdf("fahrenheit.nc")
    with pytest.raises(InputError, match=r"degC.*degF"):
        open_dataset(["day_0.nc", "fahrenheit.nc"])


def test_a_swath_in_groups(sst):
    scene = sst[0].drop_vars("time")
    positions = dict(
        zip(("latitude", "longitude"), xr.broadcast(scene.lat, scene.lon), strict=True)
    )
    groups = {"geophysical_data": {"sst": scene}, "navigation_data": positions}
    tree = {
        path: xr.Dataset({name: (("j", "i"), array.values) for name, array in group.items()})
        for path, group in groups.items()
    }
    xr.DataTree.from_dict(tree).to_netcdf("modis.nc")
    assert_same_fronts(open_dataset("modis.nc").front.detect(), scene.front.detect())


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_a_failure_while_writing_leaves_the_old_output_and_nothing_else(sst, name):
    def fail(block):
        raise OSError("disk full")

    write_dataset(sst.to_dataset(), Path(name))
    broken = sst.copy(data=sst.chunk(time=1).data.map_blocks(fail, meta=np.empty((0, 0, 0))))
    with pytest.raises(OSError, match="disk full"):
        write_dataset(broken.to_dataset(), Path(name))
    assert {path.name for path in Path().iterdir()} == {"sst.nc", name}
    xr.testing.assert_equal(open_dataset(name).sst, sst)
