"""`pick`: find the series in a folder, rank each, and say which frames to keep."""

from __future__ import annotations

import importlib
import secrets
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.faces.models import model_folder
from photoviews.featurestore.files import PHOTO_SUFFIXES, suffix
from photoviews.pipelines.commands.apply import carry_out
from photoviews.pipelines.culling.decisions import unjudged
from photoviews.pipelines.culling.memo import MEMO_FILE, Memo
from photoviews.pipelines.culling.needs import views_for
from photoviews.pipelines.culling.target import TARGET_COLUMNS, Target, meet_target
from photoviews.pipelines.datasets.album import PREVIEWS, Album
from photoviews.pipelines.datasets.decisions import DECISIONS_FILE, Decisions
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos_and_series, locate_dataset
from photoviews.pipelines.datasets.shoot import SHOOT_FILE, Shoot
from photoviews.pipelines.datasets.tables import read_records
from photoviews.pipelines.export.apps import find_app
from photoviews.pipelines.export.copying import check_destination
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, holding_folder, remove_other_previews
from photoviews.pipelines.runs.description import PICKER, SHIPPED_PICKER, Outline

if TYPE_CHECKING:
    from photoviews.pipelines.runs.run import Run


def pick(
    dataset: str | Path,
    out: str | Path,
    *,
    run: str | Path | Run = SHIPPED_PICKER,
    keep: int = 1,
    target: str | int | None = None,
    xmp: str | None = None,
    copy_to: str | Path | None = None,
    dry_run: bool = False,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """Writes `picks.csv` and a contact sheet in `out`, and returns the picks: one row a file.

    `target` is how many photos to keep in all, as a count or a share such as "20%".
    What a person decided, in `out`/decisions.csv or in their photo app, wins over the model. Nothing is written
    elsewhere unless `xmp` names an app or `copy_to` a folder, and not then with `dry_run`.
    """
    if keep < 1:
        raise PhotoviewsError(f"--keep must be at least 1, not {keep}.")
    goal = None if target is None else Target.parse(target)
    check_folder(out, "pick")
    app = find_app(xmp) if xmp else None
    ranker = Outline.read(run if isinstance(run, str | Path) else run.folder, "series", "score")
    layout = Layout.of(columns, root)
    _refuse_table_of_verdicts(dataset, layout)
    photo_root, paths, series = list_photos_and_series(dataset, layout)
    destination = check_destination(copy_to, photo_root, paths, out) if copy_to else None

    with holding_folder(out, "pick") as folder:
        review = _carry_review_over(folder)
        model_folder()  # fetched now, so that their lack stops the work at once
        if not (folder / MEMO_FILE).exists():  # the head will need it, and it loads while the photos are decoded
            threading.Thread(target=importlib.import_module, args=["torch"]).start()
        album = Album.read(photo_root, paths, views_for(ranker), compute, folder)
        run_name = PICKER if ranker.folder == SHIPPED_PICKER else str(ranker.folder)
        shoot = Shoot.of(album, folder, run_name, goal.count(len(album.features.paths)) if goal else None, review)
        decisions = Decisions.read_and_renew(shoot)
        decisions.read_apps(shoot.photos.index)
        decided = decisions.table()["keep"].dropna().astype(bool)

        verdicts = _verdicts(album, ranker, series, keep, rejected=decided.index[~decided].tolist())
        if shoot.target:
            verdicts = meet_target(verdicts, shoot.target, decided)
        verdicts = unjudged(verdicts.drop(columns=TARGET_COLUMNS), decided)
        shoot = replace(shoot, photos=verdicts.join(shoot.photos), in_apps=decisions.in_apps)
        shoot.save()
        remove_other_previews(folder / PREVIEWS, album.files["id"])  # only now, since decisions are traced by them
        return carry_out(Decisions.read(shoot), app, destination, dry_run)  # read again, as a review may be open


def _verdicts(album: Album, ranker: Outline, series: pd.Series | None, keep: int, rejected: list[int]) -> pd.DataFrame:
    memo = Memo.of(album, ranker, series, keep, rejected)
    if (verdicts := memo.read()) is None:
        from photoviews.pipelines.culling.cull import cull  # only here, since these need torch
        from photoviews.pipelines.runs.run import Run

        verdicts = cull(album, Run.load(ranker.folder), series, keep, rejected)
        memo.write(verdicts)
    return verdicts


def _carry_review_over(folder: Path) -> str:
    """Gives the review's id. Rows that a person typed get their photos' ids now, while the old names are known."""
    if not (folder / SHOOT_FILE).exists():
        return secrets.token_hex(4)
    earlier = Shoot.load(folder)
    Decisions.read_and_renew(earlier, allow_unknown=True)
    return earlier.review


def _refuse_table_of_verdicts(dataset: str | Path, layout: Layout) -> None:
    """`pick` would take its rows for a shoot, and overrule the verdicts in them."""
    path = locate_dataset(dataset)
    if path.is_file() and suffix(path.name) not in PHOTO_SUFFIXES:
        _, header = next(read_records(path, layout))
        if "start" in header or path.name == DECISIONS_FILE:
            raise PhotoviewsError(
                f"{dataset} holds a person's choices, which `pick` would overrule. Put them into {DECISIONS_FILE} in "
                "the folder of the picks, under the header path,keep, and run `photoviews apply` on that folder."
            )
