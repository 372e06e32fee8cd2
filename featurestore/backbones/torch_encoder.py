"""A backbone on PyTorch: for GPUs, and for CPUs or models that OpenVINO does not serve."""

import threading
from contextlib import nullcontext

import numpy as np
import torch

from photoviews.featurestore.backbones.agreement import Outputs, agrees, in_batches, probe_pixels
from photoviews.featurestore.backbones.catalog import EMBEDDING, Backbone, Tap
from photoviews.featurestore.backbones.network import Network
from photoviews.featurestore.errors import PhotoviewsError, is_out_of_memory


def fast_dtype(device: torch.device) -> torch.dtype | None:
    """The half precision that this device runs natively, if any."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


class TorchEncoder:
    """The one owner of its device: threads take turns, while their decoders keep the cores busy."""

    def __init__(self, backbone: Backbone, device: str, taps: tuple[Tap, ...] = (EMBEDDING,)) -> None:
        self.device = torch.device(device)
        self.batch = 8 if device == "cpu" else 64
        self.dtype: torch.dtype | None = None
        self._turn = threading.Lock()
        self._network = Network(backbone, taps).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if not backbone.exact and (dtype := fast_dtype(self.device)):
            probes = probe_pixels(backbone.size)
            exact = self(probes)
            self.dtype = dtype
            if not agrees(self(probes), exact):
                self.dtype = None
        self.provenance = f"{self.device.type} torch {str(self.dtype or torch.float32).removeprefix('torch.')}"

    def __call__(self, pixels: np.ndarray) -> Outputs:
        with self._turn:
            while True:
                try:
                    return in_batches(self._run, pixels, self.batch)
                except RuntimeError as error:
                    if not is_out_of_memory(error):
                        raise
                    if self.batch == 1:
                        remedy = "lower --workers" if self.device.type == "cpu" else "use --device cpu"
                        raise PhotoviewsError(f"{self.device} is out of memory. Free it, or {remedy}.") from error
                    self.batch //= 2

    def _run(self, pixels: np.ndarray) -> Outputs:
        batch = torch.from_numpy(pixels)
        if self.device.type == "cuda":
            batch = batch.pin_memory()
        precision = torch.autocast(self.device.type, self.dtype) if self.dtype else nullcontext()
        with torch.inference_mode(), precision:
            outputs = self._network(batch.to(self.device, non_blocking=True))
            return [values.float().cpu().numpy() for values in outputs]
