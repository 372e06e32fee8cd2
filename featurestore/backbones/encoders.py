"""Choosing where and how a backbone runs. Each process builds an encoder once and its threads share it."""

import ctypes
import logging
import platform
import sys
import threading
from functools import cache, lru_cache
from typing import Protocol

import numpy as np

from photoviews.featurestore.backbones.agreement import Outputs
from photoviews.featurestore.backbones.catalog import EMBEDDING, Backbone, Tap
from photoviews.featurestore.errors import PhotoviewsError

log = logging.getLogger(__name__)

_building = threading.Lock()


class Encoder(Protocol):
    provenance: str

    def __call__(self, pixels: np.ndarray) -> Outputs:
        """(photos, size, size, 3) uint8 -> for each tap (photos, width) float32."""


def encoder_for(backbone: Backbone, device: str, threads: int, taps: tuple[Tap, ...] = (EMBEDDING,)) -> Encoder:
    with _building:
        return _build(backbone, resolve_device(device), threads, taps)


@lru_cache(maxsize=8)
def _build(backbone: Backbone, device: str, threads: int, taps: tuple[Tap, ...]) -> Encoder:
    if device == "cpu" and _has_openvino():
        from photoviews.featurestore.backbones.graph import ConversionError
        from photoviews.featurestore.backbones.openvino_encoder import OpenVinoEncoder

        try:
            return OpenVinoEncoder(backbone, threads, taps)
        except ConversionError as error:
            log.info("%s runs on PyTorch, because %s.", backbone.architecture, error)
    from photoviews.featurestore.backbones.torch_encoder import TorchEncoder

    return TorchEncoder(backbone, device, taps)


def _has_openvino() -> bool:
    """For backbones, that is: it is installed everywhere, and their graphs are checked only on x86."""
    return platform.machine() == "AMD64" or (platform.machine() == "x86_64" and sys.platform == "linux")


@cache
def resolve_device(device: str) -> str:
    """`auto` is the first CUDA card that works, else Apple's MPS, else the CPU."""
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if device == "auto":
        return next(filter(_works, present))
    chosen = "cuda:0" if device == "cuda" else device
    if chosen not in present:
        raise PhotoviewsError(f"This machine has no device '{device}'. Give --device one of: {', '.join(present)}.")
    if fault := _fault(chosen):
        raise PhotoviewsError(f"Cannot use {chosen}: {fault}. Update its driver or PyTorch, or use --device cpu.")
    return chosen


def _works(device: str) -> bool:
    if fault := _fault(device):
        log.warning("Cannot use %s, so the next device or the CPU does the work: %s.", device, fault)
    return not fault


def _fault(device: str) -> str | None:
    """Tries a sum, since a card is counted even if its driver is too old or PyTorch has no kernels for it."""
    import torch

    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError) as error:  # the latter from a build without CUDA
        return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def _may_have_gpu() -> bool:
    """Asks the driver, since importing torch to ask would double the time of a small job."""
    for library in ("libcuda.so.1", "nvcuda.dll", "libamdhip64.so"):
        try:
            return bool(ctypes.CDLL(library))
        except OSError:
            continue
    return sys.platform == "darwin"
