"""Which files the first revision of decoding got wrong. Their stored rows are stale, and all others stand."""

import io
from contextlib import suppress

import rawpy

from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.formats.exif import exif_of_file, exif_of_image
from photoviews.featurestore.formats.heif_boxes import breaks_off
from photoviews.featurestore.formats.jpeg import read_jpeg
from photoviews.featurestore.formats.pictures import TIFF_MAGIC, Picture, open_picture
from photoviews.featurestore.formats.raw import open_preview


def decodes_differently(data: bytes, raw: bool) -> bool:
    """Whether its pixels or tags have changed since then."""
    with suppress(OSError, ValueError, rawpy.LibRawError):  # it never decoded, so its rows came from elsewhere
        if not raw:
            return _has_changed(open_picture(data))
        if not data.startswith(TIFF_MAGIC):  # these had no capture time, and another name for the camera
            return True
        with rawpy.imread(io.BytesIO(data)) as opened:
            preview = open_preview(opened, exif_of_file(data))
        return preview is not None and _has_changed(preview)
    return False


def _has_changed(picture: Picture) -> bool:
    if picture.named_space(exif_of_image(picture.image)):
        return True
    if picture.image.format == "HEIF":
        return breaks_off(picture.data)
    if picture.is_jpeg:
        picture.image.draft("L", (1, 1))  # the least work that still reads every block
        try:
            read_jpeg(picture.data, picture.image, scaled=True)
        except UnreadablePhotoError:
            return True
    return False
