"""Running an application as Riallto's `AppRunner` does."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bennu import _native
from bennu._files import File, load
from bennu.build import Application
from bennu.code import ControlCode, Parameters
from bennu.device import Context, Device, Statistics
from bennu.errors import InputError
from bennu.profile import Profile

__all__ = ["AppRunner", "Buffer", "Parameter"]


class Buffer(np.ndarray[Any, np.dtype[Any]]):
    """An array with the methods that Riallto's programs call. Any numpy array will do as well."""

    def sync_to_npu(self) -> None:
        """Do nothing: a call syncs its arrays itself."""

    def sync_from_npu(self) -> None:
        """Do nothing: a call syncs its arrays itself."""


class Parameter:
    """One run-time parameter, as in `app.threshold_0.thresholdValue.value = 40`."""

    __slots__ = ("_name", "_parameters")

    def __init__(self, parameters: Parameters, name: str) -> None:
        self._parameters = parameters
        self._name = name

    @property
    def value(self) -> int:
        """What the next call gives the kernel."""
        return self._parameters[self._name]

    @value.setter
    def value(self, value: int) -> None:
        self._parameters[self._name] = value

    def __repr__(self) -> str:
        return f"<Parameter {self._name} = {self.value}>"


class _Kernel(SimpleNamespace):
    """A kernel's parameters, as attributes."""

    def __setattr__(self, name: str, value: int) -> None:
        # Replacing the attribute would quietly change nothing on the device.
        getattr(self, name).value = value


class AppRunner:
    """An application, loaded and ready to be called on arrays.

    >>> app = AppRunner("edge_detect_720p.xclbin")
    >>> edges = app(photo, thresholdValue=20)

    Args:
        xclbin_name: The xclbin's path or contents, or what a graph has built.
        fw_sequence: The control code; by default the `.seq` beside the xclbin.
        handoff: The description of its parameters; by default the `.json` there, if there is one.
        device: By default a new one.
        kernel: The one to run, if the xclbin has several and the description names none.
        cycle_budget: The modelled cycles after which a call is a `Timeout`.

    Attributes:
        code: The control code, with the parameters' present values.
        context: For submitting without waiting.
        statistics: Those of the latest call that succeeded.
    """

    def __init__(
        self,
        xclbin_name: File | Application,
        fw_sequence: File | None = None,
        handoff: File | None = None,
        *,
        device: Device | None = None,
        kernel: str | None = None,
        cycle_budget: int | None = None,
    ) -> None:
        xclbin = xclbin_name
        if isinstance(xclbin, Application):
            fw_sequence = fw_sequence or xclbin.control_code
            handoff = handoff or xclbin.json.encode()
            xclbin = xclbin.xclbin
        overlay = load(xclbin, _native.Overlay)
        if not isinstance(xclbin, bytes):
            fw_sequence = fw_sequence or Path(xclbin).with_suffix(".seq")
            if handoff is None and (beside := Path(xclbin).with_suffix(".json")).is_file():
                handoff = beside
        if fw_sequence is None:
            raise InputError("an xclbin that is given as bytes needs its fw_sequence too")
        self.code = ControlCode(fw_sequence, handoff)
        if kernel is None and self.code._native.kernel() in overlay.kernels():
            kernel = self.code._native.kernel()
        self.context = object.__new__(Context)
        self.context._open(device or Device(), overlay, kernel, cycle_budget)
        self.statistics: Statistics | None = None

    @property
    def parameters(self) -> Parameters:
        """The run-time parameters by name, which can be assigned to."""
        return self.code.parameters

    def __getattr__(self, kernel: str) -> Any:
        parameters = self.code.parameters if "code" in vars(self) else None
        names = [name for name in parameters or () if name.startswith(f"{kernel}.")]
        if parameters is None or not names:
            raise AttributeError(f"there is no {kernel!r}; the parameters are {parameters}")
        return _Kernel(**{name[len(kernel) + 1 :]: Parameter(parameters, name) for name in names})

    def allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike = "u1") -> Buffer:
        """An array of zeros, for `call`."""
        return np.zeros(shape, dtype).view(Buffer)

    def call(self, *arrays: NDArray[Any] | None, **parameters: int) -> Statistics:
        """Run once on all the kernel's buffers, in order and with no copy, and wait.

        Parameters that are given here hold for this call alone.

        Raises:
            DeviceError: The run failed. It carries the diagnosis.
        """
        self.statistics = self.context.submit(self.code.with_parameters(parameters), arrays).wait()
        return self.statistics

    def __call__(self, *inputs: ArrayLike, **parameters: int) -> Any:
        """Run once on the buffers that are read, and return a new array for each that is written.

        Several results come as a tuple. One that has as many bytes as an input takes its shape and
        type, and one with 1, 3 or 4 bytes for each pixel of an input picture is a picture too. Any
        other is flat bytes, to `view` and `reshape`.
        """
        uses = self.code.buffers
        read = [index for index, use in enumerate(uses) if use.is_read]
        if len(inputs) != len(read):
            raise InputError(f"the application reads {len(read)} arrays, not {len(inputs)}")
        given = [np.asarray(it) for it in inputs]
        arrays: list[NDArray[Any] | None] = [None] * len(uses)
        for index, array in zip(read, given, strict=True):
            # A picture of another size would be sheared, even if it had bytes enough.
            if _is_picture(array) and array.nbytes != uses[index].bytes:
                raise InputError(
                    f"the picture of shape {array.shape} has {array.nbytes} bytes, "
                    f"but the control code needs {uses[index].bytes}"
                )
            arrays[index] = array.copy() if uses[index].is_written else array
        for index, use in enumerate(uses):
            if use.is_written and not use.is_read:
                arrays[index] = _result(use.bytes, given)
        self.call(*arrays, **parameters)
        results = [array for array, use in zip(arrays, uses, strict=True) if use.is_written]
        return results[0] if len(results) == 1 else tuple(results)

    def profile(self) -> Profile:
        """The profile of the calls since the last one, on a `Device(profile=True)`."""
        return self.context.profile()


def _is_picture(array: NDArray[Any]) -> bool:
    return array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] in (1, 3, 4)


def _result(size: int, inputs: list[NDArray[Any]]) -> NDArray[Any]:
    for array in inputs:
        if array.nbytes == size:
            return np.zeros(array.shape, array.dtype.newbyteorder("="))
    for array in inputs:
        if _is_picture(array) or (array.dtype == np.uint8 and array.ndim == 2):
            pixels = array.shape[:2]
            for channels in ((), (3,), (4,)):
                if np.prod(pixels + channels) == size:
                    return np.zeros(pixels + channels, np.uint8)
    return np.zeros(size, np.uint8)
