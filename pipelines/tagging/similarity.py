"""`similar`: the photos nearest to some liked ones (Photozilla, section 6.2)."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.base import View
from photoviews.pipelines.datasets.album import unit_rows
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos, locate_dataset
from photoviews.pipelines.features import HERE, Features
from photoviews.pipelines.runs.naming import resolve_views

if TYPE_CHECKING:
    from photoviews.pipelines.runs.run import Run

COUNT = 10


def similar(
    liked: str | Path | Iterable[str | Path],
    dataset: str | Path,
    *,
    view: str | View | None = None,
    run: str | Path | Run | None = None,
    count: int | None = None,
    threshold: float | None = None,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """`path` and `similarity`, nearest first: the mean cosine to the liked photos, which are themselves left out.

    By `view` (`clip` unless given), or by the embedding of a few-shot `run`. Gives `count` photos, or all
    that reach `threshold`.
    """
    if view and run:
        raise PhotoviewsError("Give either --view or --run.")
    if count is not None and count < 1:
        raise PhotoviewsError(f"--count must be at least 1, not {count}.")
    files = [locate_dataset(path) for path in ([liked] if isinstance(liked, str | Path) else liked)]
    if not files or any(path.is_dir() for path in files):
        raise PhotoviewsError("Name the liked photos one by one, and the folder to search with --in.")
    if run:
        from photoviews.pipelines.runs.run import Run  # only here, since it needs torch

        model = Run.load(run).of_kind("fewshot")
    views = model.views if run else resolve_views([view or "clip"], compute.store)
    wanted, usable = Features.extract(Path.cwd(), [str(path) for path in files], views, compute)
    if not usable.all():
        raise PhotoviewsError(f"The liked photo {files[usable.argmin()]} cannot be read. Leave it out.")
    photos, _ = Features.extract(*list_photos(dataset, Layout.of(columns, root)), views, compute)

    if run:
        query = unit_rows(model.score(wanted).embeddings()).mean(axis=0)
        similarity = unit_rows(model.score(photos).embeddings()) @ query
    else:
        similarity = cosines_with(unit_rows(wanted.read(views[0])).mean(axis=0), photos, views[0])

    table = pd.DataFrame({"path": photos.paths, "similarity": similarity.astype(float).round(4)})
    # A copy elsewhere is a find; only the liked files themselves are not.
    same = np.flatnonzero(np.isin(photos.ids[:, 0], wanted.ids[:, 0]))
    table = table.drop(
        [row for row in same if any(os.path.samefile(photos.root / photos.paths[row], path) for path in files)]
    )
    table = table.sort_values("similarity", ascending=False, kind="stable", ignore_index=True)
    if threshold is not None:
        return table[table["similarity"] >= threshold].head(count or len(table))
    return table.head(count or COUNT)


def cosines_with(query: np.ndarray, photos: Features, view: View) -> np.ndarray:  # (width,) -> (photos,)
    """Each photo's row at unit length, times `query`. Only a block of the view is held at a time."""
    products, lengths = np.empty(len(photos.ids)), np.empty(len(photos.ids))
    for rows, block in photos.pieces(view):
        products[rows], lengths[rows] = np.vecdot(block, query), np.sqrt(np.vecdot(block, block))
    return np.divide(products, lengths, out=np.zeros_like(products), where=lengths > 0)
