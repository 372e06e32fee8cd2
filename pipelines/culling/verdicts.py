"""Going through one series from its best frame down, and keeping each frame that no kept one covers."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import pandas as pd
from scipy.special import expit

from photoviews.pipelines.culling.copies import Copies
from photoviews.pipelines.culling.covering import COVERED, Covering, Gap, Lack
from photoviews.pipelines.culling.faults import faults_against
from photoviews.pipelines.tasks.scores import Scores

SURE = 0.8  # under this chance that the kept frame is the better, a frame with an advantage over it is a close call

_LOGITS_PER_RATING = 30  # the picker orders about 95% of pairs that are 0.1 apart
_COMPARED = 3  # kept frames that a frame is compared with, which keeps the time linear
_AS_GOOD = 0.1  # of merit


class Ground(Enum):
    """Why a frame is kept, or from COVERED on, rejected."""

    BEST = auto()
    BEST_LEFT = auto()  # after a person's rejections
    ASKED = auto()
    SET = auto()
    VERSION = auto()
    PERSON = auto()
    UNCOVERED = auto()
    CLOSE = auto()
    RESAVED = auto()
    COVERED = auto()
    SMALLER = auto()
    IDENTICAL = auto()
    BLANK = auto()


CLOSE_CALLS = (Ground.CLOSE, Ground.RESAVED)


@dataclass
class Verdict:
    row: int
    ground: Ground
    rival: int  # the frame that it was set against, or its own row
    confidence: float = 1
    gap: Gap | None = None

    @property
    def keep(self) -> bool:
        return self.ground.value < Ground.COVERED.value


@dataclass(frozen=True)
class Judge:
    photos: pd.DataFrame  # `merit`, `rating`, `set`, and whether each is `blank`, `needed` or `rejected` by a person
    embeddings: np.ndarray
    focus: pd.DataFrame
    scores: Scores
    covering: Covering
    copies: Copies
    keep: int

    def series(self, rows: np.ndarray) -> list[Verdict]:
        """In order of rank. `rows` are in order of merit."""
        needed = self.photos["needed"].to_numpy()
        kept, verdicts = _Kept(), dict[int, Verdict]()
        for row in sorted(rows.tolist(), key=lambda row: not needed[row]):
            verdict = verdicts[row] = self._settled(row) or self._weighed(row, kept)
            if verdict.keep and not self.photos["rejected"].iat[row]:
                kept.add(verdict)
        first = next((row for row in rows if verdicts[row].keep), rows[0])
        ranked = [verdicts[first], *(verdicts[row] for row in rows if row != first)]
        for verdict in ranked[1:]:
            if verdict.ground is Ground.BEST:
                verdict.ground = Ground.PERSON if needed[verdict.row] else Ground.BEST_LEFT
        if ranked[0].ground is Ground.BEST and len(ranked) > 1:
            ranked[0].rival, ranked[0].confidence = ranked[1].row, self._chance(first, ranked[1].row)
        return ranked

    def _settled(self, row: int) -> Verdict | None:
        """The verdicts that do not depend on what else is kept."""
        if row in self.copies.identical:
            return Verdict(row, Ground.IDENTICAL, self.copies.identical[row])
        if self.photos["set"].iat[row]:
            return Verdict(row, Ground.SET, row)
        if self.photos["blank"].iat[row]:
            return Verdict(row, Ground.BLANK, row)
        if row in self.copies.versions:
            return Verdict(row, Ground.VERSION, self.copies.versions[row])
        return None

    def _weighed(self, row: int, kept: _Kept) -> Verdict:
        if not kept.rows:
            return Verdict(row, Ground.BEST, row)
        if self.photos["needed"].iat[row]:
            return Verdict(row, Ground.PERSON, kept.rows[0])
        rival, gap = self._nearest_cover(row, kept.rows)
        if gap.chance > COVERED:
            return Verdict(row, Ground.UNCOVERED, rival, gap.chance, gap)
        if row in self.copies.smaller:
            return Verdict(row, Ground.SMALLER, self.copies.smaller[row], 1 - gap.chance)
        chance = self._chance(rival, row)
        if len(kept.rows) < self.keep:
            return Verdict(row, Ground.ASKED, rival, chance)
        if chance < SURE and rival not in kept.doubted:
            if self._has_advantage(row, rival):
                return Verdict(row, Ground.CLOSE, rival, chance)
            if frozenset((row, rival)) in self.copies.resaved:
                return Verdict(row, Ground.RESAVED, rival, chance)
        return Verdict(row, Ground.COVERED, rival, chance * (1 - gap.chance))

    def _has_advantage(self, row: int, rival: int) -> bool:
        """Between two frames that are alike in every measure the odds are even too, but the choice costs nothing."""
        return bool(faults_against(self.focus.iloc[[rival]], self.focus.iloc[[row]])[0])

    def _nearest_cover(self, row: int, kept: list[int]) -> tuple[int, Gap]:
        """The first kept frame that covers this one, or else the one that comes nearest to it."""
        merit, people = self.photos["merit"].to_numpy(), self.covering.people(row)
        showing = [one for one in kept if people <= self.covering.people(one)]
        able = [one for one in showing if merit[one] >= merit[row] - _AS_GOOD]
        if not able:
            return kept[0], Gap(0.5, Lack.QUALITY if showing else Lack.PERSON)
        by_likeness = np.array(able[1:], int)[np.argsort(-self.embeddings[able[1:]] @ self.embeddings[row])]
        gaps = {}
        for other in [able[0], *by_likeness[: _COMPARED - 1].tolist()]:
            gaps[other] = self.covering.gap(row, other, is_copy=row in self.copies.smaller)
            if gaps[other].chance <= COVERED / 4:  # else another may cover it better, and be the one to name
                break
        return min(gaps.items(), key=lambda item: item[1].chance)

    def _chance(self, row: int, other: int) -> float:
        """That one frame is better than another."""
        merit, rating = (np.subtract(*self.photos[name].to_numpy()[[row, other]]) for name in ("merit", "rating"))
        if np.isclose(merit, rating):  # nothing but the picker tells them apart
            return float(expit(self.scores.pair_logits(np.array([[row, other]]))[0]))
        return float(expit(_LOGITS_PER_RATING * merit))


@dataclass
class _Kept:
    rows: list[int] = field(default_factory=list)
    doubted: set[int] = field(default_factory=set)  # both frames of each close call: one runner-up is enough

    def add(self, verdict: Verdict) -> None:
        self.rows.append(verdict.row)
        if verdict.ground in CLOSE_CALLS:
            self.doubted |= {verdict.row, verdict.rival}
