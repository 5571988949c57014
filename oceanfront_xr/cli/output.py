"""What commands show while they work."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import typer


def progress() -> AbstractContextManager[Any]:
    """A bar for dask computations that take a while, on a terminal."""
    from dask.diagnostics import ProgressBar

    return ProgressBar(minimum=2, out=sys.stderr) if sys.stderr.isatty() else nullcontext()


def show_warning(message: Any, *details: Any, **more: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)
