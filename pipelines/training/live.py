"""Inputs for fine-tuning: the views of one backbone are computed live, and the others still from the cache."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

from photoviews.featurestore.backbones.encoders import resolve_device
from photoviews.featurestore.backbones.network import Network
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.decoders import Request, decoder_for
from photoviews.pipelines.features import Features, absolute_paths
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.inputs import Inputs
from photoviews.pipelines.tasks.settings import RANKING_KINDS

_KEPT_BYTES = 2 * 1024**3  # decoded pixels kept between epochs; photos past that are decoded again


class LiveInputs(Inputs):
    chunk = 32

    def __init__(self, run: Run, features: Features, blocks: int) -> None:
        super().__init__(run.inputs(features).views)
        self.view = next(view for view in run.views if view.backbone)
        assert self.view.backbone
        self.places = [place for place, view in enumerate(run.views) if view.backbone == self.view.backbone]
        self._features, self._pixels = features, dict[int, np.ndarray]()
        self._device = torch.device(resolve_device(features.compute.device))
        self._reducers = [copy.deepcopy(run.reducers[place]).to(self.device) for place in self.places]
        self._bfloat16 = not self.view.backbone.exact and _has_bfloat16(self._device)
        taps = tuple(run.views[place].tap for place in self.places)
        self.network = Network(self.view.backbone, taps).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for block in self.network.blocks()[:-blocks]:
            for parameter in block:
                parameter.requires_grad_(False)
        # Cropping, resampling and colour all bear on how good a photo is, so those runs only mirror it.
        size = self.view.backbone.size
        self._crop = None if run.settings.kind in RANKING_KINDS else v2.RandomResizedCrop(size, scale=(0.5, 1))

    def forward(self, rows: np.ndarray) -> list[Tensor]:
        pixels = torch.from_numpy(self._decode(rows.tolist()))  # (rows, size, size, 3)
        if self.training:
            pixels = self.augment(pixels)
        self.network.eval()  # batches are too small and too alike to move batch-norm statistics by
        mixed = self._bfloat16 and self.training  # rounding must not decide whether the frozen run is beaten
        with torch.autocast(self._device.type, torch.bfloat16) if mixed else nullcontext():
            outputs = self.network(pixels.to(self._device))
        views = super().forward(rows)
        for place, reducer, values in zip(self.places, self._reducers, outputs, strict=True):
            views[place] = reducer(values.float().to(self.device))
        return views

    def augment(self, pixels: Tensor) -> Tensor:  # (rows, size, size, 3) in and out
        if self._crop is None:  # the whole batch at once, so both photos of a pair face the same way
            return pixels.flip(2) if torch.rand(()) < 0.5 else pixels
        crops = [self._crop(photo.permute(2, 0, 1)).permute(1, 2, 0) for photo in pixels]
        return torch.stack([crop.flip(1) if torch.rand(()) < 0.5 else crop for crop in crops])

    def _decode(self, rows: list[int]) -> np.ndarray:
        with ThreadPoolExecutor(self._features.compute.threads) as pool:
            return np.stack(list(pool.map(self._decode_one, rows)))

    def _decode_one(self, row: int) -> np.ndarray:
        if row in self._pixels:
            return self._pixels[row]
        (path,) = absolute_paths(self._features.root, [self._features.paths[row]])
        with decoder_for([self.view]) as decoder:
            reply = decoder.prepare(Request(path, self._features.ids[row].tobytes(), [0]))
        if reply.failure:
            raise PhotoviewsError(f"Fine-tuning needs {path} as it was in training, but: {reply.failure}.")
        if (len(self._pixels) + 1) * reply.values[0].nbytes <= _KEPT_BYTES:
            self._pixels[row] = reply.values[0]
        return reply.values[0]


def _has_bfloat16(device: torch.device) -> bool:
    """Only bfloat16 is used in training: it has float32's range, so gradients need no scaling."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
