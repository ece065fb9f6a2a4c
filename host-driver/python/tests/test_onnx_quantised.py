"""Quantised models, in ONNX's three spellings."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

import bennu
from support import Model, assert_close, metacommands, noise, on_array, on_cpu, placed


def bytes_of(random, dtype, *shape):
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def compare(m, out, steps=0):
    """Against onnx's reference: some of the CPU provider's kernels saturate their sums."""
    file = m.file(out)
    session = on_array(file)
    for _ in range(2):
        got = session.run(None, m.feeds)[0]
        expected = ReferenceEvaluator(file).run(None, m.feeds)[0]
        assert got.dtype == expected.dtype and len(np.unique(expected)) > 8
        np.testing.assert_allclose(got.astype(int), expected.astype(int), atol=steps, rtol=0)
        assert np.mean(got != expected) < 0.02
    assert placed(session, "cpu") == []
    return session


@pytest.mark.parametrize("seed", range(8))
def test_integer_sums_are_exact_with_any_zero_points(seed):
    random = np.random.default_rng(seed)
    of_a, of_b = [np.uint8, np.int8][seed % 2], [np.uint8, np.int8][seed // 2 % 2]
    columns = (7,) if seed >= 4 else ()
    zeros = bytes_of(random, of_a), bytes_of(random, of_b, *columns)
    m = Model()
    a, b = m.input(bytes_of(random, of_a, 2, 5, 19)), bytes_of(random, of_b, 19, 7)
    session = compare(m, m.MatMulInteger(a, b, m.input(zeros[0]), zeros[1]))
    assert bennu.onnx.report(session)["macs"] == 2 * 5 * 19 * 7
    m = Model()
    x, w = m.input(bytes_of(random, of_a, 2, 3, 8, 9)), bytes_of(random, of_b, 7, 3, 3, 2)
    compare(m, m.ConvInteger(x, w, *zeros, pads=[1, 0, 2, 1], strides=[1, 2]))


@pytest.mark.parametrize("op", ["Conv", "Gemm", "MatMul"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_product_between_conversions_runs_in_int8(op, dtype):
    random, m = np.random.default_rng(1), Model(19)
    x, w, axis, attributes = {
        "Conv": ((1, 4, 9, 9), (10, 4, 3, 3), 0, {"pads": [1] * 4}),
        "Gemm": ((30, 36), (10, 36), 0, {"transB": 1}),
        "MatMul": ((3, 10, 36), (36, 10), 1, {}),
    }[op]
    scales = random.uniform(0.005, 0.01, 10).astype(np.float32)
    inputs = [
        m.DequantizeLinear(m.input(bytes_of(random, dtype, *x)), 0.05, dtype(100)),
        m.DequantizeLinear(bytes_of(random, np.int8, *w), scales, np.zeros(10, "i1"), axis=axis),
    ]
    if op != "MatMul":
        bias = random.integers(-9000, 9000, 10, np.int32)
        inputs.append(m.DequantizeLinear(bias, scales * np.float32(0.05), axis=0))
    out = m.QuantizeLinear(getattr(m, op)(*inputs, **attributes), 0.4, dtype(30))
    nodes = bennu.onnx.report(compare(m, out, steps=1))["nodes"]
    assert all("int8" in it["why"] for it in nodes)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.rest = iter([feeds])

    def get_next(self):
        return next(self.rest, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_what_onnx_runtimes_quantiser_writes_runs_on_the_array(form, tmp_path):
    m = Model()
    x = m.Relu(m.Conv(m.input(noise(2, 3, 12, 12)), noise(8, 3, 3, 3) / 5, noise(8), pads=[1] * 4))
    x = m.Relu(m.Add(m.Conv(x, noise(8, 8, 3, 3) / 8, pads=[1] * 4), x))
    x = m.Flatten(m.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))
    model = m.model(m.MatMul(x, noise(288, 10) / 16))
    path = tmp_path / "quantised.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            model,
            path,
            Samples(m.feeds),
            quantization.QuantFormat[form],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    session = on_array(path)
    assert_close(session.run(None, m.feeds)[0], on_cpu(path).run(None, m.feeds)[0])
    products = [it for it in bennu.onnx.report(session)["nodes"] if it["macs"]]
    assert [it["why"] for it in products] == ["it runs as an int8 product"] * 3
    assert "rescale" in metacommands(session)
