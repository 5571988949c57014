"""Tables of measurements as Markdown, and their places in a page of the manual."""

import re

from timing import FAILED


def number(value, factor=1):
    """One cell, with two or three digits that count."""
    if value is None or value == FAILED:
        return value or ""
    value *= factor
    return f"{value:,.{0 if value >= 20 else 1 if value >= 1 else 2}f}"


def ratio(theirs, ours):
    """How many times as fast ours is."""
    if FAILED in (theirs, ours):
        return FAILED
    return number(theirs and theirs / ours)


def markdown(name, header, rows):
    """A table whose first column names the rows, under a comment that names the table."""
    rule = "|---" + "|--:" * (len(header) - 1) + "|"
    first, *others = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([f"<!-- speed.py: {name} -->", "", first, rule, *others, ""])


def pasted(table, page):
    """The page's text, with this table in place of the one under the same comment."""
    comment = re.escape(table.partition("\n")[0])
    return re.sub(rf"{comment}\n\n(\|.*\n)*", lambda _: table, page)
