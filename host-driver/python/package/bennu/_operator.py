"""Runs a metacommand on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import ArrayLike, NDArray

from bennu import _native
from bennu.device import Device, Fence, Statistics
from bennu.errors import InputError

_TYPES: dict[str, np.dtype[Any]] = {
    "int8": np.dtype(np.int8),
    "int16": np.dtype(np.int16),
    "int32": np.dtype(np.int32),
    "bf16": np.dtype(bfloat16),
    "float32": np.dtype(np.float32),
}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}
# The tensors whose floats are not rounded to bf16.
_WHOLE = {("copy", "x"), ("rescale", "scale")}
_WORD = 4


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a metacommand gave.

    Attributes:
        outputs: By name.
        statistics: Of its execution, without the packing of weights.
    """

    outputs: dict[str, NDArray[Any]]
    statistics: Statistics


def run(
    name: str,
    tensors: Mapping[str, ArrayLike | None],
    *,
    device: Device | None = None,
    **options: object,
) -> Result:
    """Run any metacommand, and give its statistics too.

    Args:
        name: Such as `gemm`.
        tensors: Its inputs and weights by name. None is left out.
        device: By default a new one.
        options: As `bennu examine --metacommands --verbose` lists them. None is left out.
    """
    given = {key: np.asarray(it) for key, it in tensors.items() if it is not None}
    arrays = {key: _converted(it, key, (name, key) in _WHOLE) for key, it in given.items()}
    settings = [(key, f"{_NAMES[it.dtype]}{list(it.shape)}") for key, it in arrays.items()]
    settings += [(key, _text(it)) for key, it in options.items() if it is not None]
    operator, device = _native.Operator(name, settings), device or Device()

    buffers = {key: _words(it) for key, it in arrays.items()}
    for executes in (False, True):
        bindings = operator.bindings(executes)
        buffers |= {key: np.zeros(size, np.uint8) for key, size, writes, _ in bindings if writes}
        bound = [buffers[key] for key, *_ in bindings]
        statistics = Fence(operator.submit(device._native, executes, bound)).wait()

    stays_short = any(it.dtype == bfloat16 for it in given.values())
    outputs = {}
    for key, _, writes, tensor in bindings:
        if writes and tensor is not None:
            output = np.ndarray(tensor[1], _TYPES[tensor[0]], buffers[key].data)
            widens = output.dtype == bfloat16 and not stays_short
            outputs[key] = output.astype(np.float32) if widens else output
    return Result(outputs=outputs, statistics=statistics)


def _converted(array: NDArray[Any], name: str, is_whole: bool) -> NDArray[Any]:
    dtype = array.dtype.newbyteorder("=")
    if np.issubdtype(dtype, np.floating):
        dtype = _TYPES["float32" if is_whole else "bf16"]
    if dtype not in _NAMES:
        raise InputError(
            f"the elements of {name} are {dtype}; "
            "convert them with astype to int8, int16, int32 or a float"
        )
    return np.require(array, dtype, ["C", "W"])


def _words(array: NDArray[Any]) -> NDArray[np.uint8]:
    """An array's own bytes, unless they must be rounded up to the words that DMA moves."""
    flat = array.reshape(-1).view(np.uint8)
    return np.pad(flat, (0, -flat.size % _WORD)) if flat.size % _WORD else flat


def _text(option: object) -> str:
    if isinstance(option, list | tuple | np.ndarray):
        return ",".join(map(str, option))
    return str(option)
