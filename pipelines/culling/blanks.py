"""Frames that show nothing at all, as with the lens cap on."""

import cv2
import numpy as np
import pandas as pd

from photoviews.pipelines.culling.previews import Previews

_BLACK, _WHITE, _FLAT = 0.16, 0.9, 0.012  # shares of full brightness; the last is a standard deviation
_VISIBLE = 5.0  # grey levels by which a spot must stand out
_NOISE_PEAK = 7.0  # standard deviations, which a million pixels of noise do not reach


def find_blanks(focus: pd.DataFrame, previews: Previews) -> np.ndarray:  # (photos,) bool
    """Black, white or flat, and without a spot or an edge, so that stars and a line of text are something."""
    plain = (focus["highlights"] < _BLACK) | (focus["shadows"] > _WHITE) | (focus["contrast"] < _FLAT)
    blank = np.zeros(len(focus), bool)
    for row in np.flatnonzero(plain).tolist():
        gray = cv2.cvtColor(previews.pixels(row), cv2.COLOR_RGB2GRAY).astype(np.float32)
        blank[row] = not any(_stands_out(gray, sigma) for sigma in (1, 4))
    return blank


def _stands_out(gray: np.ndarray, sigma: float) -> bool:
    spots = np.abs(cv2.GaussianBlur(gray, (0, 0), sigma) - cv2.GaussianBlur(gray, (0, 0), 3 * sigma))
    noise = 1.4826 * np.median(spots[::4, ::4])  # the median absolute deviation, as a standard deviation
    # Smoothing leaves little of even strong noise, so much that remains is texture.
    return bool(spots.max() > max(_VISIBLE / np.sqrt(sigma), _NOISE_PEAK * noise) or noise * sigma > _VISIBLE)
