"""Reports and messages are sent on, so they name files without their places on this machine."""

import re
from collections.abc import Iterable

# After a space, a quote or a bracket: the root, a drive, a share or the home folder.
_START = r"""(?<![^\s'"(\[=])(?:(?:file|local)://|~|[A-Za-z]:)?[/\\]+(?=\S)"""
# A folder's name may hold any character. So a path runs until a file's ending, or the next path.
_FILE_ENDING = r"""\.[A-Za-z]\w{0,11}(?=[\s'":;,.)\]])"""
_FOLDER = rf"(?:(?!{_FILE_ENDING}|{_START}|\w+://)[^/\\\n])+[/\\]+"
_FOLDERS = re.compile(rf"{_START}(?:{_FOLDER})*")


def without_folders(text: str, paths: Iterable[object] = ()) -> str:
    """The text with each absolute path cut down to its last part.

    The folders of ``paths`` go whatever their names, even if they read as the end of a path.

    Examples
    --------
    >>> without_folders("/home/o'neil/my data/a.nc is in m/s, unlike '/srv/b.nc'.")
    "a.nc is in m/s, unlike 'b.nc'."
    """
    known = set()
    for path in map(str, paths):
        if re.match(_START, path):
            known |= {path[: each.end()] for each in re.finditer(r"(?<=[^/\\])[/\\]", path)}
    # Libraries quote a path as Python writes it, with its backslashes and quotes escaped.
    known |= {repr(folder + quote)[1 : -1 - len(quote)] for folder in known for quote in ("", '"')}
    for folder in sorted(known, key=len, reverse=True):
        text = re.sub(rf"(?<![\w/\\:.]){re.escape(folder)}", "/", text)
    return _FOLDERS.sub("", text)
