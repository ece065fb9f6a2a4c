"""The dataflow builder: from kernels and the streams between them to an application.

>>> graph = Graph("negative")
>>> rows = graph.input("picture", 720, 1280 * 4)
>>> grey = graph.call(kernels.rgba_to_grey, rows)
>>> graph.output("result", 720, graph.call(kernels.invert, grey))
>>> result = AppRunner(graph.build())(photo)
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bennu import _native
from bennu.errors import InputError
from bennu.kernels import Kernel

__all__ = ["Application", "Graph", "HostBuffer", "Stream"]

_T = TypeVar("_T")


class Stream:
    """A sequence of equal objects, such as rows, with one producer. Using it twice broadcasts it."""

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    @property
    def bytes(self) -> int:
        """The size of an object."""
        return self._native.bytes()

    def regroup(self, bytes: int) -> "Stream":
        """The same bytes, cut into objects of another size."""
        return Stream(self._native.regroup(bytes))

    def depth(self, objects: int) -> "Stream":
        """The stream, with a queue of so many objects at its consumer."""
        return Stream(self._native.depth(objects))

    def shifted(self, by: int) -> "Stream":
        """The stream, for a call that wants the object `by` after that of its step."""
        return Stream(self._native.shifted(by))


@dataclass(frozen=True, eq=False)
class HostBuffer:
    """One of the application's buffers, or a view of it for `Graph.read` and `Graph.write`.

    Slices, `reshape` and `transpose` work as in numpy. Contiguous runs are multiples of 4 bytes.
    """

    _buffer: _native.HostBuffer
    # Only their layouts matter, and their memory is never touched.
    _whole: NDArray[Any]
    _view: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.shape

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> "HostBuffer":
        parts = index if isinstance(index, tuple) else (index,)
        return self._with(self._view[(*parts, ...)])

    def reshape(self, *shape: int) -> "HostBuffer":
        """The same elements in another shape."""
        return self._with(self._view.reshape(shape))

    def transpose(self, *axes: int) -> "HostBuffer":
        """The axes in another order."""
        return self._with(self._view.transpose(*axes))

    def _with(self, view: NDArray[Any]) -> "HostBuffer":
        if view.base is not self._whole or min(view.strides, default=0) < 0:
            raise InputError("DMA cannot walk this view: it must go forwards, in even steps")
        return HostBuffer(self._buffer, self._whole, view)

    def _walk(self) -> tuple[_native.HostBuffer, int, list[tuple[int, int]], int]:
        view = self._view
        axes = list(zip(view.shape, view.strides, strict=True))
        return self._buffer, view.ctypes.data - self._whole.ctypes.data, axes, view.itemsize


class Application:
    """What a graph builds into. `AppRunner` runs it, and a notebook draws it."""

    def __init__(self, native: _native.Built) -> None:
        self._native = native

    @property
    def name(self) -> str:
        """The name of its kernel and of its files."""
        return self._native.name()

    @property
    def xclbin(self) -> bytes:
        """The overlay, as a standard xclbin."""
        return self._native.xclbin()

    @property
    def control_code(self) -> bytes:
        """The control code of one run, as a transaction."""
        return self._native.control_code()

    @property
    def json(self) -> str:
        """The description of its kernels and parameters, in Riallto's format."""
        return self._native.json()

    @property
    def svg(self) -> str:
        """A drawing of the graph beside its placement."""
        return self._native.svg()

    @property
    def cores(self) -> list[tuple[int, int]]:
        """The column and row of each core that it uses."""
        return self._native.cores()

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the `.xclbin`, `.seq`, `.json` and `.svg` into a folder, and return their paths."""
        return self._native.save(folder)

    def __repr__(self) -> str:
        return f"<Application {self.name!r} on the cores {self.cores}>"

    def _repr_svg_(self) -> str:
        return self.svg


class Graph:
    """Kernels and the streams between them. `build` reports the first mistake in it.

    Its buffers are the kernel's arguments, in the order in which they are declared. A notebook
    builds it to draw it.
    """

    def __init__(self, name: str) -> None:
        self._native = _native.Graph(name)

    @classmethod
    def _of(cls, native: _native.Graph) -> Self:
        graph = object.__new__(cls)
        graph._native = native
        return graph

    def input(self, name: str, objects: int, bytes: int) -> Stream:
        """Declare a buffer of so many objects of `bytes`, and read them in order."""
        return Stream(self._native.input(name, objects, bytes))

    def output(self, name: str, objects: int, stream: Stream) -> None:
        """Declare a buffer, and write so many objects of a stream to it."""
        self._native.output(name, objects, stream._native)

    def host_buffer(self, name: str, shape: Sequence[int], dtype: DTypeLike = "u1") -> HostBuffer:
        """Declare a buffer whose parts are read or written in any order."""
        whole = np.empty(shape, dtype)
        return HostBuffer(self._native.host_buffer(name, whole.nbytes), whole, whole)

    def read(self, *views: HostBuffer, bytes: int) -> Stream:
        """Read views one after another, as objects of `bytes`."""
        return Stream(self._native.read([view._walk() for view in views], bytes))

    def write(self, stream: Stream, *views: HostBuffer) -> None:
        """Write a stream to views, one after another."""
        self._native.write(stream._native, [view._walk() for view in views])

    def call(
        self,
        kernel: Kernel,
        *inputs: Stream,
        name: str | None = None,
        constants: Mapping[str, int] | None = None,
        tile: tuple[int, int] | None = None,
        output_bytes: Sequence[int] | None = None,
        **defaults: int,
    ) -> Any:
        """Run a kernel once for each object of its inputs.

        Args:
            kernel: What to run.
            inputs: A stream for each of its input ports.
            name: Its scalars become the parameters `NAME.SCALAR`; by default the kernel's name.
            constants: Scalars that are fixed instead.
            tile: The column and row of its core; by default the builder chooses.
            output_bytes: The size of each output's objects, if it is not that of the input's.
            defaults: The values that parameters start with.

        Returns:
            The output stream, or a tuple if there are several.
        """
        fixed = constants or {}
        scalars = [
            (scalar, value, None if scalar in fixed else f"{name or kernel.name}.{scalar}")
            for scalar, value in {**kernel.scalars, **defaults, **fixed}.items()
        ]
        streams = [it._native for it in inputs]
        made = self._native.call(kernel._native, streams, scalars, tile, output_bytes)
        return Stream(made[0]) if len(made) == 1 else tuple(map(Stream, made))

    def share_cores(self, cores: int, describe: Callable[[], _T]) -> _T:
        """Put the calls that `describe` makes on at most so many cores."""
        return self._native.share_cores(cores, describe)

    def buffer(self, stream: Stream) -> Stream:
        """Pass a stream through a queue in a memory tile."""
        return Stream(self._native.buffer(stream._native))

    def split(self, stream: Stream, parts: Sequence[int]) -> list[Stream]:
        """Deal a stream out in a memory tile, `parts[i]` bytes to result `i`, round and round."""
        return [Stream(it) for it in self._native.split(stream._native, parts)]

    def join(self, streams: Sequence[Stream]) -> Stream:
        """Gather streams in a memory tile. Each object of the result is one of each, in order."""
        return Stream(self._native.join([it._native for it in streams]))

    def build(self, *, columns: int = 4, fusion: bool = True) -> Application:
        """Place, route, compile and pack the graph.

        Args:
            columns: The most to use.
            fusion: Whether adjacent element-wise kernels become one.

        Raises:
            InputError: The graph has a mistake, or does not fit.
        """
        return Application(self._native.build(columns, fusion))

    def _repr_svg_(self) -> str:
        return self.build().svg
