"""Keyword arguments that belong to one method, checked against its own list."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from oceanfront_xr.errors import InputError


class Options(BaseModel):
    """A group of options. One left at None gets a default that follows the grid."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)


def read_options(
    given: Mapping[str, Any], groups: tuple[type[Options] | None, ...], call: str
) -> list[Any]:
    """An instance of each group (None for None), from the keywords given to ``call``."""
    known = [name for group in groups if group for name in group.model_fields]
    for name in sorted(given.keys() - set(known)):
        close = get_close_matches(name.lower(), [*known, "form", "scale", "sensitivity"], 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        choices = f"Its own options are {', '.join(known)}" if known else "It has none of its own"
        raise InputError(
            f"{call} has no option {name!r}.{hint} {choices}; help(data.front.detect) says which "
            "method and form take which."
        )
    try:
        return [None if group is None else group.model_validate(given) for group in groups]
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        name = f"{first['loc'][0]}={first['input']!r}" if first["loc"] else "The options"
        raise InputError(f"{name} cannot be used with {call}: {reason}.") from None
