"""From series to verdicts: each frame's rank, whether to keep it, how sure that is, and why."""

import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.views.columns import FOCUS_COLUMNS
from photoviews.pipelines.library.album import Album
from photoviews.pipelines.library.reasons import faults_against, reason
from photoviews.pipelines.tasks.series import pair_logits, strengths
from photoviews.pipelines.training.run import Model

SURE = 0.8  # a frame is rejected only if the best one beats it with this probability

_STEADY_LEVELS = 0.8  # of grey, by which most of a frame may differ from a steady one
_STEADY_LOGITS, _MOST_LOGITS = 60, 2  # for each unit of log detail, and at most


def verdicts(album: Album, model: Model, series: pd.Series, sets: pd.Series, keep: int) -> pd.DataFrame:
    """Indexed by row in the album, and sorted by series and rank. `sets` names what some photos are kept whole as."""
    codes = pd.factorize(series, sort=pd.api.types.is_integer_dtype(series))[0]
    embedded, focus = model.embed(album.features), pd.DataFrame(album.view("focus"), columns=FOCUS_COLUMNS)
    layouts = album.view("layout")[:, ::13].copy()  # a sample of points across the frame

    def compare(pairs: np.ndarray) -> torch.Tensor:
        return pair_logits(model.head, embedded, pairs).cpu() + torch.tensor(_steady_evidence(layouts, focus, pairs))

    rows = np.lexsort((-strengths(compare, codes), codes))
    places = np.arange(len(rows))
    rank = places - np.searchsorted(codes[rows], codes[rows]) + 1
    alone = np.bincount(codes)[codes[rows]] == 1

    # Each frame is set against the best of its series, and the best against the second.
    best, other = rows[places - rank + 1], rows[places + ((rank == 1) & ~alone)]
    chance = compare(np.stack([best, other], axis=1)).double().sigmoid().numpy()
    faults = faults_against(focus.iloc[other], focus.iloc[best])

    kind = sets.reindex(rows).fillna("").to_numpy()
    whole, copy = kind != "", (album.features.ids[best] == album.features.ids[other]).all(axis=1)
    close = (chance < SURE) & ~alone & ~whole
    why = pd.Series(map(reason, faults, rank == 1), rows).mask(copy, "an identical copy is in this series")
    why = why.mask(close, "close call, review: " + why).mask(alone, "on its own").mask(whole, kind + ", kept whole")
    columns = {"series": series[rows], "rank": rank, "keep": (rank <= keep) | close | whole}
    columns |= {"confidence": np.where(alone | whole, 1, chance).round(3), "reason": why}
    return pd.DataFrame(columns | {"review": close, "whole": whole})


def _steady_evidence(layouts: np.ndarray, focus: pd.DataFrame, pairs: np.ndarray) -> np.ndarray:  # (pairs,) logits
    """Where most of two frames is the same, as from a tripod, one percent less detail means that something moved.

    A head cannot trust so small a difference, because reframing makes larger ones.
    """
    a, b = pairs.T
    noise, detail = focus["noise"].to_numpy(), focus[["middle_spread", "coarse_spread"]].mean(axis=1).to_numpy()
    steady = (np.median(np.abs(layouts[a] - layouts[b]), axis=1) < _STEADY_LEVELS) & (np.abs(noise[a] - noise[b]) < 0.5)
    return np.asarray(steady * np.clip(_STEADY_LOGITS * (detail[a] - detail[b]), -_MOST_LOGITS, _MOST_LOGITS))
