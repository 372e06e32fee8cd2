"""A backbone as a torch module, from pixels to its taps. Extraction and fine-tuning share it."""

import inspect
import re
import sys
from typing import Any

import timm
import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor, nn

from photoviews.featurestore.backbones.catalog import EMBEDDING, Backbone, Library, Tap
from photoviews.featurestore.backbones.modules import OwnModule, check_behaviour
from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.files import file_digest

_LEAST_VARIANCE = 1e-4  # keeps the logarithm finite, and steady, for a channel that is silent
_STEM_STRIDE = 2


class Network(nn.Module):
    mean: Tensor
    scale: Tensor
    model: Any  # timm's models share methods and no base class

    def __init__(self, backbone: Backbone, taps: tuple[Tap, ...] = (EMBEDDING,)) -> None:
        super().__init__()
        self.taps = taps
        self._layers = sorted({tap.layer for tap in taps if tap.layer})
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(backbone.std).view(3, 1, 1)))
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to spend
            self.model, classifier = _build(backbone)
        if backbone.file or backbone.library is not Library.TRANSFORMERS:  # which loads the published weights itself
            _load_weights(self.model, backbone, classifier)
        if self._layers and self._layers[-1] > (depth := _depth(self.model)):
            raise PhotoviewsError(f"{backbone.architecture} has {depth} layers to tap. Lower layer={self._layers[-1]}.")
        self.eval()
        if backbone.library is Library.PYTHON:
            check_behaviour(self, backbone)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:  # (photos, size, size, 3) uint8 -> each (photos, width)
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.scale
        if not self._layers:
            return (self.model(images),)
        outputs = {}
        # Counted from the end, since a convolutional network's list of stages starts with its stem.
        indices = [layer - 1 - _depth(self.model) for layer in self._layers]
        if EMBEDDING in self.taps:
            last, maps = self.model.forward_intermediates(images, indices=indices)
            outputs[EMBEDDING] = self.model.forward_head(last)
        else:
            maps = self.model.forward_intermediates(images, indices=indices, stop_early=True, intermediates_only=True)
        by_layer = dict(zip(self._layers, maps, strict=True))
        outputs |= {tap: self._pooled(by_layer[tap.layer].float(), tap.grid) for tap in self.taps if tap.layer}
        return tuple(outputs[tap] for tap in self.taps)

    def _pooled(self, maps: Tensor, grid: int) -> Tensor:  # (photos, channels, height, width) -> (photos, values)
        """The mean of each cell of a grid, cell by cell; or each channel's mean, then the log of its spread."""
        if grid:
            return nn.functional.adaptive_avg_pool2d(maps, grid).permute(0, 2, 3, 1).flatten(1)
        mean = maps.mean((2, 3), keepdim=True)
        if isinstance(self.model, VisionTransformer):  # the spread of a few dozen tokens is mostly noise
            return mean.flatten(1)
        variance = (maps - mean).square().mean((2, 3))
        return torch.cat([mean.flatten(1), 0.5 * (variance + _LEAST_VARIANCE).log()], 1)

    def blocks(self) -> list[list[nn.Parameter]]:
        """The parameters by block, from input to output. What follows the last block belongs to it."""
        if not (matcher := getattr(self.model, "group_matcher", None)):
            return _numbered_blocks(self.model)
        groups = timm.models.group_parameters(self.model, matcher(coarse=False), return_values=True)
        blocks = [groups[number] for number in sorted(groups)]
        if len(blocks) > 1 and sum(parameter.dim() > 1 for parameter in blocks[-1]) < 2:
            blocks[-2:] = [blocks[-2] + blocks[-1]]
        return blocks


def _numbered_blocks(model: nn.Module) -> list[list[nn.Parameter]]:
    """A block is a numbered member of a list of layers, such as `encoder.layer.3`; without those, each layer is."""
    blocks: dict[str, list[nn.Parameter]] = {}
    block = "stem"
    has_lists = any(re.search(r"\.\d+\.", name) for name, _ in model.named_parameters())
    for name, parameter in model.named_parameters():
        if found := re.match(r".*?\.\d+\." if has_lists else r".*\.", name):
            block = found[0]
        blocks.setdefault(block, []).append(parameter)
    return list(blocks.values())


def _load_weights(model: nn.Module, backbone: Backbone, classifier: tuple[str, ...]) -> None:
    path = backbone.weights_path()
    if file_digest(path) != backbone.digest:
        raise PhotoviewsError(f"{path} is damaged or has changed. Delete or restore it, and run again.")
    try:
        result = model.load_state_dict(_in_timm_names(load_file(path), model), strict=False)
        wrong = result.missing_keys + [key for key in result.unexpected_keys if not key.startswith(classifier)]
    except (SafetensorError, RuntimeError, KeyError) as error:
        wrong = [" ".join(str(error).split())[:200]]
    if wrong:
        raise PhotoviewsError(
            f"{path} does not hold weights for {backbone.architecture} ({some_of(wrong, 3)}). "
            "Name the architecture that they were saved from."
        )


def _depth(model: Any) -> int:
    """How many layers can be tapped: a transformer's blocks, or the stages after a convolutional stem."""
    if not hasattr(model, "forward_intermediates"):
        return 0
    return sum(1 for stage in model.feature_info if stage["reduction"] > _STEM_STRIDE)


def _in_timm_names(state: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    if convert is None:
        return state
    takes_model = len(inspect.signature(convert).parameters) > 1
    return convert(state, model) if takes_model else convert(state)


def _build(backbone: Backbone) -> tuple[nn.Module, tuple[str, ...]]:
    """The model without its classifier, and the names that the classifier's weights go by."""
    if backbone.library is Library.PYTHON:
        return OwnModule(backbone), ()
    if backbone.library is Library.TRANSFORMERS:
        from photoviews.featurestore.backbones.hub_model import HubModel  # only here, since transformers is an extra

        return HubModel(backbone), ()
    if backbone.architecture == "alexnet":
        model = torchvision.models.alexnet()
        model.classifier[6] = nn.Identity()
        return model, ("classifier.6.",)
    config = timm.models.get_pretrained_cfg(backbone.architecture)
    size = {"img_size": backbone.size} if config and config.fixed_input_size else {}
    model = timm.create_model(backbone.architecture, num_classes=backbone.projection, **size)
    names = model.pretrained_cfg.get("classifier") or ()
    return model, tuple(f"{name}." for name in ([names] if isinstance(names, str) else names))
