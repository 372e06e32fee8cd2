"""Pairs of photos inside series, and which photos belong together."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

PARTNERS = 32  # a series of up to 65 photos gives all its pairs; a larger one gives this many for each photo


def series_pairs(series: np.ndarray) -> np.ndarray:  # (photos,) codes -> (pairs, 2) rows
    """Pairs inside each series, chosen without a look at any label, and linear in number."""
    order = np.argsort(series, kind="stable")
    _, starts, sizes = np.unique(series[order], return_index=True, return_counts=True)
    pairs = [np.empty((0, 2), np.int64)]
    for size in np.unique(sizes).tolist():
        if size <= 2 * PARTNERS + 1:
            pattern = np.stack(np.triu_indices(size, 1), axis=1)
        else:  # each photo meets its next neighbours on a shuffled ring, so all are linked and compared equally often
            ring = np.random.default_rng(size).permutation(size)
            pattern = np.concatenate([np.stack([ring, np.roll(ring, step + 1)], axis=1) for step in range(PARTNERS)])
        pairs.append(order[starts[sizes == size, None, None] + pattern].reshape(-1, 2))
    return np.concatenate(pairs)


def components(count: int, links: Iterable[np.ndarray]) -> np.ndarray:
    """A code (count,) for each row, shared by rows that any of the (n, 2) `links` connect."""
    edges = np.concatenate([np.empty((0, 2), np.int64), *links])
    graph = coo_array((np.ones(len(edges), bool), (edges[:, 0], edges[:, 1])), shape=(count, count))
    codes: np.ndarray = connected_components(graph, directed=False)[1]
    return codes.astype(np.int64)


def same_code_links(codes: np.ndarray) -> np.ndarray:  # (rows,) -> (n, 2)
    """Links rows that share a code. A negative code links nothing."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(codes)), first[inverse]], axis=1)[codes >= 0]
