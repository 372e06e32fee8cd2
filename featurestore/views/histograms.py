"""Joint colour histograms, as shares of the pixels."""

import cv2
import numpy as np

from photoviews.featurestore.photo import Photo


def color(photo: Photo, bins: int) -> np.ndarray:  # (bins ** 3,), red slowest
    return _shares(photo.pixels, [bins] * 3, [0, 256] * 3)


def hsv(photo: Photo, hue: int, saturation: int, value: int) -> np.ndarray:  # (hue * saturation * value,)
    pixels = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2HSV)
    return _shares(pixels, [hue, saturation, value], [0, 180, 0, 256, 0, 256])


def _shares(pixels: np.ndarray, bins: list[int], ranges: list[int]) -> np.ndarray:
    counts = cv2.calcHist([pixels], [0, 1, 2], None, bins, ranges).ravel()
    return counts / counts.sum()
