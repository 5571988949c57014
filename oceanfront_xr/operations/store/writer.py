"""The one writer's view of a store: change it in memory, then commit all of it at once."""

import json
import time
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.metadata import package_version
from oceanfront_xr._core.time import date_of
from oceanfront_xr._io.store import journal
from oceanfront_xr._io.store.arrays import DAYS_PER_TABLE_CHUNK, TEXT, Array, metadata_files
from oceanfront_xr._io.store.journal import BOOKKEEPING
from oceanfront_xr._io.store.snapshot import Snapshot, checksums_of
from oceanfront_xr.operations.runs.work import Product, Source

SIGNATURE, DIGEST, CONTEXT = (
    f"{BOOKKEEPING}/{name}" for name in ("signature", "digest", "context")
)
_SECONDS = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
_RECORDS: dict[str, tuple[str, dict[str, str]]] = {
    "complete": ("bool", {"long_name": "the day is stored"}),
    "provenance/source": (TEXT, {"long_name": "file or address"}),
    "provenance/source_time": ("int64", {"long_name": "the source's time stamp", **_SECONDS}),
    "provenance/preliminary": ("bool", {"long_name": "the provider may replace the day"}),
    "provenance/revision": ("int32", {"long_name": "times that the field changed"}),
    "provenance/processed": ("int64", {"long_name": "time of detection", **_SECONDS}),
    "provenance/software": (TEXT, {"long_name": "version of oceanfront_xr"}),
    SIGNATURE: (TEXT, {}),
    DIGEST: ("uint32", {}),
    CONTEXT: ("uint32", {}),
}


