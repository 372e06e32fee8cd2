"""Series runs: which of two photos is better, and which is the best of its series."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, log_expit

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.heads.bradley_terry import bradley_terry
from photoviews.heads.labels import RankLabels
from photoviews.pipelines.datasets.dataset import Dataset, read_series
from photoviews.pipelines.datasets.layout import PLAIN, Layout
from photoviews.pipelines.datasets.listing import locate_dataset
from photoviews.pipelines.datasets.taste import read_decisions
from photoviews.pipelines.tasks.base import Batch, Figures, Task
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings
from photoviews.pipelines.tasks.statistics import mean_intervals

_CONFIDENCE_BANDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1)


class SeriesTask(Task[RankLabels]):
    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str] = ()) -> None:
        super().__init__(dataset, settings)
        self._pairs = dataset.pairs[["a", "b"]].to_numpy()
        self._preference = dataset.pairs["preference"].to_numpy(np.float32)
        self._series = pd.factorize(dataset.photos["series"])[0]

    @staticmethod
    def read(source: str | Path, layout: Layout = PLAIN) -> Dataset:
        if (locate_dataset(source) / "picks.csv").exists():
            return read_decisions(source)
        return read_series(source, layout)

    @classmethod
    def for_training(cls, dataset: Dataset, settings: Settings) -> Self:
        task = cls(dataset, settings)
        for split in ("train", "validation"):
            if not task.can_score(split):
                raise PhotoviewsError(
                    f"The {split} split has no series with one photo better than another. Add series."
                )
        return task

    def labels(self, rows: np.ndarray, device: torch.device) -> RankLabels:
        return self._labels(rows, self._pairs_among(rows), device)

    def batches(self, generator: np.random.Generator, device: torch.device) -> list[Batch[RankLabels]]:
        return self._passes(lambda: self._one_pass(generator, device))

    def can_score(self, split: str) -> bool:
        return bool((self._preference[self._pairs_among(self.dataset.rows(split))] != 0.5).any())

    def outcomes(self, scores: Scores, split: str) -> pd.DataFrame:
        rows = self.dataset.rows(split)
        chosen = self._pairs_among(rows)
        local = np.searchsorted(rows, self._pairs[chosen])
        outcomes = _judge_pairs(scores.pair_logits(local), self._preference[chosen])
        outcomes["unit"] = self.dataset.photos["unit"].to_numpy()[self._pairs[chosen, 0]]
        if split != "test":
            return outcomes

        a, b = (self.dataset.photos.iloc[side].reset_index(drop=True) for side in self._pairs[chosen].T)
        pairs, series = self.dataset.pairs.iloc[chosen], pd.Series(self._series[self._pairs[chosen, 0]])
        top1 = _top1(self._series[rows], true_strengths(self.dataset)[rows], scores.strengths(self._series[rows]))
        return outcomes.assign(
            item=a["id"] + b["id"],
            path_a=a["path"],
            path_b=b["path"],
            series=a["series"],
            gap=pairs["gap"].to_numpy(),
            clear=pairs["clear"].to_numpy(),
            top1=series.map(top1).mask(series.duplicated()),  # once a series
        )

    @staticmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        correct, units = outcomes["correct"], outcomes["unit"]
        shares = {"accuracy": correct, "accuracy_clear": correct.where(outcomes["clear"]), "top1": outcomes["top1"]}
        figures = mean_intervals(units, shares) | mean_intervals(units, {"log_loss": outcomes["loss"]}, shares=False)
        # Over both orders of each pair, an antisymmetric head has as many false wins as false losses,
        # so precision and recall of both classes equal its accuracy.
        figures["f1"] = figures["accuracy"]
        return {name: figures[name] for name in ("accuracy", "accuracy_clear", "f1", "log_loss", "top1")}

    def _one_pass(self, generator: np.random.Generator, device: torch.device) -> list[Batch[RankLabels]]:
        """Pairs, series by series, so that a batch embeds each of its photos once."""
        training = self.dataset.rows("train")
        pairs = generator.permutation(self._pairs_among(training))
        series_order = generator.permutation(self._series.max() + 1)
        turn = series_order[self._series[self._pairs[pairs, 0]]]
        pair_batches = self._in_batches(pairs[np.argsort(turn, kind="stable")])
        # A photo with a score and no partner can still teach the scale.
        unpaired = np.setdiff1d(training, self._pairs) if "score" in self.dataset.photos else training[:0]
        extras = np.array_split(generator.permutation(unpaired), len(pair_batches))
        batches = []
        for chosen, extra in zip(pair_batches, extras, strict=True):
            rows = np.union1d(self._pairs[chosen], extra)
            batches.append(Batch(rows, self._labels(rows, chosen, device)))
        return batches

    def _pairs_among(self, rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self._pairs, rows).all(axis=1))

    def _labels(self, rows: np.ndarray, chosen: np.ndarray, device: torch.device) -> RankLabels:
        photos, scores = self.dataset.photos, None
        if "score" in photos:
            scores = torch.tensor(photos["score"].to_numpy()[rows], dtype=torch.float32, device=device)
        return RankLabels(
            pairs=torch.from_numpy(np.searchsorted(rows, self._pairs[chosen])).to(device),
            preference=torch.from_numpy(self._preference[chosen]).to(device),
            series=self._codes("series", rows, device),
            units=self._codes("unit", rows, device),
            scores=scores,
        )


def true_strengths(dataset: Dataset) -> np.ndarray:  # (photos,)
    """How people ordered the photos of each series; higher is better."""
    photos, pairs = dataset.photos, dataset.pairs
    if "score" in photos:
        return photos["score"].to_numpy()
    if "rank" in photos:
        return -photos["rank"].to_numpy()
    rows, preference = torch.tensor(pairs[["a", "b"]].to_numpy()), torch.tensor(pairs["preference"].to_numpy())
    return bradley_terry(rows, preference, len(photos)).numpy().round(6)


def with_min_gap(outcomes: pd.DataFrame, min_gap: float) -> pd.DataFrame:
    """Pairs with closer scores stop counting. The top-1 of their series still does."""
    if outcomes["gap"].isna().all():
        raise PhotoviewsError("--min-gap needs scores, and these pairs have preferences. Read accuracy_clear instead.")
    wide = outcomes["gap"] >= min_gap - 1e-9
    if not wide.any():
        raise PhotoviewsError(f"No pair's scores differ by {min_gap:g}; the widest gap is {outcomes['gap'].max():g}.")
    return outcomes.assign(correct=outcomes["correct"].where(wide), loss=outcomes["loss"].where(wide))


def reliability_curve(outcomes: pd.DataFrame) -> pd.DataFrame:
    """For each band of confidence in the likelier photo: the mean `confidence`, people's `agreement`, and `pairs`."""
    says_first = outcomes["probability"] >= 0.5
    pairs = pd.DataFrame(
        {
            "confidence": outcomes["probability"].where(says_first, 1 - outcomes["probability"]),
            "agreement": outcomes["preference"].where(says_first, 1 - outcomes["preference"]),
        }
    )
    bands = pairs.groupby(pd.cut(pairs["confidence"], _CONFIDENCE_BANDS, include_lowest=True).rename("band"))
    return bands.mean().assign(pairs=bands.size())


def _judge_pairs(logits: np.ndarray, preference: np.ndarray) -> pd.DataFrame:  # each (pairs,)
    """A pair that people split evenly on has no right answer, and a dead heat is half right."""
    agreement = np.sign(logits) * np.sign(preference - 0.5)  # 1, 0 or -1
    return pd.DataFrame(
        {
            "preference": preference.astype(float),
            "probability": expit(logits),
            "correct": np.where(preference == 0.5, np.nan, (1 + agreement) / 2),
            "loss": -preference * log_expit(logits) - (1 - preference) * log_expit(-logits),
        }
    )


def _top1(series: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> pd.Series:  # each (photos,)
    """By series, the share of the photos ranked first that are a best one."""
    photos = pd.DataFrame({"series": series, "truth": truth, "predicted": predicted})
    highest = photos.groupby("series").transform("max")
    photos["is_best"] = photos["truth"] == highest["truth"]
    return photos[photos["predicted"] == highest["predicted"]].groupby("series")["is_best"].mean()
