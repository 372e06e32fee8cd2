"""A backbone on OpenVINO, for x86 CPUs.

The torch module is converted once and the graph is kept in the cache folder. From then on extraction imports
neither torch nor timm, and runs fused kernels at the least precision that keeps the views' values.
"""

import json

import numpy as np
from xxhash import xxh3_64_hexdigest

from photoviews.featurestore.backbones.agreement import Outputs
from photoviews.featurestore.backbones.catalog import Backbone, Tap
from photoviews.featurestore.backbones.graph import ConversionError, Graph, infer
from photoviews.featurestore.backbones.openvino_runtime import opset13, ov
from photoviews.featurestore.files import cache_folder

_RECIPE = 3  # raise it when conversion changes, so that no older graph is used


class OpenVinoEncoder:
    def __init__(self, backbone: Backbone, threads: int, taps: tuple[Tap, ...]) -> None:
        graph = _graph_of(backbone, taps)
        self._compiled = graph.compile(threads)
        self._idle: list[ov.InferRequest] = []
        self.provenance = f"cpu openvino {graph.precision}"

    def __call__(self, pixels: np.ndarray) -> Outputs:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        values = infer(request, pixels)
        self._idle.append(request)
        return values


def _graph_of(backbone: Backbone, taps: tuple[Tap, ...]) -> Graph:
    has_bfloat16 = not backbone.exact and _runs_bfloat16(ov.Core())
    facts = [_RECIPE, backbone.params, backbone.eight_bit_stages, taps, ov.__version__, has_bfloat16]
    folder = cache_folder() / "graphs" / f"{backbone.architecture}-{xxh3_64_hexdigest(json.dumps(facts).encode())}"
    if graph := Graph.load(folder):
        return graph
    from photoviews.featurestore.backbones.conversion import convert

    cause = None
    try:
        convert(backbone, taps, has_bfloat16, folder)
    except (OSError, RuntimeError) as error:
        cause = error
    if graph := Graph.load(folder):
        return graph
    raise ConversionError(f"its graph cannot be kept in {folder.parent}") from cause


def _runs_bfloat16(core: ov.Core) -> bool:
    """Tries a tiny graph: a CPU that ONEDNN_MAX_CPU_ISA holds back still claims bfloat16."""
    if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return False
    pixels = opset13.parameter([1, 16, 8, 8], ov.Type.bf16)
    pooled = opset13.avg_pool(pixels, [2, 2], [0, 0], [0, 0], [2, 2], True)
    try:
        compiled = core.compile_model(ov.Model([pooled], [pixels]), "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
    except RuntimeError:
        return False
    nodes = (node.get_rt_info() for node in compiled.get_runtime_model().get_ops())
    return any(
        "avx512" in node["primitiveType"].astype(str) and node["runtimePrecision"].astype(str) == "bf16"
        for node in nodes
    )
