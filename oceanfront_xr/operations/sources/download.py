"""Fetch one address within a time limit and a number of tries, showing no credentials."""

import hashlib
import json
import logging
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import fsspec
import requests
import urllib3
from pydantic import Field
from requests.structures import CaseInsensitiveDict

from oceanfront_xr._core.metadata import package_version
from oceanfront_xr._io.atomic import check_outside_stores, replacing
from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.settings import Strict

# A password may hold any character, but an @ after the host, as in a query, starts no new host.
_LOGIN = r"(?:[^\s/:?#[]*:(?!\d+(?:[/?\s]|$))[^@\n]*@)?(?:[^\s/?#]*@)?"
_ADDRESS = re.compile(rf"(\b[a-z][\w+]*://)({_LOGIN})([^\s?#]*)(?:[?#]\S*)?", re.IGNORECASE)
_PASSING_STATUSES = (408, 425, 429)
_LONGEST_PAUSE = 60


class Absent(InputError):
    """The provider has no such day."""


class Unreachable(InputError):
    """The server failed or did not answer, which may pass."""


class Access(Strict):
    """``timeout`` is the seconds for one try; the ``pause`` before another doubles each time."""

    timeout: Annotated[float, Field(gt=0, le=86400)] = 120
    retries: Annotated[int, Field(ge=0, le=10)] = 3
    pause: Annotated[float, Field(ge=0)] = 1
    cache_dir: Path | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    storage_options: dict[str, Any] = Field(default={}, repr=False)


def is_remote(address: str) -> bool:
    return "://" in address and not address.startswith(("file://", "local://"))


def _with_user_agent(headers: dict[str, str]) -> dict[str, str]:
    """Headers that name this package, unless they have a name. NOAA refuses the libraries' own."""
    named = CaseInsensitiveDict({"User-Agent": f"oceanfront_xr/{package_version()}"})
    named.update(headers)
    return dict(named)


def fsspec_options(address: str, options: dict[str, Any]) -> dict[str, Any]:
    """Storage options with which fsspec names this package, if the address is HTTP."""
    protocol = address.rpartition("::")[2].partition("://")[0].lower()
    if protocol not in ("http", "https"):
        return options
    # In a chain such as zip::https://, each link has its options under its own name.
    is_chain = "::" in address
    own = options.get(protocol, {}) if is_chain else options
    client = own.get("client_kwargs", {})
    own = own | {"client_kwargs": client | {"headers": _with_user_agent(client.get("headers", {}))}}
    return options | {protocol: own} if is_chain else own


def redacted(text: str) -> str:
    """Text without the user, the password and the query of any address in it."""
    return _ADDRESS.sub(r"\1\3", text)


def without_secrets(text: str, address: str) -> str:
    """A library's message, which may quote any part of the address."""
    parts = _ADDRESS.search(address)
    values = re.findall(r"[?&][^=&]*=([^&]+)", address)
    values += parts[2].removesuffix("@").split(":") if parts else []
    text = redacted(text)
    for secret in sorted({*values, *map(unquote, values)}, key=len, reverse=True):
        text = text.replace(secret, "...") if len(secret) > 3 else text
    return text


def unreadable(address: str, error: Exception) -> InputError:
    """What to report of an error: a damaged file can break the libraries in any way."""
    if isinstance(error, InputError):
        return error
    reason = without_secrets(f"{type(error).__name__}: {error}", address)
    return InputError(f"{redacted(address)} cannot be read ({reason}).")


def content_of(address: str, access: Access) -> bytes:
    with fetched(address, access.model_copy(update={"cache_dir": None})) as (path, _):
        assert path is not None
        return path.read_bytes()


