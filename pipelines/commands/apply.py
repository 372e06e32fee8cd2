"""`apply`: carry out the picks and a person's decisions, with no extraction."""

import logging
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.pipelines.culling.decisions import emptied_series, settle
from photoviews.pipelines.datasets.decisions import DECISIONS_FILE, Decisions
from photoviews.pipelines.datasets.shoot import Shoot
from photoviews.pipelines.export.apps import App, find_app
from photoviews.pipelines.export.copying import Copier, check_destination
from photoviews.pipelines.export.lightroom import write_name_lists
from photoviews.pipelines.export.marking import Marks
from photoviews.pipelines.export.sheets import write_picks_sheet
from photoviews.pipelines.export.sidecars import require_some_written, unread, write_sidecars
from photoviews.pipelines.outputs import write_csv

log = logging.getLogger(__name__)

_PICKS_COLUMNS = [
    *("path", "series", "rank", "keep", "confidence", "reason", "review"),
    *("score", "faces", "eyes_closed", "decided_by"),
]


def apply(
    folder: str | Path, *, xmp: str | None = None, copy_to: str | Path | None = None, dry_run: bool = False
) -> pd.DataFrame:
    """Brings `picks.csv` in `folder`, the `out` of `pick`, up to date with a person's decisions, and returns it.

    Nothing is written elsewhere unless `xmp` names an app or `copy_to` a folder, and not then with `dry_run`.
    """
    app, shoot = find_app(xmp) if xmp else None, Shoot.load(folder)
    shoot.require_photos()
    destination = check_destination(copy_to, shoot.root, shoot.files["path"], folder) if copy_to else None
    decisions = Decisions.read_and_renew(shoot)
    decisions.read_apps(shoot.photos.index)
    return carry_out(decisions, app, destination, dry_run)


def carry_out(decisions: Decisions, app: App | None, destination: Path | None, dry_run: bool) -> pd.DataFrame:
    if decisions.elsewhere:
        names = some_of((row.path for row in decisions.elsewhere), 3)
        log.info("%s also decides photos that are not in this shoot, and keeps those rows: %s.", DECISIONS_FILE, names)
    files = publish(decisions)
    if emptied := emptied_series(files):
        log.warning("After your decisions, no frame is kept of series %s.", some_of(emptied))
    if app or destination:
        _export(decisions, _unchanged(decisions.shoot, files), app, destination, dry_run)
    return files[_PICKS_COLUMNS]


def settled(decisions: Decisions) -> pd.DataFrame:
    """One row a photo: the model's verdicts, with the person's over them."""
    return settle(decisions.shoot.photos, decisions.table())


def publish(decisions: Decisions) -> pd.DataFrame:
    """Writes `picks.csv` and the sheet. Gives one row a file, by series and rank."""
    shoot, photos = decisions.shoot, settled(decisions)
    in_order = photos.assign(place=pd.factorize(photos["series"])[0]).sort_values(["place", "rank"])
    files = in_order.drop(columns=["path", "id"]).rename_axis("photo").reset_index().merge(shoot.files, on="photo")
    write_csv(files[_PICKS_COLUMNS], shoot.folder / "picks.csv")
    write_picks_sheet(decisions, photos)
    return files


def _unchanged(shoot: Shoot, files: pd.DataFrame) -> pd.DataFrame:
    """Another card may have put other photos under the same names."""
    changed = shoot.files["path"][~shoot.is_unchanged()]
    if len(changed):
        log.warning("Left out, as they are gone or changed since `pick`: %s. Run it again.", some_of(changed))
    if len(changed) == len(files):
        raise PhotoviewsError(f"No photo in {shoot.root} is as `pick` saw it. Run it again; your decisions are kept.")
    return files[~files["path"].isin(changed)]


def _export(
    decisions: Decisions, files: pd.DataFrame, app: App | None, destination: Path | None, dry_run: bool
) -> None:
    shoot, marks = decisions.shoot, _marks(decisions, files, app) if app else {}
    sidecars = write_sidecars(shoot.sources, marks, app, shoot.folder, dry_run) if app else None
    marked_inside = set()
    if destination:
        copies = Copier(shoot.sources, destination, dry_run, app, marks).copy(files, shoot.folder)
        marked_inside = set(copies["path"][copies["marks_inside"]])
    if sidecars is not None:
        unseen = set(unread(sidecars)) - marked_inside
        keepers = [path for path in files["path"][files["keep"]] if path in unseen]
        write_name_lists(dict.fromkeys(keepers, "keepers"), shoot.folder)
        require_some_written(sidecars, shoot.folder)


def _marks(decisions: Decisions, files: pd.DataFrame, app: App) -> dict[str, Marks]:
    marks = {}
    for file in files.itertuples():
        is_spare = file.review and file.rank > 1
        verdict = "reject" if not file.keep else "review" if is_spare else "keep"
        row = decisions.by_photo.get(file.photo)
        marks[file.path] = Marks(
            topic="Pick",
            keyword=verdict,
            rating=app.rating(file.keep, file.score, decisions.choice(file.photo).stars),
            flags=app.flags.get(verdict, {}),
            review=decisions.shoot.review,
            decided=decisions.decided_here(file.photo),
            overrules_app=row is not None and row.in_app is not None,
        )
    return marks
