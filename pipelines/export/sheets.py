"""The pages that show picks and tags."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.pages import write_page


def write_picks_sheet(folder: Path, album: Album, photos: pd.DataFrame, start: str) -> None:
    frames = photos.assign(path=album.features.paths[photos.index], preview=np.array(album.previews())[photos.index])
    series: dict[str, list[dict[str, object]]] = {}
    for frame in frames.to_dict("records"):
        series.setdefault(str(frame.pop("series")), []).append(frame)
    data = {"root": os.path.join(album.features.root, ""), "start": start, "series": list(series.items())}
    write_page(folder / "index.html", "picks.html", data=data)


def write_tags_sheet(folder: Path, album: Album, photos: pd.DataFrame) -> None:
    shown = photos.assign(path=album.features.paths, preview=album.previews())
    by_style = shown.sort_values("confidence", ascending=False).groupby("style")
    groups = [(style, group.fillna("").to_dict("records")) for style, group in by_style]
    write_page(folder / "index.html", "tags.html", data=groups)
