"""Comparing frames at 100%, from the `fine` view. It costs a full decode, so only frames in doubt are given one."""

from collections.abc import Iterable

import cv2
import numpy as np

from photoviews.featurestore.views.catalog import make_view
from photoviews.featurestore.views.columns import FINE_GRID, FINE_OCTAVES
from photoviews.pipelines.culling.regions import mapped
from photoviews.pipelines.datasets.album import Album

_QUIET = 0.1  # the share of cells taken to hold nothing but noise
_FAINT = 1.0  # energy that a viewer cannot tell from none
_SOFTER = 0.35  # log energy: reframing changes a region's crispness by less
_CENTRES = (np.stack(np.meshgrid(*[np.arange(FINE_GRID)] * 2), axis=-1) + 0.5) / FINE_GRID  # (grid, grid, 2) x and y
_SUBJECT = np.exp(-((_CENTRES - 0.5) ** 2).sum(axis=-1) / (2 * 0.22**2))  # where a subject is likely to be


class Pixels:
    def __init__(self, album: Album, rows: Iterable[int]) -> None:
        self._values: dict[int, np.ndarray] = {}
        if wanted := sorted(set(map(int, rows))):
            self._values |= zip(wanted, album.features.take(np.array(wanted)).read(make_view("fine")), strict=True)

    def __contains__(self, row: int) -> bool:
        return row in self._values

    def lead(self, row: int, other: int, homography: np.ndarray) -> float:
        """The share of the subject in which a frame is the sharper, less that in which the other is."""
        places = (mapped(_CENTRES, homography) * FINE_GRID - 0.5).astype(np.float32)
        aligned = cv2.remap(self._detail(other), places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        own, others = (
            np.log(cv2.blur(one, (3, 3)) + _FAINT).transpose(2, 0, 1) for one in (self._detail(row), aligned)
        )
        # Against the coarsest octave, so contrast does not count. Noise raises the finest alone, so both must agree.
        finest, second = (own - others)[:2] - (own - others)[-1]
        sharper = (finest > _SOFTER) & (second > _SOFTER / 2)
        softer = (finest < -_SOFTER) & (second < -_SOFTER / 2)
        weights = _SUBJECT * np.minimum(own[-1], others[-1]) + 1e-6
        return float((weights[sharper].sum() - weights[softer].sum()) / weights.sum())

    def gain(self, row: int, other: int) -> float:
        """The log of one frame's fine detail over the other's, in the median cell."""
        own, others = np.log(self._energy(row) + _FAINT), np.log(self._energy(other) + _FAINT)
        return float(np.median((own - others)[0] - (own - others)[-1]))

    def grain_correlation(self, row: int, other: int) -> float:
        own, others = (self._values[one][FINE_OCTAVES * FINE_GRID**2 :] for one in (row, other))
        own, others = np.tanh(own / (np.abs(own).mean() + 1)), np.tanh(others / (np.abs(others).mean() + 1))
        return float(own @ others / (np.linalg.norm(own) * np.linalg.norm(others) + 1))

    def _energy(self, row: int) -> np.ndarray:  # (octaves, grid, grid)
        return self._values[row][: FINE_OCTAVES * FINE_GRID**2].reshape(FINE_OCTAVES, FINE_GRID, FINE_GRID)

    def _detail(self, row: int) -> np.ndarray:  # (grid, grid, octaves)
        energy = np.dstack(list(self._energy(row)))
        return np.maximum(energy - np.quantile(energy, _QUIET, axis=(0, 1)), 0).astype(np.float32)
