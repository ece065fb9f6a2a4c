"""The onnx package's own node tests, for every operator that the provider claims."""

import contextlib
import functools
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from support import BF16_BOUND, assert_close, on_array, placed

# How many of each operator's tests run on the array. The others are left to the CPU.
CLAIMED = {
    "Abs": 1, "Add": 2, "Attention": 46, "AveragePool": 12, "BatchNormalization": 2, "Clip": 9,
    "Conv": 6, "ConvInteger": 2, "DequantizeLinear": 1, "Div": 3, "Erf": 1, "Exp": 2, "Flatten": 9,
    "Gelu": 4, "Gemm": 11, "GlobalAveragePool": 2, "GlobalMaxPool": 3, "Identity": 3,
    "InstanceNormalization": 3, "LSTM": 5, "LayerNormalization": 19, "LeakyRelu": 3, "MatMul": 7,
    "MatMulInteger": 1, "Max": 3, "MaxPool": 12, "MeanVarianceNormalization": 2, "Min": 3, "Mul": 3,
    "Neg": 2, "QLinearConv": 1, "QLinearMatMul": 8, "QuantizeLinear": 1, "ReduceMean": 8, "Relu": 1,
    "Reshape": 10, "Sigmoid": 2, "Softmax": 7, "Split": 16, "Sqrt": 2, "Squeeze": 2, "Sub": 3,
    "Sum": 1, "Tanh": 2, "Transpose": 7, "Unsqueeze": 7,
}  # fmt: skip
# These are claimed only when their input is already on the array.
FOLLOWERS = {"Flatten", "Identity", "Reshape", "Split", "Squeeze", "Transpose", "Unsqueeze"}
FOLLOWERS |= {"DequantizeLinear", "QuantizeLinear"}
REFUSALS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented)


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return [it for it in load_model_tests(kind="node") if len(it.model.graph.node) == 1]


def arrays(values):
    return [
        numpy_helper.to_array(it) if isinstance(it, onnx.TensorProto) else np.asarray(it)
        for it in values
    ]


def fed_from_array(model, first):
    """Put a node before the test's that changes nothing, and that the array runs."""
    node = model.graph.node[0]
    source, node.input[0] = node.input[0], "fed"
    if first.dtype.kind == "f":
        before = helper.make_node("Max", [source, source], ["fed"])
    elif first.dtype.itemsize == 1 and first.dtype.kind in "iu":
        values = {"shape": [1, 1, -1], "back": list(first.shape)}
        model.graph.initializer.extend(
            numpy_helper.from_array(np.array(v), k) for k, v in values.items()
        )
        model.graph.node.insert(0, helper.make_node("Reshape", ["pooled", "back"], ["fed"]))
        model.graph.node.insert(
            0, helper.make_node("MaxPool", ["line"], ["pooled"], kernel_shape=[1])
        )
        before = helper.make_node("Reshape", [source, "shape"], ["line"])
    else:
        before = helper.make_node("Identity", [source], ["fed"])
    model.graph.node.insert(0, before)


def loaded(model):
    """A session in the newest operator set that this ONNX Runtime has, if the node is valid there."""
    own = model.opset_import[0].version
    for opset in range(own, min(own, 21) - 1, -1):
        model.opset_import[0].version = opset
        model.ir_version = helper.find_min_ir_version_for(model.opset_import)
        with contextlib.suppress(*REFUSALS):
            return on_array(model.SerializeToString())
    return None


def runs_on_array(case, op):
    """Check one case, unless ONNX Runtime refuses it or the CPU has its node."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    if not all(it.type.HasField("tensor_type") for it in model.graph.input):
        return False
    inputs, outputs = (arrays(it) for it in case.data_sets[0])
    if any(it.dtype.kind == "V" for it in inputs + outputs):
        return False  # ONNX Runtime's Python session has no such type.
    feeds = {it.name: value for it, value in zip(model.graph.input, inputs, strict=True)}
    if op == "LayerNormalization":
        # Its other outputs are for training, and keep a node on the CPU.
        del model.graph.output[1:], model.graph.node[0].output[1:], outputs[1:]
    if op in FOLLOWERS:
        fed_from_array(model, inputs[0])
    session = loaded(model)
    if session is None or op in placed(session, "cpu"):
        return False
    print(case.name)
    bound = BF16_BOUND
    if op == "MatMul":
        # Its terms may cancel, and their errors do not.
        bound *= np.matmul(*map(np.abs, inputs)).max() / np.abs(outputs[0]).max() / 2
    for got, expected in zip(session.run(None, feeds), outputs, strict=True):
        assert_close(got, expected, bound)
    return True


@pytest.mark.parametrize("op", CLAIMED)
def test_node_tests_pass(op):
    own = [it for it in cases() if it.model.graph.node[0].op_type == op]
    assert sum(runs_on_array(it, op) for it in own) >= CLAIMED[op]
