"""``oceanfront intensity``, ``climatology`` and ``trend``, and CSV files as people save them."""

import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from manual import run_command
from numpy.testing import assert_allclose, assert_array_equal

from oceanfront_xr import InputError
from oceanfront_xr.simulation import simulate_coastal_sea
from oceanfront_xr.tables import read_series

DATES = np.array(["1975-01-02", "1975-01-13", "1975-02-01"], "datetime64[s]")
VALUES = [1.5, np.nan, -1234.25]
SAME_TABLE = {
    "clean": "date,sst\n1975-01-02,1.5\n1975-01-13,\n1975-02-01,-1234.25\n",
    "no header": "1975-01-02,1.5\n1975-01-13,NaN\n1975-02-01,-1234.25",
    "german": "\ufeffWert;Datum\r\n1,5;02.01.1975\r\n;13.01.1975\r\n-1.234,25;01.02.1975\r\n;\r\n",
    "american": 'Date,SST\n1/2/75,1.5\n1/13/75,#N/A\n2/1/75,"-1,234.25"\n',
    "titled": "Buoy 7, 2020-01-01\n\nDATE\tSST\n2 Jan 1975\t1.5\n\n13 Jan 1975\tNA\n"
    "1 Feb 1975\t\u22121234.25\nSource: simulated\n",
    "reversed": "date sst\n19750201  -1234.25\n19750113  -\n19750102  1.5\n",
    "parts": "year,month,day,sst\n1975,1,2,1.5\n1975,1,13,\n1975,2,1,-1234.25\n",
    "pandas": ",time,sst\n0,1975-01-02,1.5\n1,1975-01-13,\n2,1975-02-01,-1234.25\n",
    "erddap": "time,latitude,sst\nUTC,degrees_north,K\n1975-01-02T00:00:00Z,5,1.5\n"
    "1975-01-13T00:00:00Z,5,NaN\n1975-02-01T00:00:00Z,5,-1234.25\n",
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, *arguments, **options):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return read_series(tmp_path / "a.csv", *arguments, **options)

    return read_text


def trend(*arguments):
    return run_command(shlex.join(["oceanfront", "trend", *map(str, arguments)]))


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_spelling_of_a_table_reads_the_same(text, read):
    series = read(text)
    assert_array_equal(series.time, DATES)
    assert_array_equal(series, VALUES)


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-01", "2020-02"),
        ("Jan-20", "Feb-20"),
        ("202001", "202002"),
        ("2020.0", "2020.083"),
        ("01/2020", "02/2020"),
    ],
)
def test_months_without_a_day(dates, read):
    series = read("month,value\n{},1\n{},2\n".format(*dates))
    assert series.time.dt.strftime("%Y-%m").values.tolist() == ["2020-01", "2020-02"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("01/02/2020,1\n01/03/2020,2", "line 2: 01/02/2020 could have the day or the month first"),
        ("13/02/2020,1\n02/14/2020,2", "line 3: cannot read the date"),
        ("2020-02-30,1\n2020-03-01,2\n2020-03-02,2", "line 2: cannot read the date"),
        ("2020-03-01,2\n2020-03-02,2\n2020-13-45,1", "line 4: cannot read the date"),
        ('2020-01-01,"1,234"\n2020-01-02,"987"', "decimals or for thousands"),
        ("2020-01-01,1,5\n2020-01-02,2,5", "more cells than the header"),
        ("2020-01-01,1\n2020-01-01,2", "lines 2 and 3"),
        ("2020-01-01,1\n2020-01-02,-999", "line 3: -999 looks like a mark for a missing"),
        ("2020-01-01,1\n2020-01-02,warm\n2020-01-03,1", "line 3: 'warm' is not a number"),
        ("", "no line has a date"),
    ],
)
def test_doubt_is_named_not_guessed(rows, words, read):
    with pytest.raises(InputError, match=words):
        read(f"date,value\n{rows}\n")


def test_options_settle_doubt(read):
    text = 'date,A,B [km2]\n01/02/2020,1,"1,234"\n'
    with pytest.raises(InputError, match="several columns"):
        read(text, day_first=True)
    series = read(text, "b", day_first=True, decimal=".")
    assert (series.item(), series.units, series.time.dt.month.item()) == (1234, "km2", 2)
    assert read("date;A\n2020-01-01;5,134\n").item() == 5.134


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_spreadsheet_s_encodings_keep_the_units(encoding, tmp_path):
    (tmp_path / "a.txt").write_text("date\tSST [°C]\n2020-01-01\t5\n", encoding)
    series = read_series(tmp_path / "a.txt")
    assert (series.item(), series.units) == (5, "°C")


def test_a_huge_file_is_refused(read):
    with pytest.raises(InputError, match="over 20 MB"):
        read("\n" * 21 * 2**20)


