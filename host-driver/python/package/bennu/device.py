"""The queue API: devices, contexts and fences, with numpy arrays as the buffers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bennu import _native
from bennu._files import File, load
from bennu.code import ControlCode
from bennu.errors import BennuError, InputError
from bennu.profile import Profile

__all__ = ["Context", "Device", "Fence", "Statistics"]


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """What a command did, as modelled.

    Attributes:
        cycles: From the start of the control code to its end.
        load_cycles: Spent before that in loading the overlay, if it had to be.
        bundles: Issued by all cores.
        findings: The mistakes that a device with `check=True` has seen.
    """

    cycles: int
    load_cycles: int
    bundles: int
    findings: tuple[str, ...]


class Fence:
    """The end of a submission."""

    def __init__(self, native: _native.Fence) -> None:
        self._native = native

    def wait(self, timeout: float | None = None) -> Statistics:
        """Wait for the command to end. Other threads run meanwhile, and Ctrl-C ends the wait.

        Raises:
            DeviceError: The command failed.
            TimeoutError: It is still running after `timeout` seconds, and can be waited for again.
        """
        counts = self._native.wait(timeout)
        if counts is None:
            raise TimeoutError(f"the command is still running after {timeout} s")
        cycles, loading, bundles = counts
        findings = tuple(self._native.findings())
        return Statistics(cycles=cycles, load_cycles=loading, bundles=bundles, findings=findings)


class Device:
    """A modelled NPU, of which each call makes another; or a real one, which is untested.

    An option that is None is taken from its variable, such as `BENNU_EXACT`.

    Args:
        name: `model`, or a real NPU such as `accel0`.
        exact: Model bank conflicts and the timing of streams.
        check: Look for silent mistakes, which `Statistics.findings` then lists.
        profile: Record what `Context.profile` gives.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        exact: bool | None = None,
        check: bool | None = None,
        profile: bool | None = None,
    ) -> None:
        self._native = _native.Device(name, exact, check, profile)


class Context:
    """An xclbin on a device, which has room for six.

    Args:
        device: Where it runs.
        xclbin: Its path or its contents.
        kernel: The one to run, if it has several.
        cycle_budget: The modelled cycles after which a command is a `Timeout`.
    """

    def __init__(
        self,
        device: Device,
        xclbin: File,
        *,
        kernel: str | None = None,
        cycle_budget: int | None = None,
    ) -> None:
        self._open(device, load(xclbin, _native.Overlay), kernel, cycle_budget)

    def _open(
        self, device: Device, overlay: _native.Overlay, kernel: str | None, cycle_budget: int | None
    ) -> None:
        self._title = kernel or ", ".join(overlay.kernels())
        self._native = _native.Context(device._native, overlay, kernel, cycle_budget)

    def submit(self, code: ControlCode, arrays: Sequence[NDArray[Any] | None]) -> Fence:
        """Queue one run, and return at once.

        The device uses the arrays' own memory, so leave them alone until the fence has been waited
        for. Only an input that is read-only or not contiguous is copied.

        Args:
            code: What to run.
            arrays: The kernel's buffers in order, with None for one that the code does not use.
        """
        written = {index for index, use in enumerate(code.buffers) if use.is_written}
        views = [_bytes_of(array, index, index in written) for index, array in enumerate(arrays)]
        return Fence(self._native.submit(code._native, views))

    def profile(self) -> Profile:
        """The profile of all that has run since the last call, failed commands included."""
        native = self._native.take_profile(self._title)
        if native is None:
            raise BennuError("the device does not profile; open it with profile=True")
        return Profile(native)


def _bytes_of(array: NDArray[Any] | None, index: int, is_written: bool) -> NDArray[np.uint8]:
    if array is None:
        return np.empty(0, np.uint8)
    if not isinstance(array, np.ndarray) or array.dtype.hasobject:
        raise InputError(f"buffer {index} is not a numpy array of numbers")
    if not (array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative):
        if is_written:
            raise InputError(
                f"buffer {index} is written, so it must be writable, in C order and little-endian"
            )
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return np.asarray(array).reshape(-1).view(np.uint8)
