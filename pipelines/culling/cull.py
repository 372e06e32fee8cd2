"""From an album's views to a table of verdicts. Nothing is written."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from photoviews.pipelines.culling import grouping
from photoviews.pipelines.culling.blanks import find_blanks
from photoviews.pipelines.culling.copies import Copies, find_copies, find_identical
from photoviews.pipelines.culling.covering import Covering
from photoviews.pipelines.culling.fitted import Fitted
from photoviews.pipelines.culling.merit import face_costs, judge_at_full_size, squint_costs
from photoviews.pipelines.culling.people import Faces, fewest_frames, head_counts
from photoviews.pipelines.culling.previews import Previews
from photoviews.pipelines.culling.reasons import explain
from photoviews.pipelines.culling.sets import find_sets
from photoviews.pipelines.culling.target import TARGET_COLUMNS
from photoviews.pipelines.culling.verdicts import Ground, Judge, Verdict
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.runs.run import Run

COLUMNS = ["series", "rank", "keep", "confidence", "reason", "review", "score", "faces", "eyes_closed"]
PAGE_COLUMNS = ["set", "face_boxes"]

_BEHIND_ORIGINAL = 0.01  # of merit, for a copy


def cull(
    album: Album,
    run: Run,
    series: pd.Series | None,
    keep: int,
    rejected: Sequence[int] = (),
    fitted: Fitted | None = None,
) -> pd.DataFrame:
    """One row a photo, indexed by its row in the album, and sorted by series and rank.

    `series` gives each path's series; otherwise they are found. The rows that a person `rejected` cover nothing, but
    the verdicts here are the model's.
    """
    fitted = fitted or Fitted.load()
    scenes, previews, faces = grouping.Scenes.of(album, fitted.likeness), Previews(album), Faces.of(album)
    scores, links = run.score(album.features), scenes.links()

    photos = _series_and_sets(album, series, scenes, links, previews, faces)
    codes = photos["series"].to_numpy()
    photos["rejected"] = photos.index.isin(rejected)
    photos["blank"] = find_blanks(scenes.focus, previews) & (photos["set"] == "")
    photos["writing"] = fitted.shows_writing(scenes.embeddings)
    photos[["longer", "shorter"]], photos["aspect"] = album.view("dimensions"), album.capture["aspect"]

    subjects = faces.subjects(codes, scenes.shooting, fitted.faces)
    faces_by_photo = dict(list(subjects.groupby("photo")))
    photos = photos.join(head_counts(subjects, codes))
    photos["face_cost"], photos["rating"] = face_costs(photos), np.where(photos["blank"], 0, scores.ratings())
    photos["merit"] = photos["rating"] - photos["face_cost"] - squint_costs(photos)
    photos["flawed"] = photos["face_cost"] > 0

    copies = _copies(album, photos, scenes, links, previews)
    photos["is_copy"] = photos.index.isin([*copies.identical, *copies.smaller])
    undecided = ~photos["is_copy"] & ~photos["blank"] & (photos["set"] == "") & ~photos["rejected"]
    judged = judge_at_full_size(album, photos[undecided], scenes.focus, faces_by_photo, previews)
    photos.loc[judged.index, "merit"], photos["soft"] = judged["merit"], photos.index.isin(judged.index[judged["soft"]])
    for copy, original in [*copies.smaller.items(), *copies.identical.items()]:
        photos.loc[copy, "merit"] = photos.loc[original, "merit"] - _BEHIND_ORIGINAL

    ratings, merit = photos["rating"].to_numpy(), photos["merit"].to_numpy()
    casts = subjects[undecided.to_numpy()[subjects["photo"]]].groupby("series")
    photos["needed"] = photos.index.isin([row for _, cast in casts for row in fewest_frames(cast, ratings, merit)])

    passers_by = dict(list(faces.passers_by(subjects).groupby("photo")))
    covering = Covering(previews, fitted.content, scenes.shooting, photos, faces_by_photo, passers_by)
    judge = Judge(photos, scenes.steadied, scenes.focus, scores, covering, copies, keep)
    with ThreadPoolExecutor(scenes.threads) as pool:
        by_merit = np.argsort(-np.where(photos["blank"], -np.inf, merit), kind="stable")
        verdicts = [
            verdict for ranked in pool.map(judge.series, grouping.members(codes, by_merit)) for verdict in ranked
        ]

    table = _table(verdicts, photos.assign(path=album.features.paths), scenes.focus)
    table["faces"], table["eyes_closed"] = (
        np.bincount(faces.table["photo"], minlength=len(table))[table.index],
        table["shut"] + table["wink"],
    )
    table["face_boxes"] = [_boxes(faces_by_photo[row]) if row in faces_by_photo else [] for row in table.index]
    return table.assign(series=table["name"])[COLUMNS + PAGE_COLUMNS + TARGET_COLUMNS]


def _series_and_sets(
    album: Album,
    given: pd.Series | None,
    scenes: grouping.Scenes,
    links: pd.DataFrame,
    previews: Previews,
    faces: Faces,
) -> pd.DataFrame:
    """Each photo's `series` code and its `name`, its kind of `set` or "", and the `unit` that a target counts it in."""
    rows = pd.RangeIndex(len(album.capture))
    has_people = rows.isin(faces.prominent()["photo"])
    if given is None:
        found, sets = grouping.find_series(scenes, links), find_sets(scenes, links, previews, has_people)
        found[sets.index] = -1 - sets["set"]
        in_time = album.capture["time"].sort_values(kind="stable").index
        names = pd.Series(pd.factorize(found[in_time])[0] + 1, in_time).sort_index()
    else:
        names = given[album.features.paths].reset_index(drop=True)
        sets = find_sets(scenes, _inside(links, names.to_numpy()), previews, has_people)
    codes = pd.factorize(names, sort=pd.api.types.is_integer_dtype(names))[0]
    unit = (-1 - sets["set"]).reindex(rows).fillna(rows.to_series())
    return pd.DataFrame(
        {"series": codes, "name": names, "set": sets["kind"].reindex(rows, fill_value=""), "unit": unit}
    )


