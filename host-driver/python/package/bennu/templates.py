"""Graphs for the usual ways to work on a picture row by row.

Each takes the picture's shape, as numpy gives it for an array of bytes, and a function from the
stream of its rows to that of the result's. All three give the same bytes.

>>> def smooth(graph, rows):
...     return graph.call(kernels.median_3x3, graph.call(kernels.rgba_to_grey, rows))
>>> app = AppRunner(stripes("smooth", photo.shape, smooth).build())
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from bennu import _native
from bennu.build import Graph, Stream
from bennu.errors import InputError

__all__ = ["one_tile", "pipeline", "stripes"]

Describe: TypeAlias = Callable[[Graph, Stream], Stream]


def one_tile(name: str, shape: Sequence[int], describe: Describe) -> Graph:
    """Run all the kernels on one core, in turn on each row."""
    return pipeline(name, shape, lambda it, rows: it.share_cores(1, lambda: describe(it, rows)))


def pipeline(name: str, shape: Sequence[int], describe: Describe) -> Graph:
    """Give each kernel a core, but for those that are fused."""
    return _template(name, shape, None, describe)


def stripes(
    name: str, shape: Sequence[int], describe: Describe, *, count: int = 8, columns: int = 4
) -> Graph:
    """Cut the picture into `count` stripes, each with an equal share of the cores of `columns`.

    `describe` is called several times. With more than two stripes to a column, `count` must divide
    the height.
    """
    return _template(name, shape, (count, columns), describe)


def _template(
    name: str, shape: Sequence[int], cut: tuple[int, int] | None, describe: Describe
) -> Graph:
    def natively(graph: _native.Graph, rows: _native.Stream) -> _native.Stream:
        result = describe(Graph._of(graph), Stream(rows))
        if not isinstance(result, Stream):
            raise InputError(f"the function must return the result's stream, not {result!r}")
        return result._native

    if len(shape) not in (2, 3):
        raise InputError(f"a picture has a height, a width and perhaps channels, not {shape}")
    frame = (math.prod(shape[1:]), shape[0])
    return Graph._of(_native.Graph.template(name, frame, cut, natively))
