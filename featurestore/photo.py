"""A decoded photo, as every view sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Antialiased resizing. Exact halvings come first because OpenCV does them ten times as fast."""
    while pixels.shape[1] >= 4 * width and pixels.shape[0] >= 4 * height:
        pixels = halve(pixels)
    shrinks = width * height < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def halve(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def scale_to(pixels: np.ndarray, long_side: int, least: int = 1) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = long_side / max(height, width)
    return resize(pixels, max(least, round(width * scale)), max(least, round(height * scale)))


@dataclass
class Photo:
    """Upright sRGB pixels at the working size, and the EXIF tags by number."""

    pixels: np.ndarray  # (height, width, 3) uint8
    exif: dict[int, Any] = field(default_factory=dict)
    load_original: Callable[[], np.ndarray] | None = None
    load_original_gray: Callable[[], np.ndarray] | None = None  # for a JPEG, much quicker than colour
    original_size: tuple[int, int] | None = None  # as stored, before it is turned upright
    views: dict[str, np.ndarray] = field(default_factory=dict)  # those computed so far, by name
    # What is derived from the pixels. A copy that `replace` makes for one view shares it with the others.
    _derived: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def original(self) -> np.ndarray:  # (height, width, 3) uint8, upright sRGB at full size
        if self.load_original is None:
            raise AttributeError("a view that reads the original pixels must declare Needs(original=True)")
        return self.load_original()

    @cached_property
    def original_gray(self) -> np.ndarray:  # (height, width) uint8
        if self.load_original and self.load_original_gray:
            return self.load_original_gray()
        return cv2.cvtColor(self.original, cv2.COLOR_RGB2GRAY)

    @property
    def gray(self) -> np.ndarray:  # (height, width) uint8
        if "gray" not in self._derived:
            self._derived["gray"] = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        return self._derived["gray"]

    @property
    def _half(self) -> Photo:
        if "half" not in self._derived:
            self._derived["half"] = Photo(halve(self.pixels))
        return self._derived["half"]

    def at_least(self, side: int) -> Photo:
        """The smallest halving whose sides are both at least `side`. Views share the halvings."""
        return self._half.at_least(side) if min(self.pixels.shape[:2]) >= 2 * side else self

    def square(self, side: int) -> np.ndarray:  # (side, side, 3) uint8
        """The whole frame squeezed into a square: a crop would lose the composition."""
        return resize(self.at_least(side).pixels, side, side)
