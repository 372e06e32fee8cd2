"""Bootstrap intervals that resample whole units, since pairs of one series are not independent."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

RESAMPLES = 1000
_BLOCK_VALUES = 2**22


def resampled_sums(units: pd.Series, columns: np.ndarray | sparse.sparray) -> np.ndarray:
    """Sums of `columns` (items, k), as (1 + RESAMPLES, k): over all items first, then over each resample."""
    codes, names = pd.factorize(units)
    by_unit = _membership(codes) @ columns  # (units, k)
    return np.concatenate([drawn @ by_unit for drawn in _draws(len(names), len(names))])


def resampled_means(units: pd.Series, columns: Mapping[str, pd.Series]) -> np.ndarray:  # (1 + RESAMPLES, columns)
    """Over the items that are not NaN."""
    values = np.stack([column.to_numpy(float) for column in columns.values()], axis=1)
    sums, counts = np.hsplit(resampled_sums(units, np.hstack([np.nan_to_num(values), ~np.isnan(values)])), 2)
    return ratio(sums, counts)


def resampled_correlations(units: pd.Series, a: pd.Series, b: pd.Series, of_ranks: bool) -> np.ndarray:
    """Pearson's correlation, or `of_ranks` Spearman's, as (1 + RESAMPLES,)."""
    codes, names = pd.factorize(units)
    blocks = []
    for drawn in _draws(len(names), len(codes)):
        weights = drawn[:, codes]  # (resamples, items)
        x, y = (_midranks(side.to_numpy(), weights) if of_ranks else side.to_numpy(float) for side in (a, b))
        x, y = (side - (weights * side).sum(1, keepdims=True) / weights.sum(1, keepdims=True) for side in (x, y))
        blocks.append(ratio((weights * x * y).sum(1), np.sqrt((weights * x**2).sum(1) * (weights * y**2).sum(1))))
    return np.concatenate(blocks)


def _draws(units: int, values_each: int) -> Iterator[np.ndarray]:
    """How often each unit is drawn, in blocks (resamples, units). The first block is the sample itself."""
    generator = np.random.default_rng(0)
    yield np.ones((1, units))
    blocks = min(RESAMPLES, math.ceil(RESAMPLES * values_each / _BLOCK_VALUES))
    for block in np.array_split(np.arange(RESAMPLES), blocks):
        yield np.array([np.bincount(generator.integers(units, size=units), minlength=units) for _ in block], float)


def _membership(codes: np.ndarray) -> sparse.csr_array:  # (items,) -> (codes, items)
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def _midranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:  # (items,), (resamples, items) -> the latter
    """Each item's rank when the items are repeated that often. Ties share their mean rank."""
    levels = np.unique(values, return_inverse=True)[1]
    tied = weights @ _membership(levels).T  # (resamples, levels)
    return (tied.cumsum(1) - tied / 2)[:, levels]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def interval(values: np.ndarray, count: int, units: int = 0) -> dict[str, float]:
    """The estimate `values[0]` of `count` items, and the 95% interval of the resamples after it.

    A share of 0 or 1 is the same in every resample; with `units`, it gets the exact binomial bound instead.
    """
    finite = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(finite, [2.5, 97.5]) if len(finite) else (np.nan, np.nan)
    if units and values[0] in (0, 1):
        bound = 0.025 ** (1 / units)
        low, high = (bound, 1) if values[0] else (0, 1 - bound)
    elif units == 1:
        low, high = 0, 1
    return {"value": float(values[0]), "low": float(low), "high": float(high), "n": count}


def mean_intervals(
    units: pd.Series, columns: Mapping[str, pd.Series], shares: bool = True
) -> dict[str, dict[str, float]]:
    """The mean of each column over its items that are not NaN. `shares` says that they lie from 0 to 1."""
    means, figures = resampled_means(units, columns), {}
    for place, (name, column) in enumerate(columns.items()):
        counted = column.notna().to_numpy()
        figures[name] = interval(means[:, place], int(counted.sum()), units[counted].nunique() if shares else 0)
    return figures
