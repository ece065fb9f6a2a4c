"""The metacommands, as functions on arrays.

Floats are rounded to bf16 and come back as float32; arrays of `ml_dtypes.bfloat16` are used with
no copy, and then results have that type. Integers are int8, int16 or int32, and exact. Each
function takes `device=`, and any further option of its metacommand. `run` also gives statistics.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bennu._operator import Result, run

__all__ = [
    "Result",
    "convolution",
    "copy",
    "elementwise",
    "gemm",
    "lstm",
    "mha",
    "mvn",
    "pooling",
    "rescale",
    "run",
    "softmax",
]

Activation: TypeAlias = Literal["none", "relu", "gelu"]
Layout: TypeAlias = Literal["nhwc", "nchw"]
Sizes: TypeAlias = int | Sequence[int]


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    bias: ArrayLike | None = None,
    c: ArrayLike | None = None,
    *,
    activation: Activation = "none",
    **options: Any,
) -> NDArray[Any]:
    """`activation(alpha * a @ b + bias + beta * c)`, in int8, int16 or bf16.

    `a` is `[batch..., m, k]`, and `b` has the same batch or none. Options include `alpha`, `beta`,
    `transpose_a`, `transpose_b`, `out_type`, and `shift`, which requantises integer sums.
    """
    return _out("gemm", {"a": a, "b": b, "bias": bias, "c": c}, activation=activation, **options)


def convolution(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    layout: Layout = "nhwc",
    activation: Activation = "none",
    **options: Any,
) -> NDArray[Any]:
    """A 2-D convolution, in int8 or bf16.

    `w` is `[filters, rows, columns, channels]`, or as in PyTorch with `layout="nchw"`. Options
    include `dilation`, `groups`, `shift` and `out_type`.
    """
    options |= {"stride": stride, "padding": padding, "layout": layout, "activation": activation}
    return _out("convolution", {"x": x, "w": w, "bias": bias}, **options)


def mha(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    **options: Any,
) -> NDArray[Any]:
    """Multi-head attention on `[batch..., heads, sequence, depth]`.

    `mask` is `[batch..., keys]`, and 0 or False for padding. `scale` is by default
    `1 / sqrt(depth)`.
    """
    keys = None if mask is None else (np.asarray(mask) != 0).astype(np.int32)
    tensors = {"q": q, "k": k, "v": v, "mask": keys}
    return _out("mha", tensors, causal=causal, scale=scale, **options)


def mvn(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axes: Sizes = -1,
    epsilon: float = 1e-5,
    **options: Any,
) -> NDArray[Any]:
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias` over `axes`: layer norm by default."""
    tensors = {"x": x, "scale": scale, "bias": bias}
    return _out("mvn", tensors, axes=_from_start(axes, x), epsilon=epsilon, **options)


def pooling(
    x: ArrayLike,
    mode: Literal["max", "average"],
    *,
    window: Sizes | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    layout: Layout = "nhwc",
    **options: Any,
) -> NDArray[Any]:
    """The greatest or the average of each window, by default of the whole picture."""
    options |= {"window": window, "stride": stride, "padding": padding, "layout": layout}
    return _out("pooling", {"x": x}, mode=mode, **options)


def lstm(
    x: ArrayLike,
    w: ArrayLike,
    r: ArrayLike,
    bias: ArrayLike | None = None,
    initial_h: ArrayLike | None = None,
    initial_c: ArrayLike | None = None,
    *,
    direction: Literal["forward", "reverse", "both"] = "forward",
    **options: Any,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """One layer in ONNX's layouts. Returns the output, the final `h` and the final `c`."""
    tensors = {"x": x, "w": w, "r": r, "bias": bias, "initial_h": initial_h, "initial_c": initial_c}
    outputs = run("lstm", tensors, direction=direction, **options).outputs
    return outputs["out"], outputs["final_h"], outputs["final_c"]


def copy(x: ArrayLike, *, permute: Sequence[int] | None = None, **options: Any) -> NDArray[Any]:
    """A view of `x` made dense. `shape`, `strides` and `offset` count elements. float32 is kept."""
    return _out("copy", {"x": x}, permute=permute, **options)


def elementwise(
    function: str,
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    activation: Activation = "none",
    **options: Any,
) -> NDArray[Any]:
    """`activation(function(a, b))`, broadcast as in numpy.

    `add`, `subtract`, `multiply`, `divide`, `max` and `min` take `b`, which may be a number.
    `negate`, `abs`, `sqrt`, `exp`, `relu`, `gelu`, `sigmoid`, `tanh` and `erf` do not.
    """
    if isinstance(b, int | float):
        b, options = None, options | {"value": b}
    tensors = {"a": a, "b": b}
    return _out("elementwise", tensors, function=function, activation=activation, **options)


def softmax(x: ArrayLike, axis: int = -1, **options: Any) -> NDArray[Any]:
    """`exp(x)`, divided by its sum along an axis."""
    return _out("softmax", {"x": x}, axis=_from_start(axis, x), **options)


def rescale(
    x: ArrayLike,
    scale: ArrayLike,
    *,
    x_zero: int = 0,
    out_zero: int = 0,
    out_type: Literal["int8", "bf16"] = "int8",
    **options: Any,
) -> NDArray[Any]:
    """`(x - x_zero) * scale + out_zero`: quantise, dequantise or requantise. `scale` is broadcast."""
    options |= {"x_zero": x_zero, "out_zero": out_zero, "out_type": out_type}
    return _out("rescale", {"x": x, "scale": np.asarray(scale, np.float32)}, **options)


def _out(name: str, tensors: dict[str, Any], **options: Any) -> NDArray[Any]:
    return run(name, tensors, **options).outputs["out"]


def _from_start(axes: Sizes, x: ArrayLike) -> list[int]:
    return [axis + np.ndim(x) if axis < 0 else axis for axis in np.ravel(axes).tolist()]
