"""What only the photo's own pixels tell: how many there are, their finest detail, and their grain."""

from itertools import pairwise, product

import cv2
import numpy as np

from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.columns import FINE_GRID, FINE_OCTAVES, GRAIN_PATCHES, GRAIN_SIDE


def dimensions(photo: Photo) -> np.ndarray:
    """The longer and the shorter side of the original, in pixels."""
    return np.sort(photo.original_size or photo.pixels.shape[:2])[::-1]


def fine(photo: Photo) -> np.ndarray:  # (FINE_OCTAVES * FINE_GRID**2 + GRAIN_PATCHES**2 * GRAIN_SIDE**2,)
    """A Laplacian's energy in each cell at the finest octaves, and then a sample of the grain."""
    gray = photo.original_gray
    if min(gray.shape) < (least := FINE_GRID * 2**FINE_OCTAVES):
        gray = cv2.resize(gray, np.maximum(gray.shape[::-1], least))
    level, energies = gray, []
    for _ in range(FINE_OCTAVES):
        energies += _cell_variances(cv2.Laplacian(level, cv2.CV_16S))
        level = cv2.pyrDown(level)
    return np.concatenate([energies, _grain(gray).ravel()])


def _cell_variances(values: np.ndarray) -> list[float]:
    rows, columns = (pairwise(np.linspace(0, side, FINE_GRID + 1).astype(int)) for side in values.shape)
    return [
        cv2.meanStdDev(values[slice(*down), slice(*across)])[1].item() ** 2 for down, across in product(rows, columns)
    ]


def _grain(gray: np.ndarray) -> np.ndarray:  # (patches, side, side)
    """Second differences down and across, in patches all over the frame. Two exposures never share them."""
    tops, lefts = (np.linspace(0, side, GRAIN_PATCHES + 2)[1:-1].astype(int) for side in gray.shape)
    span = GRAIN_SIDE + 2
    patches = np.array([gray[top : top + span, left : left + span] for top, left in product(tops, lefts)], np.float32)
    return np.diff(np.diff(patches, 2, axis=1), 2, axis=2)
