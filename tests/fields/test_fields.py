import numpy as np
import pytest
import xarray as xr
from seas import assert_same_fronts, sea, turbulence, zonal_front

from oceanfront_xr import InputError

pytestmark = pytest.mark.usefixtures("float32")
FLAT = np.full((6, 6), 15.0)


def layer(corner, rest, **attrs):
    values = np.full((6, 6), rest, float)
    values[0, 0] = corner
    return sea(values, units=None).assign_attrs(attrs)


def dropped(field):
    return np.argwhere(field.isnull().values).tolist()


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (
            ["sst_anomaly", "analysis_error", "analysed_sst", "analysed_sst_uncertainty"],
            "analysed_sst",
        ),
        (["bottomT", "thetao"], "thetao"),
        (["t2m", "skt", "sst"], "sst"),
        (["anom", "err", "SST"], "SST"),
        (["water_temp_bottom", "water_temp"], "water_temp"),
    ],
)
def test_sst_comes_before_its_kin(names, chosen):
    dataset = xr.Dataset(
        {name: sea(FLAT, units="K") for name in names} | {"so": sea(FLAT, units="1e-3")}
    )
    assert dataset.front.field().name == chosen


def test_a_true_tie_lists_the_candidates():
    dataset = xr.Dataset({"sst_day": sea(FLAT), "sst_night": sea(FLAT)})
    with pytest.raises(InputError, match=r"sst_day.*sst_night.*variable="):
        dataset.front.detect()
    assert dataset.front.field("sst_night").name == "sst_night"
    with pytest.raises(InputError, match="no variable 'sst'"):
        dataset.front.detect(variable="sst")


@pytest.mark.parametrize(
    ("dim", "levels", "attrs"),
    [
        ("depth", [100, 0.5, 10], {}),
        ("k", [-100, -0.5, -10], {"axis": "Z"}),
        ("layer_index", [1, 3, 2], {"positive": "up"}),
    ],
)
def test_the_surface_is_found_wherever_it_is(dim, levels, attrs):
    cube = xr.concat([sea(FLAT - 5), sea(FLAT), sea(FLAT - 1)], dim)
    assert (cube.assign_coords({dim: (dim, levels, attrs)}).front.field() == 15).all()


BITS = {"flag_masks": [1, 2, 4, 8], "flag_meanings": "water land lake sea_ice"}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("name", "flags", "off"),
    [
        ("mask", layer(9, 1, **BITS), {"max_ice": None}),
        ("mask", layer(2, 1, **BITS), {"land": False}),
        ("mask", layer(0, 1), {"land": False}),
        ("mask", layer(1, 0, comment="0 = sea, 1 = land"), {"land": False}),
        ("land_mask", layer(1, 0), {"land": False}),
        ("mask_rho", layer(0, 1, flag_values=[0, 1], flag_meanings="land water"), {"land": False}),
        ("sea_ice_fraction", layer(0.6, np.nan), {"max_ice": 0.7}),
        ("siconc", layer(60, 10, units="%"), {"max_ice": 0.7}),
        ("ice", layer(0.6, 0.1, units="percent"), {"max_ice": None}),
        ("qual_sst", layer(3, 0), {"min_quality": 2}),
        ("KMT", layer(0, 42), {"land": False}),
        (
            "mask",
            layer(1, 0, flag_values="0, 1, 2, 4", flag_meanings="water land missing ice"),
            {"land": False},
        ),
        ("quality_level", layer(3, 5), {"min_quality": 3}),
    ],
)
def test_each_flag_is_applied_recorded_and_adjustable(name, flags, off, lazy):
    dataset = xr.Dataset({"sst": sea(FLAT), name: flags})
    dataset = dataset.chunk(3) if lazy else dataset
    for source in (dataset, dataset.set_coords(name).sst):
        assert dropped(source.front.field()) == [[0, 0]]
        assert dropped(source.front.gradient()) == [[0, 0]]
        assert name in source.front.gradient().flags_applied
        assert dropped(source.front.field(**off).front.gradient()) == []


@pytest.mark.parametrize(
    ("offset", "units"), [(0, "degC"), (273.15, "K"), (0, "K"), (273.15, None)]
)
def test_sea_at_freezing_is_ice_and_makes_no_front(offset, units):
    values = np.where(np.arange(60)[:, None] < 30, np.full((60, 60), 2.0), -1.8)
    sst = sea(values + offset, units=units)
    fronts = sst.front.detect()
    assert not fronts.front_mask.any()
    assert fronts.gradient[30:].isnull().all()
    assert sst.front.field(freezing=False).front.detect().front_mask.any()


@pytest.mark.parametrize("name", ["mask", "land_sea_mask"])
@pytest.mark.parametrize("land", [0, 1])
def test_an_undocumented_mask_never_wipes_the_sea(name, land, no_compute):
    dataset = xr.Dataset({"sst": layer(np.nan, 15), name: layer(land, 1 - land)})
    with no_compute():
        lazy = dataset.chunk(3).front.field()
    assert dropped(lazy) == dropped(dataset.front.field()) == [[0, 0]]


