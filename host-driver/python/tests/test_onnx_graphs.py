"""What the provider fuses, what it leaves to the CPU, and what it reports."""

import gc
import threading

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import bennu
from support import Model, assert_close, metacommands, noise, on_array, on_cpu, placed

LEAST = float(np.finfo(np.float32).min)


def layer_norm(m, x, width):
    centred = m.Sub(x, m.ReduceMean(x, axes=[-1]))
    deviation = m.Sqrt(m.Add(m.ReduceMean(m.Pow(centred, 2.0), axes=[-1]), 1e-5))
    return m.Add(m.Mul(m.Div(centred, deviation), noise(width)), noise(width, seed=1))


GELUS = {
    "erf": lambda m, x: m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, 2**0.5)), 1.0)), 0.5),
    "halved first": lambda m, x: m.Mul(m.Mul(0.5, x), m.Add(1.0, m.Erf(m.Mul(x, 0.5**0.5)))),
    "tanh": lambda m, x: m.Mul(
        m.Mul(x, 0.5),
        m.Add(m.Tanh(m.Mul(m.Add(x, m.Mul(m.Pow(x, 3.0), 0.044715)), 0.7978846)), 1.0),
    ),
}


@pytest.mark.parametrize("form", GELUS)
def test_a_block_is_fused_and_stays_on_the_array(form):
    m = Model(11)
    x = m.input(noise(2, 5, 24))
    hidden = GELUS[form](m, m.Add(noise(40), m.MatMul(x, noise(24, 40) / 4)))
    out = layer_norm(m, m.Add(m.MatMul(hidden, noise(40, 24) / 4), x), 24)
    session = m.check(GELUS[form](m, out))
    assert metacommands(session) == ["gemm", "gemm", "elementwise", "mvn", "elementwise"]
    # ONNX Runtime may reshape the input for its own `Gemm`.
    assert placed(session, "cpu") in ([], ["Reshape"])


def test_what_only_looks_like_a_pattern_is_not_fused():
    m = Model(11)
    x = m.input(noise(6, 24))
    not_gelu = m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, 1.3)), 1.0)), 0.5)
    product = m.MatMul(x, noise(24, 8))
    error = m.Erf(m.Div(product, 2**0.5))
    gelu = m.Mul(m.Mul(product, m.Add(error, 1.0)), 0.5)
    session = m.check(not_gelu, gelu, error, m.Relu(m.Add(m.MatMul(x, noise(24, 8)), noise(6, 1))))
    assert not any("GELU" in it["why"] for it in bennu.onnx.report(session)["nodes"])


PADDING = (np.arange(9) < [[9], [5]])[:, None, None]
CAUSAL = np.tri(9, dtype=bool)


def additive(keeps, penalty=LEAST):
    return np.where(keeps, 0, penalty).astype(np.float32)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (lambda m, it: it, "mha"),
        (lambda m, it: m.Add(it, m.input(additive(PADDING, -10000))), "mha"),
        (lambda m, it: m.Add(m.input(additive(PADDING & CAUSAL, -np.inf)), it), "mha"),
        (lambda m, it: m.Where(m.input(~PADDING), LEAST, it), "mha"),
        (lambda m, it: m.Add(m.Where(CAUSAL, it, LEAST), m.input(additive(PADDING))), "mha"),
        (lambda m, it: m.Add(it, noise(3, 9, 9)), "softmax"),
        (lambda m, it: m.Add(it, m.input(additive(CAUSAL.T))), "softmax"),
        (lambda m, it: m.Add(it, m.input(additive(CAUSAL & ~PADDING))), "softmax"),
    ],
)
def test_attention_is_one_operator_where_its_mask_allows(mask, expected):
    m = Model(13)
    q, k, v = (m.input(noise(2, 3, 9, 16, seed=it)) for it in range(3))
    scores = m.Div(m.MatMul(q, m.Transpose(k, perm=[0, 1, 3, 2])), 4.0)
    session = m.check(m.MatMul(m.Softmax(mask(m, scores)), v))
    assert expected in metacommands(session)
    assert bennu.onnx.report(session)["macs"] == 2 * (2 * 3 * 9 * 9 * 16)


@pytest.mark.parametrize(("keeps", "expected"), [(PADDING, "mha"), (CAUSAL & ~PADDING, "softmax")])
def test_pytorchs_scaled_dot_product_attention_is_fused(keeps, expected):
    m = Model()
    q, k, v = (m.input(noise(2, 3, 9, 16, seed=it)) for it in range(3))
    scores = m.MatMul(m.Mul(q, 0.5), m.Mul(m.Transpose(k, perm=[0, 1, 3, 2]), 0.5))
    weights = m.Softmax(m.Add(scores, m.input(additive(keeps, -np.inf))))
    session = m.check(m.MatMul(m.Where(m.IsNaN(weights), 0.0, weights), v))
    assert expected in metacommands(session) and placed(session, "cpu") == ["Transpose"]


