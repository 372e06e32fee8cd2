"""Files that hold one exposure: identical ones, plain smaller copies, and a person's edits beside their originals."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import compress
from pathlib import PurePath

import numpy as np
import pandas as pd

from photoviews.pipelines.culling.grouping import Scenes
from photoviews.pipelines.culling.pixels import Pixels
from photoviews.pipelines.culling.previews import Previews
from photoviews.pipelines.culling.regions import DETAIL, Overlay, movement
from photoviews.pipelines.datasets.album import Album

RESIZED = 1.1  # the least ratio of two sides that is a resizing or a crop, and no trimming of the edges

_SAME_LAYOUT, _SAME_PIXELS = 0.85, 0.85  # correlations that a change of tones leaves
_IN_REGISTER = 0.0015  # of the frame, which is under a pixel of an overlay
_RETONED = 2.5  # grey levels; saving a file again changes a cell's colour by less
_SHARPENED, _RESAMPLED, _BLURRED = 0.15, 0.3, 0.5  # log energy; resizing alone gains less than the second
_MISEXPOSED = 1.35  # a ratio of brightness, about a stop
_SAME_GRAIN = 0.4  # sharpening leaves more of the grain's correlation, and a blur of 1 px less than half as much
_PARTNERS = 3  # of each photo, whose pixels are compared


@dataclass
class Copies:
    """Each dict maps a photo's row to that of the one that it is related to."""

    identical: dict[int, int] = field(default_factory=dict)
    smaller: dict[int, int] = field(default_factory=dict)
    versions: dict[int, int] = field(default_factory=dict)  # edits and their originals, both ways
    resaved: set[frozenset[int]] = field(default_factory=set)  # pairs of one size that may be one photo saved twice


def find_identical(album: Album, series: np.ndarray, rejected: np.ndarray) -> dict[int, int]:
    """Of the same bytes in one series, the first by depth and name stands for the rest, unless it is `rejected`."""
    files = pd.DataFrame(album.features.ids, columns=["high", "low"]).assign(series=series, rejected=rejected)
    paths = [PurePath(path) for path in album.features.paths]
    # Without its suffix, IMG_1 comes before IMG_1 copy.
    files["stem"] = pd.Series([path.stem for path in paths], dtype=object)
    files = files.assign(row=files.index, depth=[len(path.parts) for path in paths])
    by_content = files.sort_values(["rejected", "depth", "stem"], kind="stable").groupby(["series", "high", "low"])
    first = by_content["row"].transform("first")
    return first[first != first.index].to_dict()


def find_copies(album: Album, scenes: Scenes, links: pd.DataFrame, previews: Previews) -> Copies:
    """Among `links` inside the series. Frames whose clocks differ are two exposures, however alike."""
    alike = links[(links["near"] >= _SAME_LAYOUT) & (links["shift"] == 0)].sort_values("near", ascending=False)
    alike = alike[~(scenes.shooting.seconds(alike[["a", "b"]].to_numpy()) >= 1e-3) | _one_lacks_fraction(album, alike)]
    closest = np.minimum(alike.groupby("a").cumcount(), alike.groupby("b").cumcount()) < _PARTNERS
    sides, copies, in_doubt = album.view("dimensions")[:, 0], Copies(), []
    pairs = sorted(alike.loc[closest, ["a", "b"]].to_numpy().tolist())

    def is_near_register(pair: list[int]) -> bool:
        return movement(previews.homography(*sorted(pair, key=sides.__getitem__))) <= 2 * _IN_REGISTER

    with ThreadPoolExecutor(scenes.threads) as pool:
        pairs = list(compress(pairs, pool.map(is_near_register, pairs)))
    for pair in pairs:
        small, large = sorted(pair, key=sides.__getitem__)
        overlay = previews.overlay(small, large)
        if movement(overlay.homography) > _IN_REGISTER or _agreement(overlay) < _SAME_PIXELS:
            continue
        is_retoned, gain = np.abs(np.diff(overlay.colours, axis=0)).mean() > _RETONED, overlay.mean(overlay.gain(0))
        if sides[large] > RESIZED * sides[small]:
            is_edit = is_retoned or gain > _RESAMPLED
            copies.smaller |= {} if is_edit else {small: large}
        elif _files_are_related(album, small, large):
            is_edit = is_retoned or abs(gain) > _SHARPENED
            copies.resaved |= set() if is_edit else {frozenset(pair)}
        else:  # only the pixels can tell an edit from a frame that went wrong on a tripod
            brightness = np.sort(overlay.colours.mean(axis=(1, 2, 3))) + 1
            is_edit = is_retoned and abs(gain) < _BLURRED and brightness[1] < _MISEXPOSED * brightness[0]
            in_doubt += [(small, large)] if not is_edit and brightness[1] < _MISEXPOSED * brightness[0] else []
        copies.versions |= {small: large, large: small} if is_edit else {}

    pixels = Pixels(album, np.ravel(in_doubt))
    for one, other in in_doubt:
        if pixels.grain_correlation(one, other) <= _SAME_GRAIN:
            continue
        if abs(pixels.gain(one, other)) > _SHARPENED:
            copies.versions |= {one: other, other: one}
        else:
            copies.resaved.add(frozenset((one, other)))
    copies.versions = {row: other for row, other in copies.versions.items() if row not in copies.smaller}
    return copies


def _agreement(overlay: Overlay) -> float:
    """The correlation that all but the worst few cells with any detail reach."""
    detailed = overlay.energy[:, 2].max(axis=0) > DETAIL
    return float(np.quantile(overlay.correlation[2][detailed], 0.02)) if detailed.any() else 0


def _one_lacks_fraction(album: Album, pairs: pd.DataFrame) -> np.ndarray:
    """Some editors keep the second at which a photo was taken and drop its fraction."""
    time, fraction = (album.capture[name].to_numpy()[pairs[["a", "b"]].to_numpy()] for name in ("time", "fraction"))
    return np.asarray((np.ptp(np.floor(time), axis=1) == 0) & (fraction == 0).any(axis=1))


def _files_are_related(album: Album, one: int, other: int) -> bool:
    """One name extends the other, as in IMG_1-edit; or one has lost its EXIF; or both tell the same instant."""
    short, long = sorted((PurePath(album.features.paths[row]).stem.casefold() for row in (one, other)), key=len)
    capture = album.capture.iloc[[one, other]]
    is_named_after = long.startswith(short) and not long[len(short) :][:1].isalnum()
    return bool(is_named_after or capture["time"].count() == 1 or (capture["fraction"] > 0).any())
