"""The face models on OpenVINO: one thread each, since every decoder process has its own."""

import json
from contextlib import suppress
from functools import cache

import numpy as np
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from photoviews.featurestore.backbones.openvino_runtime import opset13, ov
from photoviews.featurestore.faces.models import DETECTOR, DIGESTS, model_folder
from photoviews.featurestore.files import cache_folder, write_whole

_RECIPE = 1  # raise it when a model is built otherwise, so that no older one is loaded
_CHECKSUM_BYTES = 8
_SETTINGS = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False, "INFERENCE_PRECISION_HINT": "f32"}


def infer(name: str, pixels: np.ndarray, is_usual_size: bool = True) -> list[np.ndarray]:
    """The outputs of a model for one picture (height, width, 3) of float32.

    A model that is compiled for one size is a quarter faster, which repays the compiling only for a usual size.
    """
    compiled = _compiled(name, *pixels.shape[:2]) if is_usual_size else _compiled(name, -1, -1)
    return [output[0] for output in compiled(pixels[None], share_inputs=True).to_tuple()]


@cache
def _compiled(name: str, height: int, width: int) -> ov.CompiledModel:
    """Kept in the cache folder, since compiling takes seven times as long as loading, in every decoder process."""
    facts = [_RECIPE, DIGESTS[name], height, width, ov.__version__, _core().get_property("CPU", "FULL_DEVICE_NAME")]
    path = cache_folder() / "graphs" / f"faces-{xxh3_64_hexdigest(json.dumps(facts).encode())}.blob"
    with suppress(OSError, RuntimeError):
        saved = path.read_bytes()
        if saved[:_CHECKSUM_BYTES] == xxh3_64_digest(blob := saved[_CHECKSUM_BYTES:]):
            return _core().import_model(blob, "CPU", _SETTINGS)
    model = _model(name).clone()
    model.reshape([1, height, width, 3])
    compiled = _core().compile_model(model, "CPU", _SETTINGS)
    with suppress(OSError):
        blob = compiled.export_model().getvalue()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, xxh3_64_digest(blob) + blob)
    return compiled


@cache
def _model(name: str) -> ov.Model:
    model = _core().read_model(model_folder() / name)
    return _of_any_size(model) if name == DETECTOR else model


_core = cache(ov.Core)


def _of_any_size(detector: ov.Model) -> ov.Model:
    """The detector is convolutional, so it can scan a whole frame at once, which costs less than overlapping tiles.

    Only its upsampling and the flattening of its two maps are tied to 192 px.
    """
    for node in detector.get_ordered_ops():
        if node.get_type_name() == "Interpolate":
            node.set_attribute("shape_calculation_mode", "scales")
            node.input(1).replace_source_output(opset13.constant(np.array([2, 2], np.float32)).output(0))
    maps = [output.get_node().input_value(0).get_node().input_value(0) for output in detector.outputs]
    return ov.Model(maps, detector.get_parameters())