@contextmanager
def fetched(address: str, access: Access, known: str = "") -> Iterator[tuple[Path | None, str]]:
    """A local copy and the server's signature of it; no copy if the signature is still ``known``.

    A cached copy is used only if the server says that it is current.
    """
    name = hashlib.sha256(address.encode()).hexdigest()[:32]
    if access.cache_dir is None:
        with tempfile.TemporaryDirectory(prefix="oceanfront-") as folder:
            path = Path(folder, f"{name}.nc")
            signature = _download(address, path, access, known)
            yield (path if path.exists() else None), signature
        return
    cache = access.cache_dir.expanduser()
    copy, note = cache / f"{name}.nc", cache / f"{name}.signature"
    check_outside_stores(copy)
    cached = note.read_text("utf-8") if note.exists() and copy.exists() else ""
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=cache) as folder:
        path = Path(folder, name)
        signature = _download(address, path, access, cached)
        if path.exists():
            note.unlink(missing_ok=True)
            path.replace(copy)
            with replacing(note) as draft:
                draft.write_text(signature, "utf-8")
    try:
        yield (None if known and known == signature else copy), signature
    except InputError:
        # An error page or half a file must not be served again.
        note.unlink(missing_ok=True)
        raise


def _download(address: str, path: Path, access: Access, known: str) -> str:
    """Write the file unless its signature is the known one, and return the signature."""
    get = _over_http if address.lower().startswith("http") else _over_fsspec
    for attempt in range(access.retries):
        try:
            return get(address, path, access, known)
        except Absent:
            # Some archives give a passing 404 for a file that they have.
            if attempt:
                raise
        except Unreachable:
            path.unlink(missing_ok=True)
        time.sleep(min(access.pause * 2**attempt, _LONGEST_PAUSE))
    return get(address, path, access, known)


def _is_of_others(record: logging.LogRecord) -> bool:
    return not _requesting.get()


# urllib3 logs each request with its query, which may hold a token.
_requesting = ContextVar("requesting", default=False)
for _name in "connection", "connectionpool", "response":
    logging.getLogger(f"urllib3.{_name}").addFilter(_is_of_others)


def _over_http(address: str, path: Path, access: Access, known: str) -> str:
    shown, deadline = redacted(address), time.monotonic() + access.timeout
    headers = _with_user_agent(access.headers) | (json.loads(known) if known else {})
    before = _requesting.set(True)
    try:
        with requests.get(address, headers=headers, stream=True, timeout=access.timeout) as reply:
            code = reply.status_code
            if code == 304 and known:
                return known
            if code != 200:
                passing = code >= 500 or code in _PASSING_STATUSES
                kind = Absent if code in (404, 410) else Unreachable if passing else InputError
                raise kind(f"{shown} answered {code} {reply.reason}.")
            with path.open("wb") as file:
                # read1 returns whatever has come, so a trickle cannot outlast the deadline.
                while part := reply.raw.read1(2**20, decode_content=True):
                    file.write(part)
                    if time.monotonic() > deadline:
                        raise requests.Timeout
            conditions = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
            stated = [
                (key, reply.headers[of]) for key, of in conditions.items() if of in reply.headers
            ]
            return json.dumps(dict(stated[:1])) if stated else ""
    # The libraries' own messages quote the address.
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise Unreachable(f"{shown} took over {access.timeout:g} s.") from None
    except urllib3.exceptions.HTTPError:
        raise Unreachable(f"The reply of {shown} was cut short.") from None
    except requests.RequestException as error:
        raise Unreachable(f"{shown} cannot be reached ({type(error).__name__}).") from None
    finally:
        _requesting.reset(before)


def _over_fsspec(address: str, path: Path, access: Access, known: str) -> str:
    try:
        files, place = fsspec.url_to_fs(address, **fsspec_options(address, access.storage_options))
        files.invalidate_cache(place)
        signature = str(files.ukey(place))
        if signature != known:
            files.get_file(place, str(path))
    except FileNotFoundError:
        raise Absent(f"{redacted(address)} does not exist.") from None
    except (ImportError, ValueError, OSError) as error:
        kind = Unreachable if isinstance(error, OSError) else InputError
        raise kind(f"{redacted(address)}: {without_secrets(str(error), address)}") from None
    return signature
