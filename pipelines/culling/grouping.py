"""Finding the series in an album, from looks and capture time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from photoviews.featurestore.views.columns import LAYOUT_SIDE
from photoviews.pipelines.culling.alignment import NEAR, align, structure
from photoviews.pipelines.culling.neighbours import candidate_pairs
from photoviews.pipelines.datasets.album import Album, unit_rows
from photoviews.pipelines.datasets.pairs import components

VIEWS = ("clip", "color", "layout")
SAME_SERIES = 0.55  # the least mean likeness of two parts of one series
LARGEST_SERIES = 256  # a longer run of like frames, as in a time-lapse, is cut in order of time

_LEAST_COSINE = 0.7  # of `clip`; below it, no fit of the layouts makes up the difference
# What the time between two frames adds to their likeness, interpolated by its logarithm.
_SECONDS, _BONUS = (0.5, 3, 30, 120, 900), (0.35, 0.25, 0, -0.1, -1)
_BLOCK = 8192


@dataclass(frozen=True)
class Scenes:
    """What grouping knows of each photo."""

    embeddings: np.ndarray  # (photos, 512), unit length
    colours: np.ndarray  # (photos, bins), roots of shares
    structures: np.ndarray  # (photos, side, side)
    capture: pd.DataFrame  # with `brightness`, in stops
    threads: int

    @classmethod
    def of(cls, album: Album) -> Self:
        layouts = album.view("layout")
        brightness = 2.2 * np.log2(layouts.reshape(-1, LAYOUT_SIDE**2).mean(axis=1) + 4)
        capture = album.capture.assign(brightness=brightness)
        embeddings, colours = unit_rows(album.view("clip")), np.sqrt(album.view("color"))
        return cls(embeddings, colours, structure(layouts), capture, album.features.compute.threads)

    def links(self) -> pd.DataFrame:
        """The pairs that may show one scene."""
        pairs = candidate_pairs(self.embeddings, self.capture)
        return self.compare(pairs[(_dots(self.embeddings, pairs) >= _LEAST_COSINE) & self._may_belong(pairs)])

    def compare(self, pairs: np.ndarray) -> pd.DataFrame:
        """For pairs (n, 2): `a`, `b`, the `seconds` between, how they line up, and their `likeness`."""
        a, b = pairs.T
        fit, seconds = align(self.structures, pairs, self.threads), self._seconds(pairs)
        likeness = fit.near + 1.5 * (_dots(self.embeddings, pairs) - 0.9) + 0.4 * (_dots(self.colours, pairs) - 0.9)
        likeness += np.nan_to_num(np.interp(np.log(seconds + 1e-3), np.log(_SECONDS), _BONUS))
        moved_on = (np.abs(fit.shift).max(axis=1) > NEAR) & (fit.best > fit.near + 0.05) & (fit.best > 0.5)
        likeness = np.where(self._may_belong(pairs) & ~moved_on, likeness, np.minimum(likeness, 0))
        columns = {"a": a, "b": b, "seconds": seconds, "near": fit.near, "best": fit.best, "likeness": likeness}
        return pd.DataFrame(columns | {"across": fit.shift[:, 0], "down": fit.shift[:, 1]})

    def _seconds(self, pairs: np.ndarray) -> np.ndarray:
        """The pause between two exposures, or NaN. Clocks of two cameras, or an unknown one, do not compare."""
        time, camera, shutter = (self.capture[name].to_numpy()[pairs] for name in ("time", "camera", "shutter"))
        pause = np.maximum(np.abs(time[:, 0] - time[:, 1]) - shutter.max(axis=1, initial=0), 0)
        return np.where(camera[:, 0] == camera[:, 1], pause, np.nan)

    def _may_belong(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self.capture["camera"].to_numpy()[pairs].T
        return np.asarray(((first == second) | (first * second == 0)) & ~(self._seconds(pairs) > _SECONDS[-1]))


def find_series(scenes: Scenes, links: pd.DataFrame) -> np.ndarray:  # (photos,) codes
    """Average linkage inside each run of linked photos, so a slow drift does not chain one series into the next."""
    count = len(scenes.embeddings)
    alike = links.loc[links["likeness"] >= SAME_SERIES, ["a", "b"]].to_numpy()
    linked = components(count, [alike])
    sizes = np.bincount(linked)
    all_alike = np.bincount(linked[alike[:, 0]], minlength=len(sizes)) == sizes * (sizes - 1) // 2
    order = np.lexsort((scenes.capture["time"].fillna(0), linked))
    runs = [
        part
        for run in np.split(order, np.flatnonzero(np.diff(linked[order])) + 1)
        if not all_alike[linked[run[0]]]
        for part in np.array_split(run, -(-len(run) // LARGEST_SERIES))
    ]
    series, used = linked.copy(), count
    for run in runs:
        likeness = scenes.compare(run[np.stack(np.triu_indices(len(run), 1), axis=1)])["likeness"].to_numpy()
        series[run] = used + fcluster(linkage(2 - likeness, "average"), 2 - SAME_SERIES, "distance")
        used += len(run)
    return pd.factorize(series)[0]


def _dots(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    blocks = np.array_split(pairs, len(pairs) // _BLOCK + 1)
    return np.concatenate([np.einsum("ij,ij->i", values[block[:, 0]], values[block[:, 1]]) for block in blocks])