class Writer(Snapshot):
    """Use it only while holding the store's lock, and no further after an error."""

    def __init__(self, root: Path) -> None:
        if root.exists():
            super().__init__(root)
        else:
            self.root, self.manifest = root, journal.empty_manifest()
            self._load()
        self._saved = json.dumps(self.manifest)
        self._maps: dict[str, bytes] = {}
        self._documents: dict[str, bytes | None] = {}
        self._retire: dict[str, int] = {}
        # By day, the maps that a recheck could not read and that are yet to be made anew.
        self.damaged: dict[int, list[str]] = dict(self.manifest.get("damaged", []))

    def create(self, origin: int, arrays: dict[str, Array]) -> None:
        """Lay out a new store for these daily variables."""
        self.origin = self.manifest["origin"] = origin
        units = {"units": f"days since {date_of(origin)}", "calendar": "proleptic_gregorian"}
        axis = Array((), (), "int32", DAYS_PER_TABLE_CHUNK, {"standard_name": "time", **units})
        self.arrays |= {"time": axis, "provenance/time": axis}
        for name, (dtype, attrs) in _RECORDS.items():
            self.define(name, Array((), (), dtype, DAYS_PER_TABLE_CHUNK, attrs))
        for name, array in arrays.items():
            self.define(name, array)
            if array.days == 1:
                self.define(checksums_of(name), Array((), (), "uint32", DAYS_PER_TABLE_CHUNK))

    def define(self, name: str, array: Array) -> None:
        self.arrays[name] = array
        if array.days > 1:
            self.tables[name] = array.blank(len(self.days))

    def set(self, name: str, variable: xr.Variable) -> None:
        """Add or replace a table, which has time first, or an array without time."""
        is_table = "time" in variable.dims
        self.arrays[name] = Array.like(variable, DAYS_PER_TABLE_CHUNK if is_table else 0)
        (self.tables if is_table else self.fixed)[name] = variable.values

    def drop(self, name: str) -> None:
        for held in self.arrays, self.tables, self.fixed:
            held.pop(name, None)

    def write(self, key: str, content: bytes | None) -> None:
        """Write a file of the bookkeeping or, given None, remove it."""
        self._documents[key] = content

    @property
    def uncommitted_bytes(self) -> int:
        return sum(map(len, self._maps.values()))

    def rows(self, days: Any) -> np.ndarray:
        return np.searchsorted(self.days, days)

    def content(self, name: str, row: int) -> bytes:
        """A day's compressed map, committed or not."""
        key = self.arrays[name].key(name, self.days[row] - self.origin)
        checksum = int(self.tables[checksums_of(name)][row])
        return self._maps.get(key) or journal.read_file(
            self.root, self.manifest["generation"], key, checksum
        )

    def scene(self, name: str, row: int, out: np.ndarray | None = None) -> np.ndarray:
        """A day's map. One that is known to be damaged is blank, or it would stop every run."""
        array = self.arrays[name]
        if not self.is_damaged(int(self.days[row]), name):
            return array.decode(self.content(name, row), out)[0]
        out = array.blank(1) if out is None else out
        out[:] = array.fill
        return out[0]

    def is_damaged(self, day: int, *names: str) -> bool:
        return any(name in names for name in self.damaged.get(day, ()))

    def only_mends(self, day: int, product: Product) -> bool:
        """Whether these are the very maps that a damaged day had."""
        return day in self.damaged and all(
            zlib.crc32(content) == self.tables[checksums_of(name)][self.rows(day)]
            for name, content in product.maps.items()
        )

    def put(self, products: dict[int, Product]) -> None:
        """Add days, or replace them."""
        new = np.setdiff1d(np.fromiter(products, np.int64), self.days, assume_unique=True)
        new.sort()
        at, tables = self.rows(new), self.tables
        self.days = np.insert(self.days, at, new)
        for name, table in tables.items():
            tables[name] = np.insert(table, at, self.arrays[name].blank(len(new)), axis=0)
        rows = self.rows(list(products))
        for row, (day, product) in zip(rows.tolist(), products.items(), strict=True):
            is_stored = tables["complete"][row]
            tables["provenance/revision"][row] += (
                is_stored and tables[DIGEST][row] != product.digest
            )
            tables[DIGEST][row], tables[CONTEXT][row] = product.digest, product.context
            for name, value in product.values.items():
                tables[name][row] = value
            for name, content in product.maps.items():
                key = self.arrays[name].key(name, day - self.origin)
                checksums, checksum = tables[checksums_of(name)], zlib.crc32(content)
                is_readable = is_stored and not self.is_damaged(day, name)
                if is_readable and checksum == checksums[row]:
                    continue
                if is_readable:
                    self._retire.setdefault(key, int(checksums[row]))
                self._maps[key], checksums[row] = content, checksum
            self.damaged.pop(day, None)
        tables["complete"][rows] = True
        tables["provenance/processed"][rows] = int(time.time())
        tables["provenance/software"][rows] = package_version()

    def note(self, sources: dict[int, Source]) -> None:
        """Record where stored days were read."""
        for row, source in zip(self.rows(list(sources)).tolist(), sources.values(), strict=True):
            self.tables["provenance/source"][row] = source.name
            self.tables["provenance/preliminary"][row] = source.preliminary
            self.tables[SIGNATURE][row] = source.signature
            if source.stamp is not None:
                self.tables["provenance/source_time"][row] = source.stamp

    def commit(self, arrays: bool = True) -> None:
        """Make every change visible at once. Without a change, nothing is written.

        ``arrays=False`` saves time where only the manifest and the bookkeeping's files changed.
        """
        before = self.manifest["files"]
        files = {key: each for key, each in self._documents.items() if each is not None}
        files |= self._zarr_files() if arrays and self.arrays else {}
        kept = {
            key: checksum
            for key, checksum in before.items()
            if not ((arrays and _is_zarr(key)) or key in self._documents)
        }
        listed = kept | {key: zlib.crc32(content) for key, content in files.items()}
        changed = {key: each for key, each in files.items() if listed[key] != before.get(key)}
        manifest = self.manifest | {
            "files": dict(sorted(listed.items())),
            "arrays": {name: asdict(array) for name, array in self.arrays.items()},
        }
        manifest.pop("damaged", None)
        if self.damaged:
            manifest["damaged"] = sorted(self.damaged.items())
        if self._maps or json.dumps(manifest) != self._saved:
            manifest["committed"] = time.time()
            remove = before.keys() - listed.keys()
            self.manifest = journal.commit(
                self.root, manifest, self._maps | changed, self._retire, remove
            )
            self._saved = json.dumps(self.manifest)
        self._maps, self._documents, self._retire = {}, {}, {}

    def _zarr_files(self) -> dict[str, bytes]:
        """Every file of the zarr store but the maps."""
        steps = self.days - self.origin
        length = int(steps.max(initial=-1)) + 1
        files = dict(metadata_files(self.arrays, length, self.manifest["attrs"]))
        for name, values in self.fixed.items():
            files[self.arrays[name].key(name)] = self.arrays[name].encode(values)
        for chunk, first in enumerate(range(0, length, DAYS_PER_TABLE_CHUNK)):
            own = np.arange(first, first + DAYS_PER_TABLE_CHUNK)
            for name in "time", "provenance/time":
                files[self.arrays[name].key(name, chunk)] = self.arrays[name].encode(own)
            rows = slice(*np.searchsorted(steps, [first, first + DAYS_PER_TABLE_CHUNK]))
            for name, table in self.tables.items() if steps[rows].size else ():
                values = self.arrays[name].blank(DAYS_PER_TABLE_CHUNK)
                values[steps[rows] - first] = table[rows]
                files[self.arrays[name].key(name, chunk)] = self.arrays[name].encode(values)
        return files


def _is_zarr(key: str) -> bool:
    name = key.rpartition("/")[2]
    return name in ("zarr.json", "c") or name.startswith("c.")