def test_a_root_mean_square_norm_stays_on_the_array():
    m = Model()
    x = m.input(noise(2, 7, 48))
    session = m.check(m.Div(x, m.Sqrt(m.Add(m.ReduceMean(m.Pow(x, 2.0), axes=[-1]), 1e-6))))
    assert placed(session, "cpu") == []


def test_a_chain_of_convolutions_keeps_its_layout():
    m = Model()
    x = m.Relu(
        m.Conv(m.input(noise(2, 6, 11, 13)), noise(12, 6, 3, 3) / 8, noise(12), pads=[1] * 4)
    )
    y = m.Conv(x, noise(12, 1, 3, 3) / 3, group=12, dilations=[2, 1], pads=[2, 1, 2, 1])
    gate = m.Sigmoid(m.Conv(m.GlobalAveragePool(y), noise(12, 12, 1, 1)))
    z = m.MaxPool(m.Relu(m.Add(m.Mul(y, gate), x)), kernel_shape=[3, 3], strides=[2, 2])
    session = m.check(z, m.ReduceMean(z, axes=[-1, -2], keepdims=0))
    assert not any("copy" in it["metacommands"] for it in bennu.onnx.report(session)["nodes"])


def test_nodes_of_the_cpu_split_the_graph():
    m = Model()
    x = m.MatMul(m.input(noise(4, 16)), noise(16, 16) / 4)
    y = m.MatMul(m.Softplus(x), noise(16, 16) / 4)
    session = m.check(m.Add(m.Softplus(m.Add(x, y)), x), x)
    assert placed(session, "cpu") == ["Softplus"] * 2


def test_positions_and_shapes_keep_all_their_bits():
    m = Model()
    positions = m.Cast(m.input(np.arange(1000, 1008)), to=TensorProto.FLOAT)
    angles = m.Sin(m.Mul(m.input(np.float32([999.0, 1001.5])), 3.1))
    rotations = m.Cos(m.Transpose(m.MatMul(m.Unsqueeze(positions, [1]), noise(1, 4))))
    session = m.check(m.Mul(positions, 1.001), angles, rotations, bound=1e-6)
    assert placed(session, "npu") == []


def test_a_network_whose_input_is_of_integers_runs_from_its_first_product_on():
    m = Model()
    samples = m.Cast(m.input(np.arange(-400, 400, dtype=np.int16)[None]), to=TensorProto.FLOAT)
    session = m.check(m.Tanh(m.MatMul(m.Div(samples, 8192.0), noise(800, 8))))
    assert placed(session, "npu") == ["MatMul", "Tanh"]


def test_shapes_may_change_from_run_to_run():
    m = Model()
    x = m.input(noise(1, 24), ["rows", 24])
    y = m.Softmax(m.Relu(m.Gemm(x, noise(10, 24) / 4, noise(10), transB=1)))
    file = m.file(m.Reshape(y, m.Concat(m.Shape(y, end=1), [2, 5], axis=0)))
    session, cpu = on_array(file), on_cpu(file)
    for rows in [3, 0, 1, 70, 2, 5, 8, 3]:
        feeds = {x: noise(rows, 24)}
        assert_close(session.run(None, feeds)[0], cpu.run(None, feeds)[0])
        assert bennu.onnx.report(session)["macs"] == rows * 240


def test_weights_that_are_inputs_may_change():
    m = Model()
    w = m.input(noise(4, 2, 3, 3))
    file = m.file(m.Conv(m.input(noise(1, 2, 6, 6)), w))
    session = on_array(file)
    for seed in [0, 1, 0]:
        feeds = m.feeds | {w: noise(4, 2, 3, 3, seed=seed)}
        assert_close(session.run(None, feeds)[0], on_cpu(file).run(None, feeds)[0])


def test_long_signals_and_many_short_rows_fit():
    m = Model()
    wave = m.Conv(m.input(noise(1, 1, 16000)), noise(512, 1, 10), strides=[5])
    session = m.check(wave, m.Mul(m.input(noise(200_000, 3)), m.input(noise(200_000, 1))))
    assert placed(session, "cpu") == []


