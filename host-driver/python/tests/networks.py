"""Two published networks with inputs for them. Run as a program, it measures both."""

import time

import numpy as np
from safetensors.numpy import load_file
from skimage import data, transform
from tokenizers import Tokenizer

import bennu
from support import Model, from_hub, on_array, on_cpu

MINILM = "Xenova/all-MiniLM-L6-v2"
# The first fills all 128 tokens, and the second is padded to them.
SENTENCES = ["A heron stood in the river, and waited for the sun to rise. " * 12, "Rain is due."]
# ImageNet's classes of what scikit-image's photographs show: three kinds of cat, and espresso.
PHOTOGRAPHS = {"chelsea": {281, 282, 285}, "coffee": {967}}


def tokens(*sentences):
    encode = Tokenizer.from_file(from_hub(MINILM, "tokenizer.json")).compile().encode
    encoded = [encode(it) for it in sentences]
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(it, field) for it in encoded]) for name, field in fields.items()
    }


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def embeddings(session, feeds):
    """Each sentence's, as the sum of its tokens'."""
    return (session.run(None, feeds)[0] * feeds["attention_mask"][..., None]).sum(1)


def photograph(name):
    """As ImageNet's networks take it."""
    pixels = getattr(data, name)()
    margin = (pixels.shape[1] - pixels.shape[0]) // 2
    square = transform.resize(pixels[:, margin:-margin], (224, 224))
    normal = (square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"input0": normal.transpose(2, 0, 1)[None].astype(np.float32)}


def resnet18():
    """The network of He and others (2015), with the weights that timm publishes."""
    weights, m = load_file(from_hub("timm/resnet18.a1_in1k", "model.safetensors")), Model()

    def layer(x, convolution, norm, stride=1):
        w = weights[f"{convolution}.weight"]
        x = m.Conv(x, w, strides=[stride] * 2, pads=[w.shape[2] // 2] * 4)
        parts = ["weight", "bias", "running_mean", "running_var"]
        return m.BatchNormalization(x, *(weights[f"{norm}.{it}"] for it in parts))

    x = m.input(np.zeros((1, 3, 224, 224), np.float32), ["batch", 3, 224, 224])
    x = m.Relu(layer(x, "conv1", "bn1", 2))
    x = m.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in [f"layer{stage}.{it}" for stage in range(1, 5) for it in range(2)]:
        shrinks = f"{block}.downsample.0.weight" in weights
        y = m.Relu(layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = layer(y, f"{block}.conv2", f"{block}.bn2")
        if shrinks:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = m.Relu(m.Add(y, x))
    x = m.Flatten(m.GlobalAveragePool(x))
    return m.file(m.Gemm(x, weights["fc.weight"], weights["fc.bias"], transB=1))


def measure(name, model, feeds):
    session, seconds = on_array(model), []
    for _ in range(6):
        start = time.perf_counter()
        out = session.run(None, feeds)[0]
        seconds.append(time.perf_counter() - start)
    report, expected = bennu.onnx.report(session), on_cpu(model).run(None, feeds)[0]
    print(
        f"| {name} | {report['npu_mac_fraction']:.0%} | {cosines(out.ravel(), expected.ravel()):.5f} "
        f"| {report['cycles']:,} | {report['load_cycles']:,} "
        f"| {seconds[0]:.1f} s | {np.median(seconds[1:]):.2f} s |"
    )


if __name__ == "__main__":
    print("| model | on the array | cosine | cycles | load cycles | first run | warm |")
    measure("MiniLM, 128 tokens", from_hub(MINILM, "onnx/model.onnx"), tokens(SENTENCES[0]))
    measure("that in int8", from_hub(MINILM, "onnx/model_quantized.onnx"), tokens(SENTENCES[0]))
    measure("ResNet-18, 224 x 224", resnet18(), photograph("chelsea"))
