"""`tag`: give each photo a style."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.pipelines.datasets.album import PREVIEWS, Album, unit_rows
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.export.apps import App, find_app
from photoviews.pipelines.export.lightroom import write_name_lists
from photoviews.pipelines.export.marking import Marks
from photoviews.pipelines.export.sheets import write_tags_sheet
from photoviews.pipelines.export.sidecars import require_some_written, unread, write_sidecars
from photoviews.pipelines.features import HERE
from photoviews.pipelines.metadata.sources import Sources
from photoviews.pipelines.outputs import check_folder, holding_folder, remove_other_previews, write_csv
from photoviews.pipelines.tagging.styles import THRESHOLD
from photoviews.pipelines.tagging.tags import NONE, choose_styles, rank_styles

if TYPE_CHECKING:
    from photoviews.pipelines.runs.run import Run


def tag(
    dataset: str | Path,
    out: str | Path,
    *,
    styles: str | Sequence[str] | None = None,
    examples: str | Path | None = None,
    run: str | Path | Run | None = None,
    threshold: float | None = None,
    xmp: str | None = None,
    dry_run: bool = False,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """Writes `tags.csv` and a page in `out`, and returns the tags: one row a file.

    The styles are those of `run`, or else those named in `styles` and shown in `examples`, or else Photozilla's
    twenty. A photo whose best style has less confidence than `threshold` is tagged `none`. Unless `threshold`
    is given, so is one that is too unlikely to have any of the styles.
    """
    if run and (styles or examples):
        raise PhotoviewsError("A run brings its own styles. Give either --run, or --styles and --examples.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise PhotoviewsError(f"--threshold must be from 0 to 1, not {threshold}.")
    check_folder(out, "tag")
    app = find_app(xmp) if xmp else None
    root, paths = list_photos(dataset, Layout.of(columns, root))
    if run:
        from photoviews.pipelines.runs.run import Run  # only here, since it needs torch

        trained = Run.load(run).of_kind("style", "fewshot")
    else:
        known = choose_styles(styles, examples, compute)
    with holding_folder(out, "tag") as folder:
        if run:
            album = Album.read(root, paths, trained.views, compute, folder)
            names, least_chance = trained.classes, 0.0
            confidence = np.exp(trained.score(album.features).class_log_probabilities())
        else:
            album = Album.read(root, paths, ["clip"], compute, folder)
            names, least_chance = known.names, known.least_chance
            confidence = known.confidence(unit_rows(album.view("clip")), album.capture["aspect"].to_numpy())
        limits = (THRESHOLD, least_chance) if threshold is None else (threshold, 0)
        photos = rank_styles(names, confidence, *limits)

        tags = album.by_file(photos).sort_values("path", ignore_index=True)
        write_csv(tags, folder / "tags.csv")
        write_tags_sheet(folder, album, photos)
        remove_other_previews(folder / PREVIEWS, album.files["id"])
        if app:
            _export(Sources(root, album.files), tags.set_index("path")["style"], app, folder, dry_run)
        return tags


def _export(sources: Sources, styles: pd.Series, app: App, folder: Path, dry_run: bool) -> None:
    marks = {path: Marks("Style", None if style == NONE else style) for path, style in styles.items()}
    sidecars = write_sidecars(sources, marks, app, folder, dry_run)
    write_name_lists({path: styles[path] for path in unread(sidecars) if styles[path] != NONE}, folder)
    require_some_written(sidecars, folder)
