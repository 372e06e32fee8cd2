"""The sizes that every reader works to."""

import numpy as np

from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.photo import scale_to

WORKING_SIZE = 1024
LEAST_SIZE = 1000  # a quarter of a 12 MP frame is close enough to the working size, and four times as fast
MAX_PIXELS = 300_000_000


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadablePhotoError(f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} MP; scale it down")


def at_working_size(pixels: np.ndarray) -> np.ndarray:
    return scale_to(pixels, WORKING_SIZE) if max(pixels.shape[:2]) > WORKING_SIZE else pixels
