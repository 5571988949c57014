"""A store's method. It stays as it is through upgrades, until the store is reprocessed."""

import json
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oceanfront_xr._io.store.layout import CHECKPOINT, Unreadable
from oceanfront_xr._io.store.manifest import EntryMethod
from oceanfront_xr._io.store.snapshot import Snapshot
from oceanfront_xr.detectors.learned import BUNDLED, bundled_with_hash, weights_path
from oceanfront_xr.operations.sources.drivers import Entry

WEIGHTS = "weights_sha256"
# These change how a result is computed, and not what it is.
INCIDENTAL_OPTIONS = {"precision", "device"}


@dataclass(frozen=True)
class Method:
    """What ``detect`` is called with. It travels to the workers, so they need no checkpoint."""

    name: str
    options: dict[str, Any]
    checkpoint: bytes | None = field(default=None, repr=False)

    @classmethod
    def named(cls, name: str, options: dict[str, Any], folder: Path) -> "Method":
        """A method of this release, or a checkpoint whose path counts from a folder."""
        path = _checkpoint_path(name, folder)
        if not path.is_file():
            return cls(name, options)
        from oceanfront_xr.networks.checkpoint import Checkpoint
        from oceanfront_xr.networks.inference import shared_model

        checkpoint = Checkpoint.read(path)
        # Here a file that is no checkpoint is refused under its own path.
        shared_model(checkpoint, "cpu")
        return cls(Path(name).name, options, checkpoint.content)

    @contextmanager
    def for_detect(self) -> Iterator[str]:
        """The argument ``method``. A checkpoint keeps its name, which results record."""
        if self.checkpoint is None:
            yield self.name
            return
        with tempfile.TemporaryDirectory(prefix="oceanfront-") as folder:
            path = Path(folder, Path(self.name).name)
            path.write_bytes(self.checkpoint)
            yield str(path)


def method_of_store(store: Snapshot, options: dict[str, Any]) -> Method | None:
    """The method that made a store, unless its weights are nowhere to be found."""
    name, weights = store.manifest.recipe["method"], store.manifest.recipe.get(WEIGHTS)
    if name == "cayula-cornillon" and "max_follow" not in store.manifest.recipe:
        # Its days have the windows' own lines, and new ones must be alike.
        options = {"max_follow": 0} | options
    if weights is None:
        return Method(name, options)
    if copy := stored_checkpoint(store):
        return Method(name, options, copy)
    # 0.2.0 kept no copy, but its weights stay bundled.
    bundled = bundled_with_hash(weights)
    return Method(name, options, BUNDLED[bundled].read_bytes()) if bundled else None


def stored_checkpoint(store: Snapshot) -> bytes | None:
    with suppress(Unreadable):
        if CHECKPOINT in store.manifest.files:
            return store.read(CHECKPOINT)
    return None


def method_for_entry(entry: Entry, store: Snapshot) -> Method:
    """The store's own method, as long as the entry asks for what it did before."""
    manifest, settings = store.manifest, entry.settings
    before, now, options = manifest.entry_method, asked_by(entry), settings.options
    made_with = manifest.recipe["method"]
    if before and (before.method, before.options) == (now.method, now.options):
        incidental = {name: options[name] for name in INCIDENTAL_OPTIONS & options.keys()}
        options = (manifest.options or {}) | incidental
    is_unchanged = now.method == (before.method if before else made_with)
    is_same_bundled = now.method == made_with and made_with in BUNDLED
    own = method_of_store(store, options) if is_unchanged or is_same_bundled else None
    if own is None:
        return Method.named(settings.method, options, entry.folder)
    path = _checkpoint_path(settings.method, entry.folder)
    if path.name == made_with and path.is_file() and path.read_bytes() != own.checkpoint:
        warnings.warn(
            f"{path} has changed, and the store goes on with its own copy. To use the new weights: "
            f"oceanfront reprocess {store.root} --method {path}",
            stacklevel=2,
        )
    return own


def asked_by(entry: Entry) -> EntryMethod:
    return EntryMethod(method=entry.settings.method, options=essential(entry.settings.options))


def essential(options: dict[str, Any]) -> dict[str, Any]:
    """The options that change a result, as JSON holds them."""
    kept = {name: each for name, each in options.items() if name not in INCIDENTAL_OPTIONS}
    return json.loads(json.dumps(kept, default=str))


def _checkpoint_path(name: str, folder: Path) -> Path:
    beside = folder / Path(name).expanduser()
    return beside if beside.is_file() else weights_path(name)