def test_past_a_limit_an_ordinary_session_goes_on_with_the_cpu(capsys):
    m = Model()
    x = m.input(noise(*[2] * 9))
    m.inputs[0].type.tensor_type.ClearField("shape")
    file = m.file(m.Relu(x))
    with pytest.raises(Exception, match="at most 8 axes"):
        on_array(file).run(None, m.feeds)
    assert_close(bennu.onnx.session(file).run(None, m.feeds)[0], np.maximum(m.feeds[x], 0))
    assert "at most 8 axes" in capsys.readouterr().out


def test_a_result_that_nothing_uses_is_left_alone():
    m = Model()
    x = m.input(noise(4, 4))
    m.Tanh(m.Softplus(m.Exp(x)))
    assert "Tanh" not in placed(m.check(m.Relu(x)), "npu")


def test_float16_is_taken_as_bf16():
    m = Model()
    session = m.check(m.MatMul(m.input(noise(3, 8).astype("f2")), noise(8, 8).astype("f2")))
    assert placed(session, "npu") == ["MatMul"]


def test_the_branches_of_a_condition_are_claimed():
    m = Model()
    x = m.Relu(m.input(noise(4, 8)))

    def branch(name, seed):
        node = helper.make_node("MatMul", [x, m.name_of(noise(8, 8, seed=seed))], [name])
        result = helper.make_tensor_value_info(name, TensorProto.FLOAT, [4, 8])
        return helper.make_graph([node], "branch", [], [result])

    out = m.If(m.input(np.array(False)), then_branch=branch("a", 1), else_branch=branch("b", 2))
    session = m.check(m.Tanh(out))
    assert sorted(placed(session, "npu")) == ["MatMul", "MatMul", "Relu", "Tanh"]
    assert bennu.onnx.report(session)["macs"] == 4 * 8 * 8


def test_the_report_counts_what_the_cpu_multiplies():
    m = Model()
    x = m.input(noise(5, 16), ["rows", 16])
    file = m.file(m.MatMul(m.Relu(m.MatMul(x, noise(16, 48))), noise(48, 48)))
    session = on_array(file, cpu_nodes=["MatMul0", "relu"])
    before = bennu.onnx.report(session)
    assert (before["npu_mac_fraction"], before["cycles"], before["is_estimate"]) == (0.75, 0, True)
    session.run(None, m.feeds)
    report = bennu.onnx.report(session)
    assert (report["npu_mac_fraction"], report["is_estimate"]) == (0.75, False)
    assert [(it["name"], it["where"], it["macs"]) for it in report["nodes"]] == [
        ("MatMul0", "cpu", 5 * 16 * 48),
        ("Relu1", "cpu", 0),
        ("MatMul2", "npu", 5 * 48 * 48),
    ]
    assert "cpu_nodes" in report["nodes"][0]["why"]
    session.run(None, m.feeds)
    assert bennu.onnx.report(session)["cycles"] == report["cycles"] > 0
    with pytest.raises(bennu.InputError, match="has no BennuExecutionProvider"):
        bennu.onnx.report(on_cpu(file))


def test_a_run_tells_lengths_that_the_model_does_not():
    m = Model()
    x = m.LeakyRelu(m.input(noise(1, 4, 10), [1, 4, None]))
    x = m.Conv(x, noise(6, 4, 3))
    report = bennu.onnx.report(m.check(m.ConvTranspose(x, noise(6, 2, 3))))
    assert [it["macs"] for it in report["nodes"]] == [0, 8 * 6 * 4 * 3, 8 * 6 * 2 * 3]
    assert not report["is_estimate"]


def test_a_wrong_shape_names_its_node():
    m = Model()
    x = m.input(noise(2, 5), ["rows", "depth"])
    session = on_array(m.file(m.MatMul(x, noise(4, 3))))
    with pytest.raises(Exception, match=r'node "MatMul0": \[2, 5\] and \[4, 3\] differ in depth'):
        session.run(None, m.feeds)
    assert session.run(None, {x: noise(2, 4)})[0].shape == (2, 3)


def test_many_sessions_and_threads_share_the_plugin(tmp_path):
    m = Model()
    path = tmp_path / "model.onnx"
    path.write_bytes(m.file(m.MatMul(m.input(noise(8, 32)), noise(32, 32))))
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([bennu.onnx.register()], {})
    sessions = [onnxruntime.InferenceSession(path, options), *(on_array(path) for _ in range(8))]
    del sessions[1]
    gc.collect()
    results = []
    threads = [
        threading.Thread(target=lambda it=it: results.extend(it.run(None, m.feeds)))
        for it in sessions * 2
    ]
    for action in ["start", "join"]:
        for thread in threads:
            getattr(thread, action)()
    assert len(results) == 16 and all(np.array_equal(it, results[0]) for it in results)
    assert bennu.onnx.report(sessions[0])["npu_mac_fraction"] == 1
