"""Laying a person's decisions over the model's verdicts."""

from collections import Counter

import numpy as np
import pandas as pd


def settle(verdicts: pd.DataFrame, said: pd.DataFrame) -> pd.DataFrame:
    """Adds `decided_by` and `stars`. `said` has `keep`, `stars` and `series`, missing where a person said nothing."""
    photos = _regrouped(verdicts, said) if said["series"].notna().any() else verdicts
    decided = said["keep"].notna()
    words = said["keep"].map({True: "kept by you", False: "rejected by you"})
    return photos.assign(
        keep=said["keep"].fillna(photos["keep"]).astype(bool),
        review=photos["review"] & ~decided,
        confidence=photos["confidence"].mask(decided, 1.0),
        reason=photos["reason"].mask(decided, words),
        decided_by=decided.map({True: "person", False: "model"}),
        stars=said["stars"],
    )


def unjudged(verdicts: pd.DataFrame, decided: pd.Series) -> pd.DataFrame:
    """Culling took the `decided` frames as given, so one whose decision is taken back is kept for review."""
    given = verdicts.index.isin(decided.index)
    return verdicts.assign(keep=verdicts["keep"] | given, review=verdicts["review"] | given)


def emptied_series(photos: pd.DataFrame) -> list[str]:
    """Those without a keeper in which a person rejected some frames, and may not have looked at the others."""
    by_series = photos.groupby("series", sort=False)
    emptied = ~by_series["keep"].any() & (by_series["decided_by"].nunique() == 2)
    return [str(series) for series in emptied.index[emptied]]


def _regrouped(verdicts: pd.DataFrame, said: pd.DataFrame) -> pd.DataFrame:
    """With the series that a person made by splitting or joining, each ranked anew and with a keeper."""
    labels = said["series"].dropna()
    moved = verdicts.loc[labels.index].sort_values("order")
    first_series = moved["series"].astype("str").groupby(labels, sort=False).first()
    series = labels.map(_names(first_series)).reindex(verdicts.index).fillna(verdicts["series"].astype("str"))

    # The model's ranks hold within one of its series. Between two, only scores can be compared.
    is_joined = verdicts["series"].groupby(series).transform("nunique") > 1
    merit = verdicts["score"].where(is_joined, -verdicts["rank"])
    rank = merit.groupby(series).rank(method="first", ascending=False).astype(int)

    # To split a series says that its parts show different things, so the keeper of one does not cover the other.
    kept = said["keep"].fillna(verdicts["keep"]).astype(bool)
    was_split = series.groupby(verdicts["series"]).transform("nunique") > 1
    candidates = was_split & ~kept.groupby(series).transform("any") & said["keep"].isna()
    promoted = verdicts.index.isin(rank[candidates].groupby(series[candidates]).idxmin())
    return verdicts.assign(
        series=series,
        rank=rank,
        keep=verdicts["keep"] | promoted,
        review=verdicts["review"] | promoted,
        reason=np.where(promoted, "the best frame of a series that you split off", verdicts["reason"]),
    )


def _names(first_series: pd.Series) -> dict[str, str]:
    """Each label is named after the model's series of its first frame, as in `12 (2)`."""
    parts, names = Counter[str](), {}
    for label, series in first_series.items():
        parts[series] += 1
        names[label] = f"{series} ({parts[series]})"
    return names
