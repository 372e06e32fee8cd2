"""`tag`: give each photo a style."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.features import HERE, resolve_views
from photoviews.pipelines.library.album import Album, unit_rows
from photoviews.pipelines.library.sidecars import Marks, find_app, write_sidecars
from photoviews.pipelines.library.styles import Styles, photozilla_styles, style_key
from photoviews.pipelines.outputs import check_folder, claim_folder, write_csv
from photoviews.pipelines.pages import write_page

if TYPE_CHECKING:
    from photoviews.pipelines.training.run import Run

NONE = "none"
THRESHOLD = 0.15
_RUNNERS_UP = 2


def tag(
    dataset: str | Path,
    out: str | Path,
    *,
    styles: str | Sequence[str] | None = None,
    examples: str | Path | None = None,
    run: str | Path | Run | None = None,
    threshold: float = THRESHOLD,
    xmp: str | None = None,
    dry_run: bool = False,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """Writes `tags.csv` and a page in `out`, and returns the tags: one row a file.

    The styles are those of `run`, or else those named in `styles` and shown in `examples`, or else Photozilla's
    twenty. A photo whose best style has less confidence than `threshold` is tagged `none`.
    """
    if run and (styles or examples):
        raise PhotoviewsError("A run brings its own styles. Give either --run, or --styles and --examples.")
    if not 0 <= threshold <= 1:
        raise PhotoviewsError(f"--threshold must be from 0 to 1, not {threshold}.")
    check_folder(out, "tag")
    app, (root, paths) = find_app(xmp) if xmp else None, list_photos(dataset)
    if run:
        from photoviews.pipelines.training.run import Run  # only here, since it needs torch

        model = Run(run).of_kind("style", "fewshot").model
        album = Album.read(root, paths, model.views, compute, folder := claim_folder(out, "tag"))
        names, confidence = (
            model.classes,
            model.head.classify(model.embed(album.features)).detach().softmax(1).cpu().numpy(),
        )
    else:
        known = _styles(styles, examples, compute)
        album = Album.read(root, paths, ["clip"], compute, folder := claim_folder(out, "tag"))
        names, confidence = (
            known.names,
            known.confidence(unit_rows(album.view("clip")), album.capture["aspect"].to_numpy()),
        )

    photos = _ranked(names, confidence, threshold)
    tags = album.by_file(photos).sort_values("path", ignore_index=True)
    write_csv(tags, folder / "tags.csv")
    shown = photos.assign(path=album.features.paths, preview=album.previews()).sort_values(
        "confidence", ascending=False
    )
    groups = [(style, group.fillna("").to_dict("records")) for style, group in shown.groupby("style")]
    write_page(folder / "index.html", "tags.html", data=groups)
    if app:
        marks = [Marks("Style", None if style == NONE else style) for style in tags["style"]]
        write_sidecars(album, tags["path"], marks, app, folder, dry_run)
    return tags


def _styles(styles: str | Sequence[str] | None, examples: str | Path | None, compute: Compute) -> Styles:
    listed = [name.strip() for name in (styles.split(",") if isinstance(styles, str) else styles or ()) if name.strip()]
    if styles is not None and not listed:
        raise PhotoviewsError("--styles names no style. Give some, as in --styles macro,night.")
    if examples is None:
        return Styles.named(list({style_key(name): name for name in listed}.values()) or photozilla_styles())

    from photoviews.pipelines.datasets.dataset import read_classes

    (clip, capture), shown = resolve_views("clip,capture"), read_classes(examples)
    usable = shown.identified([clip, capture], compute)
    if lost := set(shown.photos["label"]) - set(usable.photos["label"]):
        raise PhotoviewsError(f"The style '{min(lost)}' has no readable example in {examples}. Add one.")
    names = {style_key(name): name for name in [*listed, *sorted(usable.photos["label"].unique())]}
    labels, features = (
        pd.Index(list(names)).get_indexer(usable.photos["label"].map(style_key)),
        usable.features(compute),
    )
    aspects = features.read(capture)[:, CAPTURE_COLUMNS.index("aspect")]
    return Styles.named(list(names.values())).taught(unit_rows(features.read(clip)), aspects, labels)


def _ranked(names: list[str], confidence: np.ndarray, threshold: float) -> pd.DataFrame:  # (photos, styles)
    """`style` and `confidence`, then the runners-up. Under `none`, these are the likeliest styles."""
    order = np.argsort(-confidence, axis=1, kind="stable")[:, : 1 + _RUNNERS_UP]
    styles, values = np.array(names, object)[order], np.take_along_axis(confidence, order, axis=1).astype(float)
    none = values[:, 0] < threshold
    styles[none] = np.c_[np.full(none.sum(), NONE, object), styles[none, :-1]]
    values[none] = np.c_[1 - values[none, 0], values[none, :-1]]
    columns: dict[str, np.ndarray] = {}
    for place, ending in enumerate(["", "_2", "_3"][: order.shape[1]]):
        columns |= {f"style{ending}": styles[:, place], f"confidence{ending}": values[:, place].round(3)}
    return pd.DataFrame(columns)
