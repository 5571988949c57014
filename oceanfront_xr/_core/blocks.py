"""Run a local kernel over maps in tiles: on threads for NumPy, lazily for dask."""

import math
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.array.overlap import ensure_minimum_chunksize, overlap
from dask.system import CPU_COUNT

from oceanfront_xr._core.runtime import allocate, reuse_freed_memory
from oceanfront_xr._grid import Axis, Grid

Index = tuple[int, ...]
_CELLS_PER_CHUNK = 2**20
CELLS_IN_CACHE = 2**17
CELLS_PER_TASK = 2**20
CELLS_AT_ONCE = 2**23
_FEW_CHUNKS = _FEW_MAP_CHUNKS = 64


class Tile(NamedTuple):
    """One piece of work: fill ``rows`` x ``columns`` of ``outputs`` from ``values``.

    Arrays are C-contiguous, scenes x rows x columns. ``rows`` and ``columns`` are indices of the
    whole grid, and so are the positions of the arrays' first cells, ``origin`` and
    ``output_origin``. ``values`` holds at least the halo, wherever the grid has one.
    """

    values: np.ndarray
    origin: Index
    rows: range
    columns: range
    outputs: tuple[np.ndarray, ...]
    output_origin: Index

    def output(self, index: int) -> np.ndarray:
        """The part of an output that this tile fills."""
        return self._own(self.outputs[index], self.output_origin)

    def own_values(self) -> np.ndarray:
        """The values without the halo."""
        return self._own(self.values, self.origin)

    def corner(self, origin: Index) -> tuple[int, int]:
        """Where the tile starts in an array whose first cell is at ``origin``."""
        return self.rows.start - origin[0], self.columns.start - origin[1]

    def _own(self, array: np.ndarray, origin: Index) -> np.ndarray:
        top, left = self.corner(origin)
        return array[:, top : top + len(self.rows), left : left + len(self.columns)]


@dataclass(frozen=True)
class Kernel:
    """A function of tiles, with the halo it needs and the size of tile it works best on."""

    fill: Callable[[Tile], None]
    dtypes: tuple[type, ...]
    halo: tuple[int, int]
    tile_shape: tuple[int, int]
    cells_per_tile: int


@dataclass(frozen=True)
class Halo:
    """Where the blocks of ``with_halo`` lie: their chunks without the halo, and its depths."""

    chunks: tuple[Index, ...]
    depths: Index
    periodic: bool

    def locate(self, block_id: Index) -> tuple[Index, tuple[range, ...]]:
        """The index of a block's first cell, and the ranges that it answers for."""
        own = tuple(
            range(sum(sizes[:i]), sum(sizes[: i + 1]))
            for sizes, i in zip(self.chunks, block_id, strict=True)
        )
        starts = [part.start - depth for part, depth in zip(own, self.depths, strict=True)]
        last = starts[-1] if self.periodic else max(starts[-1], 0)
        return (*(max(start, 0) for start in starts[:-1]), last), own


def with_halo(array: da.Array, depths: Sequence[int], periodic: bool) -> tuple[da.Array, Halo]:
    """Give each chunk its neighbours' rims; ``periodic`` joins the ends of the last dimension."""
    chunks = tuple(
        ensure_minimum_chunksize(min(max(depth, 1), sum(sizes)), sizes)
        for depth, sizes in zip(depths, array.chunks, strict=True)
    )
    needed = tuple(
        depth if len(sizes) > 1 else 0 for depth, sizes in zip(depths, chunks, strict=True)
    )
    array = array.rechunk(chunks)
    if any(needed):
        boundary = dict.fromkeys(range(array.ndim), "none")
        if periodic and needed[-1]:
            boundary[array.ndim - 1] = "periodic"
        array = overlap(array, dict(enumerate(needed)), boundary, allow_rechunk=False)
    return array, Halo(chunks, needed, periodic)


