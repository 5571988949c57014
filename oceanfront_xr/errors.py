"""The one exception that means "the input is at fault"."""


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the fix."""
