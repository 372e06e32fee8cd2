"""A backbone on OpenVINO, for x86 CPUs.

The torch module is converted once and the graph is kept in the cache folder. From then on extraction imports
neither torch nor timm, and runs fused kernels in bfloat16 where the CPU has it.
"""

import json
import logging
import shutil
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from photoviews.featurestore.backbones.agreement import Outputs, agrees, in_batches, probe_pixels
from photoviews.featurestore.backbones.catalog import Backbone, Tap
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import cache_folder, write_whole

# Importing OpenVINO reports usage over the network, unless this module is absent.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

# The bindings set up their NumPy support on first use, and deadlock if two threads get there together.
ov.Tensor(np.zeros(1, np.uint8), shared_memory=True)

log = logging.getLogger(__name__)

# How many of the first layers stay in float32; the first count that agrees with torch is taken. Rounding there
# takes some real photos to a cosine of 0.985 in CLIP and in ResNet-50, and sparing it costs a twentieth of the time.
_EXACT_LAYERS = (1, 5, 12, 24)


class ConversionError(Exception):
    pass


class OpenVinoEncoder:
    def __init__(self, backbone: Backbone, threads: int, taps: tuple[Tap, ...]) -> None:
        self._taps = taps
        self._core = ov.Core()
        has_bfloat16 = not backbone.exact and _runs_bfloat16(self._core)
        # Stacks of small convolutions are fastest while their activations fit the cache, and need their whole first
        # block exact. Big matrix products want more rows, and need only the first layer.
        big_layers = backbone.architecture.startswith(("vit", "vgg", "alexnet"))
        self.batch = 8 if big_layers else 2
        self._exact_layers = _EXACT_LAYERS if big_layers else _EXACT_LAYERS[1:]
        key = xxh3_64_hexdigest(
            json.dumps([backbone.params, taps, ov.__version__, has_bfloat16, self.batch, self._exact_layers]).encode()
        )
        folder = cache_folder() / "graphs" / f"{backbone.architecture}-{key}"
        if not (precision := _saved_precision(folder)):
            try:
                precision = self._convert(backbone, has_bfloat16, folder)
            except (OSError, RuntimeError) as error:
                raise ConversionError(f"its graph cannot be kept in {folder.parent}") from error
        self._compiled = self._compile(folder, precision, threads)
        self._idle: list[ov.InferRequest] = []
        self.provenance = f"cpu openvino {'bfloat16' if precision == 'bf16' else 'float32'}"

    def __call__(self, pixels: np.ndarray) -> Outputs:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        values = self._infer(request, pixels)
        self._idle.append(request)
        return values

    def _infer(self, request: ov.InferRequest, pixels: np.ndarray) -> Outputs:
        return in_batches(lambda batch: request.infer([batch], share_inputs=True).to_tuple(), pixels, self.batch)

    def _compile(self, folder: Path, precision: str, threads: int) -> ov.CompiledModel:
        settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        return self._core.compile_model(folder / "graph.xml", "CPU", settings | {"INFERENCE_PRECISION_HINT": precision})

    def _convert(self, backbone: Backbone, has_bfloat16: bool, folder: Path) -> str:
        """Saves the fastest graph that agrees with torch in float32, and gives its precision."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        probes = probe_pixels(backbone.size)
        model, exact = _traced(backbone, self._taps, probes, self.batch)
        trials = [("bf16", count) for count in self._exact_layers if has_bfloat16] + [("f32", 0)]
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            for precision, count in trials:
                draft = Path(scratch, f"{precision}-{count}")
                draft.mkdir()
                _keep_exact(model, count)
                ov.save_model(model, draft / "graph.xml", compress_to_fp16=False)
                if agrees(self._infer(self._compile(draft, precision, 1).create_infer_request(), probes), exact):
                    write_whole(
                        draft / "graph.json", json.dumps({"precision": precision, "checksum": _checksum(draft)})
                    )
                    with suppress(OSError):  # another process may have got there first
                        draft.rename(folder)
                    return precision
        raise ConversionError("its converted graph gives other values")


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


def _traced(backbone: Backbone, taps: tuple[Tap, ...], probes: np.ndarray, batch: int) -> tuple[ov.Model, Outputs]:
    """The graph, and torch's values for the probes."""
    import torch

    from photoviews.featurestore.backbones.network import Network

    network, example = Network(backbone, taps), torch.from_numpy(probes[:batch])
    log.info("Preparing %s for this CPU, once.", backbone.architecture)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        try:
            exact = [values.numpy() for values in network(torch.from_numpy(probes))]
        except (RuntimeError, AssertionError) as error:
            raise PhotoviewsError(f"{backbone.architecture} cannot take size={backbone.size}. Try another.") from error
        try:
            traced = torch.jit.trace(network, example, check_trace=False)
            return ov.convert_model(traced, example_input=example, input=list(example.shape)), exact
        except Exception as error:
            raise ConversionError("OpenVINO cannot convert it") from error


def _keep_exact(model: ov.Model, layers: int) -> None:
    """Marks the graph up to that many layers with weights. The mark takes effect once the graph is saved and read."""
    for node in model.get_ordered_ops():
        if node.get_type_name().endswith(("Convolution", "MatMul")):
            layers -= 1
        if layers < 0:
            return
        if node.get_type_name() != "Constant":
            node.get_rt_info()["precise_0"] = ""


def _checksum(folder: Path) -> list[str]:
    return [xxh3_64_hexdigest(np.memmap(folder / name, mode="r").data) for name in ("graph.xml", "graph.bin")]


def _saved_precision(folder: Path) -> str | None:
    if folder.exists():
        with suppress(OSError, ValueError, KeyError):
            facts = json.loads((folder / "graph.json").read_bytes())
            if facts["checksum"] == _checksum(folder):
                return str(facts["precision"])
        shutil.rmtree(folder, ignore_errors=True)  # a damaged graph would put wrong rows in the store
    return None
