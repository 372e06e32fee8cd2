"""When and how a photo was taken, from EXIF. The position is never read."""

import math
import re
import zlib
from datetime import datetime
from typing import Any

import numpy as np
from PIL.ExifTags import Base as Tag

from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS

_AUTO_BRACKET = 2


def capture(photo: Photo) -> np.ndarray:  # (len(CAPTURE_COLUMNS),)
    exif = photo.exif
    body = "|".join(_text(exif.get(tag)) for tag in (Tag.Make, Tag.Model, Tag.BodySerialNumber)).strip("|")
    facts = _time(exif) | {
        "camera": zlib.crc32(body.encode(errors="replace")) >> 8,  # 24 bits are exact in a float32
        "shutter": _number(exif.get(Tag.ExposureTime)),
        "aperture": _number(exif.get(Tag.FNumber)),
        "iso": _number(exif.get(Tag.ISOSpeedRatings)),
        "bias": _number(exif.get(Tag.ExposureBiasValue)),
        "bracketed": exif.get(Tag.ExposureMode) == _AUTO_BRACKET,
        "rating": _number(exif.get(Tag.Rating)),
        "aspect": photo.pixels.shape[1] / photo.pixels.shape[0],
    }
    return np.array([facts.get(name, 0) for name in CAPTURE_COLUMNS], np.float32)


def _time(exif: dict[int, Any]) -> dict[str, float]:
    try:
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", _text(exif.get(Tag.DateTimeOriginal)))[:6])
        ordinal = datetime(year, month, day).toordinal()
    except ValueError, OverflowError:  # absent, or the zeros of a clock that was never set
        return {}
    digits = _text(exif.get(Tag.SubsecTimeOriginal))
    fraction = float(f"0.{digits}") if digits.isdecimal() else 0
    return {"day": ordinal, "second": 3600 * hour + 60 * minute + second, "fraction": fraction}


def _text(value: object) -> str:
    return value.strip("\0 ") if isinstance(value, str) else ""


def _number(value: Any) -> float:
    try:
        number = float(value[0] if isinstance(value, tuple) else value)
    except TypeError, ValueError, IndexError, ZeroDivisionError:
        return 0
    return number if math.isfinite(number) else 0
