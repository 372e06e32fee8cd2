"""What training and scoring ask of a head. A new one subclasses `RankingHead` or `ClassHead`; see catalog.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from photoviews.heads.labels import ClassLabels, RankLabels

# `train` or `validation` -> its embedded photos and their labels
type EmbedSplit[Labels] = Callable[[str], tuple[Tensor, Labels]]


@dataclass(frozen=True)
class Architecture:
    """What a head is built from. Each head reads the fields that concern it."""

    widths: Sequence[int]  # of the reduced views
    classes: int = 0
    centre: int = 0  # the place of the first deep view
    cells: Sequence[int] = ()  # for each view, how many cells of a feature map it holds side by side
    sharpness: Sequence[int] = ()  # the places of the views that measure it
    members: int = 1
    channels: int = 64
    graph: str = "full"
    threshold: float | None = None
    pooling: str = "max+avg"
    fusion: str = "subtract"
    dropout: float = 0


class Head[Labels](nn.Module, ABC):
    takes_maps = False  # whether feature maps must reach it cell by cell, and so without PCA

    @classmethod
    def build(cls, architecture: Architecture) -> Head:
        return cls(architecture)

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    @abstractmethod
    def embed(self, views: Sequence[Tensor]) -> Tensor:
        """Each view (photos, its width) -> (photos, embedding width). A photo's row depends on it alone."""

    @abstractmethod
    def loss(self, embedded: Tensor, labels: Labels) -> Tensor: ...

    def fit_closed_form(self, views: Sequence[Tensor], labels: Labels, continuing: bool) -> bool:
        """Fits what needs no gradients, and says whether that alone makes a usable head."""
        return False

    def calibrate(self, embed_split: EmbedSplit[Labels]) -> None:
        """Before each validation: sets what must follow the weights."""

    def tune(self, embed_split: EmbedSplit[Labels]) -> None:
        """After training: chooses on validation what gradients cannot."""

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        """Makes the weights that read each view learn that many times as fast."""


class RankingHead(Head[RankLabels]):
    @abstractmethod
    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        """(photos, embedding width), (pairs, 2) -> logits (pairs,) that the first photo is the better."""

    def loss(self, embedded: Tensor, labels: RankLabels) -> Tensor:
        return binary_cross_entropy_with_logits(self.compare(embedded, labels.pairs), labels.preference)

    def rate(self, embedded: Tensor) -> Tensor:  # (photos, embedding width) -> (photos,)
        """One number a photo. A head that only compares gives the chance of beating the mean training photo."""
        mean_photo = self.embed([embedded.new_zeros(1, width) for width in self.architecture.widths])
        rows = torch.arange(len(embedded), device=embedded.device)
        pairs = torch.stack([rows + 1, torch.zeros_like(rows)], 1)
        return self.compare(torch.cat([mean_photo, embedded]), pairs).double().sigmoid()  # float32 would tie the best

    def rating_range(self) -> tuple[float, float]:
        """The ends of the scale that `rate` uses."""
        return 0, 1


class ClassHead(Head[ClassLabels]):
    @abstractmethod
    def classify(self, embedded: Tensor) -> Tensor:
        """(photos, embedding width) -> logits (photos, classes)."""

    def loss(self, embedded: Tensor, labels: ClassLabels) -> Tensor:
        return cross_entropy(self.classify(embedded), labels.classes, labels.class_weights)
