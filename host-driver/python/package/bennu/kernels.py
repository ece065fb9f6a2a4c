"""The kernel library, and kernels that were compiled elsewhere.

The library's kernels work on rows of bytes whose width is a multiple of 64 pixels. Each scalar is
a run-time parameter, which `Graph.call` can give a default or make a constant.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from bennu import _native
from bennu._files import File, load

__all__ = [
    "BLEND_ONE",
    "Input",
    "Kernel",
    "Output",
    "Scalar",
    "Threshold",
    "assemble",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "blend",
    "filter_3x3",
    "grey_to_rgba",
    "in_range",
    "invert",
    "median_3",
    "median_3x3",
    "rgba_to_grey",
    "rgba_to_hue",
    "threshold",
    "threshold_rgba",
]


@dataclass(frozen=True)
class Input:
    """A pointer to elements that an external kernel reads."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Output:
    """A pointer to elements that an external kernel writes."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Scalar:
    """An `int` that an external kernel takes."""

    name: str
    default: int = 0


class Kernel:
    """A function for one core."""

    def __init__(self, native: _native.Kernel) -> None:
        self._native = native

    @classmethod
    def external(
        cls,
        file: File,
        symbol: str,
        ports: Sequence[Input | Output | Scalar],
        *,
        stack_bytes: int = 1024,
    ) -> Self:
        """The function `symbol` of an ELF object or an archive, with these arguments in order."""
        described = [
            (port.name, None, port.default)
            if isinstance(port, Scalar)
            else ("in" if isinstance(port, Input) else "out", np.dtype(port.dtype).name, 0)
            for port in ports
        ]
        external = _native.Kernel.external
        return cls(load(file, lambda elf: external(symbol, elf, symbol, described, stack_bytes)))

    @property
    def name(self) -> str:
        """Its name, which starts those of its parameters."""
        return self._native.name()

    @property
    def scalars(self) -> dict[str, int]:
        """The name and the default of each scalar."""
        return dict(self._native.scalars())

    def __repr__(self) -> str:
        return f"<Kernel {self.name} {self.scalars}>"


def assemble(source: str) -> bytes:
    """The ELF object of AIE2 assembly, for `Kernel.external`. Hazards in it are warnings."""
    elf, hazards = _native.Kernel.assemble(source)
    for hazard in hazards:
        warnings.warn(hazard, stacklevel=2)
    return elf


class Threshold(IntEnum):
    """The `mode` of a threshold, as OpenCV numbers them."""

    BINARY = 0
    BINARY_INVERTED = 1
    TRUNCATE = 2
    TO_ZERO = 3
    TO_ZERO_INVERTED = 4


def _library(name: str) -> Kernel:
    return Kernel(_native.Kernel.library(name))


BLEND_ONE = 1 << 14
"""The weight of `blend` that keeps a sample as it is."""

bitwise_and = _library("bitwise_and")
"""`a & b`."""
bitwise_or = _library("bitwise_or")
"""`a | b`."""
bitwise_xor = _library("bitwise_xor")
"""`a ^ b`."""
blend = _library("blend")
"""`(alpha * a + beta * b) / BLEND_ONE + gamma`, rounded down and clamped."""
filter_3x3 = _library("filter_3x3")
"""A weighted sum of each grey pixel's neighbours; a Laplacian by default."""
grey_to_rgba = _library("grey_to_rgba")
"""Opaque pixels from grey ones."""
in_range = _library("in_range")
"""255 where a sample is from `lower` to `upper`, and else 0."""
invert = _library("invert")
"""`255 - sample`."""
median_3 = _library("median_3")
"""The median of each grey pixel and its two neighbours in the row."""
median_3x3 = _library("median_3x3")
"""The median of each grey pixel and its eight neighbours."""
rgba_to_grey = _library("rgba_to_grey")
"""The luma of each pixel."""
rgba_to_hue = _library("rgba_to_hue")
"""The hue of each pixel, from 0 to 255."""
threshold = _library("threshold")
"""Compares each sample with `level`, and does what the `Threshold` `mode` says."""
threshold_rgba = _library("threshold_rgba")
"""As `threshold`, with a level for each of `red`, `green`, `blue` and `alpha`."""
