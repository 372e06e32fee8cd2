"""Keeping a given number of photos from a whole shoot."""

import math
import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError

TARGET_COLUMNS = ["unit", "own_subject", "worthless"]  # what only a target needs to know of a photo

_SAYS_KEPT = r"^(close call, )?review: |, kept whole$|; an original and its edit are both kept$"


@dataclass(frozen=True)
class Target:
    number: float
    is_percent: bool

    @classmethod
    def parse(cls, target: str | int) -> Self:
        text = str(target).strip()
        if text.isdecimal() and int(text) >= 1:
            return cls(int(text), False)
        if (percent := re.fullmatch(r"(\d*\.?\d+)\s*%", text)) and 0 < float(percent[1]) <= 100:
            return cls(float(percent[1]), True)
        raise PhotoviewsError(f"--target must be a count such as 300, or a share up to 100% such as 20%, not '{text}'.")

    def count(self, photos: int) -> int:
        return max(1, math.floor(self.number * photos / 100 + 0.5)) if self.is_percent else int(self.number)


def meet_target(photos: pd.DataFrame, count: int, decided: pd.Series) -> pd.DataFrame:
    """Each series' best by score, then its other subjects, then each series' second, and so on. A set counts once.

    `photos` is in order of rank inside each series. What a person `decided` to keep comes first, and counts.
    """
    choice = decided.reindex(photos.index)
    candidates = photos.assign(chosen=choice.eq(True))[choice.eq(True) | (choice.isna() & ~photos["worthless"])]
    candidates = candidates.sort_values(["chosen", "keep"], ascending=False, kind="stable").drop_duplicates("unit")
    turn = candidates.groupby("series").cumcount().astype(float)
    turn = turn.mask(candidates["own_subject"] & (turn > 0), 0.5).mask(candidates["chosen"], -1)
    queue = candidates.assign(turn=turn).sort_values(["turn", "score"], ascending=[True, False], kind="stable")
    within = photos["unit"].isin(queue["unit"][:count]) & (choice.eq(True) | ~photos["worthless"])

    dropped, added = photos["keep"] & ~within & choice.isna(), ~photos["keep"] & within & choice.isna()
    reason = photos["reason"].str.replace(_SAYS_KEPT, "", regex=True)
    changed = photos["reason"].mask(dropped, f"outside the target of {count}; " + reason)
    return photos.assign(
        keep=(photos["keep"] | added) & ~dropped,
        review=photos["review"] & ~dropped,
        reason=changed.mask(added, f"kept to reach the target of {count}; " + reason),
    )
