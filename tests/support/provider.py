"""A provider on the loopback address: daily files, ERDDAP's cuts and OPeNDAP, with their faults."""

import base64
import hashlib
import json
import re
import struct
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np


class Provider(ThreadingHTTPServer):
    """``files`` are bytes by path, ``grids`` ERDDAP's Datasets by name, ``dap`` Datasets by path.

    A request whose address has a key of ``faults`` in it gets that key's next fault: a status,
    "truncated", "slow", "silent" or "page".
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.grids, self.dap = {}, {}, {}
        self.faults, self.log, self.login = defaultdict(deque), [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on slow replies."""


def netcdf(data):
    """A classic file, which SciPy writes without the NetCDF library that the client is using."""
    units = {"time": {"units": "seconds since 1970-01-01", "dtype": "float64"}}
    return bytes(data.to_netcdf(engine="scipy", encoding=units))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        server, address = self.server, unquote(self.path)
        path, _, query = address.partition("?")
        due = [faults for key, faults in server.faults.items() if key in address and faults]
        fault = due[0].popleft() if due else None
        body = b"<html>Down for maintenance</html>" if fault == "page" else self.body(path, query)
        tag = f'"{hashlib.sha1(body or b"").hexdigest()}"'
        code = 404 if body is None else 304 if self.headers["If-None-Match"] == tag else 200
        if server.login:
            expected = "Basic " + base64.b64encode(server.login.encode()).decode()
            code = code if self.headers["Authorization"] == expected else 401
        code = fault if isinstance(fault, int) else code
        body = body if code == 200 else b""
        server.log.append((address, code, len(body)))
        if fault == "silent":
            time.sleep(3)
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", tag)
        self.end_headers()
        for at in range(len(body)) if fault == "slow" else ():
            self.wfile.write(body[at : at + 1])
            time.sleep(0.05)
        self.wfile.write(body[: len(body) // 2] if fault == "truncated" else body)

    def body(self, path, query):
        stem, _, suffix = path.rpartition(".")
        if stem in self.server.dap:
            return _dap(self.server.dap[stem], suffix, query)
        if "/griddap/" in path:
            return _cut(self.server.grids[stem.rpartition("/")[2]], query)
        return self.server.files.get(path)


def _cut(grid, query):
    """ERDDAP takes the nearest point, and answers 404 for a value past the end of an axis."""
    requests = [re.findall(r"[^][]+", each) for each in query.partition("&")[0].split(",")]
    chosen = {}
    for dim, limits in zip(("time", "latitude", "longitude"), requests[0][1:], strict=True):
        axis, ends = grid[dim].values, []
        for limit in re.findall(r"\(.*?\)|last|\d+", limits):
            if not limit.startswith("("):
                ends.append(len(axis) - 1 if limit == "last" else int(limit))
                continue
            value = np.datetime64(limit[1:-2]) if dim == "time" else float(limit[1:-1])
            half = np.timedelta64(12, "h") if dim == "time" else abs(axis[1] - axis[0]) / 2
            if not axis.min() - half <= value <= axis.max() + half:
                return None
            # Of two points equally near, it takes the later.
            ends.append(len(axis) - 1 - np.abs(axis - value)[::-1].argmin())
        chosen[dim] = slice(min(ends), max(ends) + 1)
    return netcdf(grid[[each[0] for each in requests]].isel(chosen))


_DAP_TYPES = {"int8": "Byte", "int16": "Int16", "float32": "Float32", "float64": "Float64"}


def _dap(dataset, suffix, query):
    """OPeNDAP 2 as THREDDS speaks it: maps are Grids, and bytes say that they have a sign."""
    if suffix == "das":
        parts = (f"{name} {{\n{_das(each)}}}" for name, each in dataset.variables.items())
        return ("Attributes {\n" + "\n".join(parts) + "\n}").encode()
    asked = [re.findall(r"[^][]+", each) for each in query.partition("&")[0].split(",")]
    wanted = {name: cuts for name, *cuts in asked} if asked[0] and "=" not in asked[0][0] else None
    lines, data = [], b""
    for name in dataset.variables:
        key = next((k for k in wanted or [name] if k in (name, f"{name}.{name}")), None)
        if key is None:
            continue
        ends = [[int(number) for number in cut.split(":")] for cut in (wanted or {}).get(key, [])]
        part = dataset[name][tuple(slice(each[0], each[-1] + 1) for each in ends)]
        is_grid = part.ndim > 1 and key == name
        arrays = [part, *(part[dim] for dim in part.dims if is_grid)]
        first, *maps = map(_dds, arrays)
        if is_grid:
            first = f"Grid {{\n ARRAY:\n {first}\n MAPS:\n {' '.join(maps)}\n }} {name};"
        lines.append(first if key == name else f"Structure {{\n {first}\n }} {name};")
        for array in arrays:
            sent = ">i4" if array.dtype == "int16" else array.dtype.newbyteorder(">")
            data += struct.pack(">II", array.size, array.size) + array.values.astype(sent).tobytes()
            data += bytes(-len(data) % 4)
    head = ("Dataset {\n" + "\n".join(lines) + "\n} sst;").encode()
    return head if suffix == "dds" else head + b"\nData:\n" + data


def _dds(array):
    sizes = "".join(f"[{dim} = {size}]" for dim, size in array.sizes.items())
    return f"{_DAP_TYPES[array.dtype.name]} {array.name}{sizes};"


def _das(variable):
    lines = ['String _Unsigned "false";\n'] * (variable.dtype == "int8")
    for key, value in variable.attrs.items():
        if isinstance(value, str):
            lines.append(f"String {key} {json.dumps(value)};\n")
        else:
            kind = _DAP_TYPES.get(np.asarray(value).dtype.name, "Int32").replace("Byte", "Int16")
            lines.append(f"{kind} {key} {', '.join(map(str, np.ravel(value)))};\n")
    return "".join(lines)
