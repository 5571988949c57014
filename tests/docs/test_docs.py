import re

import pytest
from manual import ROOT, run_python

from oceanfront_xr.simulation import simulate_coastal_sea

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("oceanfront_xr/**/*.md")]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/analysis.md", "docs/api.md", "docs/inputs.md"])
def test_the_examples_run_and_find_fronts(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page == "README.md":
        sst = simulate_coastal_sea(days=12 * 365, every=30)
        sst.assign_coords(lon=sst.lon + 118).to_netcdf("sst.nc")
    assert run_python(page)["fronts"].front_mask.any()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)]+)", page.read_text("utf-8")):
            name, _, anchor = target.partition("#")
            file = page.parent / name if name else page
            assert file.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors(file), f"{page.name} links to {target}"
