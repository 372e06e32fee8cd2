"""Which photos' rows a fix to decoding has made stale.

A fix touches a few kinds of file, so it must not cost every row. Each photo is sorted once into `same` or `changed`.
A changed photo's rows lie under another key, which leaves its old rows unread, and its id as runs know it.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from photoviews.featurestore.store.ids import locate
from photoviews.featurestore.store.table import Piece, ShardTable

DECODE_REVISION = 2


class Revisions:
    def __init__(self, root: Path) -> None:
        self.same = ShardTable(root / f"decoding-{DECODE_REVISION}" / "same")
        self.changed = ShardTable(root / f"decoding-{DECODE_REVISION}" / "changed")

    def unsorted(self, ids: np.ndarray) -> np.ndarray:  # (n,) bool
        return self.same.missing(ids) & self.changed.missing(ids)

    def record(self, ids: np.ndarray, changed: bool) -> None:
        if len(ids):
            table = self.changed if changed else self.same
            table.write(ids, np.zeros((len(ids), 1), np.uint8))
            table.compact()

    def keys(self, ids: np.ndarray) -> np.ndarray:  # (n, 2) -> (n, 2)
        """Only the first word names a photo here, since a view with varying rows counts in the second."""
        if not len(changed := self.changed.ids()):
            return ids
        keys = ids.copy()
        keys[locate(ids[:, [0, 0]], changed[:, [0, 0]]) >= 0, 1] += np.uint64(DECODE_REVISION << 32)
        return keys


class ViewTable(ShardTable):
    """A view's rows by photo id, of the present decoding."""

    def __init__(self, folder: Path, revisions: Revisions) -> None:
        super().__init__(folder)
        self._keys = revisions.keys

    def missing(self, ids: np.ndarray) -> np.ndarray:
        return super().missing(self._keys(ids))

    def read(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super().read(self._keys(ids))

    def pieces(self, ids: np.ndarray) -> Iterator[Piece]:
        return super().pieces(self._keys(ids))

    def write(self, ids: np.ndarray, values: np.ndarray, provenance: str = "cpu") -> None:
        super().write(self._keys(ids), values, provenance)
