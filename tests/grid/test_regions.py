"""Every feature of a file of regions comes out, under its own name."""

import geopandas
import pytest
import shapely

from oceanfront_xr import InputError
from oceanfront_xr._grid.regions import feature_table, named_regions

BOXES = [shapely.box(0, 0, 1, 1), shapely.box(2, 0, 4, 1)]


def table(**columns):
    return geopandas.GeoDataFrame(columns, geometry=BOXES, crs=4326)


@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".gpkg"])
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"region": ["EU", "EU"], "name": ["A", "B"]}, ["A", "B"]),
        ({"id": [None, None], "Name": ["A", "B"]}, ["A", "B"]),
        ({"id": [7, 8], "name": ["A", None]}, ["A", "8"]),
        ({"id": [7, 8], "region": ["EU", "EU"]}, ["EU (7)", "EU (8)"]),
        ({"LME_NAME": ["NO", "010"]}, ["NO", "010"]),
        ({"depth": [5, 5]}, ["0", "1"]),
    ],
)
def test_names_do_not_depend_on_the_columns_order(tmp_path, suffix, columns, names):
    table(**columns).to_file(tmp_path / f"a{suffix}")
    regions = named_regions(tmp_path / f"a{suffix}")
    assert {name: shape.area for name, shape in regions.items()} == {names[0]: 1, names[1]: 2}


def test_features_that_nothing_tells_apart_are_one_region():
    assert named_regions(table(name=["A", "A"]))["A"].area == 3


def test_every_layer_of_polygons_counts(tmp_path):
    path = tmp_path / "a.gpkg"
    table().set_geometry(shapely.centroid(BOXES)).to_file(path, layer="stations")
    table(name=["A", "B"])[:1].to_file(path, layer="first")
    table()[1:].to_crs(3857).to_file(path, layer="second")
    areas = {name: shape.area for name, shape in named_regions(path).items()}
    assert areas == pytest.approx({"A": 1, "second": 2})


def test_kml_keeps_its_names(tmp_path):
    table(Name=["A", "B"]).to_file(tmp_path / "a.kml", driver="KML")
    assert list(named_regions(tmp_path / "a.kml")) == ["A", "B"]


def test_an_edge_along_the_pole_is_not_ambiguous():
    south = [(longitude, 70) for longitude in (-170, -50, 50, 170)]
    assert len(feature_table(shapely.Polygon([*south, (170, 89.999), (-170, 89.999)]))) == 1
    with pytest.raises(InputError, match="either way"):
        feature_table(shapely.Polygon([*south, (170, 89), (-170, 89)]))
