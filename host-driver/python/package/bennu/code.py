"""Control code, and its run-time parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from bennu import _native
from bennu._files import File, load

__all__ = ["BufferUse", "ControlCode", "Parameters"]


@dataclass(frozen=True, kw_only=True)
class BufferUse:
    """What control code does with one of the kernel's buffers. An unused one has 0 bytes."""

    bytes: int
    is_read: bool
    is_written: bool


class Parameters(Mapping[str, int]):
    """Run-time parameters by name. A new value holds from the next submission on.

    `PORT` will do for `KERNEL.PORT` if no other name ends so.
    """

    def __init__(self, code: _native.Code) -> None:
        self._code = code

    def __getitem__(self, name: str) -> int:
        try:
            return self._code.get(name)
        except ValueError as error:
            raise KeyError(str(error)) from None

    def __setitem__(self, name: str, value: int) -> None:
        self._code.set(name, value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._code.names())

    def __len__(self) -> int:
        return len(self._code.names())

    def __repr__(self) -> str:
        return repr(dict(self))


class ControlCode:
    """The operations of one run: binary, hexadecimal text or ELF.

    Args:
        file: Its path or its contents.
        handoff: The `.json` that names its parameters and gives their defaults.
    """

    def __init__(self, file: File, handoff: File | None = None) -> None:
        code = load(file, _native.Code)
        self._native = code if handoff is None else load(handoff, code.described)

    @property
    def buffers(self) -> list[BufferUse]:
        """The use of each buffer, in the kernel's order, up to the last that the code names."""
        uses = self._native.buffers()
        return [BufferUse(bytes=size, is_read=r, is_written=w) for size, r, w in uses]

    @property
    def parameters(self) -> Parameters:
        """Its run-time parameters, which can be assigned to."""
        return Parameters(self._native)

    def with_parameters(self, values: Mapping[str, int]) -> Self:
        """A copy in which some parameters have other values."""
        copy = object.__new__(type(self))
        copy._native = self._native.copy()
        for name, value in values.items():
            copy.parameters[name] = value
        return copy