def with_fewer_chunks(array: da.Array) -> da.Array:
    """Merge many tiny chunks, whose tasks and halos would cost more than their work."""
    room = int(_CELLS_PER_CHUNK // max(math.prod(array.chunksize), 1))
    *others, rows, columns = array.numblocks
    together = {}
    if array.npartitions > _FEW_MAP_CHUNKS:
        rows = max(min(rows, max(math.isqrt(room), room // columns)), 1)
        together = {array.ndim - 2: rows, array.ndim - 1: max(min(columns, room // rows), 1)}
    if max(others, default=0) > _FEW_CHUNKS:
        together[int(np.argmax(others))] = room // math.prod(together.values())
    sizes = {axis: array.chunksize[axis] * count for axis, count in together.items() if count > 1}
    return array.rechunk(sizes) if sizes else array


def as_floats(array: np.ndarray) -> np.ndarray:
    """A C-contiguous float array, without a copy if it is one."""
    return np.ascontiguousarray(array, _float_type(array))


def run_on_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Map a function that releases the GIL over items, on all cores."""
    if len(items) < 2:
        return [function(item) for item in items]
    pool = _pool(os.getpid(), dask.config.get("num_workers", None) or CPU_COUNT)
    return list(pool.map(function, items))


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "oceanfront")


def map_tiles(kernel: Kernel, data: xr.DataArray, grid: Grid) -> list[xr.DataArray]:
    """The kernel's outputs for every scene, each with the input's coordinates and order."""
    arranged = grid.arrange(data.variable)
    array = arranged.data
    outputs: Sequence[Any]
    if isinstance(array, da.Array):
        outputs = _map_blocks(kernel, array, grid.x)
    else:
        whole = range(grid.y.size), range(grid.x.size)
        outputs, tiles = _plan(kernel, _floats_on_threads(array), (0, 0), whole, grid.x)
        run_on_threads(kernel.fill, tiles)
    return [grid.restore(xr.Variable(arranged.dims, output), data) for output in outputs]


def even_parts(whole: range, longest: int) -> list[range]:
    """A range cut into the fewest parts of nearly equal length that are no longer than this."""
    count = max(1, math.ceil(len(whole) / max(longest, 1)))
    edges = [whole.start + len(whole) * part // count for part in range(count + 1)]
    return [range(*pair) for pair in pairwise(edges)]


def _float_type(array: np.ndarray) -> type:
    return np.float64 if array.dtype.itemsize == 8 else np.float32


def _floats_on_threads(array: np.ndarray) -> np.ndarray:
    """``as_floats`` in bands of rows, each of which stays in cache while it is transposed."""
    if array.flags.c_contiguous and array.dtype == _float_type(array):
        return array
    floats = allocate(array.shape, _float_type(array))

    def copy(rows: range) -> None:
        floats[..., rows.start : rows.stop, :] = array[..., rows.start : rows.stop, :]

    rows = array.shape[-2]
    run_on_threads(copy, even_parts(range(rows), CELLS_IN_CACHE * rows // array.size))
    return floats


def _map_blocks(kernel: Kernel, array: da.Array, x: Axis) -> list[da.Array]:
    array = with_fewer_chunks(array)
    blocks, halo = with_halo(array, (0,) * (array.ndim - 2) + kernel.halo, x.periodic)
    # One key for the kernel, so that its grid travels to each worker once, not with each task.
    shared = dask.delayed((kernel, halo, x), pure=True, traverse=False)
    results = da.map_blocks(
        _fill_block,
        blocks,
        shared,
        chunks=halo.chunks,
        meta=np.empty((0,) * array.ndim),
        token="fronts",
    )
    return unpacked(results, kernel.dtypes)


def unpacked(tuples: da.Array, dtypes: Sequence[type]) -> list[da.Array]:
    """An array for each of the first items of blocks that are tuples of arrays."""
    return [
        tuples.map_blocks(operator.itemgetter(index), meta=np.empty((0,) * tuples.ndim, dtype))
        for index, dtype in enumerate(dtypes)
    ]


def _fill_block(
    block: np.ndarray, shared: tuple[Kernel, Halo, Axis], block_id: Index = ()
) -> tuple[np.ndarray, ...]:
    kernel, halo, x = shared
    origin, own = halo.locate(block_id)
    outputs, tiles = _plan(kernel, block, origin[-2:], own[-2:], x)
    for tile in tiles:
        kernel.fill(tile)
    return outputs


def _plan(
    kernel: Kernel, block: np.ndarray, origin: Index, own: tuple[range, ...], x: Axis
) -> tuple[tuple[np.ndarray, ...], list[Tile]]:
    """Empty outputs for a block's own rows and columns, and the tiles that fill them."""
    reuse_freed_memory()
    rows, columns = own
    shape = (len(rows), len(columns))
    scenes = as_floats(block).reshape(-1, *block.shape[-2:])
    outputs = [allocate((len(scenes), *shape), dtype) for dtype in kernel.dtypes]
    row_parts = even_parts(rows, kernel.tile_shape[0])
    column_parts = [
        part
        for side in _split_at_seam(columns, x)
        for part in even_parts(side, kernel.tile_shape[1])
    ]
    batch = kernel.cells_per_tile // (len(row_parts[0]) * max(map(len, column_parts)))
    tiles = [
        Tile(
            scenes[days.start : days.stop],
            origin,
            tile_rows,
            tile_columns,
            tuple(output[days.start : days.stop] for output in outputs),
            (rows.start, columns.start),
        )
        for days, tile_rows, tile_columns in product(
            even_parts(range(len(scenes)), batch), row_parts, column_parts
        )
        if days
    ]
    return tuple(output.reshape(*block.shape[:-2], *shape) for output in outputs), tiles


def _split_at_seam(columns: range, x: Axis) -> Iterator[range]:
    """No tile crosses longitude zero on a global grid, where windows start counting again."""
    if x.periodic and columns.start < x.seam < columns.stop:
        yield range(columns.start, x.seam)
        yield range(x.seam, columns.stop)
    else:
        yield columns


def with_whole_maps(cubes: list[da.Array]) -> list[da.Array]:
    """Chunks that hold whole maps, and no more of them than a task should."""
    rows, columns = cubes[0].shape[1:]
    most = max(2**24 // (rows * columns), 1)
    steps = tuple(
        len(part) for size in cubes[0].chunks[0] for part in even_parts(range(size), most)
    )
    return [cube.rechunk((steps, rows, columns)) for cube in cubes]


def in_batches(cubes: list[Any]) -> Iterator[tuple[int, list[np.ndarray]]]:
    """The first step and the maps of each part of the record, in turn."""
    most = max(2**24 // (cubes[0].shape[1] * cubes[0].shape[2]), 1)
    edges = [part.start for part in even_parts(range(len(cubes[0])), most)]
    if dask.is_dask_collection(cubes[0]):
        cubes = with_whole_maps(cubes)
        starts = np.cumsum((0, *cubes[0].chunks[0][:-1]))
        edges = starts[np.unique(starts // most, return_index=True)[1]].tolist()
    for start, stop in zip(edges, [*edges[1:], None], strict=True):
        yield start, list(dask.compute(*(cube[start:stop] for cube in cubes)))
