"""The pixels that the page asks for beyond the previews: a photo at full size, and its faces."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image

from photoviews.featurestore.decode import decode_original
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.featurestore.store.ids import read_photo

Box = tuple[float, float, float, float]  # left, top, width and height, as shares of the frame

_FACE_SIDE = 320  # pixels: twice the largest that the page shows
_JPEG_MAGIC = b"\xff\xd8\xff"


def original_jpeg(path: Path, photo_id: str) -> bytes:
    """A browser turns a JPEG upright and applies its profile itself, so it gets the file as it is."""
    content = read_photo(str(path))
    if content.startswith(_JPEG_MAGIC) and suffix(path.name) not in RAW_SUFFIXES:
        return content
    return _developed(path, photo_id)


@lru_cache(maxsize=512)
def face_jpegs(path: Path, photo_id: str, boxes: tuple[Box, ...]) -> list[bytes]:
    """All of a photo's faces from one decode."""
    image = Image.fromarray(_pixels(path))
    crops = []
    for left, top, width, height in boxes:
        corners = np.multiply([left, top, left + width, top + height], 2 * image.size).clip(0, 2 * image.size)
        face = image.resize((_FACE_SIDE, _FACE_SIDE), Image.Resampling.LANCZOS, tuple(corners))
        crops.append(_jpeg(np.asarray(face)))
    return crops


@lru_cache(maxsize=8)
def _developed(path: Path, photo_id: str) -> bytes:
    """The id is only for the cache, which must not outlast the file's content."""
    return _jpeg(_pixels(path))


def _pixels(path: Path) -> np.ndarray:  # (height, width, 3) uint8
    return decode_original(read_photo(str(path)), raw=suffix(path.name) in RAW_SUFFIXES)


def _jpeg(pixels: np.ndarray) -> bytes:  # (height, width, 3) uint8
    """Fine enough to judge focus and noise by, with no colour subsampling."""
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=95, colorsubsampling="444"))
