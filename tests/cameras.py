"""Made files of the kinds that cameras write."""

import io

import numpy as np
import pillow_jxl  # noqa: F401 (it writes JPEG XL)
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Interop
from PIL.ExifTags import Base as Tag

import photoviews.featurestore.decode  # noqa: F401 (it registers the plugin that writes HEIF)


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def camera_exif(time="2025:01:02 10:20:30", fraction="", adobe_rgb=False):
    exif, shot = Image.Exif(), {Tag.DateTimeOriginal: time, Tag.SubsecTimeOriginal: fraction}
    if adobe_rgb:
        shot |= {Tag.ColorSpace: 0xFFFF, IFD.Interop: {Interop.InteropIndex: "R03"}}
    exif.update({Tag.Make: "Acme", Tag.Model: "Acme One", IFD.Exif: shot})
    return exif


def raw_file(image, time="2025:01:02 10:20:30", fraction="", magic=b"II*\0"):
    """A DNG of the image in grey. With the magic IIRO it is in Olympus's container."""
    mosaic = (np.asarray(image.convert("L")) / 255) ** 2.2 * 65535
    texts = {Tag.Make: "Acme", Tag.Model: "Acme One", Tag.DateTimeOriginal: time, Tag.SubsecTimeOriginal: fraction}
    tags = [
        (Tag.CFARepeatPatternDim, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (Tag.DNGVersion, "B", 4, (1, 4, 0, 0)),
    ]
    content = io.BytesIO()
    tags += [(int(tag), "s", 0, text) for tag, text in texts.items() if text]
    tifffile.imwrite(content, mosaic.astype(np.uint16), photometric="cfa", extratags=tags)
    return magic + content.getvalue()[4:]


def heif_file(colour, primaries, transfer):
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    return encoded(Image.new("RGB", (64, 64), colour), "HEIF", quality=-1, chroma=444, save_nclx_profile=True, **codes)
