"""Open an intake catalog with our own drivers, and find an entry in it."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import intake
import jinja2.sandbox
import yaml
from intake.catalog.exceptions import ValidationError

from oceanfront_xr.errors import InputError
from oceanfront_xr.operations.sources.catalog_file import CatalogFile
from oceanfront_xr.operations.sources.download import check_scheme, is_remote, redacted
from oceanfront_xr.operations.sources.drivers import (
    PRODUCTS,
    Driver,
    Entry,
    FileSource,
    ZarrSource,
)

_HOW_TO_WRITE_ONE = """\
Give an intake YAML file. For a folder of downloads beside it, this is enough:

sources:
  local:
    driver: netcdf
    args:
      urlpath: "{{ CATALOG_DIR }}/downloads/*.nc"
"""


def open_catalog(path: str | PathLike[str] | None = None) -> intake.Catalog:
    """The built-in intake catalog of SST products, or your own.

    An entry takes ``start``, ``end`` and ``box`` (west, south, east, north), and ``to_dask()``
    then gives a lazy Dataset of its field.

    Examples
    --------
    >>> list(open_catalog())[:6]
    ['cci', 'geopolar', 'geopolar_night', 'coraltemp', 'mur', 'oisst']
    """
    place = str(PRODUCTS if path is None else path)
    check_scheme(place, "The catalog's place")
    if not is_remote(place):
        place = str(Path(place).expanduser().absolute())
        if not Path(place).is_file():
            raise InputError(f"There is no catalog file {place}. {_HOW_TO_WRITE_ONE}")
    try:
        return CatalogFile(place, ttl=None)
    # intake's parser fails in many ways on what is not a catalog.
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            # The whole message quotes the line, which may hold a password.
            reason = f"line {error.problem_mark.line + 1}: {error.problem}"
            if "double-quoted" in str(error.context):
                reason += "; a path with backslashes needs single quotes"
        elif isinstance(error, ValidationError) and error.errors:
            # Each is a message and then the whole entry, which may hold a key.
            messages = (re.split(r"""['"], [{[]""", each)[0][2:] for each in error.errors)
            reason = "; ".join(re.sub(r"^value '.*' is", "a value is", each) for each in messages)
        raise InputError(
            f"{redacted(place)} is not an intake catalog ({redacted(reason)}). It should have "
            "`sources:`, and under each name a `driver:` and `args:`."
        ) from None


def find_entry(catalog: Any, name: str) -> Entry:
    """An entry of a catalog, which may be given as its path or as ``"builtin"``."""
    if catalog is None or isinstance(catalog, str | PathLike):
        catalog = open_catalog(None if catalog == "builtin" else catalog)
    # A catalog of intake 2 lists its aliases only.
    names = list(catalog)
    if isinstance(catalog, intake.entry.Catalog):
        names = [*dict.fromkeys([*names, *catalog.entries])]
    if name not in names:
        raise InputError(f"The catalog has no entry {name!r}. Use one of {names}.")
    try:
        source = catalog[name]
    except InputError:
        raise
    except jinja2.sandbox.SecurityError as error:
        raise InputError(f"The entry {name!r} is refused: {error}.") from None
    except (ValueError, TypeError, jinja2.TemplateError) as error:
        raise InputError(
            f"The entry {name!r} cannot be used ({redacted(str(error)).splitlines()[0]}). Its "
            "driver should be netcdf, zarr, opendap or oceanfront_xr.operations.DailySource."
        ) from None
    if not isinstance(source, Driver):
        source = _from_reader(source, name)
    return source.resolved()


def _from_reader(source: Any, name: str) -> Driver:
    """A source for an xarray reader of intake 2, or for intake-xarray's wrapper of one."""
    reader = vars(source).get("reader", source)
    if not isinstance(reader, intake.readers.XArrayDatasetReader):
        raise InputError(f"The entry {name!r} is not NetCDF or zarr. Give it one of those drivers.")
    data = reader.data
    kind = ZarrSource if isinstance(data, intake.readers.datatypes.Zarr) else FileSource
    options = {"xarray_kwargs": reader.kwargs, "storage_options": data.storage_options}
    source = kind(data.metadata | reader.metadata, urlpath=data.url, **options)
    source.name = name
    return source


def __getattr__(name: str) -> intake.Catalog:
    """``builtin`` is the entry point by which ``intake.cat`` lists the catalog."""
    if name != "builtin":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return open_catalog()
