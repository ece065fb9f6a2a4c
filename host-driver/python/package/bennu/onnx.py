"""ONNX models on the array, through ONNX Runtime. It needs `pip install onnxruntime`.

>>> session = bennu.onnx.session("model.onnx")
>>> outputs = session.run(None, inputs)
>>> bennu.onnx.report(session)["npu_mac_fraction"]
"""

import json
import tempfile
import threading
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from bennu import _native
from bennu.errors import InputError

if TYPE_CHECKING:
    import onnxruntime

__all__ = ["PROVIDER", "NodeReport", "Report", "library_path", "register", "report", "session"]

PROVIDER = "BennuExecutionProvider"
"""The provider's name in ONNX Runtime."""

_REPORT_OPTION = "ep.bennuexecutionprovider.report"
_registering = threading.Lock()


class NodeReport(TypedDict):
    """Where one node ran, and why. Nodes that are fused have their counts in the first of them."""

    name: str
    op_type: str
    where: Literal["npu", "cpu"]
    why: str
    macs: int
    cycles: int
    metacommands: list[str]


class Report(TypedDict):
    """What the latest run of a session did.

    Attributes:
        version: Of this format.
        npu_mac_fraction: The share of the multiply-adds that the array did.
        macs: The multiply-adds of all products, convolutions, attentions and recurrences.
        is_estimate: Whether a length that neither the model nor a run has told was counted as 1.
        cycles: The array's modelled cycles, without loading overlays or packing constant weights.
        load_cycles: Those of loading overlays.
        nodes: The graph's, after ONNX Runtime's basic optimisations.
    """

    version: int
    npu_mac_fraction: float
    macs: int
    is_estimate: bool
    cycles: int
    load_cycles: int
    nodes: list[NodeReport]


def library_path() -> str:
    """The plugin's file, for `onnxruntime.register_execution_provider_library`."""
    return _native.__file__


def register() -> "onnxruntime.OrtEpDevice":
    """Register the plugin if it is not yet, and return its device, for `add_provider_for_devices`."""
    import onnxruntime

    with _registering:
        if all(it.ep_name != PROVIDER for it in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    return next(it for it in onnxruntime.get_ep_devices() if it.ep_name == PROVIDER)


def session(
    path: str | PathLike[str] | bytes,
    options: "onnxruntime.SessionOptions | None" = None,
    *,
    cpu_nodes: Iterable[str] = (),
) -> "onnxruntime.InferenceSession":
    """An ordinary session, in which the array runs the nodes that it can and the CPU the rest.

    Args:
        path: The model's file, or its contents.
        options: The provider is added to these, so they serve for one session.
        cpu_nodes: Types of operators, or names of nodes, to leave to the CPU.
    """
    import onnxruntime

    options = options or onnxruntime.SessionOptions()
    barred = cpu_nodes if isinstance(cpu_nodes, str) else ",".join(cpu_nodes)
    options.add_provider_for_devices([register()], {"cpu_nodes": barred} if barred else {})
    options.add_provider("CPUExecutionProvider", {})
    # ONNX Runtime would otherwise answer a failure to load by quietly using the CPU alone.
    made = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    made.enable_fallback()
    return made


def report(session: "onnxruntime.InferenceSession") -> Report:
    """Tell where each node of a session ran in its latest run, and why; or, before one, will run."""
    if PROVIDER not in session.get_providers():
        raise InputError(f"the session has no {PROVIDER}, only {session.get_providers()}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        session.set_ep_dynamic_options({_REPORT_OPTION: str(path)})
        result: Report = json.loads(path.read_bytes())
    return result
