"""How a head looks in one sitting, and how sharp its eyes are.

The appearance is a coarse histogram of gradients over the face and hair, as in SIFT (Lowe 2004). It tells apart people
who sat in one light, and is of no use for finding a person in other photos.
"""

import cv2
import numpy as np

from photoviews.featurestore.faces.crops import cut_out
from photoviews.featurestore.faces.landmarks import CHEEKS, EYES, roll_of

_HEAD_SIDE, _HEAD_CONTEXT = 48, 1.4  # px, and how many faces wide
_STEADY_POINTS = [*EYES[0], *EYES[1], *CHEEKS, 6, 195]  # with the nose's bridge: no expression moves them


def appearance(pixels: np.ndarray, mesh: np.ndarray, cells: int, bins: int) -> np.ndarray:  # (cells * cells * bins,)
    """Of unit length, and centred, so that a dot product is a correlation."""
    width = float(np.linalg.norm(mesh[CHEEKS[1]] - mesh[CHEEKS[0]]))
    head, _ = cut_out(pixels, mesh[_STEADY_POINTS, :2].mean(axis=0), _HEAD_CONTEXT * width, roll_of(mesh), _HEAD_SIDE)
    gray = cv2.GaussianBlur(np.sqrt(cv2.cvtColor(head, cv2.COLOR_RGB2GRAY).astype(np.float32)), (0, 0), 1)
    strength, angle = cv2.cartToPolar(cv2.Sobel(gray, -1, 1, 0), cv2.Sobel(gray, -1, 0, 1))
    directions = np.linspace(0, 2 * np.pi, bins, endpoint=False, dtype=np.float32)
    votes = strength[..., None] * np.maximum(np.cos(angle[..., None] - directions), 0) ** 3
    pooled = cv2.GaussianBlur(votes, (0, 0), _HEAD_SIDE / cells / 3)
    step = _HEAD_SIDE // cells
    roots = np.sqrt(pooled.reshape(cells, step, cells, step, -1).mean(axis=(1, 3))).ravel()
    centred = roots - roots.mean()
    return centred / (np.linalg.norm(centred) + 1e-6)


def eye_sharpness(pixels: np.ndarray, mesh: np.ndarray) -> float:
    """The log of fine over coarse detail around the eyes, in pixels that are not resampled."""
    corners = mesh[[EYES[0][0], EYES[1][1]], :2]
    span = max(float(np.linalg.norm(corners[1] - corners[0])), 8)
    band = cv2.getRectSubPix(pixels, (int(1.2 * span) | 1, int(0.6 * span) | 1), corners.mean(axis=0).round().tolist())
    gray = cv2.cvtColor(band, cv2.COLOR_RGB2GRAY).astype(np.float32)
    # The finest scale of all is mostly noise.
    fine, middle, coarse, mean = (cv2.GaussianBlur(gray, (0, 0), sigma) for sigma in (0.7, 1.4, 4, 8))
    return float(np.log((np.mean((fine - middle) ** 2) + 0.01) / (np.mean((coarse - mean) ** 2) + 1)))
