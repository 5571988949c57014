"""Take turns at a host. ERDDAP's keepers ban an address that sends several requests at once."""

import hashlib
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

_THREAD_LOCKS: dict[str, threading.Lock] = {}


def is_erddap(address: str) -> bool:
    return bool(re.search("/(erddap|griddap)/", address.partition("?")[0]))


@contextmanager
def turn_at(host: str) -> Iterator[None]:
    """Wait for this process's threads, this user's other jobs, and the rest of a dask cluster."""
    with _THREAD_LOCKS.setdefault(host, threading.Lock()), _cluster_lock(host), _file_lock(host):
        yield


def _file_lock(host: str) -> AbstractContextManager[Any]:
    # Users may share the temporary folder, and cannot open each other's files.
    name = hashlib.sha256(f"{Path.home()} {host}".encode()).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f"oceanfront-{name}.lock"))


def _cluster_lock(host: str) -> AbstractContextManager[Any]:
    if "distributed" not in sys.modules:
        return nullcontext()
    from distributed import Lock, get_worker

    try:
        get_worker()
    except ValueError:
        return nullcontext()
    return Lock(f"oceanfront-{host}")
