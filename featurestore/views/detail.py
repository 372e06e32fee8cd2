"""The `focus` measures at one fixed size, so that they are the same for a 45 MP frame and for its small copy."""

import math

import numpy as np

from photoviews.featurestore.photo import Photo, resize
from photoviews.featurestore.views.focus import focus

_PIXELS = 512 * 512


def detail(photo: Photo) -> np.ndarray:  # (len(FOCUS_COLUMNS),)
    height, width = photo.pixels.shape[:2]
    scale = math.sqrt(_PIXELS / (height * width))
    return focus(Photo(resize(photo.pixels, max(1, round(scale * width)), max(1, round(scale * height)))))
