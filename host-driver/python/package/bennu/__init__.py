"""Run and build applications for AMD's Ryzen AI NPU, with no NPU.

`AppRunner` runs an xclbin on arrays, and `Device` is the queue API beneath it. `bennu.build`,
`bennu.kernels` and `bennu.templates` make applications. `bennu.ops` has operators such as `gemm`,
and `bennu.onnx` runs ONNX models. Every cycle count is modelled.
"""

from bennu import _native, build, kernels, onnx, ops, templates
from bennu.code import BufferUse, ControlCode
from bennu.device import Context, Device, Fence, Statistics
from bennu.errors import BennuError, Deadlock, DeviceError, Fault, InputError, Rejected, Timeout
from bennu.profile import Profile
from bennu.runner import AppRunner

__version__: str = _native.VERSION

__all__ = [
    "AppRunner",
    "BennuError",
    "BufferUse",
    "Context",
    "ControlCode",
    "Deadlock",
    "Device",
    "DeviceError",
    "Fault",
    "Fence",
    "InputError",
    "Profile",
    "Rejected",
    "Statistics",
    "Timeout",
    "build",
    "kernels",
    "onnx",
    "ops",
    "templates",
]
