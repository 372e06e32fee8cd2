"""Each maker's container gives the tags that the camera's JPEG has."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
import rawpy
from cameras import camera_exif, encoded, error, raw_file
from helpers import DATA, needs_data, picture
from PIL import Image
from PIL.ExifTags import Base as Tag

from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.formats.exif import Exif, exif_of_file
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.capture import capture
from photoviews.pipelines import define_view, read_views

JPEG = encoded(picture(0), "JPEG", exif=camera_exif())


def with_preview(monkeypatch, preview):
    """LibRaw develops the file as ever, but finds this preview in it."""

    class Raw(rawpy.RawPy):
        def extract_thumb(self):
            if isinstance(preview, Exception):
                raise preview
            return SimpleNamespace(format=rawpy.ThumbFormat.JPEG, data=preview)

    def imread(file):
        raw = Raw()
        raw.open_buffer(file)
        return raw

    monkeypatch.setattr(rawpy, "imread", imread)


@pytest.mark.parametrize("magic", [b"II*\0", b"IIRO"])
def test_a_raw_file_has_the_time_and_camera_of_its_jpeg(magic):
    raw = decode(raw_file(picture(0), magic=magic), raw=True)
    assert capture(raw).tolist() == capture(decode(JPEG)).tolist() and capture(raw)[1] == 37_230


def test_fuji_and_panasonic_keep_their_tags_in_a_preview():
    raf = b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + struct.pack(">II", 160, len(JPEG)).ljust(76, b"\0") + JPEG
    rw2 = b"IIU\0\x18".ljust(24, b"\0") + struct.pack("<HHHIII", 1, 0x2E, 7, len(JPEG), 42, 0) + JPEG
    for content in (raf, rw2):
        tags = exif_of_file(content).tags
        assert (tags[Tag.Model], tags[Tag.DateTimeOriginal]) == ("Acme One", "2025:01:02 10:20:30")


def test_a_crw_file_s_time_is_the_camera_s_in_any_time_zone(tmp_path, store, monkeypatch):
    def heap(tag, value):  # of one entry: its value, then the directory, then where that starts
        return value + struct.pack("<HHIII", 1, tag, len(value), 0, len(value))

    taken = struct.pack("<III", 1_520_139_967, 0, 0)  # 2018-03-04 05:06:07
    crw = b"II\x1a\0\0\0HEAPCCDR".ljust(26, b"\0") + heap(0x300A, heap(0x180E, taken))
    monkeypatch.setenv("TZ", "JST-9")

    @define_view()
    def hour(photo):
        return [int(exif_of_file(crw).tags[Tag.DateTimeOriginal][11:13])]

    (tmp_path / "a.jpg").write_bytes(JPEG)
    assert read_views(tmp_path / "a.jpg", [hour])["hour"].item() == 5


@needs_data
def test_a_real_cr3_has_the_tags_that_exiftool_reads():
    tags = exif_of_file((DATA / "metadata" / "canon-r6-pruned.CR3").read_bytes()).tags
    assert (tags[Tag.Make], tags[Tag.Model], tags[Tag.BodySerialNumber]) == ("Canon", "Canon EOS R6", "093022004357")
    values = np.delete(capture(Photo(np.zeros((2, 3, 3)), tags)), 3)
    assert values.tolist() == pytest.approx([737_922, 44_481, 0.92, 0.25, 25, 100, 0, 0, 0, 1.5])


@needs_data
def test_libraw_s_errors_read_as_text():
    with pytest.raises(UnreadablePhotoError, match=r"^damaged or truncated: Input/output error$"):
        decode((DATA / "metadata" / "canon-r6-pruned.CR3").read_bytes(), raw=True)


def test_a_preview_that_cannot_be_read_is_passed_over(monkeypatch):
    content, large = raw_file(picture(0)), encoded(picture(1, (1200, 900)), "JPEG")
    developed = decode(content, raw=True).pixels
    for preview in (NotImplementedError("thumb type: 6"), large[: len(large) // 2] + b"\xff\xd9"):
        with_preview(monkeypatch, preview)
        assert error(decode(content, raw=True).pixels, developed) == 0


@pytest.mark.parametrize("converted, red", [({}, 255), ({Tag.PreviewColorSpace: 2}, 219)])
def test_a_preview_is_in_the_camera_s_colour_space(monkeypatch, converted, red):
    with_preview(monkeypatch, encoded(Image.new("RGB", (1200, 900), (219, 0, 0)), "JPEG"))
    exif = exif_of_file(encoded(picture(0), "JPEG", exif=camera_exif(adobe_rgb=True)))
    exif = Exif(exif.tags | converted, exif.interoperability)
    monkeypatch.setattr("photoviews.featurestore.formats.raw.exif_of_file", lambda data: exif)
    assert decode(raw_file(picture(0)), raw=True).pixels[0, 0, 0] == pytest.approx(red, abs=2)
