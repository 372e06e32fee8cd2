"""From a torch module to the fastest OpenVINO graph that agrees with it. This runs once for a backbone and a CPU."""

import copy
import logging
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from lxml import etree

from photoviews.featurestore.backbones.agreement import agrees, calibration_pixels, probe_pixels
from photoviews.featurestore.backbones.catalog import Backbone, Tap
from photoviews.featurestore.backbones.eight_bit import to_eight_bit
from photoviews.featurestore.backbones.graph import ConversionError, Graph, infer
from photoviews.featurestore.backbones.network import Network
from photoviews.featurestore.backbones.openvino_runtime import ov
from photoviews.featurestore.errors import PhotoviewsError

log = logging.getLogger(__name__)

# How many of the first layers stay in float32 beside bfloat16; the first count that agrees is taken. Rounding there
# takes some real photos to a cosine of 0.985 in CLIP and in ResNet-50, and sparing it costs a twentieth of the time.
_EXACT_LAYERS = (1, 5, 12, 24)
# OpenVINO's mark for a layer that keeps its precision. It names float16, and the CPU reads it for bfloat16 too.
_EXACT_MARK = {"name": "DisablePrecisionConversion", "version": "0", "value": "dynamic:f16"}


def convert(backbone: Backbone, taps: tuple[Tap, ...], has_bfloat16: bool, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        _Conversion(backbone, taps, Path(scratch)).fastest(has_bfloat16).move_to(folder)


class _Conversion:
    def __init__(self, backbone: Backbone, taps: tuple[Tap, ...], scratch: Path) -> None:
        self._backbone, self._scratch = backbone, scratch
        # Stacks of small convolutions are fastest while their activations fit the cache, and need their whole first
        # block exact. Big matrix products want more rows, and need only the first layer.
        has_big_layers = backbone.architecture.startswith(("vit", "vgg", "alexnet"))
        self._batch = 8 if has_big_layers else 2
        self._exact_layers = _EXACT_LAYERS if has_big_layers else _EXACT_LAYERS[1:]
        self._network, self._probes = Network(backbone, taps).requires_grad_(False), probe_pixels(backbone.size)
        log.info("Preparing %s for this CPU, once.", backbone.architecture)
        try:
            self._expected = [values.numpy() for values in self._network(torch.from_numpy(self._probes))]
        except (RuntimeError, AssertionError) as error:
            raise PhotoviewsError(f"{backbone.architecture} cannot take size={backbone.size}. Try another.") from error

    def fastest(self, has_bfloat16: bool) -> Graph:
        reduced = [self._first_that_agrees(self._in_int8())] if self._backbone.eight_bit_stages else []
        if has_bfloat16:
            reduced.append(self._first_that_agrees(self._in_bfloat16()))
        graphs = [graph for graph in reduced if graph]
        if not graphs and (exact := self._first_that_agrees(self._in_float32())):
            return exact
        if not graphs:
            raise ConversionError("its converted graph gives other values")
        # Which of the two is faster depends on the CPU's kind of matrix instructions.
        return min(graphs, key=self._seconds) if len(graphs) > 1 else graphs[0]

    def _in_int8(self) -> Iterator[Graph]:
        network, sample = copy.deepcopy(self._network), calibration_pixels(self._backbone.size)
        to_eight_bit(network, self._backbone.eight_bit_stages, torch.from_numpy(sample))
        yield self._saved(self._converted(network), "int8")

    def _in_bfloat16(self) -> Iterator[Graph]:
        graph = self._saved(self._converted(self._network), "bfloat16")
        for count in self._exact_layers:
            keep_exact(graph.layers_file, count)
            yield graph

    def _in_float32(self) -> Iterator[Graph]:
        yield self._saved(self._converted(self._network), "float32")

    def _first_that_agrees(self, graphs: Iterator[Graph]) -> Graph | None:
        for graph in graphs:
            if agrees(infer(graph.compile(1).create_infer_request(), self._probes), self._expected):
                return graph
        return None

    def _seconds(self, graph: Graph) -> float:
        """Of CPU time, which other programs do not disturb. The first call is slower, and does not count."""
        request, clock = graph.compile(1).create_infer_request(), []
        for _ in range(4):
            infer(request, self._probes)
            clock.append(time.process_time())
        return float(np.diff(clock).min())

    def _converted(self, network: Network) -> ov.Model:
        example = torch.from_numpy(self._probes[: self._batch])
        try:
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                return ov.convert_model(torch.export.export(network, (example,)), input=list(example.shape))
        except Exception as error:
            raise ConversionError("OpenVINO cannot convert it") from error

    def _saved(self, model: ov.Model, precision: str) -> Graph:
        graph = Graph(self._scratch / precision, precision)
        graph.folder.mkdir()
        ov.save_model(model, graph.layers_file, compress_to_fp16=False)
        return graph


def keep_exact(layers_file: Path, count: int) -> None:
    """Marks a saved graph up to that many layers with weights. Python's bindings cannot set the mark on a model."""
    tree = etree.parse(layers_file)
    for layer in tree.iterfind("layers/layer"):
        if layer.get("type").endswith(("Convolution", "MatMul")):
            count -= 1
        if count < 0:
            break
        if layer.get("type") != "Const" and layer.find(f"rt_info/attribute[@name='{_EXACT_MARK['name']}']") is None:
            notes = layer.find("rt_info")
            etree.SubElement(etree.SubElement(layer, "rt_info") if notes is None else notes, "attribute", _EXACT_MARK)
    tree.write(layers_file)
