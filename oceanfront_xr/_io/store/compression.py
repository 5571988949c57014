"""Blosc frames: how a store compresses, and how to get a part of a frame without the rest.

A frame says itself how it was compressed, so one array may hold frames of several kinds. It has a
header, the start of each block, and the blocks, which are compressed apart. See
README_CHUNK_FORMAT.rst in the source of c-blosc.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numcodecs import blosc

# As zarr's metadata spell them. The second takes three times as long, and saves a third.
QUICK = {"cname": "lz4", "clevel": 3, "shuffle": "shuffle", "blocksize": 0}
COMPACT = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "blocksize": 2**17}
# The two versions, the flags and the size of a value; then the bytes in all, in a block, and here.
_HEADER = struct.Struct("<4B3I")
_UNCOMPRESSED = 2
_SAMPLED_ROWS = 32


def compress(values: np.ndarray, codec: dict[str, Any], shuffle: bool = True) -> bytes:
    """``shuffle`` puts the first bytes of all values together, then the second, and so on."""
    raw = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    name, level, block = codec["cname"].encode(), codec["clevel"], codec["blocksize"]
    return blosc.compress(raw, name, level, int(shuffle), block, values.itemsize)


def compress_map(values: np.ndarray) -> bytes:
    """A large map, shuffled or not, whichever makes a sample of its rows smaller.

    A field that was packed at its source has few different values, and repeats them whole.
    """
    rows = values.reshape(-1, values.shape[-1])
    sample = rows[:: max(len(rows) // _SAMPLED_ROWS, 1)]
    shuffle = min(True, False, key=lambda each: len(compress(sample, COMPACT, each)))
    return compress(values, COMPACT, shuffle)


def decompress_part(frame: Any, start: int, stop: int) -> np.ndarray:
    """Some of the bytes that a frame holds. Only the blocks that have them are read."""
    frame = np.frombuffer(frame, np.uint8)
    *kind, size, block, length = _HEADER.unpack(frame[: _HEADER.size])
    if kind[2] & _UNCOMPRESSED:
        return frame[_HEADER.size + start : _HEADER.size + stop].copy()
    starts = frame[_HEADER.size :][: 4 * -(-size // block)].view("<u4").astype(np.int64)
    # A frame needs one whole block, and the last may be shorter.
    first, last = min(start // block, max(size // block - 1, 0)), -(-stop // block)
    own = starts[first:last]
    # Blocks that were compressed on threads lie in any order.
    low, high = own.min(), starts[starts > own.max()].min(initial=length)
    offset, held = _HEADER.size + 4 * len(own), min(last * block, size) - first * block
    header = _HEADER.pack(*kind, held, block, offset + high - low)
    part = b"".join([header, (own - low + offset).astype("<u4").data, frame[low:high].data])
    values = np.empty(held, np.uint8)
    blosc.decompress(part, values)
    return values[start - first * block : stop - first * block]


def frames_in(content: bytes) -> Iterator[bytes]:
    """The frames that were joined to make a file."""
    start = 0
    while start < len(content):
        stop = start + _HEADER.unpack_from(content, start)[-1]
        yield content[start:stop]
        start = stop


def is_whole(frame: bytes) -> bool:
    """Whether a frame has the length that its header states."""
    return len(frame) >= _HEADER.size and len(frame) == _HEADER.unpack_from(frame)[-1]
