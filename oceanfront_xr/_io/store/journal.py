"""Change many files of a folder as one step, whenever the writer dies.

A commit stages its files in ``journal/<generation>/``, replaces the manifest, and then moves them
to their places. Replacing the manifest is the commit: before it the staged files are ignored, and
after it readers find them in either place. Readers know each file by its checksum, so they never
take a part of one commit with a part of another.
"""

import json
import os
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from oceanfront_xr._io.atomic import BOOKKEEPING, MANIFEST, check_outside_stores, is_store
from oceanfront_xr.errors import InputError

FORMAT_VERSION = 1
_KEEP_RETIRED_SECONDS = 86400
# The file system joins the flushes that wait at the same time into one.
_FLUSHING_THREADS = 16


class Unreadable(InputError):
    """A file is not the one that was committed: it was replaced since, or damaged."""


def empty_manifest() -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "generation": 0, "files": {}}


def read_manifest(root: Path) -> dict[str, Any]:
    """The last commit's manifest; that of generation 0 if the first has yet to come."""
    try:
        manifest = json.loads((root / MANIFEST).read_bytes())
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        if (root / "zarr.json").exists() and is_store(root):
            # The first commit may have come between the two looks.
            if (root / MANIFEST).exists():
                return read_manifest(root)
            raise InputError(f"{root / MANIFEST} is gone. Restore it from a backup.") from None
        if is_store(root) or (root.is_dir() and set(root.iterdir()) <= {root / BOOKKEEPING}):
            return empty_manifest()
        found = "is not an oceanfront store" if root.exists() else "does not exist"
        raise InputError(f"{root} {found}. Give the --store folder of `oceanfront run`.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{root / MANIFEST} is damaged. Restore it from a backup.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{root} has format {version}, and this oceanfront_xr reads up to {FORMAT_VERSION}. "
            "Upgrade the package."
        )
    return manifest


def read_file(root: Path, generation: int, key: str, checksum: int) -> bytes:
    """A file as it was in a generation, from wherever it is on its way."""
    place = root / key
    for path in place, _staged(root, generation, key), place, _retired(root, key, checksum):
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            continue
        if zlib.crc32(content) == checksum:
            return content
    raise Unreadable(
        f"{place} is not as it was when the store was opened. Open the store again. If that does "
        "not help, the file is damaged: `oceanfront run --recheck` mends maps and tracks, and any "
        "other file must come from a backup."
    )


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Be the one writer. The operating system frees the lock of a process that dies."""
    check_outside_stores(root)
    if root.exists() and not is_store(root):
        others = set(root.iterdir()) - {root / BOOKKEEPING} if root.is_dir() else {root}
        if others:
            raise InputError(f"{root} holds other data. Give a new or empty folder as the store.")
    (root / BOOKKEEPING / "journal").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(root / BOOKKEEPING / "lock")
    try:
        # Long enough for the system to clear up after a writer that was just killed.
        lock.acquire(timeout=1)
    except filelock.Timeout:
        raise InputError(f"Another run is writing to {root}. Wait for it to finish.") from None
    try:
        yield
    finally:
        lock.release()


def recover(root: Path) -> None:
    """Finish the last commit, and drop what one that never came about left behind."""
    manifest = read_manifest(root)
    for folder in (root / BOOKKEEPING / "journal").iterdir():
        if folder.name == str(manifest["generation"]):
            _install(root, manifest)
        else:
            shutil.rmtree(folder)
    for path in (root / BOOKKEEPING / "retired").glob("*"):
        if path.stat().st_mtime < time.time() - _KEEP_RETIRED_SECONDS:
            path.unlink()


def commit(
    root: Path,
    manifest: dict[str, Any],
    files: Mapping[str, bytes],
    retire: Mapping[str, int],
    remove: Iterable[str],
) -> dict[str, Any]:
    """Write files and the next manifest, which is returned.

    ``retire`` has the checksums of replaced files that open readers may still ask for.
    """
    generation = manifest["generation"] + 1
    manifest = manifest | {"generation": generation, "retire": retire, "remove": sorted(remove)}
    folder = _staged(root, generation, "")
    draft = folder / "manifest"
    contents = {folder / _flat(key): content for key, content in files.items()}
    contents[draft] = json.dumps(manifest).encode()
    try:
        folder.mkdir()
        for path, content in contents.items():
            path.write_bytes(content)
        _flush([*contents, folder, folder.parent])
    except OSError as error:
        # A full disk gets its room back.
        shutil.rmtree(folder, ignore_errors=True)
        raise OSError(
            error.errno,
            f"{error.strerror} while writing to {root}. The days stored so far are safe; run "
            "again when that is mended",
        ) from error
    draft.replace(root / MANIFEST)
    _flush([root / BOOKKEEPING])
    _install(root, manifest)
    return manifest


def _install(root: Path, manifest: dict[str, Any]) -> None:
    folder = _staged(root, manifest["generation"], "")
    staged = {path.name.replace("%2F", "/"): path for path in os.scandir(folder)}
    parents = {root / parent for parent in {key.rpartition("/")[0] for key in staged}}
    for parent in [*parents, root / BOOKKEEPING / "retired"]:
        parent.mkdir(parents=True, exist_ok=True)
    # For plain zarr readers: the data, then the flag that vouches for them, then the shapes.
    for key in sorted(staged, key=lambda key: (key.endswith(".json"), key.startswith("complete"))):
        if key in manifest["retire"] and (root / key).exists():
            os.utime(root / key)
            (root / key).replace(_retired(root, key, manifest["retire"][key]))
        os.replace(staged[key], f"{root}/{key}")  # noqa: PTH105
    for path in (root / key for key in manifest["remove"]):
        path.unlink(missing_ok=True)
        if path.parent.is_dir() and not any(path.parent.iterdir()):
            path.parent.rmdir()
    _flush(parents)
    folder.rmdir()


def _flush(paths: Iterable[Path]) -> None:
    """See that files and folders are on the disk, in case the power fails."""

    def flush(path: Path) -> None:
        if os.name == "nt" and path.is_dir():
            return
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def flush_all(some: list[Path]) -> None:
        for path in some:
            flush(path)

    listed = list(paths)
    count = min(_FLUSHING_THREADS, len(listed) // 4 + 1)
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(flush_all, [listed[first::count] for first in range(count)]))


def _staged(root: Path, generation: int, key: str) -> Path:
    return root.joinpath(BOOKKEEPING, "journal", str(generation), _flat(key))


def _retired(root: Path, key: str, checksum: int) -> Path:
    return root.joinpath(BOOKKEEPING, "retired", f"{_flat(key)}.{checksum:08x}")


def _flat(key: str) -> str:
    return key.replace("/", "%2F")
