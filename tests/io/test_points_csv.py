"""CSV files of points, as people and spreadsheets save them."""

import pandas as pd
import pytest
from shapes import as_fronts, band, regular

from oceanfront_xr import InputError

LON, LAT = regular(-75, 30)
CLEAN = "date,lon,lat,boat\n2020-01-02,-72.52,31.51,Åsa\n2020-01-13,-73.27,32.26,007\n"


@pytest.fixture(scope="module")
def fronts():
    return as_fronts([band(LON, LAT, 31 + 0.1 * day).where(LON > -74.5) for day in range(14)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", "   "), "utf-8"),
        ("Catches by lat, lon\n\n# 2020\n" + CLEAN.replace("\n", ",,\n,,,\n"), "utf-8"),
        (CLEAN.replace("boat\n", "boat\nUTC,degrees_east,degrees_north,\n"), "utf-8"),
        (
            "sep=;\nboat;LAT;LONG;Datum\nÅsa;31,51;-72,52;02.01.2020\n007;32,26;286,73;13.01.2020",
            "utf-8",
        ),
        (
            "Date,Latitude (°N),Longitude (°W),boat\n"
            "1/2/20,31.51,72.52,Åsa\n1/13/20,32.26,73.27,007",
            "cp1252",
        ),
        (
            "date,lat,lon,boat\n"
            "2-Jan-2020,31°30.6'N,72°31'12\"W,Åsa\n13 Jan 2020,32 15.6 N,W73.27,007",
            "utf-8",
        ),
        (
            "date,lat,NS,lon,EW,boat\n20200102,31.51,N,72.52,W,Åsa\n20200113,32.26,N,73.27,W,007",
            "utf-8",
        ),
        (
            "date,Lat Deg,Lat Min,N/S,Lon Deg,Min,Sec,E/W,boat\n"
            "2020-01-02,31,30.6,N,72,31,12,W,Åsa\n2020-01-13,32,15.6,N,73,16,12,W,007",
            "utf-8",
        ),
        (
            "date,lat,lon,boat,lon_hem,lat_hem,time soaked\n"
            "2020-01-02,31.51,72.52,Åsa,W,N,30:00\n2020-01-13,32.26,73.27,007,W,N,48:00",
            "utf-8",
        ),
        (CLEAN + "\nSource: simulated\n", "utf-8"),
        ("Created,2020-02-01,,\nChanged,2020-02-02,,\nPort,31.5,-72.5,\n" + CLEAN, "utf-8"),
        ("# " + CLEAN, "utf-8"),
        (CLEAN.replace("boat\n", "boat\n(yyyy-mm-dd),(deg),(deg),\n"), "utf-8"),
        (CLEAN.replace("date", "hauled"), "utf-8"),
        (
            "date,lon,lat,boat,nets\n" + CLEAN.partition("\n")[2].replace("\n", ",1;2;3;4\n"),
            "utf-8",
        ),
        (CLEAN.replace("lon,lat", "lon (east/west),lat (north/south)"), "utf-8"),
        (CLEAN.replace("lon,lat", "lon (W negative),lat (-S)"), "utf-8"),
        ("Year,Month,Day,x,y,boat\n2020,1,2,-72.52,31.51,Åsa\n2020,1,13,-73.27,32.26,007", "utf-8"),
        (
            "timestamp,location-long,location-lat,boat\n2020-01-01T22:00:00-05:00,-72.52,31.51,Åsa\n"
            "2020-01-13 23:59:00.000,\u221273.27,32.26,007",
            "utf-8",
        ),
        (
            '"","eventDate","decimalLongitude","decimalLatitude","boat"\n'
            '"#1","18:00:00 02-Jan-2020",-72.52,31.51,"Åsa"\n"#2","2020/01/13",-73.27,32.26,"007"',
            "utf-8",
        ),
    ],
)
def test_a_file_as_users_save_it_gives_what_a_clean_one_does(fronts, tmp_path, text, encoding):
    (tmp_path / "clean.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "saved.csv").write_bytes(text.encode(encoding))
    clean, saved = (fronts.front.sample(tmp_path / name) for name in ("clean.csv", "saved.csv"))
    assert clean.boat.tolist() == ["Åsa", "007"] and clean.in_front.tolist() == [False, True]
    pd.testing.assert_frame_equal(saved[clean.columns[3:]], clean[clean.columns[3:]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,lon,lat\n01/02/2020,-72,31", "--day-first"),
        ("date,lon,lat\n43832,-72,31", "'43832' in row 1 of 'date' is not a date"),
        ("date,lon W,lat\n2020-01-02,72,31\n2020-01-02,-2,31", "both signs"),
        ("date,lon,lat\n2020-01-02 25:70,-72,31", "not a date"),
        ("date,lon,lat\n2020-01,-72,31", "not a date"),
        ("date,lon,lat\n2020-01-02,31,122", "not a latitude"),
        ("date,lon,lat\n2020-01-02,-72,5,31,5", "semicolons"),
        ("2020-01-02,-72,31", "Add a header"),
        ("", "Add a header"),
        ("lon,lat\n-72,31", "--time"),
        ("date,start lon,end lon,lat\n2020-01-02,-72,-71,31", "any of .*--longitude"),
        ('date,lon,lat,note\n2020-01-02,-72,31,"a\n2020-01-03,-72,31,b', "quotation mark"),
        ('date,lon,lat,note\n2020-01-02,-72,31,"a\n2020-01-03,-72,31,"b', "line 2: a quotation"),
        ("date,lon,lat,in_front\n2020-01-02,-72,31,1", "already"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(fronts, tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fronts.front.sample(tmp_path / "points.csv")


def test_rows_with_mistakes_stay_at_either_end(fronts, tmp_path):
    rows = CLEAN.partition("\n")[2] * 2
    (tmp_path / "a.csv").write_text(f"date,lon,lat,boat\nlost,-72,31,A\n{rows},,,B\n", "utf-8")
    with pytest.warns(UserWarning, match="'lost' in row 1"):
        found = fronts.front.sample(tmp_path / "a.csv")
    assert found.front_status.tolist() == ["no date", *["ok"] * 4, "no position"]


def test_a_header_alone_is_an_empty_table(fronts, tmp_path):
    (tmp_path / "a.csv").write_text("Catches\ndate;lon;lat\n")
    found = fronts.front.sample(tmp_path / "a.csv")
    assert found.empty and list(found)[:3] == ["date", "lon", "lat"]
