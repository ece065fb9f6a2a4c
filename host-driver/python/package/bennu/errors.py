"""What can go wrong, before and after a command is submitted."""

from collections.abc import Sequence

__all__ = ["BennuError", "Deadlock", "DeviceError", "Fault", "InputError", "Rejected", "Timeout"]


class BennuError(Exception):
    """Any error of Bennu's."""


class InputError(BennuError, ValueError):
    """A file, an array, a name or a graph is not as it must be. The message says how."""


class DeviceError(BennuError):
    """A command failed. The context's next one starts from a freshly loaded overlay.

    Attributes:
        diagnosis: The operation in hand, and the tile that faulted or who waits for whom.
        tiles: The column and row of each tile that it names.
        is_stuck: Whether the command could never have ended.
    """

    def __init__(self, diagnosis: str, tiles: Sequence[tuple[int, int]], is_stuck: bool) -> None:
        super().__init__(diagnosis, tiles, is_stuck)
        self.diagnosis = diagnosis
        self.tiles = list(tiles)
        self.is_stuck = is_stuck

    def __str__(self) -> str:
        return self.diagnosis


class Fault(DeviceError):
    """A tile did something that it may not, or that is not modelled."""


class Deadlock(DeviceError):
    """The command waits, and nothing in the array can advance."""


class Timeout(DeviceError):
    """The command used up its budget of cycles."""


class Rejected(DeviceError):
    """The firmware refused the overlay or the control code."""
