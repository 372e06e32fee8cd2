"""Choosing where and how a backbone runs. Each process builds an encoder once and its threads share it."""

import ctypes
import importlib.util
import logging
import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Protocol

import numpy as np

from photoviews.featurestore.backbones.catalog import Backbone
from photoviews.featurestore.errors import PhotoviewsError

log = logging.getLogger(__name__)

# The promise is 0.995 on any photo, so a few probes must do better.
LEAST_PROBE_COSINE = 0.9985

_building = threading.Lock()


class Encoder(Protocol):
    provenance: str

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(photos, size, size, 3) uint8 -> (photos, width) float32."""


def encoder_for(backbone: Backbone, device: str, threads: int) -> Encoder:
    with _building:
        return _build(backbone, resolve_device(device), threads)


@lru_cache(maxsize=8)
def _build(backbone: Backbone, device: str, threads: int) -> Encoder:
    if device == "cpu" and _has_openvino():
        from photoviews.featurestore.backbones.openvino_encoder import ConversionError, OpenVinoEncoder

        try:
            return OpenVinoEncoder(backbone, threads)
        except ConversionError as error:
            log.info("%s runs on PyTorch, because %s.", backbone.architecture, error)
    from photoviews.featurestore.backbones.torch_encoder import TorchEncoder

    return TorchEncoder(backbone, device)


def _has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


@cache
def resolve_device(device: str) -> str:
    """`auto` is CUDA where there is one, else Apple's MPS, else the CPU."""
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    chosen = {"auto": present[0], "cuda": "cuda:0"}.get(device, device)
    if chosen not in present:
        raise PhotoviewsError(f"This machine has no device '{device}'. Give --device one of: {', '.join(present)}.")
    return chosen


def _may_have_gpu() -> bool:
    """Asks the driver, since importing torch to ask would double the time of a small job."""
    for library in ("libcuda.so.1", "nvcuda.dll", "libamdhip64.so"):
        try:
            return bool(ctypes.CDLL(library))
        except OSError:
            continue
    return sys.platform == "darwin"


def in_batches(run: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, size: int) -> np.ndarray:
    """Pads the last batch. Kernels are chosen by shape, so one shape keeps a photo's values free of its batch."""
    padded = np.concatenate([pixels, np.zeros((-len(pixels) % size, *pixels.shape[1:]), pixels.dtype)])
    return np.concatenate([run(padded[start : start + size]) for start in range(0, len(padded), size)])[: len(pixels)]


def probe_pixels(size: int) -> np.ndarray:  # (8, size, size, 3)
    """Real photos, bright and dim, on which reduced precision must agree with float32 before it is used."""
    from skimage import data

    from photoviews.featurestore.photo import Photo

    photos = np.stack([Photo(load()).square(size) for load in (data.astronaut, data.coffee, data.chelsea, data.rocket)])
    return np.concatenate([photos, photos // 4])


def agrees(fast: np.ndarray, exact: np.ndarray) -> bool:  # both (photos, width)
    lengths = np.linalg.norm(fast, axis=1) * np.linalg.norm(exact, axis=1)
    return bool(np.all((fast * exact).sum(axis=1) >= LEAST_PROBE_COSINE * lengths))
