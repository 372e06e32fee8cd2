"""A folder of shards, read as one table from id to row.

There is no lock and no index. Shards only appear whole, and a merge writes its result before it removes its
sources, so a reader that finds a shard gone just looks again.
"""

import errno
import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import sync_folder
from photoviews.featurestore.store import shard
from photoviews.featurestore.store.ids import first_rows, locate

log = logging.getLogger(__name__)

DAMAGED_SUFFIX = ".damaged"
MERGE_COUNT = 8  # shards of one size class that set off a merge
MERGE_BYTES = 128 * 1024**2  # the largest merged shard, and so the memory that a merge takes
_SMALLEST_CLASS_BYTES = 2**18  # all smaller shards count as of one size
_READ_THREADS = 2  # shards read at once

Piece = tuple[np.ndarray, np.ndarray]  # places (n,) among the ids asked for, and their values (n, width)


class ShardTable:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: dict[Path, str] = {}
        self._gone: set[Path] = set()  # NFS may go on listing a shard that another machine has merged away
        self._ids: dict[Path, np.ndarray] = {}  # safe to keep, since shards never change

    def shards(self) -> list[Path]:
        return sorted(set(self.folder.glob(shard.SHARD_PATTERN)) - self._gone - self.damaged.keys())

    def ids(self) -> np.ndarray:  # (rows, 2)
        """The ids of all shards, end to end."""
        while True:
            listed = self.shards()
            for path in listed:
                if path not in self._ids:
                    with self._tolerating_loss(path):
                        self._ids[path] = shard.read_ids(path)
            self._ids = {path: self._ids[path] for path in listed if path in self._ids}
            if len(self._ids) == len(listed):
                return np.concatenate([np.empty((0, 2), "<u8"), *self._ids.values()])

    def missing(self, ids: np.ndarray) -> np.ndarray:  # (n,) bool
        return locate(ids, self.ids()) < 0

    def read(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values (n, width) in the order asked for, and which of them (n,) were found. The others are not set."""
        values, pending = np.zeros((len(ids), 0), np.float32), np.ones(len(ids), bool)

        def copy(pieces: Iterable[Piece]) -> None:
            for places, block in pieces:
                if block.shape[1] != values.shape[1]:
                    raise PhotoviewsError(f"The rows in {self.folder} differ in length. Raise that view's version.")
                values[places] = block

        while readers := self._readers(ids, pending):
            if not values.size:  # the first block shows the width
                if not (first := next(readers[0], None)):
                    continue
                values = np.empty((len(ids), first[1].shape[1]), first[1].dtype)
                copy([first])
            with ThreadPoolExecutor(_READ_THREADS) as threads:
                list(threads.map(copy, readers))
        return values, ~pending

    def pieces(self, ids: np.ndarray) -> Iterator[Piece]:
        """Yields places in `ids` and their values, in storage order, holding one block at a time."""
        pending = np.ones(len(ids), bool)
        while readers := self._readers(ids, pending):
            yield from chain(*readers)

    def _readers(self, ids: np.ndarray, pending: np.ndarray) -> list[Iterator[Piece]]:
        """One for each shard that holds pending ids. It clears their marks in `pending` as it goes."""

        def reader(path: Path, rows: np.ndarray, places: np.ndarray) -> Iterator[Piece]:
            with self._tolerating_loss(path):
                for piece, block in shard.read_blocks(path, rows):
                    pending[places[piece]] = False
                    yield places[piece], block

        if not len(places := np.flatnonzero(pending)):
            return []
        rows = locate(ids.take(places, axis=0), self.ids())
        found = np.flatnonzero(rows >= 0)
        order = found[np.argsort(rows[found])]
        places, rows = places[order], rows[order]
        readers, start = [], 0
        for path, held in self._ids.items():
            first, last = np.searchsorted(rows, [start, start + len(held)])
            if first < last:
                readers.append(reader(path, rows[first:last] - start, places[first:last]))
            start += len(held)
        return readers

    def write(self, ids: np.ndarray, values: np.ndarray, provenance: str = "cpu") -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        shard.write_shard(self.folder, ids, values, [provenance])

    def verify(self) -> dict[Path, str]:
        """Reads every byte, and gives the cause for each damaged shard."""
        for path in self.shards():
            with self._tolerating_loss(path):
                shard.read_shard(path)
        return self.damaged

    def compact(self) -> None:
        """Merges shards of like size, so files stay few and each row is rewritten only a few times."""
        while batch := self._next_merge():
            parts = {}
            for path in batch:
                with self._tolerating_loss(path):
                    parts[path] = shard.read_shard(path)
            if len(parts) < 2 or len({values.shape[1] for _, values, _ in parts.values()}) > 1:
                return
            ids = np.concatenate([ids for ids, _, _ in parts.values()])
            values = np.concatenate([values for _, values, _ in parts.values()])
            provenance = sorted({text for _, _, texts in parts.values() for text in texts})
            sources = list(parts)
            parts.clear()
            if len(distinct := first_rows(ids)) < len(ids):
                ids, values = ids[distinct], values[distinct]
            shard.write_shard(self.folder, ids, values, provenance)
            sync_folder(self.folder)
            for path in sources:
                path.unlink(missing_ok=True)

    def _next_merge(self) -> list[Path]:
        by_size: dict[int, dict[Path, int]] = defaultdict(dict)
        for path in self.shards():
            with self._tolerating_loss(path):
                if (size := path.stat().st_size) <= MERGE_BYTES / 2:
                    size_class = int(math.log(max(size, _SMALLEST_CLASS_BYTES), MERGE_COUNT))
                    by_size[size_class][path] = size
        for _, sizes in sorted(by_size.items()):
            if len(sizes) >= MERGE_COUNT:
                totals = np.cumsum(list(sizes.values()))
                return list(sizes)[: np.count_nonzero(totals <= MERGE_BYTES)]
        return []

    @contextmanager
    def _tolerating_loss(self, path: Path) -> Iterator[None]:
        """A shard that was merged away or is damaged leaves its rows missing, and nothing worse."""
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
            self._gone.add(path)
            if os.path.islink(path):
                self.damaged[path] = "it is a link to nothing"
        except shard.DamagedShardError as error:
            if not os.path.exists(path):  # it went while HDF5 was reading it
                self._gone.add(path)
                return
            log.warning("The shard %s is damaged: %s. Its rows will be computed again.", path, error)
            self.damaged[path] = str(error)
            with suppress(OSError):  # a read-only store keeps it, and we just look past it
                path.rename(path.with_suffix(DAMAGED_SUFFIX))
