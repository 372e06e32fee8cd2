"""Style runs, a classifier over fixed classes. Few-shot runs share their labels and figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.heads.labels import ClassLabels
from photoviews.pipelines.datasets.dataset import Dataset, read_classes
from photoviews.pipelines.tasks.base import Batch, Figures, Task
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings
from photoviews.pipelines.tasks.statistics import interval, mean_intervals, ratio, resampled_sums

MAX_CLASSES = 2000


class ClassTask(Task[ClassLabels]):
    read = staticmethod(read_classes)

    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str]) -> None:
        super().__init__(dataset, settings, classes)
        labels = dataset.photos["label"]
        # A table may spell a class in another case than the folders that the run was trained on.
        places = {name.casefold(): place for place, name in enumerate(self.classes)}
        places |= {name: place for place, name in enumerate(self.classes)}
        codes = {name: places.get(name, places.get(name.casefold())) for name in labels.unique()}
        if strangers := sorted(name for name, code in codes.items() if code is None):
            raise PhotoviewsError(
                f"The class '{strangers[0]}' was never trained on, so it cannot be tested. "
                f"Remove its photos, or train with some. The run knows: {some_of(self.classes, 20)}."
            )
        self._codes_by_row = labels.map(codes).to_numpy(np.int64)

    @classmethod
    def for_training(cls, dataset: Dataset, settings: Settings) -> Self:
        photos = dataset.photos
        training = photos[photos["split"] == "train"]
        sizes = training["label"].value_counts()
        if not 2 <= len(sizes) <= MAX_CLASSES:
            raise PhotoviewsError(f"Training needs 2 to {MAX_CLASSES} classes, and has: {some_of(sizes.index)}.")
        if sizes.min() < settings.shots:
            raise PhotoviewsError(
                f"The class '{sizes.idxmin()}' has {sizes.min()} training photo(s), fewer than {settings.shots} shots. "
                "Lower --shots, or add photos."
            )
        if settings.shots:
            shuffled = training.sample(frac=1, random_state=settings.seed)  # each seed draws its own
            spare = training.index.difference(shuffled.groupby("label").head(settings.shots).index)
            dataset = dataset.take(~photos.index.isin(spare))
        return cls(dataset, settings, sorted(sizes.index))

    def labels(self, rows: np.ndarray, device: torch.device) -> ClassLabels:
        classes = torch.from_numpy(self._codes_by_row[rows]).to(device)
        weights = torch.from_numpy(self._class_weights(rows)).to(device)
        return ClassLabels(classes, weights, self._codes("unit", rows, device))

    def batches(self, generator: np.random.Generator, device: torch.device) -> list[Batch[ClassLabels]]:
        rows = self.dataset.rows("train")
        whole = self.labels(rows, device)
        return [
            Batch(rows[places], replace(whole, classes=whole.classes[places], units=whole.units[places]))
            for places in self._epoch(self._codes_by_row[rows], generator)
        ]

    def outcomes(self, scores: Scores, split: str) -> pd.DataFrame:
        rows = self.dataset.rows(split)
        codes = self._codes_by_row[rows]
        photos = self.dataset.photos.iloc[rows].assign(label=np.array(self.classes, object)[codes])
        outcomes = class_outcomes(photos, scores.class_log_probabilities(), self.classes)
        if split == "validation":  # every class weighs the same, so selection does not favour the large ones
            outcomes["loss"] *= self._class_weights(rows)[codes]
        return outcomes

    def _epoch(self, classes: np.ndarray, generator: np.random.Generator) -> list[np.ndarray]:
        """Each batch's places among the training photos, which have these classes (photos,)."""
        return self._in_batches(generator.permutation(len(classes)))

    def _class_weights(self, rows: np.ndarray) -> np.ndarray:  # (classes,), 1 for a class of the mean size
        counts = np.bincount(self._codes_by_row[rows], minlength=len(self.classes))
        return (counts.mean() / counts.clip(min=1)).astype(np.float32)

    @staticmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        units, count = outcomes["unit"], len(outcomes)
        codes, classes = pd.factorize(pd.concat([outcomes["label"], outcomes["predicted"]]), sort=True)
        true, predicted = (
            sparse.csr_array((np.ones(count), (np.arange(count), side)), shape=(count, len(classes)))
            for side in codes.reshape(2, -1)
        )
        hits, true_counts, predicted_counts = np.hsplit(
            resampled_sums(units, sparse.hstack([true * predicted, true, predicted], "csr")), 3
        )
        f1 = ratio(2 * hits, true_counts + predicted_counts)  # (resamples, classes)

        figures = mean_intervals(units, {"accuracy": outcomes["correct"]})
        figures["f1"] = interval(np.nanmean(f1, axis=1), count, units.nunique())
        figures |= mean_intervals(units, {"log_loss": outcomes["loss"]}, shares=False)
        if "one_shot" in outcomes:
            figures |= mean_intervals(units, {"paper_protocol": outcomes["one_shot"]})
        by_class = {
            "precision": (ratio(hits, predicted_counts), predicted_counts),
            "recall": (ratio(hits, true_counts), true_counts),
            "f1": (f1, true_counts),
        }
        for place, name in enumerate(classes):
            for metric, (values, base) in by_class.items():
                figures[f"{metric}:{name}"] = interval(values[:, place], int(base[0, place]), int(base[0, place]))
        return figures


def is_among(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Whatever the letter case."""
    return labels.str.casefold().isin([name.casefold() for name in classes])


def class_outcomes(photos: pd.DataFrame, logs: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """`logs` (photos, classes) are log probabilities."""
    truth, predicted = pd.Index(classes).get_indexer(photos["label"]), logs.argmax(axis=1)
    outcomes = photos[["id", "unit", "path", "label"]].rename(columns={"id": "item"}).reset_index(drop=True)
    return outcomes.assign(
        predicted=np.array(classes, object)[predicted],
        confidence=np.exp(logs.max(axis=1)),
        correct=(predicted == truth).astype(float),
        loss=-logs[np.arange(len(logs)), truth],
    )


def confusion_matrix(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Counts, with a row for each true class and a column for each predicted one."""
    classes = sorted({*outcomes["label"].unique(), *outcomes["predicted"].unique()})
    counts = outcomes.groupby(["label", "predicted"]).size().unstack(fill_value=0)
    return counts.reindex(index=classes, columns=classes, fill_value=0)
