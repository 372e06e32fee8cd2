"""`pick`: find the series in a folder, rank each, and say which frames to keep."""

from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.pipelines.culling.cull import cull, views_for
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.datasets.listing import list_photos_and_series
from photoviews.pipelines.export.copying import check_destination, copy_files
from photoviews.pipelines.export.sheets import write_picks_sheet
from photoviews.pipelines.export.sidecars import find_app, pick_marks, write_sidecars
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder, write_csv
from photoviews.pipelines.runs.run import PICKER, Run


def pick(
    dataset: str | Path,
    out: str | Path,
    *,
    run: str | Path | Run = PICKER,
    keep: int = 1,
    xmp: str | None = None,
    copy_to: str | Path | None = None,
    dry_run: bool = False,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """Writes `picks.csv` and a contact sheet in `out`, and returns the picks: one row a file.

    Nothing is written elsewhere unless `xmp` names an app or `copy_to` a folder, and not then with `dry_run`.
    """
    if keep < 1:
        raise PhotoviewsError(f"--keep must be at least 1, not {keep}.")
    check_folder(out, "pick")
    app = find_app(xmp) if xmp else None
    run = Run.load(run).of_kind("series")
    root, paths, series = list_photos_and_series(dataset)
    if copy_to:
        check_destination(copy_to, root, out)
    folder = claim_folder(out, "pick")
    album = Album.read(root, paths, views_for(run), compute, folder)
    photos = cull(album, run, series, keep)

    picks = album.by_file(photos.drop(columns="whole"))
    write_csv(picks, folder / "picks.csv")
    write_picks_sheet(folder, album, photos, PICKER)
    if app:
        write_sidecars(album, picks["path"], pick_marks(picks, app), app, folder, dry_run)
    if copy_to:
        copy_files(root, picks["path"][picks["keep"]].tolist(), copy_to, dry_run)
    return picks
