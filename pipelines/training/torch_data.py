"""Cached views with their labels and splits, for a training loop of one's own."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from photoviews.featurestore.errors import unknown
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.splits import SPLITS
from photoviews.pipelines.features import HERE
from photoviews.pipelines.runs.lineage import prepare
from photoviews.pipelines.runs.naming import Views
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.jobs import split_task
from photoviews.pipelines.training.trainer import read_dataset, recipe_for, take_test_set


@dataclass(frozen=True)
class ViewDataset(Dataset):
    """An item is (views by name, label) or, for series, (a's views, b's views, the probability that a is better)."""

    photos: pd.DataFrame  # `path`, `split`, and the dataset's own columns
    views: dict[str, Tensor]  # each (photos, its width), as stored
    classes: list[str]
    rows: Tensor  # (items, 1 or 2) the photos of each item
    labels: Tensor  # (items,) a class's number, a score or a preference

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        photos = ({name: values[row] for name, values in self.views.items()} for row in self.rows[index])
        return (*photos, self.labels[index])

    def split(self, name: str) -> Self:
        """The items of `train`, `validation` or `test`."""
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        chosen = torch.tensor((self.photos["split"] == name).to_numpy())[self.rows[:, 0]]
        return replace(self, rows=self.rows[chosen], labels=self.labels[chosen])


def torch_dataset(
    kind: str,
    dataset: str | Path,
    views: Views | None = None,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
    **changes: Any,
) -> ViewDataset:
    """Split exactly as `train` would with these settings, such as `seed`, `folds` or `test`."""
    settings, preset_views = preset(kind)
    test_set, changes = take_test_set(changes)
    recipe = recipe_for(settings.changed(changes), preset_views if views is None else views, compute.store)
    data = read_dataset(kind, dataset, test_set, Layout.of(columns, root), recipe.settings)
    task = split_task(prepare(data, recipe.views, compute), recipe, compute)

    photos, features = task.dataset.photos, task.dataset.features(compute)
    values = {view.name: torch.from_numpy(features.read(view)) for view in recipe.views}
    labels = task.labels(np.arange(len(photos)), torch.device("cpu"))
    if kind == "series":
        return ViewDataset(photos, values, [], labels.pairs, labels.preference)
    targets = labels.scores if kind == "score" else labels.classes
    return ViewDataset(photos, values, task.classes, torch.arange(len(photos))[:, None], targets)
