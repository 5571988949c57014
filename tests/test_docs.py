import re
from pathlib import Path

import pytest

from oceanfront_xr.simulation import simulate_coastal_sea

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/analysis.md", "docs/inputs.md", "docs/training.md"]
)
def test_the_examples_run_and_find_fronts(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page == "README.md":
        sst = simulate_coastal_sea(days=12 * 365, every=30)
        sst.assign_coords(lon=sst.lon + 118).to_netcdf("sst.nc")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["fronts"].front_mask.any()


def test_links_lead_to_files():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("oceanfront_xr/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
