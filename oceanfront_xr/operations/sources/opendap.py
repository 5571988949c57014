"""OPeNDAP 2, read by pydap from our own downloads.

pydap's own requests would drop our headers, log the address with its password, retry beyond our
limits, and send the login again over plain HTTP when a certificate fails.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, BackendArray
from xarray.core import indexing

from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.sources.download import (
    Absent,
    Access,
    Unreachable,
    content_of,
    redacted,
)

# Servers write a signed byte as a Byte, too.
_ATTRIBUTE_TYPES = {"float32": "f4", "float64": "f8", "int16": "i2", "uint16": "u2", "byte": "i2"}


def declared_arrays(address: str, access: Access) -> dict[str, Any]:
    """pydap's description of each array of numbers, by name."""
    return _parsed(_arrays, address, access, "dds")


@dataclass(repr=False)
class OpendapStore(AbstractDataStore):
    """An address for ``xarray.open_dataset``. Each cut of a variable is one request."""

    address: str
    access: Access

    def load(self) -> tuple[dict[str, xr.Variable], dict[str, Any]]:
        arrays = declared_arrays(self.address, self.access)
        attrs = _parsed(_attributes, self.address, self.access, "das")
        variables = {}
        for name, array in arrays.items():
            dims = array.dims or [f"{name}_{axis}" for axis in range(len(array.shape))]
            data = indexing.LazilyIndexedArray(_Array(self, name, array.dtype, array.shape))
            variables[unquote(name)] = xr.Variable(dims, data, attrs.get(name))
        return variables, attrs.get("NC_GLOBAL", {})


class _Array(BackendArray):
    def __init__(self, store: OpendapStore, name: str, dtype: Any, shape: tuple[int, ...]) -> None:
        self.store, self.name, self.shape, self.dtype = store, name, shape, dtype.newbyteorder("=")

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
        values = _parsed(_values, self.store.address, self.store.access, "dods", self.name + cut)
        return np.asarray(values, self.dtype).reshape(shape)


def _parsed(
    parse: Callable[[bytes], Any], address: str, access: Access, suffix: str, cut: str = ""
) -> Any:
    base, _, query = address.partition("?")
    query = "&".join(filter(None, (quote(cut, safe=":%"), query)))
    try:
        reply = content_of(f"{base}.{suffix}?{query}" if query else f"{base}.{suffix}", access)
    except Absent as error:
        # A file whose structure has just come is not absent.
        raise (error if suffix == "dds" else Unreachable(str(error))) from None
    try:
        return parse(reply)
    except Exception:  # pydap raises the bare class.
        raise InputError(
            f"{redacted(address)} sent an error page or half an OPeNDAP reply."
        ) from None


def _arrays(reply: bytes) -> dict[str, Any]:
    from pydap.lib import walk
    from pydap.model import BaseType
    from pydap.parsers.dds import dds_to_dataset

    arrays: dict[str, Any] = {}
    # A Grid declares its array and then its axes, which need not be declared elsewhere.
    for array in walk(dds_to_dataset(reply.decode("utf-8", "replace").strip()), BaseType):
        if array.dtype.kind in "fiu":
            arrays.setdefault(array.name, array)
    return arrays


def _attributes(reply: bytes) -> dict[str, dict[str, Any]]:
    from pydap.parsers.das import DASParser

    class TypedParser(DASParser):
        """pydap forgets the types, and a float32 fill value read as float64 matches no cell."""

        def attribute(self) -> tuple[str, Any]:
            dtype = _ATTRIBUTE_TYPES.get(self.peek(r"\w+").lower())
            name, value = super().attribute()
            if isinstance(value, str):
                return name, value.replace('\\"', '"')
            return name, np.array(value).astype(dtype)[()] if dtype else value

    found = TypedParser(reply.decode("utf-8", "replace").strip()).parse()
    return {
        name: {key: value for key, value in attrs.items() if not isinstance(value, dict)}
        for name, attrs in found.items()
        if isinstance(attrs, dict)
    }


def _values(reply: bytes) -> Any:
    from pydap.handlers.dap import unpack_dap2_data
    from pydap.lib import BytesReader
    from pydap.parsers.dds import dds_to_dataset

    structure, data = reply.split(b"\nData:\n", 1)
    values = unpack_dap2_data(BytesReader(data), dds_to_dataset(structure.decode("utf-8")))
    while isinstance(values, list | tuple):
        values = values[0]
    return values
