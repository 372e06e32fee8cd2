"""Bootstrap intervals that resample whole units, since pairs of one series are not independent."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

RESAMPLES = 1000
_BLOCK_VALUES = 2**24


def resampled_sums(units: pd.Series, columns: np.ndarray | sparse.sparray) -> np.ndarray:
    """Sums of `columns` (items, k), as (1 + RESAMPLES, k): over all items first, then over each resample."""
    codes, names = pd.factorize(units)
    count, generator = len(names), np.random.default_rng(0)
    by_unit = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ columns  # (units, k)
    sums = [np.ones((1, count)) @ by_unit]
    for block in np.array_split(np.arange(RESAMPLES), min(RESAMPLES, math.ceil(RESAMPLES * count / _BLOCK_VALUES))):
        drawn = np.array([np.bincount(generator.integers(count, size=count), minlength=count) for _ in block], float)
        sums.append(drawn @ by_unit)
    return np.concatenate(sums)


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
    values = np.stack([column.to_numpy(float) for column in columns.values()], axis=1)
    counted = ~np.isnan(values)
    means = ratio(*np.hsplit(resampled_sums(units, np.hstack([np.nan_to_num(values), counted])), 2))
    return {
        name: interval(means[:, place], int(chosen.sum()), units[chosen].nunique() if shares else 0)
        for place, (name, chosen) in enumerate(zip(columns, counted.T, strict=True))
    }
