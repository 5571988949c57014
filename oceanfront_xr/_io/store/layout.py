"""Where a store keeps its files, and how to find one whatever a commit is doing to it.

A commit stages its files in ``journal/<generation>/``, replaces the manifest, and then moves them
to their places. Replacing the manifest is the commit: before it the staged files are ignored, and
after it readers find them in either place. Readers know each file by its checksum, so they never
take a part of one commit with a part of another.
"""

import zlib
from pathlib import Path

from oceanfront_xr.errors import InputError

BOOKKEEPING = "bookkeeping"
MANIFEST = f"{BOOKKEEPING}/manifest.json"
JOURNAL = f"{BOOKKEEPING}/journal"
RETIRED = f"{BOOKKEEPING}/retired"
TEMPLATE = f"{BOOKKEEPING}/template.json"
# The margin's grid cannot be derived from anything else in the store.
SPARE_TEMPLATE = f"{BOOKKEEPING}/template.spare.json"
CHECKPOINT = f"{BOOKKEEPING}/checkpoint.safetensors"
RUNS = f"{BOOKKEEPING}/runs.json"
# The field as the method saw it, where that is not the stored field itself.
INPUT = f"{BOOKKEEPING}/input"
SOURCE_INDEX = f"{BOOKKEEPING}/sources.json"
# For each cell, the number of days on which a regional network gave an answer.
ANSWERED_DAYS = f"{BOOKKEEPING}/judged_days"
# The cells that it answers for, also those that were never clear. Stores of 0.2.0 lack this.
REGION = f"{BOOKKEEPING}/trained_region"


class Unreadable(InputError):
    """A file is not the one that was committed: it was replaced since, or damaged."""


def is_store(root: Path) -> bool:
    """Whether this is a folder that ``oceanfront run`` writes."""
    return (root / JOURNAL).is_dir() or (root / MANIFEST).is_file()


def is_unused(root: Path) -> bool:
    """Whether this is a folder that holds nothing, or only what a first run began with."""
    return root.is_dir() and set(files_in(root)) <= {root / BOOKKEEPING}


def files_in(folder: Path) -> list[Path]:
    """What a folder holds, without the files that macOS and Windows leave in any folder."""
    return [
        path
        for path in folder.iterdir()
        if not path.name.startswith((".DS_Store", "._", "Thumbs.db", "desktop.ini"))
    ]


def checksums_of(name: str) -> str:
    """The table that holds the checksum of each day's map of a variable."""
    return f"{BOOKKEEPING}/checksum_{name.rpartition('/')[2]}"


def read_file(root: Path, generation: int, key: str, checksum: int) -> bytes:
    """A file as it was in a generation, from wherever it is on its way."""
    return find_file(root, generation, key, checksum)[1]


def find_file(root: Path, generation: int, key: str, checksum: int) -> tuple[Path, bytes]:
    place = root / key
    staged, retired = staged_path(root, generation, key), retired_path(root, key, checksum)
    # Its place is tried twice, because the file may move there between the first two looks.
    for path in place, staged, place, retired:
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            continue
        if zlib.crc32(content) == checksum:
            return path, content
    raise Unreadable(
        f"{place} is not as it was when the store was opened. Open the store again. If that does "
        "not help, the file is damaged: mend it with `oceanfront run --recheck`."
    )


def staged_path(root: Path, generation: int, key: str) -> Path:
    return root.joinpath(JOURNAL, str(generation), _flat(key))


def retired_path(root: Path, key: str, checksum: int) -> Path:
    return root.joinpath(RETIRED, f"{_flat(key)}.{checksum:08x}")


def _flat(key: str) -> str:
    return key.replace("/", "%2F")
