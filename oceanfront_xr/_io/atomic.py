"""Write results so that a failure leaves no partial file and harms no existing one."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from oceanfront_xr._io.datasets import expand_paths, is_zarr
from oceanfront_xr.errors import InputError

BOOKKEEPING = "bookkeeping"
MANIFEST = f"{BOOKKEEPING}/manifest.json"
_CELLS_PER_CHUNK = 2**23


def is_store(root: Path) -> bool:
    """Whether this is a folder that ``oceanfront run`` writes."""
    return (root / BOOKKEEPING / "journal").is_dir() or (root / MANIFEST).is_file()


def check_outside_stores(path: Path) -> None:
    """Refuse a path that lies in a store, by any link."""
    # A link may lead into a store, or be a part of one and lead out of it.
    for folder in *path.resolve().parents, *path.absolute().parents:
        if is_store(folder) and ".." not in path.absolute().parts[len(folder.parts) :]:
            raise InputError(
                f"{path} is inside the store {folder}, which only `oceanfront run` may change. "
                "Choose a place outside it."
            )


def _check_spares_stores(path: Path) -> None:
    check_outside_stores(path)
    for folder in path, *(each.parent for each in path.rglob(BOOKKEEPING)):
        if is_store(folder):
            relation = "is" if folder == path else f"holds {folder},"
            raise InputError(
                f"{path} {relation} a store of `oceanfront run`, which no output may replace. "
                "Choose another name."
            )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of ``path`` if the block succeeds."""
    _check_spares_stores(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        temporary = Path(folder, path.name)
        yield temporary
        if not (path.is_dir() and temporary.is_dir()):
            temporary.replace(path)
            return
        # A folder cannot replace another in one step, so the old one waits aside.
        aside = path.rename(temporary.with_suffix(".old"))
        try:
            temporary.rename(path)
        except BaseException:
            aside.rename(path)
            raise


def check_output(path: Path, inputs: list[Path], overwrite: bool, formats: tuple[str, ...]) -> None:
    """Refuse, before any work, a path that cannot or must not be written."""
    _check_spares_stores(path)
    if path.suffix.lower() not in formats:
        raise InputError(f"Cannot tell the format of {path}. End its name with one of {formats}.")
    if inputs and path.exists() and any(path.samefile(file) for file in expand_paths(inputs)):
        raise InputError(f"{path} is also an input. Choose another name for the output.")
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder that holds no zarr store. Choose another name.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists. Choose another name, or add --overwrite (overwrite=True)."
        )


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write NetCDF or zarr, by the path's suffix."""
    dataset = _portable(dataset)
    with replacing(path) as temporary:
        if path.suffix.lower() == ".zarr":
            regular = {dim: max(sizes) for dim, sizes in dataset.chunksizes.items()}
            dataset = dataset.chunk(regular) if regular else dataset
            # xarray warns of a store without consolidated metadata, and zarr of one with it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Consolidated metadata")
                dataset.to_zarr(temporary)
        else:
            encoding = {
                name: {"zlib": True, "complevel": 1, "chunksizes": _file_chunks(array)}
                for name, array in dataset.data_vars.items()
                if array.ndim >= 2
            }
            dataset.to_netcdf(temporary, engine="netcdf4", encoding=encoding)


def _portable(dataset: xr.Dataset) -> xr.Dataset:
    """The Dataset with loaded coordinates that keep nothing of the file they came from."""
    dataset = dataset.drop_encoding()
    for name in dataset.coords:
        variable = dataset.variables[name].load()
        variable.attrs = {
            key: value
            for key, value in variable.attrs.items()
            if not key.startswith(("_", "valid_")) and key not in ("bounds", "actual_range")
        }
    return dataset


def _file_chunks(array: xr.DataArray) -> tuple[int, ...]:
    """File chunks that line up with dask's, so that none is compressed twice."""
    sizes = array.shape if array.chunks is None else tuple(map(max, array.chunks))
    room, chunks = _CELLS_PER_CHUNK, []
    for size in reversed(sizes):
        chunks.append(max(min(size, room), 1))
        room //= chunks[-1]
    return tuple(reversed(chunks))
