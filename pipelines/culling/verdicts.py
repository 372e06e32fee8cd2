"""From series to verdicts: each frame's rank, whether to keep it, how sure that is, and why."""

import numpy as np
import pandas as pd
from scipy.special import expit

from photoviews.featurestore.views.columns import FOCUS_COLUMNS
from photoviews.pipelines.culling.reasons import faults_against, reason
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.tasks.scores import Scores

SURE = 0.8  # a frame is rejected only if the best one beats it with this probability


def verdicts(album: Album, scores: Scores, series: pd.Series, sets: pd.Series, keep: int) -> pd.DataFrame:
    """Indexed by row in the album, and sorted by series and rank. `sets` names what some photos are kept whole as."""
    codes = pd.factorize(series, sort=pd.api.types.is_integer_dtype(series))[0]
    focus = pd.DataFrame(album.view("focus"), columns=FOCUS_COLUMNS)
    frames = pd.DataFrame({"series": codes, "strength": scores.strengths(codes), "row": np.arange(len(codes))})
    frames = frames.sort_values(["series", "strength"], ascending=[True, False], kind="stable")
    by_series = frames.groupby("series")["row"]
    rows, rank = frames["row"].to_numpy(), by_series.cumcount().to_numpy() + 1
    alone = by_series.transform("size").to_numpy() == 1

    # Each frame is set against the best of its series, and the best against the second.
    best = by_series.transform("first").to_numpy()
    following = by_series.shift(-1).fillna(frames["row"]).to_numpy(int)
    other = np.where(rank == 1, following, rows)
    chance = expit(scores.pair_logits(np.stack([best, other], axis=1)))
    faults = faults_against(focus.iloc[other], focus.iloc[best])

    kind = sets.reindex(rows).fillna("").to_numpy()
    whole, copy = kind != "", (album.features.ids[best] == album.features.ids[other]).all(axis=1)
    close = (chance < SURE) & ~alone & ~whole
    why = pd.Series(map(reason, faults, rank == 1), rows).mask(copy, "an identical copy is in this series")
    why = why.mask(close, "close call, review: " + why).mask(alone, "on its own").mask(whole, kind + ", kept whole")
    columns = {"series": series[rows], "rank": rank, "keep": (rank <= keep) | close | whole}
    columns |= {"confidence": np.where(alone | whole, 1, chance).round(3), "reason": why}
    return pd.DataFrame(columns | {"review": close, "whole": whole})