def test_a_model_that_writes_zero_on_land(tmp_path):
    layer(0, 15).rename("tos").to_netcdf(tmp_path / "nemo.nc")
    dataset = xr.load_dataset(tmp_path / "nemo.nc")
    assert dataset.front.gradient().max() == 0
    assert dropped(dataset.front.field(land=False)) == []


def test_a_logarithm_is_not_taken_twice():
    chlorophyll = sea(10 ** (turbulence((30, 30), grain=2) - 20), name="chlor_a", units="mg m-3")
    expected = chlorophyll.front.gradient()
    np.testing.assert_allclose(np.log10(chlorophyll).chunk().front.gradient(), expected, atol=1e-4)


def test_attenuation_is_no_gradient_and_ancillary_sst_is_not_the_product():
    assert sea(FLAT, name="Kd_490", units="m^-1").front.gradient().max() == 0
    smap = xr.Dataset({"anc_sst": sea(FLAT, units="K"), "smap_sss": sea(FLAT, units="1e-3")})
    assert smap.front.field().name == "smap_sss"


def test_an_anomaly_does_not_freeze():
    assert dropped(sea(FLAT * 0 - 1.8, name="sst_anomaly").front.field()) == []


def test_valid_range_in_counts_and_undeclared_fills(tmp_path):
    sst = layer(330, 290, units="K", valid_min=np.int16(-300), valid_max=np.int16(4500))
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
    sst.to_netcdf(tmp_path / "packed.nc", encoding={"sst": packing})
    for decode in (True, False):
        opened = xr.load_dataset(tmp_path / "packed.nc", mask_and_scale=decode)
        assert dropped(opened.front.field()) == [[0, 0]]
        assert dropped(opened.front.field(valid_range=False)) == []
    for fill in (-999, -32768, 9999, 1e20):
        assert dropped(layer(fill, 15).front.field()) == [[0, 0]]


def test_a_valid_range_left_behind_by_arithmetic_wipes_nothing():
    sst = sea(FLAT).assign_attrs(valid_min=-2.0, valid_max=40.0)
    assert dropped((sst + 273.15).front.field()) == []


def test_flags_left_in_the_dataset_are_pointed_out():
    sst = sea(FLAT).assign_attrs(ancillary_variables="error mask")
    with pytest.warns(UserWarning, match=r"mask.*dataset\.front\.detect"):
        sst.front.detect()


@pytest.mark.parametrize(
    ("name", "units", "convert", "gradient_units"),
    [
        ("chlor_a", "mg m-3", lambda kelvin: 10 ** (kelvin / 3), "1/(100 km)"),
        ("so", "psu", lambda kelvin: 35 + kelvin / 4, "1e-3/(100 km)"),
        ("zos", "m", lambda kelvin: kelvin / 10, "m/(100 km)"),
        ("adt", "cm", lambda kelvin: kelvin * 10, "cm/(100 km)"),
    ],
)
def test_other_fields_have_their_own_units_and_sensitivity(name, units, convert, gradient_units):
    values = turbulence((70, 70)).astype(float)
    expected = sea(values).front.detect().front_mask
    field = sea(convert(values - 20), name=name, units=units)
    fronts = field.front.detect()
    assert fronts.gradient.units == fronts.front.intensity().units == gradient_units
    assert (fronts.front_mask != expected).mean() < 1e-3
    assert (fronts.gradient.front.detect().front_mask != expected).mean() < 1e-3


def test_an_unknown_field_says_that_its_sensitivity_is_a_guess():
    oxygen = sea(zonal_front(), name="o2", units="mmol m-3")
    with pytest.warns(UserWarning, match="sensitivity"):
        assert oxygen.front.detect().gradient.units == "mmol m-3/(100 km)"


def test_positions_held_as_variables_and_a_date_held_as_an_attribute():
    sst = sea(turbulence((60, 60)))
    dataset = xr.Dataset(
        {
            "sst": (("j", "i"), sst.values),
            "Latitude": ("j", sst.lat.values),
            "LON": ("i", sst.lon.values),
        },
        attrs={"time_coverage_start": "20091008T170000Z"},
    )
    fronts = dataset.front.detect()
    assert_same_fronts(fronts, sst.front.detect())
    assert fronts.front.intensity().time == np.datetime64("2009-10-08T17")


def test_labels_named_mask_are_not_silently_taken_for_land():
    sst = sea(np.stack([zonal_front()] * 2))
    labels = xr.Variable(sst.dims, (sst.front.gradient().values > 5).astype(np.int8))
    with pytest.warns(UserWarning, match="labels of fronts, rename it"):
        xr.Dataset({"sst": sst, "mask": labels}).front.field()
    labels.attrs["long_name"] = "Front mask"
    assert xr.Dataset({"sst": sst, "mask": labels}).front.field().notnull().all()


@pytest.mark.parametrize("long_name", ["sea/land label", "land-sea mask, ice-shelf front as coast"])
def test_a_land_mask_may_speak_of_labels_and_fronts(long_name):
    sst = sea(FLAT)
    mask = xr.Variable(sst.dims, np.tri(6, dtype=np.int8), {"long_name": long_name})
    assert xr.Dataset({"sst": sst, "mask": mask}).front.field().count() == 21
