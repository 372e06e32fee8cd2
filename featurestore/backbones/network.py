"""A backbone as a torch module, from pixels to embedding. Extraction and fine-tuning share it."""

import inspect
import sys

import timm
import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from photoviews.featurestore.backbones.catalog import Backbone
from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.views.base import file_digest


class Network(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(backbone.std).view(3, 1, 1)))
        path = backbone.weights_path()
        if file_digest(path) != backbone.digest:
            raise PhotoviewsError(f"{path} is damaged or has changed. Delete or restore it, and run again.")
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to spend
            self.model, classifier = _build(backbone)
        try:
            state = load_file(path)
            if convert := getattr(sys.modules[type(self.model).__module__], "checkpoint_filter_fn", None):
                state = convert(state, *[self.model][: len(inspect.signature(convert).parameters) - 1])
            result = self.model.load_state_dict(state, strict=False)
            wrong = result.missing_keys + [key for key in result.unexpected_keys if not key.startswith(classifier)]
        except (SafetensorError, RuntimeError, KeyError) as error:
            wrong = [" ".join(str(error).split())[:200]]
        if wrong:
            raise PhotoviewsError(
                f"{path} does not hold weights for {backbone.architecture} ({some_of(wrong, 3)}). "
                "Name the architecture that they were saved from."
            )
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:  # (photos, size, size, 3) uint8 -> (photos, width)
        return self.model((pixels.permute(0, 3, 1, 2).float() - self.mean) * self.scale)

    def blocks(self) -> list[list[nn.Parameter]]:
        """The parameters by block, from input to output. What follows the last block belongs to it."""
        if not (matcher := getattr(self.model, "group_matcher", None)):
            return [list(layer.parameters()) for layer in self.model.modules() if hasattr(layer, "weight")]
        groups = timm.models.group_parameters(self.model, matcher(coarse=False), return_values=True)
        blocks = [groups[number] for number in sorted(groups)]
        if len(blocks) > 1 and sum(parameter.dim() > 1 for parameter in blocks[-1]) < 2:
            blocks[-2:] = [blocks[-2] + blocks[-1]]
        return blocks


def _build(backbone: Backbone) -> tuple[nn.Module, tuple[str, ...]]:
    """The model without its classifier, and the names that the classifier's weights go by."""
    if backbone.architecture == "alexnet":
        model = torchvision.models.alexnet()
        model.classifier[6] = nn.Identity()
        return model, ("classifier.6.",)
    config = timm.models.get_pretrained_cfg(backbone.architecture)
    size = {"img_size": backbone.size} if config and config.fixed_input_size else {}
    model = timm.create_model(backbone.architecture, num_classes=backbone.projection, **size)
    names = model.pretrained_cfg.get("classifier") or ()
    return model, tuple(f"{name}." for name in ([names] if isinstance(names, str) else names))
