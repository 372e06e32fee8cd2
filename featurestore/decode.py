"""File bytes to upright sRGB pixels at the working size.

Any change to the pixels that come out must raise `DECODE_REVISION` in views/base.py.
"""

import io
import math
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.photo import Photo, scale_to

WORKING_SIZE = 1024
LEAST_SIZE = 1000  # a quarter of a 12 MP frame is close enough to the working size, and four times as fast
MAX_PIXELS = 300_000_000

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF")  # the last two turn up named .jpg
_LIBRAW_FLIP_TO_EXIF = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
_FULL_PREVIEW_SHARE = 0.9  # of the sensor's width: a camera's own full-size JPEG leaves out a margin
_TIFF_MAGIC = (b"II*\0", b"MM\0*")


def decode(data: bytes, raw: bool = False) -> Photo:
    """Decodes by content. `raw` tries LibRaw first, since a RAW file also passes for a TIFF of its thumbnail."""
    photo = _decode(data, raw, full_size=False)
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
        photo = _decode_raw(data, full_size, gray) if raw else None
        return photo or _decode_image(_open(data), full_size, gray)
    except UnreadablePhotoError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadablePhotoError("not a photo in a known format, or its header is damaged") from error
    except Exception as error:  # codecs raise anything from SyntaxError to struct.error
        raise UnreadablePhotoError(f"damaged or truncated: {error}") from error


def _open(data: bytes) -> Image.Image:
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit would refuse a 200 MP phone photo
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadablePhotoError(f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} MP; scale it down")


def _decode_image(image: Image.Image, full_size: bool, gray: bool, orientation: int | None = None) -> Photo:
    size = image.size
    if gray:
        image.draft("L", None)
    elif not full_size:
        scale = LEAST_SIZE / max(image.size)
        image.draft(None, (math.ceil(image.width * scale - 1e-6), math.ceil(image.height * scale - 1e-6)))
    image.load()
    # Read after loading: the TIFF and HEIF decoders turn the pixels themselves and then drop the tag.
    exif = _exif_tags(image)
    profile = image.info.get("icc_profile")
    image = _eight_bit(image)
    if gray:
        pixels = np.asarray(image if image.mode == "L" else image.convert("L"))
    else:
        pixels = _to_srgb(np.asarray(image) if full_size else _shrunk(image), image.mode, profile)
    return Photo(_upright(pixels, orientation or exif.get(ExifTags.Base.Orientation)), exif, original_size=size)


def _shrunk(image: Image.Image) -> np.ndarray:
    if (factor := max(image.size) // LEAST_SIZE) > 1:  # what `draft` does for a JPEG, and quicker than a free resize
        image = image.reduce(factor)
    return _working_size(np.asarray(image))


def _decode_raw(data: bytes, full_size: bool, gray: bool) -> Photo | None:
    import rawpy

    try:
        raw = rawpy.imread(io.BytesIO(data))
    except (rawpy.LibRawFileUnsupportedError, rawpy.LibRawIOError):
        if data.startswith(_TIFF_MAGIC):
            raise UnreadablePhotoError("a truncated RAW file, or one from a camera that LibRaw does not know") from None
        return None
    with raw:
        _check_size(raw.sizes.width, raw.sizes.height)
        try:
            thumb = raw.extract_thumb()
            preview = _open(thumb.data) if thumb.format == rawpy.ThumbFormat.JPEG else Image.fromarray(thumb.data)
        except (rawpy.LibRawError, OSError):
            preview = None
        long_side = max(raw.sizes.width, raw.sizes.height)
        least_side = _FULL_PREVIEW_SHARE * long_side if full_size else LEAST_SIZE
        if preview and max(preview.size) >= least_side:
            photo = _decode_image(preview, full_size, gray, _LIBRAW_FLIP_TO_EXIF[raw.sizes.flip])
        else:
            # Automatic brightening would hide the exposure faults that the views look for.
            pixels = raw.postprocess(
                half_size=not full_size and long_side >= 2 * LEAST_SIZE,
                demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
                use_camera_wb=True,
                no_auto_bright=True,
                gamma=(2.4, 12.92),
            )
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if gray else pixels
            photo = Photo(pixels if full_size else _working_size(pixels), _exif_tags(preview) if preview else {})
        photo.original_size = raw.sizes.width, raw.sizes.height
    if data.startswith(_TIFF_MAGIC):
        photo.exif |= _exif_tags(data)
    return photo


def _exif_tags(source: Image.Image | bytes) -> dict[int, Any]:
    try:
        if isinstance(source, bytes):
            exif = Image.Exif()
            exif.load(source)
        else:
            exif = source.getexif()
        return {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except Exception:  # damaged metadata does not make a photo unreadable
        return {}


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


def _working_size(pixels: np.ndarray) -> np.ndarray:
    return scale_to(pixels, WORKING_SIZE) if max(pixels.shape[:2]) > WORKING_SIZE else pixels


def _to_srgb(pixels: np.ndarray, mode: str, profile: bytes | None) -> np.ndarray:
    transform = _transform(profile, mode) if profile else None
    if transform is None and mode == "RGB":
        return pixels
    image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, or that a viewer would ignore as broken."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).strip() in ("sRGB IEC61966-2.1", "sRGB built-in", "sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation) if isinstance(orientation, int) else None
    return pixels if flip is None else cv2.flip(pixels, flip)
