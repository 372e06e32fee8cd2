"""The metadata inside a photo file, through Exiv2, as one XMP packet."""

import mmap
import re
import threading
from contextlib import suppress
from pathlib import Path

import exiv2

from photoviews.pipelines.metadata.xmp import NotXmpError, Packet, as_xml_text

exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)  # it remarks on most cameras' maker notes

_IPTC, _EXIF = "Iptc.Application2.", "Exif.Image."
# Where else a person's words may stand, in the order in which apps fall back on them.
_OLDER_FIELDS = {
    "dc:title": (f"{_IPTC}ObjectName", f"{_EXIF}XPTitle"),
    "dc:description": (f"{_IPTC}Caption", f"{_EXIF}ImageDescription", "Exif.Photo.UserComment", f"{_EXIF}XPComment"),
    "dc:creator": (f"{_IPTC}Byline", f"{_EXIF}Artist", f"{_EXIF}XPAuthor"),
    "dc:rights": (f"{_IPTC}Copyright", f"{_EXIF}Copyright"),
}
_PLAIN_FIELDS = {
    "photoshop:Headline": f"{_IPTC}Headline",
    "photoshop:Credit": f"{_IPTC}Credit",
    "photoshop:Source": f"{_IPTC}Source",
    "photoshop:Instructions": f"{_IPTC}SpecialInstructions",
    "photoshop:City": f"{_IPTC}City",
    "photoshop:State": f"{_IPTC}ProvinceState",
    "photoshop:Country": f"{_IPTC}CountryName",
}
_ONE_THREAD = threading.Lock()  # Exiv2 keeps XMP namespaces in a global table
_WRITABLE = ("image/jpeg", "image/png")  # Exiv2 cannot write HEIC, and must rebuild a TIFF or DNG to do so
_MULTI_PICTURE_INDEX = re.compile(b"\xff\xe2..MPF\0", re.DOTALL)


def read_embedded(photo: Path, marks_only: bool = False) -> Packet:
    """The file's XMP, with the IPTC and EXIF fields that it lacks. Damaged metadata counts as none.

    `marks_only` adds just the rating, in half the time.
    """
    with _ONE_THREAD, suppress(OSError, ValueError, exiv2.Exiv2Error), photo.open("rb") as file:
        # Mapped, so that only the metadata is read, and since Exiv2 cannot open every file name on Windows.
        image = exiv2.ImageFactory.open(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        image.readMetadata()
        packet = _xmp_of(image)
        if packet.get("xmp:Rating") in (None, "", "0") and (ratings := _texts(image, f"{_EXIF}Rating")):
            packet.set("xmp:Rating", ratings[0])
        if not marks_only:
            _add_words(packet, image)
        return packet
    return Packet()


def with_packet(content: bytes, packet: Packet) -> bytes | None:
    """The file with this XMP in place of its own, or None where that cannot be done without harm."""
    try:
        image = exiv2.ImageFactory.open(content)
        if image.mimeType() not in _WRITABLE:
            return None
        with _ONE_THREAD:
            image.readMetadata()
            image.setXmpPacket(packet.to_text())
            image.writeMetadata()
        result = bytes(image.data())
    except exiv2.Exiv2Error:  # such as a packet over the 64 kB that a JPEG has room for
        return None
    # A gain map or a second picture is found by its distance from this index, so nothing behind it may move.
    index = _MULTI_PICTURE_INDEX.search(content)
    return None if index and not result.endswith(content[index.start() :]) else result


def _xmp_of(image: exiv2.Image) -> Packet:
    if text := image.xmpPacket().strip("\0 \n"):
        with suppress(NotXmpError):
            return Packet(text.encode(errors="surrogateescape"))
    return Packet()


def _add_words(packet: Packet, image: exiv2.Image) -> None:
    for name, keys in _OLDER_FIELDS.items():
        if not packet.items(name):
            packet.set(name, None)
            for text in next((texts for key in keys if (texts := _texts(image, key))), []):
                packet.add_item(name, text)
    for name, key in _PLAIN_FIELDS.items():
        if not packet.get(name) and (texts := _texts(image, key)):
            packet.set(name, texts[0])
    windows_keywords = [word.strip() for text in _texts(image, f"{_EXIF}XPKeywords") for word in text.split(";")]
    for keyword in filter(None, [*_texts(image, f"{_IPTC}Keywords"), *windows_keywords]):
        packet.add_item("dc:subject", keyword)


def _texts(image: exiv2.Image, key: str) -> list[str]:
    if key.startswith(_IPTC):
        texts = [datum.toString() for datum in image.iptcData() if datum.key() == key]
    elif key not in image.exifData():
        texts = []
    else:
        texts = [re.sub(r"^charset=\w+ |^binary comment$", "", image.exifData()[key].print())]  # of a UserComment
    return [clean for text in texts if (clean := as_xml_text(_decoded(text)).strip())]


def _decoded(text: str) -> str:
    """IPTC and EXIF text that is not UTF-8 is Windows Latin, by the Metadata Working Group's guidelines."""
    content = text.encode(errors="surrogateescape")
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
