"""Camera RAW files, through LibRaw: the camera's own preview where it is large enough, or else developed."""

import io
from contextlib import suppress

import cv2
import numpy as np
import rawpy
from PIL import Image
from PIL.ExifTags import Base as Tag

from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.formats.exif import Exif, exif_of_file, exif_of_image
from photoviews.featurestore.formats.pictures import TIFF_MAGIC, Picture, open_picture
from photoviews.featurestore.formats.sizes import LEAST_SIZE, at_working_size, check_size
from photoviews.featurestore.photo import Photo

_LIBRAW_FLIP_TO_EXIF = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
_FULL_PREVIEW_SHARE = 0.9  # of the sensor's width: a camera's own full-size JPEG leaves out a margin


def decode_raw(data: bytes, full_size: bool, gray: bool) -> Photo | None:
    """None for a file that is RAW only by its name."""
    try:
        raw = rawpy.imread(io.BytesIO(data))
    except rawpy.LibRawFileUnsupportedError, rawpy.LibRawIOError:
        if data.startswith(TIFF_MAGIC):
            raise UnreadablePhotoError("a truncated RAW file, or one from a camera that LibRaw does not know") from None
        return None
    with raw:
        size, exif = (raw.sizes.width, raw.sizes.height), exif_of_file(data)
        check_size(*size)
        preview = open_preview(raw, exif)
        least_side = _FULL_PREVIEW_SHARE * max(size) if full_size else LEAST_SIZE
        pixels = None
        if preview and max(preview.image.size) >= least_side:
            with suppress(UnreadablePhotoError, OSError):  # the sensor's data may be whole where the preview is not
                pixels = preview.decode(full_size, gray).pixels
        if pixels is None:
            pixels = _develop(raw, full_size, gray)
    # The file's own tags win: LibRaw makes up some for a preview that has none, with its own name for the camera.
    preview_tags = exif_of_image(preview.image).tags if preview else {}
    return Photo(pixels, preview_tags | exif.tags, original_size=size)


def _has_adobe_rgb_preview(exif: Exif) -> bool:
    """A camera renders its preview in the space that it is set to. A converter renders its own, and says so."""
    return exif.says_adobe_rgb and Tag.PreviewColorSpace not in exif.tags


def open_preview(raw: rawpy.RawPy, exif: Exif) -> Picture | None:
    try:
        thumb = raw.extract_thumb()
        is_jpeg = thumb.format == rawpy.ThumbFormat.JPEG
        preview = open_picture(thumb.data) if is_jpeg else Picture(Image.fromarray(thumb.data))
    except rawpy.LibRawError, OSError, NotImplementedError:  # the last is for H.265 and JPEG XL
        return None
    preview.orientation, preview.is_adobe_rgb = _LIBRAW_FLIP_TO_EXIF[raw.sizes.flip], _has_adobe_rgb_preview(exif)
    return preview


def _develop(raw: rawpy.RawPy, full_size: bool, gray: bool) -> np.ndarray:
    # Automatic brightening would hide the exposure faults that the views look for.
    pixels = raw.postprocess(
        half_size=not full_size and max(raw.sizes.width, raw.sizes.height) >= 2 * LEAST_SIZE,
        demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
        use_camera_wb=True,
        no_auto_bright=True,
        gamma=(2.4, 12.92),
    )
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if gray else pixels
    return pixels if full_size else at_working_size(pixels)
