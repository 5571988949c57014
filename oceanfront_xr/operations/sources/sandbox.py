"""Fill in a catalog's templates. intake's own way lets a template run any code."""

import datetime
import os
import re
import time
from typing import Any, NoReturn

import pandas as pd
from jinja2 import Undefined, meta
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

_DATES = pd.Timestamp, datetime.datetime, datetime.date, datetime.timedelta, time.struct_time
_PLAIN_TYPES = str, int, float, list, tuple, dict, LoopContext, *_DATES


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # A date leads to NumPy's objects, whose public methods write files.
        return type(obj) in _PLAIN_TYPES and super().is_safe_attribute(obj, attr, value)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        raise SecurityError(f"a template may not use the attribute {attribute!r}")


def _env(name: Any, default: Any = "") -> str:
    """An environment variable. As in intake, the quotes may be left out."""
    name, default = (
        each._undefined_name if isinstance(each, Undefined) else each for each in (name, default)
    )
    # Windows ignores the case of names.
    if str(name).upper() == "OCEANFRONT_NOTIFY":
        raise SecurityError("a catalog may not read the destinations of alerts")
    return os.environ.get(name, default)


def _shell(*command: Any) -> NoReturn:
    raise SecurityError("a catalog may not run shell commands; use env() for such a value")


_SANDBOX = _Sandbox()
_SANDBOX.globals.update(env=_env, client_env=_env, shell=_shell, client_shell=_shell)


def filled(value: Any, context: dict[str, Any], used: set[str]) -> Any:
    """A value with the templates in its text filled in. The names they use join ``used``."""
    if isinstance(value, dict):
        return {key: filled(each, context, used) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(filled(each, context, used) for each in value)
    if not isinstance(value, str):
        return value
    template = _SANDBOX.parse(value)
    used |= meta.find_undeclared_variables(template)
    return _SANDBOX.from_string(template).render(context)


def parameter_value(value: Any) -> Any:
    """A parameter's value, which may be written ``env(NAME)``."""
    call = isinstance(value, str) and re.fullmatch(r"(?:client_)?(env|shell)\((.*)\)", value)
    if not call:
        return value
    return _env(call[2]) if call[1] == "env" else _shell()
