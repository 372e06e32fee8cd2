"""What the training loop, evaluation and reports ask of each kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from photoviews.featurestore.views.base import View
from photoviews.heads.ridge import FOLDS
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.settings import Settings

CLOSED_FORM_PHOTOS = 50_000  # a closed-form fit on more gains little, and gradient steps then use them all
_LEAST_BATCHES = 8

Figures = dict[str, dict[str, float]]  # value, low, high and n, by metric


class Task(ABC):
    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str] | None = None) -> None:
        self.dataset, self.settings, self.classes = dataset, settings, list(classes or ())

    @staticmethod
    @abstractmethod
    def read(source: str | Path) -> Dataset: ...

    @staticmethod
    @abstractmethod
    def checked(dataset: Dataset, settings: Settings) -> Dataset:
        """The split dataset as it will be trained on, or an error that says what it lacks."""

    @staticmethod
    @abstractmethod
    def build(settings: Settings, views: Sequence[View], widths: Sequence[int], classes: Sequence[str]) -> nn.Module:
        """A new head. It has an `embed` method from the reduced views."""

    def warm_start(self, head: Any, inputs: Inputs, *splits: str, continuing: bool = False) -> bool:
        """Fits in closed form what can be, and says whether that makes a usable head."""
        return False

    def hasten(self, head: Any, factors: Sequence[float]) -> None:  # noqa: B027
        """Multiplies the gradients of the weights that read each view by its factor."""

    @abstractmethod
    def batches(self, generator: np.random.Generator) -> list[np.ndarray]:
        """One epoch of training."""

    @abstractmethod
    def loss(self, head: Any, inputs: Inputs, batch: np.ndarray) -> Tensor: ...

    def tune(self, head: Any, inputs: Inputs) -> None:  # noqa: B027
        """After training, chooses on validation what gradients cannot."""

    @abstractmethod
    def validate(self, head: Any, inputs: Inputs) -> pd.DataFrame:
        """At least `unit`, `correct` and `loss` for each validation item."""

    @abstractmethod
    def can_score(self, split: str) -> bool: ...

    @abstractmethod
    def outcomes(self, head: Any, inputs: Inputs, split: str) -> pd.DataFrame:
        """One row an item, with `item`, `unit`, `correct`, `loss`, and whatever `summarise` needs."""

    @staticmethod
    @abstractmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        """`accuracy` comes first, and `f1` is among them."""

    def in_batches(self, items: np.ndarray, each: int = 1) -> list[np.ndarray]:
        """A small dataset gets smaller batches, so that an epoch is still several steps. An item counts as `each`."""
        total = each * len(items)
        count = max(-(-total // self.settings.batch_size), min(_LEAST_BATCHES, total // 32), 1)
        return np.array_split(items, count)

    def closed_form_rows(self, *splits: str) -> tuple[np.ndarray, Tensor]:
        """Rows of whole units, and a fold (rows,) for each."""
        rows = self.dataset.rows(*splits)
        units = pd.factorize(self.dataset.photos["unit"].to_numpy()[rows])[0]
        if len(rows) > CLOSED_FORM_PHOTOS:
            shuffled = np.random.default_rng(0).permutation(len(rows))[units]
            kept = np.sort(np.argsort(shuffled, kind="stable")[:CLOSED_FORM_PHOTOS])
            rows, units = rows[kept], units[kept]
        return rows, torch.from_numpy(units % FOLDS)
