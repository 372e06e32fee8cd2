"""Which pairs of photos are worth a closer look, found without comparing all pairs."""

import numpy as np

_LEAF = 1024  # up to this many photos, the search is exact
_TREES = 3
_NEAREST = 6
_FOLLOWING = 4  # frames after each one, in time or by name


def candidate_pairs(embeddings: np.ndarray, order: np.ndarray) -> np.ndarray:  # (pairs, 2), a < b
    """Photos that are near in their `embeddings` (photos, width), or in the `order` (photos,) of shooting."""
    count = len(embeddings)
    pairs = [np.stack([order[:-step], order[step:]], axis=1) for step in range(1, _FOLLOWING + 1)]
    generator = np.random.default_rng(0)
    for _ in range(_TREES if count > _LEAF else 1):
        pairs += [_nearest(embeddings, leaf) for leaf in _leaves(embeddings, np.arange(count), generator)]
    low, high = np.sort(np.concatenate(pairs), axis=1).T
    return np.stack(np.divmod(np.unique((low * count + high)[low != high]), count), axis=1)


def _leaves(embeddings: np.ndarray, rows: np.ndarray, generator: np.random.Generator) -> list[np.ndarray]:
    """Halves the photos again and again, across the line between two of them. Near copies rarely part."""
    if len(rows) <= _LEAF:
        return [rows]
    first, second = generator.choice(rows, 2, replace=False)
    halves = np.array_split(rows[np.argsort(embeddings[rows] @ (embeddings[first] - embeddings[second]))], 2)
    return [leaf for half in halves for leaf in _leaves(embeddings, half, generator)]


def _nearest(embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    count = min(_NEAREST + 1, len(rows))  # each photo finds itself too
    nearest = np.argpartition(-(embeddings[rows] @ embeddings[rows].T), count - 1, axis=1)[:, :count]
    return np.stack([np.repeat(rows, count), rows[nearest].ravel()], axis=1)
