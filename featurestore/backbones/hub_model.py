"""A `transformers` image model as a module from images to embeddings. Only that library's own classes are built."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from skimage import data
from torch import Tensor, nn

from photoviews.featurestore.backbones.catalog import Backbone
from photoviews.featurestore.backbones.framing import Framing
from photoviews.featurestore.backbones.hub_files import CONFIG, PREPROCESSOR, fetch, fetch_weights
from photoviews.featurestore.errors import PhotoviewsError, some_of

try:
    import transformers
except ImportError as error:
    raise PhotoviewsError("This hf: view needs transformers. Get it with: pip install 'transformers>=5'") from error

# Settings that name code to fetch, or kernels, which are code too.
_CODE_SETTINGS = ("auto_map", "custom_pipelines", "quantization_config", "transformers_weights")
_MOST_LEVELS_APART = 1.0  # of 255, on average: two libraries' rounding, and less than a shift by one pixel


class HubModel(nn.Module):
    """Gives the projected image features of a model that also reads text, else its pooled output or first token."""

    model: Any

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        folder = fetch_weights(backbone.repository, backbone.revision)[0].parent
        with _explaining(backbone):
            config = _config(backbone)
            self.model, loading = _model_class(config).from_pretrained(
                folder, config=config, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        for part in ("text_model", "text_projection"):
            if hasattr(self.model, part):
                delattr(self.model, part)
        for part in self.model.modules():
            if isinstance(part, transformers.PreTrainedModel):
                part.loss_function = None  # tracing reads this property, which would warn that no loss is set
        missing = sorted(set(loading["missing_keys"]) & set(self.model.state_dict()))
        if missing and all(name.startswith("pooler.") for name in missing):  # a classifier's has none, so it is random
            self.model.pooler = None
        elif missing:
            raise PhotoviewsError(f"{backbone.repository} lacks weights ({some_of(missing, 3)}). Name another model.")

    def forward(self, images: Tensor) -> Tensor:  # (photos, 3, size, size) -> (photos, width)
        output = getattr(self.model, "get_image_features", self.model)(pixel_values=images)
        for name in ("image_embeds", "pooler_output"):
            if (pooled := getattr(output, name, None)) is not None:
                return pooled.flatten(1)
        states: Tensor = output.last_hidden_state
        return states.mean((2, 3)) if states.dim() == 4 else states[:, 0]


def describe(source: Backbone) -> dict[str, Any]:
    """The model's name and preprocessing, in our terms, so that decoders need not import transformers."""
    with _explaining(source):
        config = _config(source)
        folder = fetch(source.repository, PREPROCESSOR, source.revision).parent
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)

    def prepared(pixels: np.ndarray) -> np.ndarray:  # (height, width, 3) -> (size, size, 3)
        return np.moveaxis(processor(Image.fromarray(pixels), return_tensors="np")["pixel_values"][0], 0, -1)

    photo = data.chelsea()
    expected = prepared(photo)
    if expected.shape == ((size := len(expected)), size, 3):
        # Rescaling and normalising come to one straight line for each channel, which black and white fix.
        black, white = (prepared(np.full_like(photo, level))[0, 0].astype(float) for level in (0, 255))
        mean, std = (-black / (white - black)).round(5), (1 / (white - black)).round(5)
        for framing in _framings(processor, size):
            if np.abs(framing.apply(photo, size) - 255 * (expected * std + mean)).mean() <= _MOST_LEVELS_APART:
                facts = {"size": size, "mean": mean.tolist(), "std": std.tolist(), "framing": framing}
                return facts | {"architecture": _architecture(config)}
    raise PhotoviewsError(
        f"{source.repository} does more to a photo than resize, crop and normalise it to a square. "
        "Name another model, or wrap this one in a module for define_backbone."
    )


def _framings(processor: Any, size: int) -> list[Framing]:
    """Processors differ in what their settings mean, so these are candidates to try."""
    stated = dict(getattr(processor, "size", None) or {})
    stated_side = stated.get("shortest_edge") or stated.get("height") or size
    sides = [stated_side, int(size / (getattr(processor, "crop_pct", None) or 1))]
    return [Framing(side, keeps, int(processor.resample)) for side in sides if side >= size for keeps in (True, False)]


def _config(source: Backbone) -> Any:
    def without_code(settings: dict[str, Any]) -> dict[str, Any]:
        named = (name for name in settings if name not in _CODE_SETTINGS and "implementation" not in name)
        return {name: settings[name] for name in named if not name.startswith("_")}

    settings = json.loads(fetch(source.repository, CONFIG, source.revision).read_bytes(), object_hook=without_code)
    if (kind := settings.pop("model_type", None)) not in transformers.CONFIG_MAPPING:
        raise PhotoviewsError(
            f"transformers has no model of the type '{kind}', and photoviews never runs the code of a repository. "
            f"Upgrade transformers, or load {source.repository} yourself and pass it to define_backbone."
        )
    if "mask_ratio" in settings:  # a masked autoencoder would drop most patches at random
        settings["mask_ratio"] = 0.0
    return transformers.AutoConfig.for_model(kind, **settings)


def _model_class(config: Any) -> Any:
    """AutoModel, unless it would leave out a projection that the weights have."""
    projected = [name for name in config.architectures or () if name.endswith("VisionModelWithProjection")]
    return getattr(transformers, projected[0]) if projected else transformers.AutoModel


def _architecture(config: Any) -> str:
    """Named like timm's, since an encoder chooses its batch by that."""
    is_transformer = hasattr(getattr(config, "vision_config", config), "num_attention_heads")
    return f"vit_{config.model_type}" if is_transformer else str(config.model_type)


@contextmanager
def _explaining(source: Backbone) -> Iterator[None]:
    """Also keeps back transformers' report of unused weights, since the classifier's are unused on purpose."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except PhotoviewsError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise PhotoviewsError(f"Cannot load {source.repository} ({cause}). Name an image model.") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
