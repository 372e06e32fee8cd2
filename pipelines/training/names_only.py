"""The baseline that needs no photo: CLIP, told only the classes' names (Radford et al., 2021, section 3.1)."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.views.catalog import make_view
from photoviews.heads.base import Architecture
from photoviews.heads.classifier import SoftmaxHead
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.tasks.settings import Settings
from photoviews.pipelines.training.jobs import Recipe

_LOGIT_SCALE = 10.0  # CLIP's factor of 100 on cosines, over the usual length of its embeddings


def names_only_recipe(settings: Settings, classes: Sequence[str]) -> Recipe:
    """A style head whose weights are the names' embeddings, and which is not trained. It splits as `settings` do."""
    texts = torch.tensor(embed_texts([f"a photo of {name.replace('_', ' ')}" for name in classes]))  # (classes, 512)
    head = SoftmaxHead(Architecture([texts.shape[1]], len(classes)))
    head.weight.data = _LOGIT_SCALE * texts.T.contiguous()
    unchanged = Reducer(torch.zeros(texts.shape[1]), torch.tensor(1.0))
    settings = replace(settings, kind="style", head="softmax", epochs=0, shots=0)
    return Recipe(settings, [make_view("clip")], reducers=[unchanged], head=head)
