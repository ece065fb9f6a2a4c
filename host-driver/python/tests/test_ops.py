"""The metacommands as functions. Their numbers have fuller tests in Rust."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view

import bennu
from bennu import ops
from support import Model, assert_close, noise, on_cpu


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def test_integer_products_are_exact():
    random = np.random.default_rng(1)
    a, b = (random.integers(-128, 128, shape, np.int8) for shape in [(5, 7), (3, 7)])
    assert_close(ops.gemm(a, b.T), a.astype(np.int32) @ b.T)
    shifted = np.clip((a.astype(np.int32) @ b.T + 128) >> 8, -128, 127).astype(np.int8)
    assert_close(ops.gemm(a, b, transpose_b=True, shift=8), shifted)


def test_floats_come_back_as_float32_and_bfloat16_as_itself():
    a, b, bias = noise(9, 20), noise(20, 6), noise(6)
    expected = np.maximum(a @ b + bias, 0)
    assert_close(ops.gemm(a.astype(np.float64), b, bias, activation="relu"), expected)
    assert_close(ops.gemm(a.astype(bfloat16), b), (a @ b).astype(bfloat16))


def test_convolution_and_pooling():
    x, w = noise(1, 3, 9, 9), noise(4, 3, 3, 3)
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    expected = np.einsum("nchwrs,kcrs->nkhw", windows[:, :, ::2], w)
    assert_close(ops.convolution(x, w, stride=(2, 1), padding=1, layout="nchw"), expected)
    assert_close(ops.pooling(x, "max"), x.max((1, 2), keepdims=True))


def test_attention_with_a_mask_of_booleans():
    q, k, v = (noise(2, 3, 10, 8, seed=it) for it in range(3))
    mask = np.arange(10) < [[10], [4]]
    scores = np.where(mask[:, None, None], q @ k.swapaxes(2, 3) / np.float32(8**0.5), -np.inf)
    assert_close(ops.mha(q, k, v, mask), softmax(scores) @ v)


def test_rows_and_elements():
    x = noise(4, 5, 6)
    assert_close(ops.softmax(x, -2), softmax(x, 1))
    centred = x - x.mean((1, 2), keepdims=True)
    assert_close(ops.mvn(x, axes=(1, -1)), centred / x.std((1, 2), keepdims=True))
    assert_close(ops.elementwise("subtract", x, x[0, 0]), x - x[0, 0])
    assert_close(ops.elementwise("multiply", x, 0.1), x * 0.1)
    assert_close(ops.rescale(x, 16, out_zero=3), (np.rint(x * 16) + 3).astype(np.int8))
    assert np.array_equal(ops.copy(x / 3, permute=(2, 0, 1)), (x / 3).transpose(2, 0, 1))


def test_lstm():
    x, w, r = noise(4, 2, 6), noise(1, 20, 6) / 2, noise(1, 20, 5) / 2
    m = Model()
    file = m.file(*m.LSTM(m.input(x), w, r, hidden_size=5, outputs=3))
    for got, expected in zip(ops.lstm(x, w, r), on_cpu(file).run(None, m.feeds), strict=True):
        assert_close(got, expected)


def test_run_gives_statistics():
    result = ops.run("softmax", {"x": noise(8, 32)}, device=bennu.Device(exact=True, check=True))
    assert result.statistics.cycles > 0 and result.statistics.findings == ()
    assert list(result.outputs) == ["out"]


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: ops.gemm(noise(2, 3), noise(4, 5)), "a has a depth of 3 and b of 4"),
        (lambda: ops.gemm([[1]], [[2]]), "the elements of a are int64"),
        (lambda: ops.gemm(noise(2, 3), noise(3, 5), alfa=2), 'takes no "alfa"'),
        (lambda: ops.softmax(noise(0, 3)), "1 to 268435456 elements"),
        (lambda: ops.run("fft", {}), "there is no metacommand"),
    ],
)
def test_mistakes_are_named(call, phrase):
    with pytest.raises(bennu.InputError, match=phrase):
        call()
