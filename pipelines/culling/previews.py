"""The album's previews as frames to compare. The last few stay decoded, since a series is worked through at once."""

from functools import lru_cache

import cv2
import numpy as np

from photoviews.pipelines.culling.regions import Frame, Overlay, find_homography, in_shares
from photoviews.pipelines.datasets.album import Album

_HELD_FRAMES, _HELD_OVERLAYS = 48, 1024  # about 100 MB each


class Previews:
    def __init__(self, album: Album) -> None:
        self._paths = [album.folder / name for name in album.previews()]
        self.frame = lru_cache(_HELD_FRAMES)(lambda row: Frame.of(self.pixels(row)))
        self.overlay = lru_cache(_HELD_OVERLAYS)(lambda row, other: Overlay.of(self.frame(row), self.frame(other)))

    def pixels(self, row: int) -> np.ndarray:  # (height, width, 3) uint8
        return cv2.imdecode(np.fromfile(self._paths[row], np.uint8), cv2.IMREAD_COLOR_RGB)

    def homography(self, row: int, other: int) -> np.ndarray:  # (3, 3) in shares of the sides
        return in_shares(find_homography(self.frame(row), self.frame(other)))
