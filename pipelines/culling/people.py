"""The people in a series: which faces are one person's, who is a subject, and who is caught at a bad moment.

A person is a number that holds inside one series. It comes from how a head looks in that light, and names nobody.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy  # its optimisers load on first use, which spares a shoot without people a fifth of a second

from photoviews.featurestore.views.catalog import make_view
from photoviews.featurestore.views.columns import FACE_COLUMNS
from photoviews.pipelines.culling.fitted import FaceThresholds
from photoviews.pipelines.culling.shooting import Shooting
from photoviews.pipelines.datasets.album import Album

FLAWS = ("shut", "wink", "turned", "down")

_SUBJECT_SIZE = 0.45  # of the largest face; a smaller one is over twice as far away
CLOSE_WIDTH = 0.05  # of the frame; a smaller face may be a passer-by's, or be missed in a frame that shows it
_CERTAIN = 6  # a logit that 99% of real faces reach, and few of the things that look like one
_SMILE, _LAUGH_ALLOWANCE = 0.4, 0.25  # the mouth's width in a smile, and the opening that each unit beyond it may cost
_BLINK, _WINK = 0.7, 0.55  # of a person's own widest opening: for both eyes, and for one
_AS_OPEN = 0.85  # of the same, above which two openings are alike
_TURNED, _TURNED_FURTHER = 25, 15  # degrees from the camera, and from the person's own most frontal look
_DOWN, _DOWN_FURTHER = 18, 14
_SAME_PLACE = 1.0  # face widths that a person moves within a group
_MOMENT, GLANCE = 1, 5  # seconds in which nobody takes another's place, and in which a turned head is the same one
_REMEMBERED = 32  # frames after which a person who comes back is a new one, which keeps the time linear
_AS_GOOD = 0.15  # of rating, below a person's best frame


@dataclass(frozen=True)
class Faces:
    table: pd.DataFrame  # one row a face: its `photo`, FACE_COLUMNS and `opening`
    appearances: np.ndarray  # (faces, width), unit length

    @classmethod
    def of(cls, album: Album) -> Self:
        photos, values = album.features.read_rows(make_view("faces"))
        table = pd.DataFrame(values[:, : len(FACE_COLUMNS)].astype(float), columns=FACE_COLUMNS).assign(photo=photos)
        return cls.measured(table, values[:, len(FACE_COLUMNS) :])

    @classmethod
    def measured(cls, table: pd.DataFrame, appearances: np.ndarray) -> Self:
        laugh = _LAUGH_ALLOWANCE * (table["smile"] - _SMILE).clip(lower=0)  # it narrows the eyes, and is no blink
        return cls(table.assign(laugh=laugh, opening=table["eyes_open"] + laugh), appearances)

    def prominent(self) -> pd.DataFrame:
        """Faces that are likely to be subjects, going by their own photo alone."""
        faces = self.table[self.table["certainty"] > _CERTAIN]
        return faces[(faces["width"] >= CLOSE_WIDTH) | (faces.groupby("photo")["width"].transform("size") > 1)]

    def passers_by(self, subjects: pd.DataFrame) -> pd.DataFrame:
        """The distant faces behind a photo's subjects. Without a subject, a distant person may be what it shows."""
        others = self.table.drop(subjects.index)
        is_behind = others["photo"].isin(subjects["photo"]) & (others["width"] < CLOSE_WIDTH)
        return others[is_behind & (others["certainty"] > _CERTAIN)]

    def subjects(self, series: np.ndarray, shooting: Shooting, thresholds: FaceThresholds) -> pd.DataFrame:
        """The faces that count, each with its `person` and a column for each of FLAWS."""
        faces = self.table.assign(series=series[self.table["photo"]])
        largest = faces.groupby("photo")["width"].transform("max")
        # Where the subject has turned away, the largest face left is a passer-by's.
        usual = largest.groupby([faces["series"], faces["photo"]]).first().groupby("series").median()
        faces = faces[faces["width"] >= _SUBJECT_SIZE * np.maximum(largest, faces["series"].map(usual))]
        faces = faces.iloc[np.argsort(np.argsort(shooting.order())[faces["photo"]], kind="stable")].assign(person=0)
        for _, group in faces.groupby("series"):
            faces.loc[group.index, "person"] = _follow(group, self.appearances[group.index], shooting, thresholds)

        def own(values: pd.Series, statistic: str) -> pd.Series:
            return values.groupby([faces["series"], faces["person"]]).transform(statistic)

        turn, widest = faces["turn"].abs(), own(faces["opening"], "max")
        turned = (turn > _TURNED) & (turn > own(turn, "min") + _TURNED_FURTHER)
        down = (faces["nod"] > _DOWN) & (faces["nod"] > own(faces["nod"], "min") + _DOWN_FURTHER)
        # Narrow eyes that are as narrow in each of several frames are not shut.
        is_usual = (own(turn, "size") >= 3) & (faces["opening"] > _AS_OPEN * widest) & (widest > 0.8 * thresholds.shut)
        shut = (faces["opening"] < thresholds.shut) & ~is_usual
        shut |= (faces["opening"] < _BLINK * widest) & (faces["smile"] < _SMILE)
        narrower = faces["narrower_eye"] + faces["laugh"]
        wink = (narrower < _WINK * widest) & (2 * faces["opening"] - narrower > thresholds.shut) & (turn < _TURNED)
        flaw = np.select([wink, shut, turned, down], ["wink", "shut", "turned", "down"], "")
        faces = faces.assign(**{name: flaw == name for name in FLAWS}, flawed=flaw != "", closed=shut | wink)
        faces["squint"] = (_AS_OPEN - faces["opening"] / widest).clip(lower=0).where(flaw == "", 0)

        # Someone far off is a subject only if they face the camera and are there in more than a chance frame.
        is_brief = (own(turn, "size") == 1) & (np.bincount(series)[faces["series"]] > 1)
        is_alone = faces.groupby("photo")["width"].transform("size") == 1
        poses = (own(turn, "min") < _TURNED) & ~(is_brief & is_alone)
        return faces[
            ((faces["width"] >= CLOSE_WIDTH) | poses) & (own(faces["certainty"], "max") > _CERTAIN)
        ].sort_index()


