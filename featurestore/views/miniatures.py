"""Tiny grey pictures of the whole frame."""

import cv2
import numpy as np

from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.columns import LAYOUT_SIDE, SIGNATURE_SIDE


def signature(photo: Photo) -> np.ndarray:
    """Enough to tell a re-saved or resized copy of a photo from another photo."""
    return _miniature(photo, SIGNATURE_SIDE)


def layout(photo: Photo) -> np.ndarray:
    """Enough to tell how two shots of one scene line up."""
    return _miniature(photo, LAYOUT_SIDE)


def _miniature(photo: Photo, side: int) -> np.ndarray:  # (side * side,) grey levels
    gray = photo.gray.astype(np.float32)
    return cv2.resize(gray, (side, side), interpolation=cv2.INTER_AREA).ravel()
