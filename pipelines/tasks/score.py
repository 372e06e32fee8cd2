"""Score runs: one number for each photo, as in image quality assessment."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.heads.labels import RankLabels
from photoviews.pipelines.datasets.dataset import Dataset, read_scores
from photoviews.pipelines.datasets.layout import PLAIN, Layout
from photoviews.pipelines.datasets.listing import locate_dataset
from photoviews.pipelines.datasets.taste import read_stars
from photoviews.pipelines.tasks.base import Batch, Figures, Task
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings
from photoviews.pipelines.tasks.statistics import interval, resampled_correlations, resampled_means


class ScoreTask(Task[RankLabels]):
    metric = "srocc"

    @staticmethod
    def read(source: str | Path, layout: Layout = PLAIN) -> Dataset:
        """A table of scores, or a folder of photos that a person gave stars."""
        if locate_dataset(source).is_dir():
            layout.require_table(Path(source))
            return read_stars(source)
        return read_scores(source, layout)

    @classmethod
    def for_training(cls, dataset: Dataset, settings: Settings) -> Self:
        task = cls(dataset, settings)
        for split in ("train", "validation"):
            if not task.can_score(split):
                raise PhotoviewsError(f"The {split} split has no two photos with different scores. Add photos.")
        return task

    def labels(self, rows: np.ndarray, device: torch.device) -> RankLabels:
        return RankLabels(
            pairs=torch.empty((0, 2), dtype=torch.int64, device=device),
            preference=torch.empty(0, device=device),
            series=torch.arange(len(rows), device=device),
            units=self._codes("unit", rows, device),
            scores=torch.tensor(self.dataset.photos["score"].to_numpy()[rows], dtype=torch.float32, device=device),
        )

    def batches(self, generator: np.random.Generator, device: torch.device) -> list[Batch[RankLabels]]:
        def one_pass() -> list[Batch[RankLabels]]:
            shuffled = generator.permutation(self.dataset.rows("train"))
            return [Batch(rows, self.labels(rows, device)) for rows in map(np.sort, self._in_batches(shuffled))]

        return self._passes(one_pass)

    def can_score(self, split: str) -> bool:
        return bool(self.dataset.photos["score"].iloc[self.dataset.rows(split)].nunique() > 1)

    def outcomes(self, scores: Scores, split: str) -> pd.DataFrame:
        photos = self.dataset.photos.iloc[self.dataset.rows(split)].reset_index(drop=True)
        outcomes = photos[["id", "unit", "path", "score"]].rename(columns={"id": "item"})
        outcomes["predicted_score"] = scores.predicted_scores()
        return outcomes.assign(loss=(outcomes["predicted_score"] - outcomes["score"]) ** 2)

    @staticmethod
    def measure(outcomes: pd.DataFrame) -> float:
        if outcomes["predicted_score"].nunique() < 2:
            return 0
        return float(outcomes["score"].corr(outcomes["predicted_score"], "spearman"))

    @staticmethod
    def resample(outcomes: pd.DataFrame) -> np.ndarray:
        return resampled_correlations(outcomes["unit"], outcomes["score"], outcomes["predicted_score"], of_ranks=True)

    @staticmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        units = outcomes["unit"]
        resamples = {
            "srocc": ScoreTask.resample(outcomes),
            "plcc": resampled_correlations(units, outcomes["score"], outcomes["predicted_score"], of_ranks=False),
            "rmse": np.sqrt(resampled_means(units, {"loss": outcomes["loss"]})[:, 0]),
        }
        return {name: interval(values, len(outcomes)) for name, values in resamples.items()}
