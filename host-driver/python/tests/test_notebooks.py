"""The example notebooks, in a real kernel."""

import re
from pathlib import Path

import nbclient
import nbformat
from networks import MINILM

from support import from_hub


def outputs_of(name, folder):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples" / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=folder, timeout=600)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(outputs):
    return "".join(it.get("text", "") for it in outputs)


def test_the_image_pipeline_draws_its_graph_its_results_and_its_profile(tmp_path):
    outputs = outputs_of("image_pipeline", tmp_path)
    kinds = {kind for it in outputs for kind in it.get("data", ())}
    assert {"image/png", "image/svg+xml", "text/html"} <= kinds
    narrow, wide = (int(it.replace(",", "")) for it in re.findall(r"\d[\d,]+", printed(outputs)))
    assert wide < narrow / 2


def test_sentence_similarity_pairs_its_sentences(tmp_path):
    from_hub(MINILM, "onnx/model.onnx")
    text = printed(outputs_of("sentence_similarity", tmp_path))
    assert "shallows. -> A wading bird" in text and "program. -> My code" in text
    assert "least cosine: 0.999" in text and "100% of" in text
