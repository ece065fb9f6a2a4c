"""What several tests need."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from ml_dtypes import bfloat16
from onnx import helper, numpy_helper
from onnx.shape_inference import infer_shapes

import bennu

RIALLTO = "0593d0047c999550a9b2e4b9eba3f5d2e668888d"
# Inputs and the result are each rounded to 8 bits, and a few operators round once more in between.
BF16_BOUND = 2**-6


def from_hub(repository, name):
    try:
        return hf_hub_download(repository, name)
    except OSError as error:
        pytest.skip(f"{name} of {repository} cannot be downloaded: {error}")


def from_riallto(path, folder):
    """Copy a file out of the clone under $BENNU_CORPUS."""
    clone = Path(os.environ.get("BENNU_CORPUS", os.devnull), "AMDResearch+Riallto")
    if not clone.is_dir():
        pytest.skip("there is no clone of AMDResearch/Riallto under $BENNU_CORPUS")
    clone = clone / "repo" if (clone / "repo").is_dir() else clone
    git = ["git", "-C", clone, "cat-file", "blob", f"{RIALLTO}:{path}"]
    copy = folder / Path(path).name
    copy.write_bytes(subprocess.run(git, check=True, capture_output=True).stdout)
    return copy


def noise(*shape, seed=0):
    """Floats that bf16 holds exactly."""
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return values.astype(bfloat16).astype(np.float32)


def assert_close(got, expected, bound=BF16_BOUND, least=1e-30):
    """Integers are equal. Floats may be off by `bound` of the largest expected, or of `least`."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if np.issubdtype(expected.dtype, np.integer):
        np.testing.assert_array_equal(got, expected)
    else:
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=least)
        np.testing.assert_allclose(got, expected, rtol=0, atol=bound * largest)


def on_array(model, **options):
    """A session that fails, where an ordinary one would go on with the CPU."""
    session = bennu.onnx.session(model, **options)
    session.disable_fallback()
    return session


def on_cpu(model):
    """With no fusion of ONNX Runtime's own, so each node does what ONNX says."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def placed(session, where):
    return [it["op_type"] for it in bennu.onnx.report(session)["nodes"] if it["where"] == where]


def metacommands(session):
    """Those that did more than copy, in order."""
    nodes = bennu.onnx.report(session)["nodes"]
    return [name for it in nodes for name in it["metacommands"] if name != "copy"]


class Model:
    """Builds a graph: `m.Relu(m.Add(m.input(x), 1.0))`. Arrays and floats become constants."""

    def __init__(self, opset=17):
        self.opset, self.nodes, self.constants, self.inputs, self.feeds = opset, [], [], [], {}

    def input(self, array, shape=None):
        name = f"input{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape or array.shape))
        self.feeds[name] = array
        return name

    def name_of(self, value):
        if isinstance(value, str):
            return value
        name = f"constant{len(self.constants)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            name = f"{op}{len(self.nodes)}"
            made = [f"{name}_{it}" for it in range(outputs)]
            inputs = [self.name_of(it) for it in inputs]
            self.nodes.append(helper.make_node(op, inputs, made, name, **attributes))
            return made[0] if outputs == 1 else made

        return add

    def model(self, *outputs):
        outputs = [helper.make_empty_tensor_value_info(it) for it in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return infer_shapes(helper.make_model_gen_version(graph, opset_imports=opsets))

    def file(self, *outputs):
        return self.model(*outputs).SerializeToString()

    def check(self, *outputs, **bounds):
        """Hold the array's outputs to the CPU's, and give the array's session."""
        file = self.file(*outputs)
        session = on_array(file)
        results = [it.run(None, self.feeds) for it in (session, on_cpu(file))]
        for got, expected in zip(*results, strict=True):
            assert_close(got, expected, **bounds)
        return session
