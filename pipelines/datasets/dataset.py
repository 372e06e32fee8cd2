"""A labelled dataset in one shape, whatever form it came in."""

import os
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import is_photo_folder
from photoviews.featurestore.store.ids import from_hex, to_hex
from photoviews.featurestore.views.base import View
from photoviews.pipelines.datasets import triage
from photoviews.pipelines.datasets.layout import PLAIN, Layout
from photoviews.pipelines.datasets.listing import list_photos, locate_dataset
from photoviews.pipelines.datasets.pairs import components, series_pairs
from photoviews.pipelines.datasets.tables import read_table, require
from photoviews.pipelines.features import Features, absolute_paths

CLEAR_PREFERENCE = 0.7


def _no_pairs() -> pd.DataFrame:
    return pd.DataFrame({"a": 0, "b": 0, "preference": 0.0, "gap": 0.0, "clear": False}, index=[])


@dataclass(frozen=True)
class Dataset:
    root: Path
    # path; label, or series with score or rank; maybe group and split. Later also id and unit.
    photos: pd.DataFrame
    # a and b (rows of photos), preference, gap (NaN without scores) and clear.
    pairs: pd.DataFrame = field(default_factory=_no_pairs)
    start: str | None = None  # the run that a table of choices says to continue from

    def take(self, chosen: np.ndarray | pd.Series) -> Self:
        """The photos where `chosen` is true, and the pairs among them."""
        chosen = np.asarray(chosen)
        rows = np.cumsum(chosen) - 1  # each chosen photo's new row
        a, b = self.pairs["a"].to_numpy(), self.pairs["b"].to_numpy()
        pairs = self.pairs.assign(a=rows[a], b=rows[b])[chosen[a] & chosen[b]]
        return replace(self, photos=self.photos[chosen].reset_index(drop=True), pairs=pairs.reset_index(drop=True))

    def joined(self, other: Dataset) -> Self:
        """With the photos and pairs of `other` after its own."""
        added = other.photos
        if other.root != self.root:
            added = added.assign(path=absolute_paths(other.root, added["path"]))
        moved = other.pairs.assign(a=other.pairs["a"] + len(self.photos), b=other.pairs["b"] + len(self.photos))
        photos = pd.concat([self.photos, added], ignore_index=True)
        return replace(self, photos=photos, pairs=pd.concat([self.pairs, moved], ignore_index=True))

    def assign(self, **columns: object) -> Self:
        return replace(self, photos=self.photos.assign(**columns))

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(self.photos["split"].isin(splits))

    def sample_rows(self, most: int, *splits: str) -> np.ndarray:
        """A fixed sample of those rows, in order, taken unit by unit."""
        rows = self.rows(*splits)
        units = self.photos["unit"].to_numpy()[rows]
        shuffled_units = np.random.default_rng(0).permutation(units.max() + 1)[units]
        return np.sort(rows[np.argsort(shuffled_units, kind="stable")[:most]])

    def identified(self, views: list[View], compute: Compute) -> Self:
        """With the views extracted and an `id` column. Unreadable photos are named and left out."""
        features, usable = Features.extract(self.root, self.photos["path"].tolist(), views, compute)
        return self.take(usable).assign(id=to_hex(features.ids))

    def features(self, compute: Compute) -> Features:
        return Features(self.root, self.photos["path"].to_numpy(object), from_hex(self.photos["id"].tolist()), compute)


def read_series(source: str | Path, layout: Layout = PLAIN) -> Dataset:
    """Photo Triage, a table of scores or a table of pairs."""
    path = locate_dataset(source)
    if lists := triage.find_lists(path):
        layout.require_table(path)
        return _present(_from_pairs(path, triage.read_labelled(path, lists)), path)
    if path.is_dir():
        tables = [table for pattern in ("*.csv", "*.tsv") for table in sorted(path.glob(pattern))]
        hint = f", such as {Path(source) / tables[0].name}" if tables else ""
        raise PhotoviewsError(
            f"{source} is a folder, which says nothing of the better photo. Give a table of scores{hint}."
        )
    table = read_table(path, layout)
    if "path_a" in table and "path_b" in table:
        _filled(path, table, "preference")
        require(path, table["preference"], table["preference"].between(0, 1), "is not a probability from 0 to 1")
        require(path, table["path_b"], table["path_a"] != table["path_b"], "is paired with itself")
        return _present(_from_pairs(layout.root_of(path), table), path)
    _filled(path, table, "series", "score")
    photos = _distinct(path, table, ["path", "series"], "score")
    start = photos.pop("start").max() if "start" in photos else None
    return _present(Dataset(layout.root_of(path), photos, score_pairs(photos), start), path)


