"""The EXIF tags that describe a photo. Damaged metadata counts as none, and leaves the photo readable."""

import threading
from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Interop
from PIL.ExifTags import Base as Tag

_UNCALIBRATED, _ADOBE_RGB_INDEX = 0xFFFF, "R03"  # how a camera marks Adobe RGB, by the DCF standard
_MOST_NUMBERS = 64  # a longer list is a table for developing the RAW file
_ONE_THREAD = threading.Lock()  # Exiv2 keeps XMP namespaces in a global table


@dataclass(frozen=True)
class Exif:
    tags: dict[int, Any] = field(default_factory=dict)  # by number
    interoperability: object = None

    @property
    def says_adobe_rgb(self) -> bool:
        return self.tags.get(Tag.ColorSpace) == _UNCALIBRATED and self.interoperability == _ADOBE_RGB_INDEX


def exif_of_image(image: Image.Image) -> Exif:
    try:
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif)}
    except Exception:
        return Exif()
    try:
        is_uncalibrated = tags.get(Tag.ColorSpace) == _UNCALIBRATED
        return Exif(tags, exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) if is_uncalibrated else None)
    except Exception:
        return Exif(tags)


def exif_of_file(data: bytes) -> Exif:
    """Through Exiv2, which knows each maker's container."""
    import exiv2

    exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
    groups: dict[str, dict[int, Any]] = {"Image": {}, "Photo": {}, "Iop": {}}
    try:
        with _ONE_THREAD:
            image = exiv2.ImageFactory.open(data)
            image.readMetadata()
    except exiv2.Exiv2Error:
        return Exif()
    for datum in image.exifData():
        if datum.groupName() in groups and (value := _value(datum)) is not None:
            groups[datum.groupName()][datum.tag()] = value
    return Exif(groups["Image"] | groups["Photo"], groups["Iop"].get(Interop.InteropIndex))


def _value(datum: Any) -> object:
    """As Pillow gives it: text, bytes, a number, or a tuple of several."""
    kind = datum.typeName()
    if kind == "Ascii":
        return datum.toString().encode(errors="surrogateescape").decode("latin-1")
    if not 0 < datum.count() <= _MOST_NUMBERS:
        return None
    number = datum.toFloat if kind in ("Rational", "SRational", "Float", "Double") else datum.toInt64
    numbers = tuple(map(number, range(datum.count())))
    if kind == "Undefined":
        return bytes(value % 256 for value in numbers)
    return numbers if len(numbers) > 1 else numbers[0]
