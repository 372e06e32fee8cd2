"""The pipelines' way into the store: get the views of some photos, computing whatever is missing or damaged."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.edits import check_for_edits
from photoviews.featurestore.extraction.extract import Extraction, extract_views
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ragged import row_counts, row_ids
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View
from photoviews.pipelines.progress import progress

log = logging.getLogger(__name__)

HERE = Compute()

_READ_ATTEMPTS = 3


def fill_store(
    root: Path, paths: Sequence[str], views: Sequence[View], compute: Compute, previews: Path | None = None
) -> Extraction:
    """Extracts what is missing, and names each photo that cannot be read."""
    absolute = absolute_paths(root, paths)
    if previews:
        previews.mkdir(exist_ok=True)
    with progress() as update:
        result = extract_views(absolute, views, compute, update, previews)
    for row, cause in sorted(result.failures.items()):
        log.warning("Cannot use %s: %s.", paths[row], cause)
    if result.failures:
        log.warning("%d of %d photos are left out.", len(result.failures), len(paths))
    return result


def absolute_paths(root: Path, paths: Iterable[str]) -> list[str]:
    folder = os.fspath(root)
    return [os.path.join(folder, path) for path in paths]


@dataclass(frozen=True)
class Features:
    """Photos whose ids are known. The files are needed only for rows that the store lacks."""

    root: Path
    paths: np.ndarray  # (photos,) of str
    ids: np.ndarray  # (photos, 2)
    compute: Compute

    @classmethod
    def extract(
        cls, root: Path, paths: Sequence[str], views: Sequence[View], compute: Compute, previews: Path | None = None
    ) -> tuple[Self, np.ndarray]:
        """The features of the usable photos, and which of `paths` (photos,) those are."""
        result = fill_store(root, paths, views, compute, previews)
        if not result.usable.any():
            raise PhotoviewsError(f"No photo in {root} could be used, for the causes above.")
        return cls(root, np.array(paths, object), result.ids, compute).take(result.usable), result.usable

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, paths=self.paths[rows], ids=self.ids[rows])

    def ensure(self, views: Sequence[View]) -> None:
        """Computes all that is missing from one decode."""
        check_for_edits(absolute_paths(self.root, self.paths), self.ids, views, self.compute)
        store = Store(self.compute.store)
        self._recompute(np.any([store.table(view.cache_key).missing(self.ids) for view in views], axis=0), views)

    def read(self, view: View) -> np.ndarray:  # (photos, width)
        table = Store(self.compute.store).table(view.cache_key)
        for _ in range(_READ_ATTEMPTS):
            values, found = table.read(self.ids)
            if found.all():
                return values
            self._recompute(~found, [view])
        raise _unreadable(view, table.folder)

    def read_rows(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """For a view whose rows vary: the photo (rows,) that each row is of, in order, and the values (rows, width)."""
        table = Store(self.compute.store).table(view.cache_key)
        for _ in range(_READ_ATTEMPTS):
            counts = row_counts(self.read(view))
            values, found = table.read(row_ids(self.ids, counts))
            if found.all():  # else their shard is set aside as damaged, and the next read computes them again
                return np.repeat(np.arange(len(counts)), counts), values.reshape(len(found), view.row_width or 0)
        raise _unreadable(view, table.folder)

    def pieces(self, view: View) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows and their values, a block at a time."""
        table, pending = Store(self.compute.store).table(view.cache_key), np.ones(len(self.ids), bool)
        for _ in range(_READ_ATTEMPTS):
            rows = np.flatnonzero(pending)
            for places, block in table.pieces(self.ids.take(rows, axis=0)):
                pending[rows[places]] = False
                yield rows[places], block
            if not pending.any():
                return
            self._recompute(pending, [view])
        raise _unreadable(view, table.folder)

    def _recompute(self, chosen: np.ndarray, views: Sequence[View]) -> None:
        if not chosen.any():
            return
        result = fill_store(self.root, self.paths[chosen].tolist(), views, self.compute)
        lost = ~result.usable | (result.ids != self.ids[chosen]).any(axis=1)
        if lost.any():
            raise PhotoviewsError(
                f"These photos of {self.root} are gone or changed, and the store lacks their views: "
                f"{some_of(self.paths[chosen][lost])}. Restore them, or name the store that has them."
            )


def _unreadable(view: View, folder: Path) -> PhotoviewsError:
    return PhotoviewsError(f"Rows of {view.name} in {folder} cannot be read back. Run `photoviews store verify`.")
