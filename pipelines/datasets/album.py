"""A photographer's photos with their views, in which a RAW or HEIF file and its JPEG are one photo."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.featurestore.store.ids import to_hex
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import make_view, parse_views
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.pipelines.features import Features

PREVIEWS = "previews"
_SAME_MOMENT = 2  # seconds
_HEIF_SUFFIXES = (".heic", ".heif", ".hif")


@dataclass(frozen=True)
class Album:
    features: Features  # one row a photo
    capture: pd.DataFrame  # one row a photo: CAPTURE_COLUMNS, and `time` in seconds or NaN
    files: pd.DataFrame  # one row a file: `path`, its `photo`, its own `id` in hex, and the `rating` in its EXIF
    folder: Path  # that holds the previews

    @classmethod
    def read(cls, root: Path, paths: list[str], views: Sequence[View | str], compute: Compute, out: Path) -> Self:
        """Extracts the views, and writes a preview of each photo under `out` from the same decode."""
        features, _ = Features.extract(root, paths, parse_views([*views, "capture"]), compute, out / PREVIEWS)
        capture = pd.DataFrame(features.read(make_view("capture")).astype(float), columns=CAPTURE_COLUMNS)
        capture["time"] = (86_400 * capture["day"] + capture["second"] + capture["fraction"]).where(capture["day"] > 0)
        leaders, photo = np.unique(_stand_ins(features.paths, capture), return_inverse=True)
        files = pd.DataFrame({"path": features.paths, "photo": photo, "id": to_hex(features.ids)})
        files["rating"] = capture["rating"]
        return cls(features.take(leaders), capture.iloc[leaders].reset_index(drop=True), files, out)

    def view(self, name: str) -> np.ndarray:  # (photos, width)
        return self.features.read(make_view(name))

    def previews(self) -> list[str]:
        return [f"{PREVIEWS}/{photo_id}.jpg" for photo_id in to_hex(self.features.ids)]

    def by_file(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table indexed by photo, with a row for each file, in the table's order."""
        rows = table.rename_axis("photo").reset_index().merge(self.files[["photo", "path"]], on="photo")
        return rows[["path", *table.columns]]


def _stand_ins(paths: np.ndarray, capture: pd.DataFrame) -> np.ndarray:
    """For each file its own row or, for a RAW or HEIF file, the row of the JPEG that was saved with it."""
    stand_in = np.arange(len(paths))
    is_raw = np.array([suffix(path) in RAW_SUFFIXES for path in paths])
    is_heif = np.array([suffix(path) in _HEIF_SUFFIXES for path in paths])
    if not (is_raw | is_heif).any():
        return stand_in
    folders, stems = zip(*(os.path.split(os.path.splitext(path)[0].casefold()) for path in paths), strict=True)
    files = capture[["time", "camera"]].assign(folder=folders, stem=stems, row=stand_in)
    for masters, others in ((is_heif & files["time"].notna(), ~is_raw & ~is_heif), (is_raw, ~is_raw)):
        twins = _twins(files[masters], files[others])
        stand_in[twins["row_master"]] = stand_in[twins["row"]]
    return stand_in


def _twins(masters: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    both = masters.merge(others, on="stem", suffixes=("_master", ""))
    apart = (both["time_master"] - both["time"]).abs()
    # Counters wrap and cameras share names, so a name alone pairs them only in one folder and without times.
    beside = (both["folder_master"] == both["folder"]) & ~(apart > _SAME_MOMENT)
    one_shot = (apart <= _SAME_MOMENT) & (both["camera_master"] == both["camera"])
    return both[beside | one_shot].drop_duplicates("row_master")


def unit_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12))
