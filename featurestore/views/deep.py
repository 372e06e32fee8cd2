"""Views that a backbone gives: a built-in one, a model of the hub, or a module from Python."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from photoviews.featurestore.backbones.catalog import EMBEDDING, Backbone, Library, Tap, adjusted
from photoviews.featurestore.backbones.framing import Framing
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.views.base import Needs, Scaling, View

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from photoviews.featurestore.photo import Photo


def deep_view(name: str, backbone: Backbone, options: Mapping[str, str], tap: Tap = EMBEDDING) -> View:
    size, framing = backbone.size, backbone.framing
    return View(
        name=name,
        kind="deep",
        compute=partial(_framed, framing, size) if framing else partial(_square, size),
        # A few channels of an inner layer are far larger than the rest, and would drown them.
        scaling=Scaling.SEPARATE if tap.layer and not tap.grid else Scaling.SHARED,
        needs=Needs() if framing else Needs(side=size),
        params=backbone.params if tap == EMBEDDING else backbone.params | tap._asdict(),
        backbone=backbone,
        tap=tap,
        options={**options, "weights": str(backbone.file)} if "weights" in options else options,
    )


def view_of_module(
    module: Any, name: str | None, version: int, size: int, mean: Sequence[float], std: Sequence[float]
) -> View:
    import torch

    from photoviews.featurestore.backbones.modules import keep_module
    from photoviews.featurestore.backbones.network import Network

    if not isinstance(module, torch.nn.Module):
        raise PhotoviewsError(f"{module!r} is no view. Give a name, a torch module, or what define_view returns.")
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise PhotoviewsError("`mean` and `std` each take three numbers, for red, green and blue from 0 to 1.")
    structure, weights = keep_module(module, version)
    facts = {"architecture": type(module).__name__, "structure": structure, "size": size}
    facts |= {"mean": [float(value) for value in mean], "std": [float(value) for value in std]}
    name = name or f"{type(module).__name__.lower()}_{structure[:4]}{weights.stem[:4]}"
    view = saved_module_view(name, {"module": json.dumps(facts), "weights": str(weights)})
    assert view.backbone
    Network(view.backbone)  # so that a module which cannot serve fails now
    return view


def saved_module_view(name: str, options: Mapping[str, str]) -> View:
    """From what a run keeps of the view, which is enough to find its rows."""
    facts = json.loads(options["module"])
    backbone = Backbone(
        facts["architecture"],
        library=Library.PYTHON,
        structure=facts["structure"],
        size=facts["size"],
        mean=tuple(facts["mean"]),
        std=tuple(facts["std"]),
    )
    return deep_view(name, adjusted(backbone, options["weights"]), options)


def _square(size: int, photo: Photo) -> ArrayLike:
    return photo.square(size)


def _framed(framing: Framing, size: int, photo: Photo) -> ArrayLike:
    return framing.apply(photo.pixels, size)