def test_a_csv_gives_words_data_a_table_and_a_figure(tmp_path):
    values = 5 + np.arange(120) / 120 + np.random.default_rng(0).normal(0, 0.1, 120)
    series = pd.Series(values, pd.date_range("2000", periods=120, freq="MS"), name="=1+1 $")
    series.rename_axis("time").to_csv(tmp_path / "in.csv")
    outputs = [tmp_path / f"out.{suffix}" for suffix in ("nc", "csv", "png")]
    printed = trend(
        tmp_path / "in.csv", "--break", "2005-01-01", *(f"-o{path}" for path in outputs)
    )
    expected = xr.DataArray(series).rename(dim_0="time").front.decadal_trend(breaks="2005-01-01")
    assert expected.front.summary() in printed
    table = pd.read_csv(outputs[1])
    assert_allclose([xr.load_dataset(outputs[0]).slope, table.slope[0]], expected.slope)
    assert table.quantity[0] == "'=1+1 $"
    assert outputs[2].read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="exists"):
        trend(tmp_path / "in.csv", "-o", outputs[0])
    with pytest.raises(InputError, match="not a map"):
        trend(tmp_path / "in.csv", "--map")


@pytest.fixture(scope="module")
def sst():
    return simulate_coastal_sea(days=2200, every=30)[:, 60:100, 20:80]


@pytest.mark.filterwarnings("error:The data type")
def test_named_regions_go_from_sst_to_a_series_a_year_and_a_trend(sst, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sst.to_netcdf("sst.nc")
    options = "--region north=1,30,3.5,31 --region 1,29,3.5,30 --method threshold"
    run_command(f"oceanfront intensity sst.nc {options} -o series.zarr")
    run_command(f"oceanfront climatology sst.nc {options} -o year.csv")
    trend("series.zarr", "--variable", "front_area", "-o", "area.nc")
    fronts = sst.front.detect("threshold")
    boxes = {"north": (1, 30, 3.5, 31), "1,29,3.5,30": (1, 29, 3.5, 30)}
    area, year = xr.load_dataset("area.nc"), pd.read_csv("year.csv")
    assert area.region.values.tolist() == list(boxes)
    expected = fronts.front.intensity(boxes).front.decadal_trend()
    assert_allclose(area.slope, expected.front_area_slope)
    assert_allclose(year.coverage, fronts.front.climatology(boxes).coverage.values.ravel())


def test_a_map_keeps_to_its_region(sst, tmp_path):
    sst[:, ::-1].to_netcdf(tmp_path / "sst.nc")
    outputs = [f"-o{tmp_path}/map.{suffix}" for suffix in ("nc", "tif")]
    trend(tmp_path / "sst.nc", "--map", "--region", "2,29.5,3,30", *outputs)
    inside = sst.front.gradient().sel(lon=slice(2, 3), lat=slice(29.5, 30))[:, ::-1]
    expected = inside.front.decadal_trend().slope
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "map.nc").slope, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--method canny", "To choose a detector"),
        ("--region a=1,29,2,30 --region a=1,30,2,31", "a is given twice"),
        ("--map --region a=1,29,2,30", "one --region"),
        ("-o a.tif", "End its name with"),
    ],
)
def test_mistaken_options_are_named(options, words, sst, tmp_path):
    sst.to_netcdf(tmp_path / "sst.nc")
    with pytest.raises(InputError, match=words):
        trend(tmp_path / "sst.nc", *options.split())


def test_sst_its_fronts_and_their_series_agree(sst, tmp_path):
    fronts = sst.front.detect()
    series = fronts.front.intensity((1, 29, 3.5, 31))
    for name, each in {"sst": sst, "fronts": fronts, "series": series}.items():
        each.to_netcdf(tmp_path / f"{name}.nc")
    series.to_dataframe().to_csv(tmp_path / "series.csv")
    expected = series.front.decadal_trend()
    for name in ("sst.nc", "fronts.nc", "series.nc", "series.csv"):
        region = [] if "series" in name else ["--region", "1,29,3.5,31"]
        trend(tmp_path / name, *region, "-o", tmp_path / "out.nc", "--overwrite")
        result = xr.load_dataset(tmp_path / "out.nc")
        assert_allclose(result.slope, expected.slope, rtol=1e-3)
        assert_allclose(result.front_area_slope, expected.front_area_slope, rtol=0.05)
    trend(tmp_path / "sst.nc", "--map", "-o", tmp_path / "map.csv")
    slopes = pd.read_csv(tmp_path / "map.csv").slope
    assert_allclose(slopes, fronts.front.decadal_trend().slope.values.ravel(), atol=1e-6)


def test_one_scene_is_refused_with_the_length_needed(tmp_path):
    simulate_coastal_sea(days=1).to_netcdf(tmp_path / "day.nc")
    with pytest.raises(InputError, match="needs 60 months"):
        trend(tmp_path / "day.nc")
