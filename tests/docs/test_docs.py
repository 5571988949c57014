import re

from manual import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("oceanfront_xr/**/*.md")]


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


def test_the_first_page_lists_every_recipe():
    """The site's build finds any page that is not listed, but a gallery lists itself."""
    contents = (ROOT / "docs" / "index.md").read_text("utf-8")
    scripts = [path.name for path in ROOT.glob("docs/recipes/*.py")]
    assert sorted(re.findall(r"\(recipes/(.*?)\)", contents)) == sorted(scripts)


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    assert set(listed) == {path.name for path in ROOT.glob("docs/*.md")}
