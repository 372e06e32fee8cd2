"""`fit culling`: the likeness of two frames, the network that compares their content, and the thresholds for faces."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.pipelines.culling import grouping
from photoviews.pipelines.culling.fitted import FaceThresholds, Fitted
from photoviews.pipelines.culling.likeness import MEASURES, Likeness
from photoviews.pipelines.culling.needs import FITTED_FILE, GROUPING_VIEWS
from photoviews.pipelines.culling.neighbours import candidate_pairs
from photoviews.pipelines.culling.people import Faces
from photoviews.pipelines.datasets.album import Album, unit_rows
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.datasets.tables import read_table
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.synthetic.overlays import Overlays

FACE_FOLDERS = ("closed", "smiling", "neutral", "portraits")

_DIRECTIONS = 32
_INNER_FOLDS = 4
_FOLLOWING = 24  # frames that each is paired with, which reaches well into the next scenes
_BLINK_ALARMS = 0.03  # the share of ordinary faces that may be called shut
_HEAD_MARGIN = 0.03  # above the most alike two people, since there are more people than any folder holds
_GROUP_ALARMS = 0.1  # the share of strangers who may pass for the person whose place in a group they took
_WRITING_ALARMS = 0.03  # the share of ordinary photos that may be taken for writing
_WRITING = (
    *("a page of text", "a printed document", "handwritten notes", "a receipt"),
    *("a presentation slide", "a screenshot with text", "a whiteboard with writing"),
)
_PICTURES = ("a photo", "a photo of an object", "a photo of a place", "a photo of people", "a blurry photo")


def fit_culling(dataset: str | Path, out: str | Path, *, compute: Compute = HERE) -> Path:
    """`dataset` holds rated/scores.csv, singles/ and faces/, as docs/picking.md describes. Returns the file written."""
    check_folder(out, "culling")
    with tempfile.TemporaryDirectory() as scratch:
        examples = Examples.read(Path(dataset), Path(scratch), compute)
        path = claim_folder(out, "culling") / FITTED_FILE
        examples.fit().save(path)
    return path


@dataclass(frozen=True)
class Examples:
    album: Album  # the rated frames, and then the singles
    scenes: np.ndarray  # (photos,) codes; each single is a scene
    overlays: Overlays
    faces: pd.DataFrame  # the largest face of each photo, with its `folder` and `sitter`
    appearances: np.ndarray

    @classmethod
    def read(cls, root: Path, scratch: Path, compute: Compute) -> Self:
        for name in ("rated/scores.csv", "singles", *(f"faces/{folder}" for folder in FACE_FOLDERS)):
            if not (root / name).exists():
                raise PhotoviewsError(f"{root} has no {name}. See docs/picking.md for what the folder must hold.")
        rated, singles = read_table(root / "rated" / "scores.csv"), list_photos(root / "singles")[1]
        rated = rated.assign(path="rated/" + rated["path"], scene=pd.factorize(rated["series"])[0])
        paths = [*rated["path"], *(f"singles/{name}" for name in singles)]
        album = Album.read(root, paths, GROUPING_VIEWS, compute, scratch)
        scenes = pd.Series([*rated["scene"], *(rated["scene"].max() + 1 + np.arange(len(singles)))], paths)
        real = rated.assign(path=[root / path for path in rated["path"]], score=rated["score"].astype(float))
        overlays = Overlays.make(real, [root / "singles" / name for name in singles])
        return cls(album, scenes[album.features.paths].to_numpy(), overlays, *largest_faces(root, scratch, compute))

    def fit(self, left_out: Sequence[int] = ()) -> Fitted:
        """Without the scenes that are `left_out`."""
        chosen = ~np.isin(self.scenes, left_out)
        return Fitted(
            _fit_likeness(self.album, self.scenes, chosen),
            self.overlays.train(~self.overlays.table["scene"].isin(left_out).to_numpy()),
            fit_thresholds(self.faces, self.appearances),
            _fit_writing(unit_rows(self.album.view("clip"))[chosen]),
        )


def largest_faces(root: Path, scratch: Path, compute: Compute) -> tuple[pd.DataFrame, np.ndarray]:
    """A portrait's sitter is the part of its name before the dash. Every other photo shows someone else."""
    album = Album.read(*list_photos(root / "faces"), ["faces"], compute, scratch)
    faces = Faces.of(album)
    table = faces.table.loc[faces.table.groupby("photo")["width"].idxmax()]
    paths = pd.Series(album.features.paths[table["photo"]], table.index)
    table = table.assign(folder=paths.str.partition("/")[0], sitter=pd.factorize(paths.str.partition("-")[0])[0])
    return table, faces.appearances[table.index]


