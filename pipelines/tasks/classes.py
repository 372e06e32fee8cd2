"""What style and few-shot runs share: classes, balanced batches, and their figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.pipelines.datasets.dataset import Dataset, read_classes
from photoviews.pipelines.tasks.base import Figures, Task
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.settings import Settings
from photoviews.pipelines.training.statistics import interval, mean_intervals, ratio, resampled_sums

MAX_CLASSES = 2000


class ClassTask(Task):
    read = staticmethod(read_classes)

    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str] | None = None) -> None:
        labels = dataset.photos["label"]
        super().__init__(dataset, settings, classes or sorted(labels.iloc[dataset.rows("train")].unique()))
        # A table may spell a class in another case than the folders that the run was trained on.
        places = {name.casefold(): place for place, name in enumerate(self.classes)}
        places |= {name: place for place, name in enumerate(self.classes)}
        codes = {name: places.get(name, places.get(name.casefold())) for name in labels.unique()}
        if strangers := sorted(name for name, code in codes.items() if code is None):
            raise PhotoviewsError(
                f"The class '{strangers[0]}' was never trained on, so it cannot be tested. "
                f"Remove its photos, or train with some. The run knows: {some_of(self.classes, 20)}."
            )
        self.labels = labels.map(codes).to_numpy(np.int64)

    @staticmethod
    def checked(dataset: Dataset, settings: Settings) -> Dataset:
        photos = dataset.photos
        training = photos[photos["split"] == "train"]
        sizes = training["label"].value_counts()
        if not 2 <= len(sizes) <= MAX_CLASSES:
            raise PhotoviewsError(f"Training needs 2 to {MAX_CLASSES} classes, and has: {some_of(sizes.index)}.")
        if not settings.shots:
            return dataset
        if sizes.min() < settings.shots:
            raise PhotoviewsError(
                f"The class '{sizes.idxmin()}' has {sizes.min()} training photo(s), fewer than {settings.shots} shots. "
                "Lower --shots, or add photos."
            )
        kept = training.sample(frac=1, random_state=settings.dealing_seed).groupby("label").head(settings.shots)
        return dataset.take(~photos.index.isin(training.index.difference(kept.index)))

    def class_weights(self, rows: np.ndarray) -> Tensor:  # (classes,), 1 for a class of the mean size
        counts = np.bincount(self.labels[rows], minlength=len(self.classes))
        return torch.tensor(counts.mean() / counts.clip(min=1)).float()

    def can_score(self, split: str) -> bool:
        return len(self.dataset.rows(split)) > 0

    def validate(self, head: Any, inputs: Inputs) -> pd.DataFrame:
        """Every class weighs the same in the loss, so selection does not favour the large ones."""
        rows = self.dataset.rows("validation")
        outcomes = self.outcomes(head, inputs, "validation")
        return outcomes.assign(loss=outcomes["loss"] * self.class_weights(rows).numpy()[self.labels[rows]])

    def outcomes(self, head: Any, inputs: Inputs, split: str) -> pd.DataFrame:
        rows = self.dataset.rows(split)
        return self.judged(head, inputs.embedded(head, rows), rows)

    @torch.no_grad()
    def judged(self, head: Any, embedded: Tensor, rows: np.ndarray) -> pd.DataFrame:
        photos = self.dataset.photos.iloc[rows].assign(label=np.array(self.classes, object)[self.labels[rows]])
        return class_outcomes(photos, head.classify(embedded), self.classes)

    @staticmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        units, count = outcomes["unit"], len(outcomes)
        codes, classes = pd.factorize(pd.concat([outcomes["label"], outcomes["predicted"]]), sort=True)
        true, said = (
            sparse.csr_array((np.ones(count), (np.arange(count), side)), shape=(count, len(classes)))
            for side in codes.reshape(2, -1)
        )
        hits, actual, claimed = np.hsplit(resampled_sums(units, sparse.hstack([true * said, true, said], "csr")), 3)
        f1 = ratio(2 * hits, actual + claimed)  # (resamples, classes)

        figures = mean_intervals(units, {"accuracy": outcomes["correct"]})
        figures["f1"] = interval(np.nanmean(f1, axis=1), count, units.nunique())
        figures |= mean_intervals(units, {"log_loss": outcomes["loss"]}, shares=False)
        if "one_shot" in outcomes:
            figures |= mean_intervals(units, {"paper_protocol": outcomes["one_shot"]})
        by_class = {
            "precision": (ratio(hits, claimed), claimed),
            "recall": (ratio(hits, actual), actual),
            "f1": (f1, actual),
        }
        for place, name in enumerate(classes):
            for metric, (values, base) in by_class.items():
                figures[f"{metric}:{name}"] = interval(values[:, place], int(base[0, place]), int(base[0, place]))
        return figures


def class_outcomes(photos: pd.DataFrame, logits: Tensor, classes: list[str]) -> pd.DataFrame:  # (photos, classes)
    logs = logits.log_softmax(1).cpu().double().numpy()
    truth, said = pd.Index(classes).get_indexer(photos["label"]), logs.argmax(axis=1)
    outcomes = photos[["id", "unit", "path", "label"]].rename(columns={"id": "item"}).reset_index(drop=True)
    return outcomes.assign(
        predicted=np.array(classes, object)[said],
        confidence=np.exp(logs.max(axis=1)),
        correct=(said == truth).astype(float),
        loss=-logs[np.arange(len(logs)), truth],
    )


def confusion_matrix(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Counts, with a row for each true class and a column for each predicted one."""
    classes = sorted({*outcomes["label"].unique(), *outcomes["predicted"].unique()})
    counts = outcomes.groupby(["label", "predicted"]).size().unstack(fill_value=0)
    return counts.reindex(index=classes, columns=classes, fill_value=0)
