"""What a run has seen, itself or through the runs that it builds on. Those photos never count as a test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ids import locate
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import make_view, parse_views
from photoviews.featurestore.views.columns import SIGNATURE_SIDE
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.pairs import components
from photoviews.pipelines.datasets.splits import copy_links, with_units


@dataclass(frozen=True)
class Lineage:
    """The photos that were trained or selected on."""

    ids: np.ndarray = field(default_factory=lambda: np.empty((0, 2), "<u8"))
    signatures: np.ndarray = field(default_factory=lambda: np.empty((0, SIGNATURE_SIDE**2), np.uint8))
    backbone_classes: Sequence[str] = ()  # the classes that a fine-tuned backbone has learned

    @classmethod
    def of(cls, dataset: Dataset, compute: Compute) -> Self:
        """The photos outside the test split."""
        used = dataset.take(dataset.photos["split"].isin(["train", "validation"]))
        ids = used.features(compute).ids
        return cls(ids, _signatures(used, compute).round().astype(np.uint8)) if _copies_count(used) else cls(ids)

    def __or__(self, other: Lineage) -> Lineage:
        return Lineage(
            np.concatenate([self.ids, other.ids]),
            np.concatenate([self.signatures, other.signatures]),
            sorted({*self.backbone_classes, *other.backbone_classes}),
        )

    def has_seen(self, dataset: Dataset, compute: Compute) -> np.ndarray:  # (photos,) bool
        """True for the same bytes and, among photos that have classes, for re-saved copies."""
        count = len(dataset.photos)
        if not len(self.ids):
            return np.zeros(count, bool)
        found = locate(dataset.features(compute).ids, self.ids) >= 0
        if _copies_count(dataset) and len(self.signatures):
            both = np.concatenate([_signatures(dataset, compute), self.signatures], dtype=np.float32)
            copies = components(len(both), [copy_links(both)])
            found |= np.isin(copies[:count], copies[count:])
        return found


def prepare(dataset: Dataset, views: Sequence[View], compute: Compute) -> Dataset:
    """Extracts the views, and adds each photo's `id` and `unit`."""
    dataset = dataset.identified(parse_views([*views, "signature"]), compute)
    return with_units(dataset, _signatures(dataset, compute) if _copies_count(dataset) else None)


def _copies_count(dataset: Dataset) -> bool:
    """A copy has its original's class. But a softer twin has a score of its own, so there only equal bytes count."""
    return dataset.pairs.empty and "label" in dataset.photos


def _signatures(dataset: Dataset, compute: Compute) -> np.ndarray:
    return dataset.features(compute).read(make_view("signature"))
