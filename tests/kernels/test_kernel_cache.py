import ast
import os
import subprocess
import sys
from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
from numba.extending import is_jitted

from oceanfront_xr._kernels import compiling as kernel_cache

PACKAGE = Path(kernel_cache.__file__).parent
CALLER = """
import numba
from callee import value

@numba.njit(cache=True)
def kernel():
    return value()
"""
CALLEE = "import numba\nvalue = numba.njit(lambda: {})\n"
PROGRAM = """
import pathlib, sys
sys.path[:0] = sys.argv[1:]
import kernel_cache
kernel_cache._PACKAGE = pathlib.Path(sys.argv[1])
kernel_cache.COMPILED_INTO = {".": ["callee.py"]}
kernel_cache.prepare()
from caller import kernel
print(kernel(), "cached" if kernel.stats.cache_hits else "compiled")
"""


@pytest.mark.parametrize("place", ["package", "home", "chosen", "nowhere"])
def test_a_change_to_a_called_kernel_is_noticed_wherever_the_cache_is(place, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)
    (package / "kernel_cache.py").write_text(Path(kernel_cache.__file__).read_text())
    # A file where a folder should be stops root too.
    if place in ("home", "nowhere"):
        (package / "__pycache__").touch()
    if place == "nowhere":
        (tmp_path / "home").touch()
    settings = {**os.environ, "HOME": str(tmp_path / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    settings.pop("XDG_CACHE_HOME", None)
    settings["NUMBA_CACHE_DIR"] = str(tmp_path / "chosen") if place == "chosen" else ""

    def run(value):
        (package / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-c", PROGRAM, package]
        done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
        assert ("Set NUMBA_CACHE_DIR" in done.stderr) == (place == "nowhere")
        return done.stdout.strip()

    assert run(1) == "1 compiled"
    if place == "package":
        assert run(1) == "1 cached"
    if place != "nowhere":
        assert run(2) == "2 compiled"


def test_every_file_that_is_compiled_into_another_is_listed():
    needed = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        if "numba." not in path.read_text("utf-8"):
            continue
        file = path.relative_to(PACKAGE)
        module = import_module(".".join(["oceanfront_xr", *file.with_suffix("").parts]))
        for kernel in filter(is_jitted, vars(module).values()):
            if kernel.__module__ == module.__name__:
                needed[file.parent.as_posix()] |= used_files(kernel) - {file.as_posix()}
    listed = kernel_cache.COMPILED_INTO
    assert any(needed.values())
    for folder, files in needed.items():
        assert not files - set(listed.get(folder, [])), f"Add them to COMPILED_INTO[{folder!r}]."


def used_files(kernel):
    """The files of a kernel and of all that it uses, by a name or through a module."""
    code, scope = kernel.py_func.__code__, kernel.py_func.__globals__
    named = [scope.get(name) for name in code.co_names]
    modules = [each for each in named if type(each) is type(os)]
    named += [vars(module).get(name) for module in modules for name in code.co_names]
    files = {Path(code.co_filename).relative_to(PACKAGE).as_posix()}
    files |= {file for name, file in imported(code.co_filename).items() if name in code.co_names}
    return files.union(*(used_files(each) for each in named if is_jitted(each) and each != kernel))


@cache
def imported(path):
    """The file that each imported name comes from. The Earth's size, in grid/, will not change."""
    found = {}
    for node in ast.parse(Path(path).read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            file = node.module.removeprefix("oceanfront_xr.").replace(".", "/") + ".py"
            if (PACKAGE / file).exists():
                found |= {each.asname or each.name: file for each in node.names}
    return {name: file for name, file in found.items() if name != "EARTH_RADIUS_KM"}
