"""A task is a dataset seen as one kind of run: it deals labelled batches, and judges a head's scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.layout import PLAIN, Layout
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings
from photoviews.pipelines.tasks.statistics import resampled_means

_LEAST_BATCHES = 8  # so that an epoch of a small dataset is still several steps
_LEAST_BATCH_SIZE = 32

Figures = dict[str, dict[str, float]]  # value, low, high and n, by metric


@dataclass(frozen=True)
class Batch[Labels]:
    rows: np.ndarray  # (photos,) of the dataset
    labels: Labels


class Task[Labels](ABC):
    metric = "accuracy"  # the headline figure, of which more is better

    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str] = ()) -> None:
        self.dataset, self.settings, self.classes = dataset, settings, list(classes)

    @staticmethod
    @abstractmethod
    def read(source: str | Path, layout: Layout = PLAIN) -> Dataset: ...

    @classmethod
    @abstractmethod
    def for_training(cls, dataset: Dataset, settings: Settings) -> Self:
        """The task on a dataset that has been split, or an error that says what it lacks."""

    @abstractmethod
    def labels(self, rows: np.ndarray, device: torch.device) -> Labels:
        """The labels of these rows, which are in order."""

    @abstractmethod
    def batches(self, generator: np.random.Generator, device: torch.device) -> list[Batch[Labels]]:
        """One epoch of training."""

    @abstractmethod
    def outcomes(self, scores: Scores, split: str) -> pd.DataFrame:
        """From the scores of that split's photos, one row an item: `unit`, `loss`, and what `summarise` needs."""

    @staticmethod
    @abstractmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        """The headline figure comes first."""

    @staticmethod
    def measure(outcomes: pd.DataFrame) -> float:
        """The headline figure alone."""
        return float(outcomes["correct"].mean())

    @staticmethod
    def resample(outcomes: pd.DataFrame) -> np.ndarray:
        """The headline figure, then its bootstrap resamples. Equal units, in equal order, give paired resamples."""
        return resampled_means(outcomes["unit"], {"correct": outcomes["correct"]})[:, 0]

    def headline(self, outcomes: pd.DataFrame) -> dict[str, float]:
        return {self.metric: self.measure(outcomes), "loss": float(outcomes["loss"].mean())}

    def can_score(self, split: str) -> bool:
        return len(self.dataset.rows(split)) > 0

    def _codes(self, column: str, rows: np.ndarray, device: torch.device) -> Tensor:  # (rows,) from 0
        return torch.from_numpy(pd.factorize(self.dataset.photos[column].array[rows])[0]).to(device)

    def _passes(self, one_pass: Callable[[], list[Batch[Labels]]]) -> list[Batch[Labels]]:
        """An epoch of a tiny dataset goes over it several times, or a network would get too few steps."""
        batches = one_pass()
        while len(batches) < _LEAST_BATCHES:
            batches += one_pass()
        return batches

    def _in_batches(self, items: np.ndarray, photos_each: int = 1) -> list[np.ndarray]:
        total = photos_each * len(items)
        at_least = min(_LEAST_BATCHES, total // _LEAST_BATCH_SIZE)
        return np.array_split(items, max(math.ceil(total / self.settings.batch_size), at_least, 1))
