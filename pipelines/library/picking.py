"""`pick`: find the series in a folder, rank each, and say which frames to keep."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import PHOTO_SUFFIXES
from photoviews.pipelines.datasets.listing import list_photos, locate_dataset
from photoviews.pipelines.datasets.tables import read_table
from photoviews.pipelines.features import HERE
from photoviews.pipelines.library import grouping
from photoviews.pipelines.library.album import Album
from photoviews.pipelines.library.copying import check_destination, copy_files
from photoviews.pipelines.library.sets import find_sets
from photoviews.pipelines.library.sidecars import find_app, pick_marks, write_sidecars
from photoviews.pipelines.library.verdicts import verdicts
from photoviews.pipelines.outputs import check_folder, claim_folder, write_csv
from photoviews.pipelines.pages import write_page
from photoviews.pipelines.training.run import PICKER, Run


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
    app, model = find_app(xmp) if xmp else None, Run(run).of_kind("series").model
    root, paths = list_photos(dataset)
    if copy_to:
        check_destination(copy_to, root, out)
    given = _given_series(locate_dataset(dataset))
    folder = claim_folder(out, "pick")
    album = Album.read(root, paths, [*model.views, *grouping.VIEWS, "focus"], compute, folder)

    photos = verdicts(album, model, *_series_and_sets(album, given), keep)
    picks = album.by_file(photos.drop(columns="whole"))
    write_csv(picks, folder / "picks.csv")
    _write_sheet(folder, album, photos)
    if app:
        write_sidecars(album, picks["path"], pick_marks(picks, app), app, folder, dry_run)
    if copy_to:
        copy_files(root, picks["path"][picks["keep"]].tolist(), copy_to, dry_run)
    return picks


def _given_series(source: Path) -> pd.Series | None:
    """By path, from a table that has a `series` column. A row that leaves it empty is a photo on its own."""
    if source.is_dir() or source.suffix.lower() in PHOTO_SUFFIXES:
        return None
    table = read_table(source)
    if "series" not in table or "path" not in table:
        return None
    rows = table[["path", "series"]].drop_duplicates()
    if (repeated := rows["path"].duplicated()).any():
        raise PhotoviewsError(
            f"{source}, line {rows.index[repeated][0]}: this photo is already in another series. Keep one."
        )
    return rows["series"].where(rows["series"] != "", rows["path"]).set_axis(rows["path"])


def _series_and_sets(album: Album, given: pd.Series | None) -> tuple[pd.Series, pd.Series]:
    """Each photo's series, numbered in order of time unless given; and the kind of set, for photos that are in one."""
    scenes = grouping.Scenes.of(album)
    links = scenes.links()
    if given is not None:
        series = given[album.features.paths].reset_index(drop=True)
        inside = series[links["a"]].to_numpy() == series[links["b"]].to_numpy()
        return series, find_sets(links[inside], scenes.capture)["kind"]
    found, sets = grouping.find_series(scenes, links), find_sets(links, scenes.capture)
    found[sets.index] = -1 - sets["set"]
    in_order = album.capture["time"].sort_values(kind="stable").index
    return pd.Series(pd.factorize(found[in_order])[0] + 1, in_order).sort_index(), sets["kind"]


def _write_sheet(folder: Path, album: Album, photos: pd.DataFrame) -> None:
    frames = photos.assign(path=album.features.paths[photos.index], preview=np.array(album.previews())[photos.index])
    series: dict[str, list[dict[str, object]]] = {}
    for frame in frames.to_dict("records"):
        series.setdefault(str(frame.pop("series")), []).append(frame)
    data = {"root": os.path.join(album.features.root, ""), "start": PICKER, "series": list(series.items())}
    write_page(folder / "index.html", "picks.html", data=data)
