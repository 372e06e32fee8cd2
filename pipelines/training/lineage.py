"""Which photos a run has seen, itself or through the runs that it builds on. They never count as a test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Self

import numpy as np
from torch import nn

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ids import locate
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import make_view
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.pairs import components
from photoviews.pipelines.datasets.splits import copy_links, with_units
from photoviews.pipelines.features import resolve_views
from photoviews.pipelines.training.run import Run, Seen


@dataclass(frozen=True)
class Parents:
    """What a new run takes over from earlier ones."""

    seen: Seen = field(default_factory=Seen)
    classes: list[str] = field(default_factory=list)
    reducers: list[Reducer] | None = None
    head: nn.Module | None = None

    @classmethod
    def of(cls, runs: Sequence[Run], reducers: list[Reducer] | None = None, head: nn.Module | None = None) -> Self:
        classes = sorted({name for run in runs for name in run.model.backbone_classes})
        return cls(reduce(or_, (run.seen for run in runs), Seen()), classes, reducers, head)


def prepare(dataset: Dataset, kind: str, views: Sequence[View], compute: Compute) -> Dataset:
    """Extracts the views, and adds each photo's `id` and `unit`."""
    dataset = dataset.identified(resolve_views([*views, "signature"]), compute)
    if kind == "series":  # frames of a series are near copies by nature, so only equal bytes count
        return with_units(dataset)
    return with_units(dataset, _signatures(dataset, compute))


def seen_by(dataset: Dataset, compute: Compute) -> Seen:
    """The photos outside the test split."""
    used = dataset.take(dataset.photos["split"].isin(["train", "validation"]))
    ids = used.features(compute).ids
    return Seen(ids, _signatures(used, compute).round().astype(np.uint8)) if _has_classes(used) else Seen(ids)


def was_seen(dataset: Dataset, seen: Seen, compute: Compute) -> np.ndarray:  # (photos,) bool
    """True for the same bytes and, among photos that have classes, for re-saved copies."""
    count = len(dataset.photos)
    if not len(seen.ids):
        return np.zeros(count, bool)
    found = locate(dataset.features(compute).ids, seen.ids) >= 0
    if _has_classes(dataset) and len(seen.signatures):
        both = np.concatenate([_signatures(dataset, compute), seen.signatures], dtype=np.float32)
        copies = components(len(both), [copy_links(both)])
        found |= np.isin(copies[:count], copies[count:])
    return found


def _has_classes(dataset: Dataset) -> bool:
    return dataset.pairs.empty and "label" in dataset.photos


def _signatures(dataset: Dataset, compute: Compute) -> np.ndarray:
    return dataset.features(compute).read(make_view("signature"))
