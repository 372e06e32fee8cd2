"""Just the photos of a dataset. A folder is listed without pandas, which keeps a warm `extract` quick."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import PHOTO_SUFFIXES, find_photos
from photoviews.pipelines.datasets.layout import PATH_COLUMNS, PLAIN, Layout

if TYPE_CHECKING:
    import pandas as pd


def locate_dataset(dataset: str | Path) -> Path:
    path = Path(dataset).expanduser()
    if not path.exists():
        raise PhotoviewsError(f"{dataset} does not exist. Give a folder of photos, or a CSV or TSV table.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def list_photos(dataset: str | Path, layout: Layout = PLAIN) -> tuple[Path, list[str]]:
    """The dataset's folder, and the paths of its photos relative to it."""
    root, paths, _ = _list(dataset, layout)
    return root, paths


def list_photos_and_series(dataset: str | Path, layout: Layout = PLAIN) -> tuple[Path, list[str], pd.Series | None]:
    """Also each path's series, from a table that has that column. A row that leaves it empty is a photo on its own."""
    root, paths, table = _list(dataset, layout)
    if table is None or "series" not in table or "path" not in table:
        return root, paths, None
    rows = table[["path", "series"]].drop_duplicates()
    if (repeated := rows["path"].duplicated()).any():
        raise PhotoviewsError(
            f"{dataset}, line {rows.index[repeated][0]}: this photo is already in another series. Keep one."
        )
    return root, paths, rows["series"].where(rows["series"] != "", rows["path"]).set_axis(rows["path"])


def _list(dataset: str | Path, layout: Layout = PLAIN) -> tuple[Path, list[str], pd.DataFrame | None]:
    path = locate_dataset(dataset)
    if path.is_dir():
        layout.require_table(path)
        if not (photos := find_photos(path)):
            raise PhotoviewsError(f"{dataset} holds no photos (such as JPEG, PNG, TIFF, HEIC or camera RAW).")
        return path, photos, None
    if path.suffix.lower() in PHOTO_SUFFIXES:
        layout.require_table(path)
        return path.parent, [path.name], None

    from photoviews.pipelines.datasets.tables import read_table

    table = read_table(path, layout)
    listed = (photo for name in PATH_COLUMNS if name in table for photo in table[name])
    return layout.root_of(path), list(dict.fromkeys(listed)), table
