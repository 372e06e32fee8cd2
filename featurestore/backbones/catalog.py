"""Backbones by name. Built-in weights are pinned, so their fingerprints need neither a download nor torch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from photoviews.featurestore.backbones import weights as weight_files
from photoviews.featurestore.backbones.framing import Framing
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.files import file_digest


class Tap(NamedTuple):
    """One output of a backbone's forward pass."""

    layer: int = 0  # a transformer's block or a convolutional network's stage, from 1; 0 is the embedding
    grid: int = 0  # if not 0, the layer's map pooled to grid x grid cells, in place of its statistics


EMBEDDING = Tap()
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Library(Enum):
    """Whose code a backbone is."""

    TIMM = auto()
    TRANSFORMERS = auto()
    PYTHON = auto()  # the user's


@dataclass(frozen=True)
class Backbone:
    architecture: str  # its library's name for it
    repository: str = ""
    revision: str = "main"
    digest: str = ""  # SHA-256 of the weights
    filename: str = "model.safetensors"
    size: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    projection: int = 0  # the width of a last layer that belongs to the embedding
    file: Path | None = None  # local weights, in place of the repository's
    exact: bool = False  # float32 outright
    library: Library = Library.TIMM
    structure: str = ""  # a hash of the model's settings or layers, where its architecture's name does not fix them
    framing: Framing | None = None  # None squeezes the whole frame into a square

    @property
    def params(self) -> dict[str, Any]:
        own = {"structure": self.structure, "framing": self.framing}
        return {name: value for name, value in own.items() if value} | {
            "architecture": self.architecture,
            "weights": self.digest,
            "size": self.size,
            "mean": self.mean,
            "std": self.std,
            "precision": "float32" if self.exact else "auto",
        }

    @property
    def eight_bit_stages(self) -> tuple[str, ...]:
        """The parts that may run in 8 bits. They are known only for published weights at their usual size."""
        for name, stages in _EIGHT_BIT_STAGES.items():
            if self.params == BACKBONES[name].params:
                return stages
        return ()

    def weights_path(self) -> Path:
        return self.file or weight_files.download(self.repository, self.filename, self.revision)


BACKBONES = {
    "clip": Backbone(
        "vit_base_patch32_clip_quickgelu_224",
        "timm/vit_base_patch32_clip_224.openai",
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
        "open_clip_model.safetensors",
        mean=(0.48145466, 0.4578275, 0.40821073),
        std=(0.26862954, 0.26130258, 0.27577711),
        projection=512,
    ),
    "vgg16": Backbone(
        "vgg16",
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "alexnet": Backbone("alexnet"),
    "resnet50": Backbone(
        "resnet50",
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "resnet18": Backbone(
        "resnet18",
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "wide_resnet50": Backbone(
        "wide_resnet50_2",
        "timm/wide_resnet50_2.racm_in1k",
        "30f73aceaaa1911830a9795b83ab1908dba18719",
        "03b71d65fb2c73bb0de079a1781009f27a782ec481d2f64ab3bde9b1cdec3000",
    ),
    "resnext50": Backbone(
        "resnext50_32x4d",
        "timm/resnext50_32x4d.a1h_in1k",
        "cc736cb0940158d05966023116d90fca4c38dae3",
        "b952952a7b3e856b16ebf82fb44d2aa8c502e73ec678976c9e3b970fcd530bd5",
    ),
    "efficientnet_b0": Backbone(
        "efficientnet_b0",
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    ),
    "dinov2": Backbone(
        "vit_small_patch14_dinov2",
        "timm/vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
}

# Each keeps a cosine of 0.995 on the photos of `benchmarks/precision.py`. First layers are too sensitive.
_RESNET_STAGES = ("layer2", "layer3", "layer4")
_EIGHT_BIT_STAGES = {
    "clip": tuple(f"blocks.{block}." for block in range(1, 12)),
    "resnet50": _RESNET_STAGES,
    "wide_resnet50": _RESNET_STAGES,
    "vgg16": tuple(f"features.{layer}" for layer in (5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)),
}


def find_backbone(
    name: str, other_views: Iterable[str] = (), weights: str = "", size: int = 0, precision: str = "auto"
) -> Backbone:
    backbone = BACKBONES.get(name) or _from_timm(name, other_views)
    backbone = adjusted(replace(backbone, size=size or backbone.size), weights, precision)
    if backbone.digest:
        return backbone
    if name == "alexnet":
        return adjusted(backbone, str(weight_files.alexnet()), precision)
    if not backbone.repository:
        raise PhotoviewsError(f"timm has no pretrained weights for {name}. Give your own: {name}:weights=FILE.")
    return replace(backbone, digest=file_digest(backbone.weights_path()))


def adjusted(backbone: Backbone, weights: str = "", precision: str = "auto") -> Backbone:
    """With the options that any backbone takes."""
    if precision not in ("auto", "float32"):
        raise unknown("precision", precision, ("auto", "float32"))
    backbone = replace(backbone, exact=precision == "float32")
    if not weights:
        return backbone
    file = weight_files.as_safetensors(Path(weights))
    return replace(backbone, file=file, digest=file_digest(file))


def _from_timm(name: str, other_views: Iterable[str]) -> Backbone:
    if name.endswith((".safetensors", ".pth", ".pt", ".bin")):
        raise PhotoviewsError(f"Name the architecture of these weights too, as in resnet50:weights={name}.")
    import timm

    architecture = name.removeprefix("timm/").partition(".")[0]
    if not timm.is_model(architecture):
        error = unknown("view", name, [*BACKBONES, *other_views])
        raise PhotoviewsError(f"{error} The name of any timm model works too, and so does hf:OWNER/MODEL.")
    try:
        config = timm.models.get_pretrained_cfg(name.removeprefix("timm/")) or timm.models.PretrainedCfg()
    except RuntimeError:
        raise unknown("timm model", name, timm.list_pretrained(f"{architecture}.*")) from None
    filename = (config.hf_hub_filename or "").replace("pytorch_", "").replace(".bin", ".safetensors")
    return Backbone(
        architecture,
        config.hf_hub_id or "",
        filename=filename or "model.safetensors",
        size=config.input_size[-1],
        mean=tuple(config.mean),
        std=tuple(config.std),
    )
