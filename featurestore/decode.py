"""File bytes to upright sRGB pixels at the working size.

A change to the pixels or tags of any file must raise `DECODE_REVISION` in store/revisions.py, and name the files
that it touches in formats/fixes.py. Every view starts from the one working size: a JPEG decoded smaller for a view that
needs less would take `resnet50` and `sift` to a cosine of 0.94.
"""

from functools import partial

import numpy as np
from PIL import UnidentifiedImageError

from photoviews.featurestore.errors import OUT_OF_MEMORY, UnreadablePhotoError, is_out_of_memory
from photoviews.featurestore.formats.pictures import open_picture
from photoviews.featurestore.photo import Photo


def decode(data: bytes, raw: bool = False, working: bool = True) -> Photo:
    """Decodes by content. `raw` tries LibRaw first, since a RAW file also passes for a TIFF of its thumbnail.

    Without `working`, the photo has only its original pixels, which are decoded when they are read.
    """
    photo = _decode(data, raw, full_size=False) if working else Photo(np.zeros((0, 0, 3), np.uint8))
    photo.load_original = partial(decode_original, data, raw)
    photo.load_original_gray = partial(decode_original, data, raw, gray=True)
    return photo


def decode_original(data: bytes, raw: bool = False, gray: bool = False) -> np.ndarray:
    """The same picture as `decode` gives, at full size: (height, width, 3) uint8, or (height, width) if `gray`."""
    return _decode(data, raw, full_size=True, gray=gray).pixels


def _decode(data: bytes, raw: bool, full_size: bool, gray: bool = False) -> Photo:
    if not data:
        raise UnreadablePhotoError("the file is empty")
    try:
        if raw:
            from photoviews.featurestore.formats.raw import decode_raw

            if photo := decode_raw(data, full_size, gray):
                return photo
        return open_picture(data).decode(full_size, gray)
    except UnreadablePhotoError:
        raise
    except Exception as error:  # codecs raise anything from SyntaxError to struct.error
        raise UnreadablePhotoError(_cause(error)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not a photo in a known format, or its header is damaged"
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    is_bytes = error.args and isinstance(error.args[0], bytes)  # as LibRaw's messages are
    message = error.args[0].decode(errors="replace") if is_bytes else str(error)
    return f"damaged or truncated: {message.strip().rstrip('.') or type(error).__name__}"
