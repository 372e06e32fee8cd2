"""JPEG pixels, from a decoder that passes on libjpeg's warnings.

Pillow drops them, so it takes a file that breaks off before an end marker for a whole one, and fills the rest with
grey. Both run libjpeg-turbo, and give the same pixels.
"""

import re

import numpy as np
import simplejpeg
from PIL import Image

from photoviews.featurestore.errors import PART_MISSING, UnreadablePhotoError

_COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}
# Stray bytes between segments are not among these: some cameras write them, and no pixel is lost.
_LOST_PIXELS = re.compile("premature end of data segment|bad Huffman code|instead of RST")


def read_jpeg(data: bytes, header: Image.Image, scaled: bool) -> np.ndarray | None:
    """Pixels in the mode and size of Pillow's `header`, after `draft`. None leaves an unusual file to Pillow."""
    width, height = header.size if scaled else (0, 0)
    try:
        pixels = simplejpeg.decode_jpeg(data, _COLOUR_SPACES[header.mode], min_width=width, min_height=height)
    except ValueError as error:
        if _LOST_PIXELS.search(str(error)):
            raise UnreadablePhotoError(PART_MISSING) from error
        return None
    if header.mode == "CMYK":  # Pillow knows which writers invert the inks
        return None
    return pixels[..., 0] if header.mode == "L" else pixels
