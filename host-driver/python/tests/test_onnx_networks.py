"""Published networks, from huggingface.co."""

import pytest
from networks import (
    MINILM,
    PHOTOGRAPHS,
    SENTENCES,
    cosines,
    embeddings,
    photograph,
    resnet18,
    tokens,
)

import bennu
from support import from_hub, metacommands, on_array, on_cpu, placed


# In the quantised model each small difference flips roundings in the next layer, so even the CPU
# provider's own levels of optimisation disagree.
@pytest.mark.parametrize(("name", "cosine"), [("model", 0.999), ("model_quantized", 0.98)])
def test_minilm_embeds_as_on_the_cpu(name, cosine):
    path = from_hub(MINILM, f"onnx/{name}.onnx")
    session, cpu = on_array(path), on_cpu(path)
    for feeds in [tokens(SENTENCES[0]), tokens(*SENTENCES)]:
        assert cosines(embeddings(session, feeds), embeddings(cpu, feeds)).min() >= cosine
    report = bennu.onnx.report(session)
    assert (report["npu_mac_fraction"], report["is_estimate"]) == (1, False)
    assert report["macs"] == 2 * 6 * 128 * 384 * (4 * 384 + 2 * 1536 + 2 * 128)
    assert [metacommands(session).count(it) for it in ["mha", "mvn"]] == [6, 13]


def test_resnet18_gives_the_cpus_top_class():
    file = resnet18()
    session, cpu = on_array(file), on_cpu(file)
    for name, classes in PHOTOGRAPHS.items():
        got, expected = (it.run(None, photograph(name))[0][0] for it in (session, cpu))
        assert got.argmax() == expected.argmax() and got.argmax() in classes
        assert cosines(got, expected) > 0.999
    assert placed(session, "cpu") == []
    assert [metacommands(session).count(it) for it in ["convolution", "pooling"]] == [20, 2]
