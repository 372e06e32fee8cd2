"""Which files are one photo: a RAW or HEIF file, and the JPEG that was saved with it.

Twins share one verdict, so a false pair can reject the only picture of something. Names and times therefore only
propose pairs, since counters wrap and clocks go unset, and the two files must then show the same picture.
"""

import os
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from PIL import Image

from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.featurestore.views.columns import LAYOUT_SIDE

_HEIF_SUFFIXES = frozenset((".heic", ".heif", ".hif"))
_PIXEL_PART = re.compile(r"\.raw-\d+.*")  # PXL_1.RAW-01.COVER.jpg goes with PXL_1.RAW-02.ORIGINAL.dng
_SAME_MOMENT = 2  # seconds
_COMPARED_SIDE = 16  # cells; few enough that a lens correction moves little from one to the next
_SAME_PICTURE = 0.8  # the least likeness; under 1 in 200 pairs of unrelated photos reach it


def may_hold_twins(paths: Iterable[str]) -> bool:
    """Whether `stand_ins` has anything to do, and so whether the `layout` view is needed."""
    endings = set(map(suffix, paths))
    return len(endings) > 1 and not endings.isdisjoint(RAW_SUFFIXES | _HEIF_SUFFIXES)


def stand_ins(paths: np.ndarray, capture: pd.DataFrame, layouts: np.ndarray) -> np.ndarray:  # (files,)
    """For each file its own row or, for a RAW or HEIF file, the row of its twin."""
    stand_in = np.arange(len(paths))
    is_raw = np.array([suffix(path) in RAW_SUFFIXES for path in paths])
    is_heif = np.array([suffix(path) in _HEIF_SUFFIXES for path in paths])
    folders, stems = zip(*(os.path.split(os.path.splitext(path)[0].casefold()) for path in paths), strict=True)
    files = capture[["time", "camera", "shutter", "aspect"]].assign(
        folder=folders, stem=[_PIXEL_PART.sub("", stem) for stem in stems], row=stand_in
    )
    for is_master, is_other in ((is_heif & files["time"].notna(), ~is_raw & ~is_heif), (is_raw, ~is_raw)):
        masters, others = files[is_master], files[is_other]
        named = _showing_one_picture(_by_name(masters, others), layouts)
        masters, others = masters[~masters["row"].isin(named["row_master"])], others[~others["row"].isin(named["row"])]
        for twins in (named, _showing_one_picture(_by_moment(masters, others), layouts)):
            stand_in[twins["row_master"]] = stand_in[twins["row"]]
    return stand_in


def _by_name(masters: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    both = masters.merge(others, on="stem", suffixes=("_master", ""))
    apart = (both["time_master"] - both["time"]).abs()
    beside = (both["folder_master"] == both["folder"]) & ~(apart > _SAME_MOMENT)  # or one of them has no time
    one_shot = (apart <= _SAME_MOMENT) & (both["camera_master"] == both["camera"])
    return both[beside | one_shot]


def _by_moment(masters: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """For renamed files. The frames of a burst look alike, so a moment that several of them share pairs none."""
    moment = ["time", "camera", "shutter"]
    masters, others = (files.dropna(subset="time").drop_duplicates(moment, keep=False) for files in (masters, others))
    both = masters.merge(others, on=moment, suffixes=("_master", ""))
    series_of = both[["stem_master", "stem"]].replace(r"\d+", "#", regex=True)
    # Without fractions of a second, IMG_1.CR2 and IMG_2.JPG are two frames of a burst.
    are_two_counts = (series_of["stem_master"] == series_of["stem"]) & (both["time"] % 1 == 0)
    return both[~are_two_counts]


def _showing_one_picture(pairs: pd.DataFrame, layouts: np.ndarray) -> pd.DataFrame:
    """Of these pairs, each master's best."""
    values = [
        likeness(layouts[pair.row_master], pair.aspect_master, layouts[pair.row], pair.aspect)
        for pair in pairs.itertuples()
    ]
    ranked = pairs.assign(likeness=np.array(values)).sort_values("likeness", ascending=False, kind="stable")
    return ranked[ranked["likeness"] >= _SAME_PICTURE].drop_duplicates("row_master")


def likeness(master: np.ndarray, master_aspect: float, other: np.ndarray, other_aspect: float) -> float:
    """Spearman's correlation of two `layout` rows, which no tone curve changes.

    The other file may have been turned since, and may be the middle of the master, as when a camera is set to 16:9.
    """
    master, other = (layout.reshape(LAYOUT_SIDE, LAYOUT_SIDE) for layout in (master, other))
    found = []
    for turns in range(4):
        aspect = 1 / other_aspect if turns % 2 else other_aspect
        middle = _ranks(master, min(1, master_aspect / aspect), min(1, aspect / master_aspect))
        found.append(float(middle @ _ranks(np.rot90(other, turns), 1, 1)))
    return max(found)


def _ranks(layout: np.ndarray, height: float, width: float) -> np.ndarray:  # (_COMPARED_SIDE**2,)
    """Of the cells in the middle of the frame, given as shares of it. Centred, and of unit length."""
    top, left = LAYOUT_SIDE * (1 - height) / 2, LAYOUT_SIDE * (1 - width) / 2
    box = (left, top, LAYOUT_SIDE - left, LAYOUT_SIDE - top)
    cells = Image.fromarray(layout).resize((_COMPARED_SIDE, _COMPARED_SIDE), Image.Resampling.BILINEAR, box)
    _, level, counts = np.unique(np.asarray(cells).ravel(), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[level] - len(level) / 2  # ties share their mean rank
    return ranks / max(float(np.linalg.norm(ranks)), 1e-12)
