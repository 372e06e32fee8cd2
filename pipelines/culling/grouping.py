"""Finding the series in an album, from how alike its frames are and the order in which they were shot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from photoviews.featurestore.views.columns import FOCUS_COLUMNS
from photoviews.pipelines.culling.alignment import NEAR, align, structure
from photoviews.pipelines.culling.likeness import MEASURES, Likeness
from photoviews.pipelines.culling.neighbours import candidate_pairs
from photoviews.pipelines.culling.shooting import Shooting
from photoviews.pipelines.datasets.album import Album, unit_rows
from photoviews.pipelines.datasets.pairs import components

SAME_SERIES = 0.5  # the least mean chance that frames from two parts of a series show one scene
LARGEST_SERIES = 256  # a longer run of like frames is cut in order of shooting

_SURE = 0.99
_BLOCK = 8192


@dataclass(frozen=True)
class Scenes:
    """What grouping knows of each photo."""

    embeddings: np.ndarray  # (photos, 512), unit length
    steadied: np.ndarray  # the same, less what differs inside a scene
    structures: np.ndarray  # (photos, side, side)
    focus: pd.DataFrame
    shooting: Shooting
    likeness: Likeness
    threads: int

    @classmethod
    def of(cls, album: Album, likeness: Likeness) -> Self:
        embeddings = unit_rows(album.view("clip"))
        return cls(
            embeddings=embeddings,
            steadied=likeness.steadied(embeddings),
            structures=structure(album.view("layout")),
            focus=pd.DataFrame(album.view("focus"), columns=FOCUS_COLUMNS),
            shooting=Shooting.of(album),
            likeness=likeness,
            threads=album.features.compute.threads,
        )

    def links(self) -> pd.DataFrame:
        """The pairs that may show one scene, compared."""
        pairs = candidate_pairs(self.steadied, self.shooting.order())
        return self.compare(pairs[self.shooting.may_belong(pairs)])

    def compare(self, pairs: np.ndarray) -> pd.DataFrame:
        """For pairs (n, 2): `a`, `b`, their MEASURES, how they line up, and the `chance` that they show one scene."""
        fit = align(self.structures, pairs, self.threads)
        columns = {"a": pairs[:, 0], "b": pairs[:, 1], "near": fit.near, "best": fit.best}
        columns |= {"across": fit.shift[:, 0], "down": fit.shift[:, 1], "shift": np.abs(fit.shift).max(axis=1)}
        columns |= {"cosine": _dots(self.embeddings, pairs), "steadied_cosine": _dots(self.steadied, pairs)}
        columns |= {"closeness": self.shooting.closeness(pairs), "pause": self.shooting.pauses(pairs)}
        for name in set(MEASURES) - set(columns):
            end, _, measure = name.partition("_")
            columns[name] = getattr(np, end)(self.focus[measure].to_numpy()[pairs], axis=1)
        table = pd.DataFrame(columns)
        moved_on = (table["shift"] > NEAR) & (fit.best > fit.near + 0.05) & (fit.best > 0.5)
        chance = self.likeness.chance(table[list(MEASURES)].to_numpy())
        return table.assign(chance=np.where(self.shooting.may_belong(pairs) & ~moved_on, chance, 0))


def find_series(scenes: Scenes, links: pd.DataFrame) -> np.ndarray:  # (photos,) codes
    """Average linkage inside each run of linked photos, so a slow drift does not chain one series into the next."""
    count = len(scenes.embeddings)
    alike = _firm_links(links, count)
    linked = components(count, [alike])
    sizes = np.bincount(linked)
    all_alike = np.bincount(linked[alike[:, 0]], minlength=len(sizes)) == sizes * (sizes - 1) // 2
    runs = [
        part
        for run in members(linked, scenes.shooting.order())
        if not all_alike[linked[run[0]]]
        for part in np.array_split(run, -(-len(run) // LARGEST_SERIES))
    ]
    series, used = linked.copy(), count
    for run in runs:
        chance = scenes.compare(run[np.stack(np.triu_indices(len(run), 1), axis=1)])["chance"].to_numpy()
        series[run] = used + fcluster(linkage(1 - chance, "average"), 1 - SAME_SERIES, "distance")
        used += len(run)
    return pd.factorize(series)[0]


def _firm_links(links: pd.DataFrame, count: int) -> np.ndarray:  # (links, 2)
    """Where doubtful links chain more frames than a series may hold, only each frame's best and the sure ones stay."""
    likely = links[links["chance"] >= SAME_SERIES]
    pairs, chance = likely[["a", "b"]].to_numpy(), likely["chance"].to_numpy()
    linked, best = components(count, [pairs]), np.zeros(count)
    np.maximum.at(best, pairs, chance[:, None])
    is_small = np.bincount(linked)[linked[pairs[:, 0]]] <= LARGEST_SERIES
    return pairs[is_small | (chance >= _SURE) | (chance >= best[pairs].min(axis=1))]


def members(codes: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """The rows of each code, in `order`."""
    rows = order[np.argsort(codes[order], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)


def _dots(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    blocks = np.array_split(pairs, len(pairs) // _BLOCK + 1)
    return np.concatenate([np.einsum("ij,ij->i", values[block[:, 0]], values[block[:, 1]]) for block in blocks])
