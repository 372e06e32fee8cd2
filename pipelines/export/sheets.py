"""The contact sheets of picks and of styles."""

from pathlib import Path
from typing import Any

import pandas as pd

from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.datasets.decisions import Decisions
from photoviews.pipelines.datasets.shoot import Shoot
from photoviews.pipelines.export.apps import APPS
from photoviews.pipelines.pages import write_page

_DAY_SECONDS = 86_400
_FACE_MARGIN = 1.3  # a crop is this much wider than the detector's box, to take in the hair and chin


def write_picks_sheet(decisions: Decisions, photos: pd.DataFrame) -> None:
    data = picks_data(decisions.shoot, verdict_columns(decisions, photos))
    write_page(decisions.shoot.folder / "index.html", "picks.html", data=data, nonce="")


def picks_data(shoot: Shoot, verdicts: pd.DataFrame) -> dict[str, Any]:
    photos = shoot.photos[["path", "id", "order", "set", "score"]].join(verdicts)
    clock = pd.to_datetime(shoot.photos["time"] % _DAY_SECONDS, unit="s").dt.strftime("%H:%M").fillna("")
    photos = photos.assign(key=photo_keys(shoot), clock=clock, faces=shoot.photos["face_boxes"].map(face_crops))
    return {
        "name": shoot.root.name,
        "folder": str(shoot.folder),
        "target": shoot.target,
        "apps": list(APPS),
        "photos": photos.sort_values("order").to_dict("split", index=False),
    }


def verdict_columns(decisions: Decisions, photos: pd.DataFrame) -> pd.DataFrame:
    """All that a decision can change on the page. The `own_` columns are the person's row, which undo puts back."""
    own = {photo: decisions.decided_here(photo) for photo in decisions.by_photo}
    words = {True: "keep", False: "reject", None: ""}

    def column(values: dict[int, Any], otherwise: object) -> pd.Series:
        return pd.Series(values, dtype=type(otherwise)).reindex(photos.index, fill_value=otherwise)

    return photos[["rank", "keep", "review", "reason", "decided_by"]].assign(
        series=photos["series"].astype("str"),
        stars=photos["stars"].fillna(0).astype(int),
        own_keep=column({photo: words[choice.keep] for photo, choice in own.items()}, ""),
        own_stars=column({photo: choice.stars or 0 for photo, choice in own.items()}, 0),
        own_series=column({photo: row.series for photo, row in decisions.by_photo.items()}, ""),
    )


def photo_keys(shoot: Shoot) -> pd.Series:
    """Names that outlast a rerun. Identical files share an id, so they are numbered."""
    photos = shoot.photos.sort_values("path")
    return (photos["id"] + "-" + photos.groupby("id").cumcount().astype("str")).reindex(shoot.photos.index)


def face_crops(faces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each with a `box` of left, top, width and height, as shares of the frame and inside it."""

    def widened(start: float, length: float) -> tuple[float, float]:
        wider = min(length * _FACE_MARGIN, 1)
        return round(min(max(start - (wider - length) / 2, 0), 1 - wider), 5), round(wider, 5)

    crops = []
    for face in faces:
        (left, width), (top, height) = widened(face["x"], face["width"]), widened(face["y"], face["height"])
        crops.append({"box": (left, top, width, height), "person": face["person"], "closed": face["closed"]})
    return crops


def write_tags_sheet(folder: Path, album: Album, tags: pd.DataFrame) -> None:
    """`tags` has a row for each photo of the album."""
    photos = tags.assign(path=album.features.paths, preview=album.previews()).sort_values("confidence", ascending=False)
    styles = [(style, group.fillna("").to_dict("records")) for style, group in photos.groupby("style")]
    write_page(folder / "index.html", "tags.html", data=styles, nonce="")
