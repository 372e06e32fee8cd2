"""`pick`: find the series in a folder, rank each, and say which frames to keep."""

import secrets
from dataclasses import replace
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import PHOTO_SUFFIXES, suffix
from photoviews.pipelines.commands.apply import carry_out
from photoviews.pipelines.culling.cull import cull, views_for
from photoviews.pipelines.culling.decisions import unjudged
from photoviews.pipelines.culling.target import Target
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
from photoviews.pipelines.runs.run import PICKER, SHIPPED_PICKER, Run
from photoviews.pipelines.tasks.settings import RANKING_KINDS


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
    ranker, layout = Run.load(run).of_kind(*RANKING_KINDS), Layout.of(columns, root)
    _refuse_table_of_verdicts(dataset, layout)
    photo_root, paths, series = list_photos_and_series(dataset, layout)
    destination = check_destination(copy_to, photo_root, paths, out) if copy_to else None

    with holding_folder(out, "pick") as folder:
        review = _carry_review_over(folder)
        album = Album.read(photo_root, paths, views_for(ranker), compute, folder)
        run_name = PICKER if ranker.folder == SHIPPED_PICKER else str(ranker.folder)
        shoot = Shoot.of(album, folder, run_name, goal.count(len(album.features.paths)) if goal else None, review)
        decisions = Decisions.read_and_renew(shoot)
        decisions.read_apps(shoot.photos.index)
        decided = decisions.table()["keep"].dropna().astype(bool)

        verdicts = unjudged(cull(album, ranker, series, keep, goal, decided), decided)
        shoot = replace(shoot, photos=verdicts.join(shoot.photos), in_apps=decisions.in_apps)
        shoot.save()
        remove_other_previews(folder / PREVIEWS, album.files["id"])  # only now, since decisions are traced by them
        return carry_out(Decisions.read(shoot), app, destination, dry_run)  # read again, as a review may be open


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