def _inside(links: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
    return links[series[links["a"]] == series[links["b"]]]


def _copies(
    album: Album, photos: pd.DataFrame, scenes: grouping.Scenes, links: pd.DataFrame, previews: Previews
) -> Copies:
    identical = find_identical(album, photos["series"].to_numpy(), photos["rejected"].to_numpy())
    is_open = (~photos.index.isin(identical) & ~photos["blank"] & (photos["set"] == "")).to_numpy()
    # A blink in a small face is too slight for the pixels to tell, and makes another photo all the same.
    moments = photos.groupby(["series", "face_cost"]).ngroup().to_numpy()
    links = _inside(links[is_open[links["a"]] & is_open[links["b"]]], moments)
    return replace(find_copies(album, scenes, links, previews), identical=identical)


def _table(verdicts: list[Verdict], photos: pd.DataFrame, focus: pd.DataFrame) -> pd.DataFrame:
    table = photos.iloc[[verdict.row for verdict in verdicts]]
    table = table.assign(
        rank=table.groupby("series").cumcount() + 1,
        keep=[verdict.keep for verdict in verdicts],
        confidence=np.round([float(verdict.confidence) for verdict in verdicts], 3),
        score=table["merit"].clip(0, 1).round(3),
        worthless=table["blank"] | table["is_copy"],
    )
    table = table.join(explain(verdicts, table, focus))
    is_own = [verdict.ground in (Ground.PERSON, Ground.UNCOVERED) and verdict.confidence > 0.9 for verdict in verdicts]
    return table.assign(own_subject=is_own)


def _boxes(faces: pd.DataFrame) -> list[dict[str, float]]:
    return faces[["x", "y", "width", "height", "person"]].round(4).assign(closed=faces["closed"]).to_dict("records")
