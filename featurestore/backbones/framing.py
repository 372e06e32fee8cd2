"""How a model from the hub expects a photo to be resized and cropped."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np


class Framing(NamedTuple):
    side: int  # what the photo is resized to, before its centre is cropped
    keeps_aspect: bool  # whether that is its shorter side, or both
    resample: int  # Pillow's number for the filter
    rounds_margin: bool = False  # torchvision rounds half of an odd margin, and transformers rounds it down

    def apply(self, pixels: np.ndarray, size: int) -> np.ndarray:  # (height, width, 3) -> (size, size, 3) uint8
        """Resamples only the part that the crop keeps, so a long, thin photo costs no more than any other."""
        import numpy as np
        from PIL import Image

        def kept(length: int) -> tuple[float, float]:
            resized = self.side * length // min(pixels.shape[:2]) if self.keeps_aspect else self.side
            start = round((resized - size) / 2) if self.rounds_margin else (resized - size) // 2
            return start * length / resized, (start + size) * length / resized

        (top, bottom), (left, right) = map(kept, pixels.shape[:2])
        return np.asarray(Image.fromarray(pixels).resize((size, size), self.resample, (left, top, right, bottom)))
