"""How good each frame is: the picker's rating, less what its faces and its pixels at 100% show against it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from photoviews.featurestore.formats.sizes import WORKING_SIZE
from photoviews.pipelines.culling.people import CLOSE_WIDTH, FLAWS
from photoviews.pipelines.culling.pixels import Pixels
from photoviews.pipelines.culling.previews import Previews
from photoviews.pipelines.culling.regions import LINED_UP, STEADY, Overlay, movement
from photoviews.pipelines.datasets.album import Album

# Of rating. The gap between a sharp frame and a visibly soft one is about 0.2, so one blink outweighs anything less.
_FLAW_COST = 0.25
_MISSED_FACE = 0.1  # of a flaw, for a small face that is not found: most often the detector is at fault
_SOFT_COST = 0.08  # by which a frame that is soft at 100% stays behind the sharp one
_IN_DOUBT = 0.1  # from the leader: the picker sees no pixels at 100%, and reframing moves its rating by less

_MOST_CONTENDERS = 12
_SOFT_SHARE = 0.1  # of the subject
_PLAIN_GAPS = 1.0, 0.2  # log energy at the working size, of the finest scale and the next; reframing gives far less
_SOFT_EYES = 0.5  # log energy
_MOVED_SHARE, _MOVED = 0.02, 0.4  # of a steady frame's detail, and log energy


def face_costs(counts: pd.DataFrame) -> np.ndarray:  # (photos,)
    """Each further person at a bad moment costs less than the one before."""
    unseen = counts["unseen"] * np.where(counts["face_width"] < CLOSE_WIDTH, _MISSED_FACE, 1)
    return _FLAW_COST * np.sqrt((counts[list(FLAWS)].sum(axis=1) + unseen).to_numpy())


def squint_costs(counts: pd.DataFrame) -> np.ndarray:  # (photos,)
    """Eyes that are narrowed and not shut are no flaw, but they decide between frames that are otherwise equal."""
    return _FLAW_COST * counts["squint"].to_numpy()


def judge_at_full_size(
    album: Album, photos: pd.DataFrame, focus: pd.DataFrame, faces: dict[int, pd.DataFrame], previews: Previews
) -> pd.DataFrame:
    """The `merit` of each frame anew, and whether it is `soft` beside another of the leading frames of its series.

    `photos` holds the frames that are still to be chosen from.
    """
    behind = photos.groupby("series")["merit"].transform("max") - photos["merit"]
    leading = photos[behind < _IN_DOUBT].sort_values("merit", ascending=False)
    is_large = photos["longer"] > 1.25 * WORKING_SIZE
    by_contest = leading.groupby(["series", (leading["longer"] / 100).round()])
    with ThreadPoolExecutor(album.features.compute.threads) as pool:
        contenders = (rows.tolist()[:_MOST_CONTENDERS] for rows in by_contest.groups.values())
        lined_up = pool.map(lambda rows: _of_one_picture(rows, faces, previews), contenders)
        contests = [rows for rows in lined_up if len(rows) > 1]
    crispness = _crispness(focus)

    def is_plainly_softer(row: int, other: int) -> bool:
        return bool((crispness[other] - crispness[row] > 1).all())

    def to_decode(rows: list[int]) -> list[int]:
        """A full decode could only confirm what the working size shows plainly."""
        close = [row for row in rows if not any(is_plainly_softer(row, other) for other in rows)]
        return [row for row in close if row not in faces and is_large[row]] if len(close) > 1 else []

    pixels = Pixels(album, (row for rows in contests for row in to_decode(rows)))

    def lead(row: int, other: int) -> float:
        """Above 1 if a frame is the sharper, and below -1 if the other is. People's eyes are the subject."""
        if row not in faces and other not in faces:
            overlay = previews.overlay(row, other)
            steady = _steady_lead(overlay) / _MOVED_SHARE if movement(overlay.homography) < STEADY else 0
            if abs(steady) > 1 or not (is_large[row] and is_large[other]):
                return steady
            if row in pixels and other in pixels:
                return pixels.lead(row, other, overlay.homography) / _SOFT_SHARE
            if is_plainly_softer(row, other):
                return -np.inf
            return np.inf if is_plainly_softer(other, row) else 0
        if row not in faces or other not in faces:
            return 0
        both = faces[row].merge(faces[other], on="person")
        return (both["eye_sharpness_x"] - both["eye_sharpness_y"]).mean() / _SOFT_EYES

    judged = photos[["merit"]].assign(soft=False)
    for rows in contests:
        sharpest = rows[0]
        for row in rows[1:]:
            sharpest = row if lead(row, sharpest) > 1 else sharpest
        soft = [row for row in rows if row != sharpest and lead(row, sharpest) < -1]
        if rows[0] in soft:  # no frame that was out of doubt may pass the sharp one
            judged.loc[sharpest, "merit"] = photos.loc[rows[0], "merit"]
        judged.loc[soft, "merit"] = judged.loc[soft, "merit"].clip(upper=judged.loc[sharpest, "merit"] - _SOFT_COST)
        judged.loc[soft, "soft"] = True
    return judged


def _crispness(focus: pd.DataFrame) -> np.ndarray:  # (photos, 4)
    """Fine over coarse detail, at two scales, in the middle and all over. Each counts in gaps that are plain to see."""
    finest = [(focus[f"fine_{zone}"] - focus[f"coarse_{zone}"]) / _PLAIN_GAPS[0] for zone in ("centre", "detail")]
    second = [focus[name] / _PLAIN_GAPS[1] for name in ("sharpness_centre", "sharpness")]
    return np.column_stack([*finest, *second])


def _of_one_picture(rows: list[int], faces: dict[int, pd.DataFrame], previews: Previews) -> list[int]:
    """The leader, and the frames that it might cover. No decode could change the verdict on the others."""

    def lines_up(row: int) -> bool:
        overlay = previews.overlay(row, rows[0])
        return overlay.mean(overlay.correlation[2]) > LINED_UP

    return [rows[0], *(row for row in rows[1:] if row in faces or lines_up(row))]


def _steady_lead(overlay: Overlay) -> float:
    """The share of the detail in which a frame is the sharper, less that in which the other is.

    From a tripod the rest is the same, so even a small subject that moved shows. No picker can trust so small a
    difference, because reframing makes larger ones.
    """
    finest, second = overlay.gain(0), overlay.gain(1)
    is_same = overlay.correlation[2] > 0.7
    sharper = overlay.mean(is_same & (finest > _MOVED) & (second > _MOVED / 4))
    softer = overlay.mean(is_same & (finest < -_MOVED) & (second < -_MOVED / 4))
    is_one_exposure = np.median(np.abs(np.diff(overlay.colours, axis=0))) < 2
    # Noise would pass for detail. It shows in the quietest cells.
    is_as_noisy = np.ptp(np.quantile(overlay.energy[:, 0], 0.1, axis=(1, 2))) < _MOVED
    is_one_sided = min(sharper, softer) < max(sharper, softer) / 4
    return sharper - softer if is_one_exposure and is_as_noisy and is_one_sided else 0
