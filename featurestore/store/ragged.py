"""Views with any number of rows a photo, in the same shards as the others.

The row under a photo's own id holds its count. Its n-th row lies under the id with n added to the second word.
A photo's rows are written in one shard, so they are all there or all missing.
"""

from collections.abc import Sequence

import numpy as np


def pack_rows(ids: np.ndarray, rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Ids and values to store, from ids (photos, 2) and each photo's (its rows, width)."""
    counts = np.array([len(values) for values in rows])
    headers = np.zeros((len(rows), rows[0].shape[1]), np.float32)
    headers[:, 0] = counts
    return np.concatenate([ids, row_ids(ids, counts)]), np.concatenate([headers, *rows])


def row_counts(headers: np.ndarray) -> np.ndarray:  # (photos, width) -> (photos,)
    return headers[:, 0].astype(np.int64)


def row_ids(ids: np.ndarray, counts: np.ndarray) -> np.ndarray:  # (photos, 2), (photos,) -> (rows, 2)
    first_rows = np.cumsum(counts) - counts
    numbers = 1 + np.arange(counts.sum()) - np.repeat(first_rows, counts)
    derived = np.repeat(ids, counts, axis=0)
    derived[:, 1] += numbers.astype(np.uint64)
    return derived


def count_photos(ids: np.ndarray) -> int:
    """A photo's rows share the first word of their ids."""
    return len(np.unique(ids[:, 0]))
