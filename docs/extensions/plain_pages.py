"""Makes a site of pages that are plain Markdown, written to be read in the repository."""

import re
from pathlib import Path

from pygments.lexers.shell import BashLexer
from sphinx.application import Sphinx

_LINK = re.compile(r"\[([^\]\n]+)\]\((?!https?:|#)([^)#\s]+)\)")
_LISTED_PAGE = re.compile(r"^- \[(.+?)\]\((.+?)\)", re.MULTILINE)


def point_links_at_the_site(app: Sphinx, docname: str, source: list[str]) -> None:
    """A link to a recipe's script leads to its page. Other folders are not on the site."""
    page = Path(app.env.doc2path(docname))
    recipes = app.confdir / "recipes"

    def moved(link: re.Match) -> str:
        text, target = link[1], (page.parent / link[2]).resolve()
        if recipes in (target, target.parent):
            name = "index" if target == recipes else target.stem
            return f"[{text}](/docs/generated/recipes/{name}.rst)"
        return text if target.is_dir() else link[0]

    if page.suffix == ".md":
        source[0] = _LINK.sub(moved, source[0])


def add_sidebar(app: Sphinx, docname: str, source: list[str]) -> None:
    """Each list of pages under a heading of the first page becomes a part of the sidebar."""
    if docname != app.config.root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        entries = "".join(f"{title} <{page}>\n" for title, page in _LISTED_PAGE.findall(section))
        if entries:
            caption = section.partition("\n")[0]
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def setup(app: Sphinx) -> None:
    app.add_lexer("crontab", BashLexer)
    app.connect("source-read", point_links_at_the_site)
    app.connect("source-read", add_sidebar)
