"""The builder, its templates and the kernel library."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import bennu
from bennu import kernels, templates
from bennu.build import Graph

GREY = np.random.default_rng(1).integers(0, 256, (32, 128), np.uint8)


@pytest.mark.parametrize(
    ("template", "cores"),
    [(templates.one_tile, 1), (templates.pipeline, 2), (templates.stripes, 16)],
)
def test_templates_give_the_same_bytes(template, cores):
    def smooth(graph, rows):
        return graph.call(kernels.invert, graph.call(kernels.median_3x3, rows))

    application = template("smooth", GREY.shape, smooth).build()
    medians = np.median(sliding_window_view(np.pad(GREY, 1, "edge"), (3, 3)), axis=(2, 3))
    assert np.array_equal(bennu.AppRunner(application)(GREY), 255 - medians)
    assert len(application.cores) == cores


def test_calls_name_their_parameters_or_fix_them():
    graph = Graph("bands")
    halves = graph.split(graph.input("rows", 16, 256), [128, 128])
    even = graph.call(kernels.in_range, halves[0], name="even", lower=50, constants={"upper": 99})
    graph.output("mask", 16, graph.join([even, graph.call(kernels.in_range, halves[1])]))
    app = bennu.AppRunner(graph.build())
    assert app.parameters == {"even.lower": 50, "in_range.lower": 0, "in_range.upper": 255}
    mask = app(GREY, upper=10)
    assert np.array_equal(mask[::2] > 0, (GREY[::2] >= 50) & (GREY[::2] <= 99))
    assert np.array_equal(mask[1::2] > 0, GREY[1::2] <= 10)


def test_views_of_host_buffers_are_walked_as_numpy_would():
    words = np.arange(32 * 48, dtype=np.int32).reshape(32, 48)
    graph = Graph("turn")
    source = graph.host_buffer("source", words.shape, np.int32)
    target = graph.host_buffer("target", (16, 16), np.int32)
    graph.write(graph.buffer(graph.read(source[::2, 8:24].transpose(), bytes=64)), target)
    result = np.zeros((16, 16), np.int32)
    bennu.AppRunner(graph.build()).call(words, result)
    assert np.array_equal(result, words[::2, 8:24].T)
    for view in [lambda: source[::-1], lambda: source.transpose().reshape(-1)]:
        with pytest.raises(bennu.InputError, match="DMA cannot walk"):
            view()


def test_an_assembled_function_is_a_kernel():
    source = """
        .section .text.add
        .globl add_to
    add_to: lda r1, [p0, #0]
        .rept 7
        nop
        .endr
        add r1, r1, r0
        st r1, [p1, #0]
        ret lr
        .rept 5
        nop
        .endr
    """
    ports = [kernels.Input(np.int32), kernels.Scalar("amount", 5), kernels.Output(np.int32)]
    kernel = kernels.Kernel.external(kernels.assemble(source), "add_to", ports)
    graph = Graph("add")
    graph.output("sums", 10, graph.call(kernel, graph.input("words", 10, 4)))
    words = np.arange(10, dtype=np.int32)
    assert np.array_equal(bennu.AppRunner(graph.build())(words, amount=-3), words - 3)
    with pytest.raises(bennu.InputError, match="line 1"):
        kernels.assemble("frobnicate r0")


def test_a_notebook_gets_a_drawing_in_which_names_are_text():
    graph = Graph("negative")
    graph.output("result", 4, graph.call(kernels.invert, graph.input("<b>rows</b>", 4, 64)))
    drawing = ElementTree.fromstring(graph._repr_svg_())
    assert drawing.tag.endswith("svg") and "<b>rows</b>" in "".join(drawing.itertext())


def test_mistakes_reach_the_caller():
    def invert(graph, rows):
        return graph.call(kernels.invert, rows)

    with pytest.raises(ZeroDivisionError):
        templates.stripes("broken", GREY.shape, lambda graph, rows: 1 / 0)
    for graph, phrase in [
        (lambda: templates.one_tile("none", GREY.shape, lambda *_: None), "must return"),
        (lambda: templates.pipeline("wide", (4, 1 << 17), invert), "data memory"),
        (lambda: templates.stripes("many", GREY.shape, invert, count=32), "stripes"),
        (
            lambda: templates.pipeline(
                "typo", GREY.shape, lambda it, rows: it.call(kernels.threshold, rows, lvl=1)
            ),
            "lvl",
        ),
    ]:
        with pytest.raises(bennu.InputError, match=phrase):
            graph().build()


def test_every_kernel_of_the_library_is_here():
    sources = Path(__file__).parents[2].glob("toolchain/src/library/*.rs")
    made = {it for file in sources for it in re.findall(r"pub fn (\w+)\(\)", file.read_text())}
    assert {it.name for it in vars(kernels).values() if isinstance(it, kernels.Kernel)} == made