def _follow(faces: pd.DataFrame, appearances: np.ndarray, shooting: Shooting, thresholds: FaceThresholds) -> np.ndarray:
    """A person (faces,) for the faces of one series, which come in order of shooting."""
    photos, widths = faces["photo"].to_numpy(), faces["width"].to_numpy()
    centres = faces[["x", "y"]].to_numpy() + faces[["width", "height"]].to_numpy() / 2
    is_averted = ((faces["turn"].abs() > _TURNED) | (faces["nod"] > _DOWN)).to_numpy()
    is_unclear = is_averted | (faces["opening"] < thresholds.shut).to_numpy()
    frames = np.split(np.arange(len(faces)), np.flatnonzero(np.diff(photos)) + 1)
    person = np.arange(len(faces))
    for number, now in enumerate(frames[1:], start=1):
        earlier = np.concatenate(frames[max(0, number - _REMEMBERED) : number])
        cosines = appearances[now] @ appearances[earlier].T  # (now, earlier)
        offsets = centres[now, None] - centres[earlier]
        in_group = np.zeros(cosines.shape, bool)
        for frame in np.unique(photos[earlier]):
            if min(len(now), (seen := photos[earlier] == frame).sum()) > 1:
                offsets[:, seen] -= _common_offset(offsets[:, seen], cosines[:, seen] > thresholds.same_head)
                in_group[:, seen] = True
        distances = np.linalg.norm(offsets, axis=-1) / widths[now, None]
        seconds = shooting.seconds(np.stack(np.broadcast_arrays(photos[now[0]], photos[earlier]), axis=1))
        # The less a face can be recognised, the more its place and the clock count.
        by_place = in_group & ((cosines > thresholds.likely_head) | is_unclear[now, None] | is_unclear[earlier])
        by_clock = (seconds > 0) & (seconds < np.where(is_averted[now, None] | is_averted[earlier], GLANCE, _MOMENT))
        in_place = distances < _SAME_PLACE
        is_same = (cosines > thresholds.same_head) | (in_place & (by_place | by_clock))
        evidence = np.where(is_same, 1 + cosines + np.exp(-distances), 0)
        known = np.unique(person[earlier])
        best = np.stack([evidence[:, person[earlier] == one].max(axis=1) for one in known], axis=1)  # (now, known)
        for face, match in zip(*scipy.optimize.linear_sum_assignment(best, maximize=True), strict=True):
            if best[face, match] > 0:
                person[now[face]] = known[match]
    return pd.factorize(person)[0]


def _common_offset(offsets: np.ndarray, is_recognised: np.ndarray) -> np.ndarray:  # (faces, other faces, 2) -> (2,)
    """How far a group as a whole has moved in the frame.

    In a tight row a small move brings each face nearest to its neighbour's place, so recognised heads come first.
    """
    if is_recognised.sum() > 1:
        return np.asarray(np.median(offsets[is_recognised], axis=0))
    nearest = np.linalg.norm(offsets, axis=-1).argmin(axis=1)
    return np.asarray(np.median(offsets[np.arange(len(offsets)), nearest], axis=0))


def head_counts(subjects: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
    """For each photo: its `people`, how many have each flaw or are `unseen` of their company, and their `squint`."""
    counts = (
        subjects.assign(people=1).groupby("photo")[["people", *FLAWS]].sum().reindex(range(len(series)), fill_value=0)
    )
    beside = subjects.assign(people=counts["people"].to_numpy()[subjects["photo"]])
    company = beside.groupby(["series", "person"])["people"].transform("max").groupby(subjects["photo"]).min()
    # A frame without a face has lost as many as the series usually shows.
    usual = counts["people"].groupby(series).transform("median").apply(np.ceil)
    counts["unseen"] = company.reindex(counts.index).fillna(usual).astype(int) - counts["people"]
    counts["squint"] = subjects.groupby("photo")["squint"].mean().reindex(counts.index, fill_value=0)
    return counts.assign(face_width=subjects.groupby("series")["width"].median().reindex(series).to_numpy())


def fewest_frames(subjects: pd.DataFrame, ratings: np.ndarray, merit: np.ndarray) -> list[int]:
    """The fewest frames of a series that give each person a good one, or the least bad: a set cover."""
    if subjects.empty:
        return []
    faces = subjects[subjects["flawed"] == subjects.groupby("person")["flawed"].transform("min")]
    rating = pd.Series(ratings[faces["photo"]], faces.index)
    faces = faces[rating >= rating.groupby(faces["person"]).transform("max") - _AS_GOOD]
    shows = pd.crosstab(faces["person"], faces["photo"])  # (people, frames)
    frames = shows.columns.to_numpy()
    cost = 1 - merit[frames] / (4 * len(shows))  # merit only breaks ties in the count
    chosen = scipy.optimize.milp(
        cost,
        constraints=scipy.optimize.LinearConstraint(shows, lb=1),
        integrality=1,
        bounds=(0, 1),
        options={"mip_rel_gap": 0},
    )
    return frames[chosen.x > 0.5].tolist()
