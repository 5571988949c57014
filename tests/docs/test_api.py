"""docs/api.md lists every public name as it really is."""

import inspect
import os
import re
import subprocess
import sys
from importlib import import_module

import pytest
import typer
import xarray as xr
from manual import ROOT

import oceanfront_xr
from oceanfront_xr.cli import app

PACKAGES = ["simulation", "dashboard", "detectors", "objects", "operations", "plotting", "training"]
ELSEWHERE = ["tables.read_series"]


class Plain(str):
    __repr__ = str.__str__


def call(name, thing):
    """A class by its name, and a function with its parameters but not their types."""
    if inspect.isclass(thing):
        return name
    parameters = []
    for each in inspect.signature(thing).parameters.values():
        default = each.default
        if isinstance(default, os.PathLike):
            default = os.fspath(default)
        elif inspect.isroutine(default):
            default = Plain(default.__name__)
        parameters.append(each.replace(annotation=each.empty, default=default))
    return f"{name}{inspect.Signature(parameters)}".replace("'", '"')


def methods():
    front = xr.Dataset().front
    return {name: getattr(front, name) for name in dir(front) if not name.startswith("_")}


def public_names():
    names = [*oceanfront_xr.__all__, *ELSEWHERE]
    for package in PACKAGES:
        names += [f"{package}.{name}" for name in getattr(oceanfront_xr, package).__all__]
    return names


def method_rows():
    return {call(name, method) for name, method in methods().items()}


def name_rows():
    """Each name once, and none that is also a method."""
    seen, rows = [method.__func__ for method in methods().values()], set()
    for name in public_names():
        thing = eval(f"oceanfront_xr.{name}")
        if thing not in seen:
            seen.append(thing)
            rows.add(call(name, thing))
    return rows


def command_rows():
    """Each command with what it needs, and its other options."""
    rows = {}
    for name, command in typer.main.get_command(app).commands.items():
        needed, others = [name], []
        for each in command.params:
            if each.param_type_name == "argument":
                needed.append(each.name.upper() + "..." * (each.nargs == -1))
            elif each.required:
                needed.append(f"{each.opts[-1]} {each.name.upper()}")
            else:
                others += [each.opts[-1], *each.secondary_opts]
        rows[" ".join(needed)] = " ".join(others)
    return rows


def table(heading):
    """The rows under a heading, each as the code in its first and its last cell."""
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(.*?)` \|.*?(?:\| `([^`]*)` \|)?$", section, re.MULTILINE)
    assert len(dict(rows)) == len(rows)
    return dict(rows)


def test_methods_are_listed_with_their_signatures_and_modules():
    rows = table("Methods")
    assert set(rows) == method_rows()
    for signature, module in rows.items():
        name = signature.partition("(")[0]
        assert getattr(import_module(f"oceanfront_xr.{module}"), name) is methods()[name].__func__


def test_functions_and_classes_are_listed():
    assert set(table("Functions and classes")) == name_rows()


def test_commands_are_listed_with_their_options():
    assert table("Commands") == command_rows()


@pytest.mark.slow
def test_the_plain_import_reaches_modules_and_a_star_import_leaves_out_torch():
    code = "from oceanfront_xr import *; import sys; assert 'torch' not in sys.modules\n"
    code += "import oceanfront_xr\n" + "".join(f"oceanfront_xr.{name}\n" for name in ELSEWHERE)
    subprocess.run([sys.executable, "-c", code + "oceanfront_xr.objects.read_objects"], check=True)
