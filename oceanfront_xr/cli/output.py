"""What commands show while they work."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import typer


def progress() -> AbstractContextManager[Any]:
    """A bar for dask computations that take a while, on a terminal."""
    from dask.diagnostics import ProgressBar

    return ProgressBar(minimum=2, out=sys.stderr) if sys.stderr.isatty() else nullcontext()


@contextmanager
def day_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage of a run, on a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console, quiet = Console(stderr=True), not sys.stderr.isatty()
    stages: dict[str, TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)

    bars = Progress(*columns, console=console, transient=True, disable=quiet)
    with nullcontext() if quiet else bars:
        yield show


def tolerate_any_console() -> None:
    """Print "?" for what the console's code page lacks, such as the ² of km²."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def show_warning(message: Any, *details: Any, **more: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)
