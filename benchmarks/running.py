"""A catalog of files, and the command that runs it."""

import os
import subprocess

import yaml
from timing import OCEANFRONT


def catalog(folder, files, **metadata):
    entry = {"driver": "netcdf", "args": {"urlpath": str(files)}, "metadata": metadata}
    path = folder / "catalog.yaml"
    path.write_text(yaml.safe_dump({"sources": {"sea": entry}}))
    return path


def command(entry, store, *options):
    """Run the command, and return what it used of the machine."""
    arguments = [OCEANFRONT, "run", entry, "sea", "--store", store, *options]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, code, usage = os.wait4(process.pid, 0)
    assert code == 0
    return usage


def peak_megabytes(usage):
    return usage.ru_maxrss / 1024
