"""docs/api.md lists every name of the generated reference, and no other."""

import re
import subprocess
import sys

import pytest
import reference
from manual import ROOT


def rows(heading):
    """For each row under a heading, the pieces of code in each cell, without any brackets."""
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = re.findall(r"^\| (.*`.*) \|$", section, re.MULTILINE)
    return [[re.findall(r"`(.+?)(?:\(\))?`", cell) for cell in row.split(" | ")] for row in lines]


def test_methods_are_listed_with_their_modules():
    listed = [
        f"oceanfront_xr.{module}.{name}" for _, names, [module] in rows("Methods") for name in names
    ]
    assert sorted(listed) == sorted(reference.methods().values())


def test_functions_and_classes_are_listed():
    listed = [
        ".".join(["oceanfront_xr", *module, name])
        for module, names in rows("Functions and classes")
        for name in names
    ]
    real = [f"{part}.{name}" for part, names in reference.other_names().items() for name in names]
    assert sorted(listed) == sorted(real)


def test_commands_are_listed():
    listed = [name for _, names in rows("Commands") for name in names]
    assert sorted(listed) == [f"oceanfront {name}" for name in reference.commands()]


@pytest.mark.slow
def test_the_plain_import_reaches_modules_and_a_star_import_leaves_out_torch():
    code = "from oceanfront_xr import *; import sys; assert 'torch' not in sys.modules\n"
    code += "import oceanfront_xr\noceanfront_xr.tables.read_series\n"
    subprocess.run([sys.executable, "-c", code + "oceanfront_xr.objects.read_objects"], check=True)
