"""A user's own `nn.Module` as a backbone.

Its weights are a safetensors file like any other's. Its code is never saved: this process keeps a copy of the module,
and another process must define it again before it can compute rows.
"""

import copy
import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from photoviews.featurestore.backbones.catalog import Backbone
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import cache_folder, write_whole

_MOST_CHANGE = 1e-2  # of the largest value: above what another CPU's rounding does

_templates: dict[str, nn.Module] = {}  # by structure


class OwnModule(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        if backbone.structure not in _templates:
            raise PhotoviewsError(
                f"The backbone {backbone.architecture} is a module from Python, which this process has not been given. "
                "Pass a module with the same layers to define_backbone first, and run without --scheduler."
            )
        self.module = copy.deepcopy(_templates[backbone.structure])
        for layer in self.module.modules():
            if isinstance(layer, nn.Conv2d):  # encoders lay channels last, on which a module's `.view` would fail
                layer.register_forward_hook(lambda _layer, _inputs, maps: maps.contiguous())

    def forward(self, images: Tensor) -> Tensor:  # (photos, 3, size, size) -> (photos, width)
        values = self.module(images.contiguous())
        if not isinstance(values, Tensor) or values.shape[:1] != images.shape[:1]:
            raise TypeError("it must return one tensor, with a row for each photo")
        return values.reshape(len(images), -1)


def keep_module(module: nn.Module, version: int) -> tuple[str, Path]:
    """Takes a copy of the module as it is now. Gives a hash of its structure, and the file of its weights."""
    template = copy.deepcopy(module).to("cpu", torch.float32).eval().requires_grad_()
    state = {f"module.{name}": values.clone().contiguous() for name, values in template.state_dict().items()}
    layers = re.sub(r" at 0x\w+", "", repr(template))
    structure = _digest(json.dumps([version, layers, {name: values.shape for name, values in state.items()}]).encode())
    _templates[structure[:16]] = template
    content = save(state)
    weights = cache_folder() / "weights" / f"{_digest(content)}.safetensors"
    if not weights.exists():
        weights.parent.mkdir(parents=True, exist_ok=True)
        write_whole(weights, content)
    return structure[:16], weights


def check_behaviour(network: nn.Module, backbone: Backbone) -> None:
    """An edit to `forward` changes neither layers nor weights, so it is caught by the values for some fixed noise."""
    noise = np.random.RandomState(0).randint(0, 256, (2, backbone.size, backbone.size, 3), dtype=np.uint8)
    try:
        with torch.no_grad():
            values = network(torch.from_numpy(noise))[0].numpy()
    except Exception as error:
        raise PhotoviewsError(
            f"{backbone.architecture} fails on a batch of shape (2, 3, {backbone.size}, {backbone.size}): {error}. "
            "Fix the module, or give define_backbone the size that it takes."
        ) from error
    note = cache_folder() / "modules" / f"{_digest(json.dumps(backbone.params).encode())[:32]}.safetensors"
    if not note.exists():
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            write_whole(note, save({"values": torch.from_numpy(values).contiguous()}))
        return
    before = load_file(note)["values"].numpy()
    if before.shape != values.shape or np.abs(values - before).max() > _MOST_CHANGE * np.abs(before).max():
        raise PhotoviewsError(
            f"{backbone.architecture} has the layers and weights that it had before, and gives other values. "
            "Raise the `version` that you give define_backbone, or undo the edit."
        )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
