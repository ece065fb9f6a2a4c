"""Reading an application's files."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import TypeAlias, TypeVar

from bennu.errors import InputError

File: TypeAlias = str | PathLike[str] | bytes
"""A file's path, or its contents."""

_T = TypeVar("_T")

# No parser takes more, and a device such as /dev/zero has no end.
_MAX_BYTES = 128 << 20


def load(file: File, parse: Callable[[bytes], _T]) -> _T:
    """Parse a file. An error names it."""
    if isinstance(file, bytes):
        return parse(file)
    with open(file, "rb") as stream:
        contents = stream.read(_MAX_BYTES + 1)
    try:
        if len(contents) > _MAX_BYTES:
            raise InputError(f"it is longer than the limit of {_MAX_BYTES} bytes")
        return parse(contents)
    except InputError as error:
        raise InputError(f"{fspath(file)}: {error}") from None
