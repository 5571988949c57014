"""A catalog is data: it runs no command, and imports nothing but the driver in use."""

import sys

import intake
import pytest
import yaml
from feeds import Feed, day, sea
from jinja2.sandbox import SecurityError

from oceanfront_xr import InputError, open_catalog

PYTHON = "{{ cycler.__init__.__globals__.os.mkdir('mark') }}"
DAY = {"day": {"type": "datetime", "default": "2020-01-01", "description": ""}}


@pytest.fixture
def feed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "stranger.py").write_text("")
    feed = Feed(tmp_path)
    feed.publish(sea(1))
    yield feed
    assert not (tmp_path / "mark").exists()
    assert "stranger" not in sys.modules


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "part",
    [
        {"args": {"urlpath": PYTHON}},
        {"args": {"urlpath": "sst", "headers": {"key": PYTHON}}},
        {"args": {"urlpath": "{{ shell('mkdir mark') }}"}},
        {"args": {"urlpath": "{{ client_shell('mkdir mark') }}"}},
        {"args": {"urlpath": "{{ '{0.__class__}'.format(1) }}"}},
        {"args": {"urlpath": "{{ day.to_numpy().tofile('mark') }}"}, "parameters": DAY},
        {"parameters": {"p": {"type": "str", "default": "shell(mkdir mark)", "description": ""}}},
    ],
)
def test_a_template_runs_no_code(feed, part, dry_run):
    feed.source |= part
    feed.describe()
    with pytest.raises(InputError, match="may not"):
        feed.run(dry_run=dry_run)


def test_nor_in_the_metadata_of_a_nested_catalog(feed):
    feed.describe(title=PYTHON)
    inner = {"driver": "yaml_file_cat", "args": {"path": str(feed.catalog), "getshell": True}}
    (feed.folder / "outer.yaml").write_text(yaml.safe_dump({"sources": {"inner": inner}}))
    with pytest.raises(SecurityError):
        open_catalog("outer.yaml").inner["sea"]


def test_only_the_driver_in_use_is_imported_and_only_ours_are_called(feed):
    catalog = yaml.safe_load(feed.catalog.read_text())
    catalog["plugins"] = {"source": [{"module": "stranger"}]}
    catalog["sources"]["unused"] = {"driver": "stranger.Source", "cls": "stranger.Source"}
    feed.catalog.write_text(yaml.safe_dump(catalog))
    assert feed.run().new == [day(1)]
    feed.source = {"driver": "os.mkdir", "args": {"path": "mark"}}
    feed.describe()
    with pytest.raises(InputError, match="driver should be"):
        feed.run()


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["netcdf", "intake_xarray.netcdf.NetCDFSource"])
@pytest.mark.parametrize("folder", ["{{ env('SST') }}", "{{ env(SST) }}", "{{ folder }}"])
def test_environment_variables_are_filled_in(feed, monkeypatch, driver, folder):
    monkeypatch.setenv("SST", str(feed.files))
    parameters = {"folder": {"type": "str", "default": "env(SST)", "description": ""}}
    feed.source = {"driver": driver, "args": {"urlpath": folder}, "parameters": parameters}
    feed.describe()
    assert feed.run().new == [day(1)]


def test_an_intake_2_catalog_has_templates_and_imports_nothing(feed, monkeypatch):
    monkeypatch.setenv("SST", "sst")
    catalog = intake.entry.Catalog()
    files = intake.datatypes.HDF5("{CATALOG_DIR}/{env(SST)}/*.nc")
    reader = intake.readers.XArrayDatasetReader
    catalog["sea"] = reader(files, metadata=feed.metadata, preprocess="{func(stranger:f)}")
    described = catalog.to_dict()
    described["user_parameters"] = {"p": {"cls": "stranger:Parameter", "default": 1}}
    feed.catalog.write_text(yaml.safe_dump(described))
    assert feed.run().new == [day(1)]