def read_scores(source: str | Path, layout: Layout = PLAIN) -> Dataset:
    """A table of one score a photo. Photos that share a `series` or a `group` stay on one side of a split."""
    path = locate_dataset(source)
    table = read_table(path, layout).drop(columns=["label", "start"], errors="ignore")
    _filled(path, table, "path", "score")
    return _present(Dataset(layout.root_of(path), _distinct(path, table, ["path"], "score")), path)


def read_classes(source: str | Path, layout: Layout = PLAIN) -> Dataset:
    """A folder of class folders, or a table of labels."""
    path = locate_dataset(source)
    if not path.is_dir():
        table = read_table(path, layout)
        _filled(path, table, "path", "label")
        return _present(Dataset(layout.root_of(path), _distinct(path, table, ["path"], "label")), path)
    _, paths = list_photos(source, layout)
    if loose := [photo for photo in paths if "/" not in photo]:
        raise PhotoviewsError(
            f"These photos of {source} are in no class folder: {some_of(loose, 3)}. Give each class one."
        )
    photos = pd.DataFrame({"path": paths, "label": [photo.partition("/")[0] for photo in paths]})
    folders = {entry.name for entry in os.scandir(path) if is_photo_folder(entry)}
    if empty := sorted(folders - set(photos["label"].unique())):
        raise PhotoviewsError(f"The class folder '{empty[0]}' of {source} holds no photos. Add some, or remove it.")
    return Dataset(path, photos.assign(label=photos["label"].map(lambda name: unicodedata.normalize("NFC", name))))


def _filled(path: Path, table: pd.DataFrame, *names: str) -> None:
    for name in names:
        if name not in table:
            raise PhotoviewsError(
                f"{path} has no '{name}' column with values in it. This command needs {some_of(names)}. "
                f'If it has another title, add --columns "{name}=TITLE".'
            )
        require(path, table[name], table[name].notna() & (table[name] != ""), "is empty. Fill it in, or remove the row")


def _distinct(path: Path, table: pd.DataFrame, key: list[str], value: str) -> pd.DataFrame:
    """Without repeated rows, and sorted, so that the order of a table changes no result."""
    table = table.drop_duplicates()
    require(path, table["path"], ~table.duplicated(key), f"is listed before with another {value}, split or group")
    return table.sort_values(key[::-1]).reset_index(drop=True)


def score_pairs(photos: pd.DataFrame) -> pd.DataFrame:
    a, b = series_pairs(pd.factorize(photos["series"])[0]).T
    difference = photos["score"].to_numpy()[a] - photos["score"].to_numpy()[b]
    pairs = pd.DataFrame({"a": a, "b": b, "preference": (difference > 0).astype(float), "gap": np.abs(difference)})
    pairs = pairs[difference != 0].reset_index(drop=True)
    return pairs.assign(clear=pairs["gap"] >= pairs["gap"].median() * (1 - 1e-9))


def _from_pairs(root: Path, table: pd.DataFrame) -> Dataset:
    table = table.sort_values(["path_a", "path_b"], kind="stable")
    codes, paths = pd.factorize(pd.concat([table["path_a"], table["path_b"]]), sort=True)
    a, b = codes.reshape(2, -1)
    photos = pd.DataFrame({"path": paths})
    # Photos that are compared, directly or through others, form a series.
    photos["series"] = photos["path"].groupby(components(len(paths), [np.stack([a, b], 1)])).transform("first")
    for name in ("series", "group", "split"):
        if name in table and (name != "series" or (table[name] != "").all()):
            both = pd.Series(np.tile(table[name].to_numpy(), 2)).groupby(codes)
            if name == "split" and (crossing := both.nunique() > 1).any():
                raise PhotoviewsError(
                    f"These photos are in pairs of two splits: {some_of(paths[crossing], 3)}. Keep each in one."
                )
            photos[name] = both.first()
    if "rank_a" in table:
        photos["rank"] = pd.Series(np.concatenate([table["rank_a"], table["rank_b"]])).groupby(codes).first()
    preference = table["preference"].to_numpy()
    clear = np.abs(preference - 0.5) >= CLEAR_PREFERENCE - 0.5 - 1e-9
    return Dataset(
        root, photos, pd.DataFrame({"a": a, "b": b, "preference": preference, "gap": np.nan, "clear": clear})
    )


def _present(dataset: Dataset, source: Path) -> Dataset:
    paths = dataset.photos["path"].tolist()
    found = map(os.path.exists, absolute_paths(dataset.root, paths))
    if missing := [path for path, exists in zip(paths, found, strict=True) if not exists]:
        raise PhotoviewsError(
            f"{len(missing)} of the {len(paths)} photos that {source} lists are missing: {some_of(missing, 20)}. "
            f"Paths count from {dataset.root}. Name their folder with --root, restore them, or remove their rows."
        )
    return dataset