def fit_thresholds(faces: pd.DataFrame, appearances: np.ndarray) -> FaceThresholds:
    ordinary, is_portrait = faces["folder"].isin(["smiling", "neutral"]), (faces["folder"] == "portraits").to_numpy()
    sitters, heads = faces["sitter"].to_numpy()[is_portrait], appearances[is_portrait]
    strangers = (heads @ heads.T)[sitters[:, None] != sitters]
    return FaceThresholds(
        shut=faces.loc[ordinary, "opening"].quantile(_BLINK_ALARMS),
        same_head=strangers.max() + _HEAD_MARGIN,
        likely_head=np.quantile(strangers, 1 - _GROUP_ALARMS),
    )


def _fit_writing(embeddings: np.ndarray) -> np.ndarray:
    prompts = embed_texts([*_WRITING, *_PICTURES])
    direction = prompts[: len(_WRITING)].mean(axis=0) - prompts[len(_WRITING) :].mean(axis=0)
    return np.append(direction, np.quantile(embeddings @ direction, 1 - _WRITING_ALARMS))


def _fit_likeness(album: Album, scenes: np.ndarray, chosen: np.ndarray) -> Likeness:
    embeddings, rows = unit_rows(album.view("clip")), np.flatnonzero(chosen)
    whole = _steadying(embeddings[rows], scenes[rows])
    following = [np.stack([rows[:-step], rows[step:]], axis=1) for step in range(1, _FOLLOWING + 1)]
    nearest = rows[candidate_pairs(whole.steadied(embeddings[rows]), np.arange(len(rows)))]
    pairs, tables = np.unique(np.concatenate([*following, nearest]), axis=0), []
    # The regression must see steadied cosines as they are on scenes that the steadying has not seen.
    inner = pd.factorize(scenes)[0] // 3 % _INNER_FOLDS
    for fold in range(_INNER_FOLDS):
        others = chosen & (inner != fold)
        compared = grouping.Scenes.of(album, _steadying(embeddings[others], scenes[others]))
        tables.append(compared.compare(pairs[inner[pairs[:, 0]] == fold]))
    ordered = pd.concat(tables)
    table = pd.concat([ordered, ordered.assign(closeness=0.0)])  # each pair also as if its names were shuffled
    measures = table[list(MEASURES)].to_numpy()
    mean, spread = measures.mean(axis=0), measures.std(axis=0)
    model = LogisticRegression(max_iter=1000).fit((measures - mean) / spread, scenes[table["a"]] == scenes[table["b"]])
    weights = model.coef_[0] / spread
    return replace(whole, weights=np.append(weights, model.intercept_[0] - weights @ mean))


def _steadying(embeddings: np.ndarray, scenes: np.ndarray) -> Likeness:
    """With the leading directions inside a scene shrunk to the spread of the next, and no weights yet."""
    residuals = embeddings - pd.DataFrame(embeddings).groupby(scenes).transform("mean").to_numpy()
    _, spreads, directions = np.linalg.svd(residuals, full_matrices=False)
    count = min(_DIRECTIONS, np.linalg.matrix_rank(residuals) - 1)
    damping = 1 - spreads[count] / spreads[:count]
    return Likeness(embeddings.mean(axis=0), directions[:count], damping, np.zeros(len(MEASURES) + 1))
