"""Heads around someone's own module, which takes a photo's views side by side: (photos, total width)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture, ClassHead
from photoviews.heads.fewshot import FewShotHead
from photoviews.heads.scoring import Scorer


class WrappedScorer(Scorer):
    """The module gives (photos,) or (photos, 1) scores."""

    def __init__(self, architecture: Architecture, module: nn.Module) -> None:
        super().__init__(architecture)
        self.module = module

    def member_scores(self, views: Sequence[Tensor]) -> Tensor:
        return self.module(torch.cat(list(views), 1)).reshape(len(views[0]), 1)


class WrappedClassifier(ClassHead):
    """The module gives (photos, classes) logits."""

    def __init__(self, architecture: Architecture, module: nn.Module) -> None:
        super().__init__(architecture)
        self.module = module

    def embed(self, views: Sequence[Tensor]) -> Tensor:
        return self.module(torch.cat(list(views), 1)).reshape(len(views[0]), self.architecture.classes)

    def classify(self, embedded: Tensor) -> Tensor:
        return embedded


class WrappedEmbedder(FewShotHead):
    """The module gives (photos, any width) embeddings, in which the nearest class mean decides."""

    def __init__(self, architecture: Architecture, module: nn.Module) -> None:
        super().__init__(architecture)
        self.module = module

    def embed(self, views: Sequence[Tensor]) -> Tensor:
        return nn.functional.normalize(self.module(torch.cat(list(views), 1)), dim=1)
