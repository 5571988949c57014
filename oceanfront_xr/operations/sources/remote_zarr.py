"""A zarr store on a server that may answer 403 for a key that does not exist, as S3 does."""

from contextlib import suppress
from typing import Any

from zarr.storage import FsspecStore

_ROOT_KEYS = ".zgroup", "zarr.json", ".zmetadata"


class RemoteZarr(FsspecStore):
    """A refused key is absent only while the store's root can be read.

    Otherwise a login that ran out would turn every later chunk into missing values.
    """

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        try:
            return await super().get(key, prototype, byte_range)
        except Exception as error:
            is_refusal = isinstance(error, PermissionError) or getattr(error, "status", 0) == 403
            if is_refusal and await self._has_root(prototype):
                return None
            raise

    async def _has_root(self, prototype: Any) -> bool:
        for key in _ROOT_KEYS:
            with suppress(Exception):
                if await super().get(key, prototype) is not None:
                    return True
        return False
