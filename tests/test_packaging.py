"""The package declares what it imports, and is a good guest in the process that imports it."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from manual import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LOADED_BY_NAME = {"intake-xarray", "rioxarray", "zarr"}
PROVIDERS_CLIENTS = {"copernicusmarine", "earthaccess"}
MALLOPT_CALLS = """
import sys, oceanfront_xr
from oceanfront_xr._core.runtime import reuse_freed_memory
from oceanfront_xr.simulation import simulate_coastal_sea

sst = simulate_coastal_sea(days=2)
sst.front.detect().front.intensity()
sst.chunk().front.detect().compute()
print(reuse_freed_memory.cache_info().misses)
"""


def imported_libraries():
    for path in (ROOT / "oceanfront_xr").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]
            elif isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)


@pytest.mark.slow
def test_the_dependencies_are_the_libraries_that_are_used():
    distributions = packages_distributions()
    libraries = set(imported_libraries()) - sys.stdlib_module_names - {"oceanfront_xr"}
    libraries -= PROVIDERS_CLIENTS
    used = {canonicalize_name(distributions[name][0]) for name in libraries}
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
    assert declared | {"distributed"} == used | LOADED_BY_NAME  # distributed is an extra of dask


def test_the_citation_has_the_version():
    assert f"\nversion: {PROJECT['version']}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.slow
def test_a_users_process_keeps_its_own_allocator_settings():
    assert subprocess.check_output([sys.executable, "-c", MALLOPT_CALLS], text=True).strip() == "0"
