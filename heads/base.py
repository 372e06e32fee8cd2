"""What training and scoring ask of a head. A new one subclasses `RankingHead` or `ClassHead`; see catalog.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from photoviews.heads.labels import ClassLabels, PairLabels

Labels = TypeVar("Labels")


@dataclass(frozen=True)
class Architecture:
    """What a head is built from. Each head reads the fields that concern it."""

    widths: Sequence[int]  # of the reduced views
    classes: int = 0
    centre: int = 0  # the place of the first deep view
    channels: int = 64
    graph: str = "full"
    threshold: float | None = None
    pooling: str = "max+avg"
    fusion: str = "subtract"
    dropout: float = 0


class Head(nn.Module, ABC, Generic[Labels]):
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

    def calibrate(self, embed_split: Callable[[str], tuple[Tensor, Labels]]) -> None:
        """Before each validation: sets what must follow the weights, from the `train` and `validation` splits."""

    def tune(self, validation_loss: Callable[[], float]) -> None:
        """After training: chooses on validation what gradients cannot."""

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        """Makes the weights that read each view learn that many times as fast."""


class RankingHead(Head[PairLabels]):
    @abstractmethod
    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        """(photos, embedding width), (pairs, 2) -> logits (pairs,) that the first photo is the better."""

    def loss(self, embedded: Tensor, labels: PairLabels) -> Tensor:
        return binary_cross_entropy_with_logits(self.compare(embedded, labels.pairs), labels.preference)


class ClassHead(Head[ClassLabels]):
    @abstractmethod
    def classify(self, embedded: Tensor) -> Tensor:
        """(photos, embedding width) -> logits (photos, classes)."""

    def loss(self, embedded: Tensor, labels: ClassLabels) -> Tensor:
        return cross_entropy(self.classify(embedded), labels.classes, labels.class_weights)
