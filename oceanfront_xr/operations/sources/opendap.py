"""Read OPeNDAP 2 arrays through our own downloads.

The NetCDF library's client takes half a reply for data, retries without a bound, and prints the
address with its password.
"""

import math
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, BackendArray
from xarray.core import indexing

from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.sources.download import Access, content_of, redacted

# Each type's dtype, and the one in which its arrays are sent.
_TYPES = {
    "Byte": ("u1", "u1"),
    "Int16": ("i2", ">i4"),
    "UInt16": ("u2", ">u4"),
    "Int32": ("i4", ">i4"),
    "UInt32": ("u4", ">u4"),
    "Float32": ("f4", ">f4"),
    "Float64": ("f8", ">f8"),
}
_DECLARATION = re.compile(rf"\b({'|'.join(_TYPES)})\s+([^\s[;]+)([^;]*);")
_DIMENSION = re.compile(r"\[\s*(?:(\S+?)\s*=\s*)?(\d+)\s*\]")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{};]|[^\s{};,"]+', re.DOTALL)


@dataclass(repr=False)
class OpendapStore(AbstractDataStore):
    """An address for ``xarray.open_dataset``. Each cut of a variable is one request."""

    address: str
    access: Access

    def load(self) -> tuple[dict[str, xr.Variable], dict[str, Any]]:
        structure, attrs = self.text("dds", "Dataset"), _attributes(self.text("das", "Attributes"))
        variables: dict[str, xr.Variable] = {}
        # A Grid declares its array and then its axes, which need not be declared elsewhere.
        for kind, name, extent in _DECLARATION.findall(structure):
            sizes = _DIMENSION.findall(extent)
            dims = [dim or f"{name}_{axis}" for axis, (dim, _) in enumerate(sizes)]
            array = _Array(self, name, kind, tuple(int(size) for _, size in sizes))
            data = indexing.LazilyIndexedArray(array)
            variables.setdefault(unquote(name), xr.Variable(dims, data, attrs.get(name)))
        return variables, attrs.get("NC_GLOBAL", {})

    def get(self, suffix: str, cut: str = "") -> bytes:
        base, _, query = self.address.partition("?")
        query = "&".join(filter(None, (quote(cut, safe=":%"), query)))
        address = f"{base}.{suffix}?{query}" if query else f"{base}.{suffix}"
        return content_of(address, self.access)

    def text(self, suffix: str, first_word: str) -> str:
        text = self.get(suffix).decode("utf-8", "replace").strip()
        if not text.startswith(first_word) or not text.endswith(("}", ";")):
            raise self.bad_reply()
        return text

    def bad_reply(self) -> InputError:
        return InputError(f"{redacted(self.address)} sent an error page or half an OPeNDAP reply.")


class _Array(BackendArray):
    def __init__(self, store: OpendapStore, name: str, kind: str, shape: tuple[int, ...]) -> None:
        self.store, self.name, self.shape = store, name, shape
        self.dtype, self.sent = map(np.dtype, _TYPES[kind])

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._take)

    def _take(self, key: tuple[Any, ...]) -> np.ndarray:
        wanted = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(each) for each in wanted if isinstance(each, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        ranges = [each if isinstance(each, range) else range(each, each + 1) for each in wanted]
        cut = "".join(f"[{each[0]}:{each.step}:{each[-1]}]" for each in ranges)
        data = self.store.get("dods", self.name + cut).partition(b"\nData:\n")[2]
        # An array follows its length, given twice. A scalar has none, and at least four bytes.
        count, start = math.prod(shape), 8 if self.shape else max(4 - self.sent.itemsize, 0)
        is_whole = len(data) >= start + count * self.sent.itemsize
        if not is_whole or (self.shape and int.from_bytes(data[:4], "big") != count):
            raise self.store.bad_reply()
        return np.frombuffer(data, self.sent, count, start).astype(self.dtype).reshape(shape)


def _attributes(text: str) -> dict[str, dict[str, Any]]:
    """The attributes of each variable, from ``name { Type key value, value; }``."""
    found: dict[str, dict[str, Any]] = {}
    path: list[str] = []
    words: list[str] = []
    for token in _TOKEN.findall(text):
        if token not in ("{", "}", ";"):
            words.append(token)
            continue
        if token == "{":
            path.append(" ".join(words))
        elif token == "}":
            path = path[:-1]
        elif len(path) == 2 and len(words) > 2:
            kind, key, *texts = words
            value: Any = " ".join(re.sub(r"\\(.)", r"\1", each.strip('"')) for each in texts)
            if kind in _TYPES:
                # Servers write a signed byte as a Byte, too.
                numbers = np.array(texts, float).astype("i2" if kind == "Byte" else _TYPES[kind][0])
                value = numbers[0] if len(numbers) == 1 else numbers
            found.setdefault(path[1], {})[key] = value
        words = []
    return found
