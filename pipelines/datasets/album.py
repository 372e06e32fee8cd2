"""A photographer's photos with their views, in which a RAW or HEIF file and its JPEG are one photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ids import to_hex
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import make_view, parse_views
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.pipelines.datasets.twins import may_hold_twins, stand_ins
from photoviews.pipelines.features import Features

PREVIEWS = "previews"


@dataclass(frozen=True)
class Album:
    features: Features  # one row a photo
    capture: pd.DataFrame  # one row a photo: CAPTURE_COLUMNS, and `time` in seconds or NaN
    files: pd.DataFrame  # one row a file: `path`, its `photo`, and its own `id` in hex
    folder: Path  # that holds the previews

    @classmethod
    def read(cls, root: Path, paths: list[str], views: Sequence[View | str], compute: Compute, out: Path) -> Self:
        """Extracts the views, and writes a preview of each photo under `out` from the same decode."""
        own_views = ["capture", "layout"] if may_hold_twins(paths) else ["capture"]
        features, _ = Features.extract(root, paths, parse_views([*views, *own_views]), compute, out / PREVIEWS)
        capture = pd.DataFrame(features.read(make_view("capture")).astype(float), columns=CAPTURE_COLUMNS)
        capture["time"] = (86_400 * capture["day"] + capture["second"] + capture["fraction"]).where(capture["day"] > 0)
        stand_in = np.arange(len(capture))
        if may_hold_twins(features.paths):
            stand_in = stand_ins(features.paths, capture, features.read(make_view("layout")))
        leaders, photo = np.unique(stand_in, return_inverse=True)
        files = pd.DataFrame({"path": features.paths, "photo": photo, "id": to_hex(features.ids)})
        return cls(features.take(leaders), capture.iloc[leaders].reset_index(drop=True), files, out)

    def view(self, name: str) -> np.ndarray:  # (photos, width)
        return self.features.read(make_view(name))

    def previews(self) -> list[str]:
        return [f"{PREVIEWS}/{photo_id}.jpg" for photo_id in to_hex(self.features.ids)]

    def by_file(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table indexed by photo, with a row for each file, in the table's order."""
        rows = table.rename_axis("photo").reset_index().merge(self.files[["photo", "path"]], on="photo")
        return rows[["path", *table.columns]]


def unit_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12))
