"""Finished pictures, which are all but RAW files, through Pillow and its plugins."""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from photoviews.featurestore.errors import PART_MISSING, UnreadablePhotoError
from photoviews.featurestore.formats.colour import ADOBE_RGB, Space, coded_space, to_srgb
from photoviews.featurestore.formats.exif import Exif, exif_of_file, exif_of_image
from photoviews.featurestore.formats.floats import read_float_tiff
from photoviews.featurestore.formats.heif_boxes import breaks_off
from photoviews.featurestore.formats.jpeg import read_jpeg
from photoviews.featurestore.formats.jpeg_xl import JPEG_XL_MAGIC, read_jpeg_xl
from photoviews.featurestore.formats.sizes import LEAST_SIZE, at_working_size, check_size
from photoviews.featurestore.photo import Photo

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)

TIFF_MAGIC = (b"II*\0", b"MM\0*")
_BIG_TIFF_MAGIC = (b"II+\0", b"MM\0+")
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")


@dataclass
class Picture:
    """An opened file, whose pixels may not be decoded yet."""

    image: Image.Image
    data: bytes = b""
    # These stand for what the image itself says, where they come from the file around it.
    exif: Exif | None = None
    orientation: int | None = None
    is_adobe_rgb: bool = False

    @property
    def is_jpeg(self) -> bool:
        return self.image.format in ("JPEG", "MPO")

    def named_space(self, exif: Exif) -> Space | None:
        """The colour space, other than sRGB, of a file that has no profile and names it instead."""
        if self.image.info.get("icc_profile"):
            return None
        is_heif = self.image.format in ("HEIF", "AVIF")  # only the HEIF plugin reads this box of either
        if is_heif and (nclx := pillow_heif.open_heif(self.data).info.get("nclx_profile")):
            return coded_space(nclx)
        return ADOBE_RGB if self.is_adobe_rgb or exif.says_adobe_rgb else None

    def decode(self, full_size: bool, gray: bool) -> Photo:
        size = self.image.size
        pixels, mode = self._pixels(full_size, gray)
        # Read after loading: the TIFF and HEIF decoders turn the pixels themselves and then drop the tag.
        exif = self.exif or exif_of_image(self.image)
        if not (gray and mode == "L"):
            pixels = to_srgb(pixels, mode, self.named_space(exif) or self.image.info.get("icc_profile"))
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if gray else pixels
        return Photo(
            _upright(pixels, self.orientation or exif.tags.get(Tag.Orientation)), exif.tags, original_size=size
        )

    def _pixels(self, full_size: bool, gray: bool) -> tuple[np.ndarray, str]:
        """uint8 in the file's own colour space, and their mode: L, RGB or CMYK."""
        image, size = self.image, self.image.size
        if gray:
            image.draft("L", None)
        elif not full_size:
            scale = LEAST_SIZE / max(size)
            image.draft(None, (math.ceil(image.width * scale - 1e-6), math.ceil(image.height * scale - 1e-6)))
        if self.is_jpeg and (pixels := read_jpeg(self.data, image, scaled=image.size != size)) is not None:
            if full_size or max(image.size) < 2 * LEAST_SIZE:
                return pixels if full_size else at_working_size(pixels), image.mode
            image = Image.fromarray(pixels)
        elif image.format == "HEIF":
            from photoviews.featurestore.formats.heic import read_heic  # only here, since FFmpeg is slow to import

            if (pixels := read_heic(self.data, image, 1 if full_size else _reduction(image))) is not None:
                if gray:
                    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), "L"
                return pixels if full_size else at_working_size(pixels), "RGB"
            if breaks_off(self.data):
                raise UnreadablePhotoError(PART_MISSING)
        image.load()
        image = _eight_bit(image)
        if gray and not ((space := self.named_space(Exif())) and space.is_hdr):
            image = image.convert("L")
        return np.asarray(image) if full_size else _shrunk(image), image.mode


def open_picture(data: bytes) -> Picture:
    if data.startswith(JPEG_XL_MAGIC):
        return _open_jpeg_xl(data)
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit would refuse a 200 MP phone photo
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        if data.startswith(TIFF_MAGIC + _BIG_TIFF_MAGIC) and (rendered := read_float_tiff(data)):
            return Picture(rendered, exif=Exif(exif_of_file(data).tags))
        raise
    check_size(*image.size)
    return Picture(image, data)


def _open_jpeg_xl(data: bytes) -> Picture:
    content = read_jpeg_xl(data)
    if isinstance(content, bytes):
        return open_picture(content)
    check_size(*content.size)
    return Picture(content, exif=exif_of_file(data), orientation=1)  # the format's own orientation overrules EXIF


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image in mode L, RGB or CMYK, with transparency flattened onto white."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, dtype=np.float32)
        white = next((top for top in (1, 255) if image.mode == "F" and values.max() <= 2 * top), 65535)
        return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        flat, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
        flat.paste(image, mask=image)
        return flat
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _shrunk(image: Image.Image) -> np.ndarray:
    return at_working_size(np.asarray(image.reduce(_reduction(image))))


def _reduction(image: Image.Image) -> int:
    """A whole factor, as `draft` takes for a JPEG. It is quicker than a free resize."""
    return max(1, max(image.size) // LEAST_SIZE)


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation) if isinstance(orientation, int) else None
    return pixels if flip is None else cv2.flip(pixels, flip)
