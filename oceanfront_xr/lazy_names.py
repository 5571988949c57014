"""A package's public names, each imported on first use so that the package stays light."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def from_modules(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module ``__getattr__``, given the submodule that holds each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
