import io
import struct
import zlib
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
from cameras import encoded, error
from helpers import DATA, cli, cosines, needs_data, picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.pipelines import extract, read_views

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"]
FURTHER_FORMATS = {"gif": "GIF", "bmp": "BMP", "jxl": "JXL", "jp2": "JPEG2000", "ppm": "PPM"}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_comes_out_upright(kind, orientation):
    stored, exif = picture(1), Image.Exif()
    exif[274] = orientation
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(stored, "PNG", exif=exif))))
    options = {} if kind in ("PNG", "TIFF") else {"quality": 95}
    assert error(decode(encoded(stored, kind, exif=exif.tobytes(), **options)).pixels, expected) < 6


@pytest.mark.parametrize("kind", [*FORMATS, *FURTHER_FORMATS.values()])
def test_truncated_files_are_refused(kind):
    content = encoded(picture(1, (400, 300)), kind)
    with pytest.raises(UnreadablePhotoError):
        decode(content[: len(content) * 2 // 3])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_half_a_jpeg_with_an_end_marker_is_damaged(mode, options):
    content = encoded(picture(1, (400, 300)).convert(mode), "JPEG", **options)
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        decode(content[: len(content) // 2] + b"\xff\xd9")


def test_a_whole_jpeg_passes_with_a_grey_half_or_with_stray_bytes():
    image = picture(1)
    image.paste((128, 128, 128), (0, 48, 128, 96))
    content = encoded(image, "JPEG")
    for variant in (content, content + b"a film" * 99, content[:-2] + b"stray" * 9 + content[-2:]):
        assert error(decode(variant).pixels, Image.open(io.BytesIO(content))) == 0


@given(st.integers(1, 2100), st.integers(1, 40), st.sampled_from([0, 1, 2]))
def test_a_jpeg_has_the_pixels_that_pillow_gives(width, height, subsampling):
    content = encoded(picture(0).resize((width, height)), "JPEG", subsampling=subsampling)
    assert error(decode(content).original, Image.open(io.BytesIO(content))) == 0


@needs_data
def test_the_real_half_jpeg_is_named():
    assert "damaged" in extract(DATA / "cases" / "damaged", "color").table()["cause"][0]


@pytest.mark.parametrize("fault", [MemoryError(), OSError("out of memory when reading image file")])
def test_running_out_of_memory_is_not_called_damage(fault, monkeypatch):
    monkeypatch.setattr(Image, "open", Mock(side_effect=fault))
    with pytest.raises(UnreadablePhotoError, match="not enough memory"):
        decode(b"any")


def test_further_formats_are_read_and_the_rest_are_counted(tmp_path, store):
    for ending, kind in FURTHER_FORMATS.items():
        content = encoded(picture(1), kind)
        assert error(decode(content).pixels, picture(1)) < 10, kind
        (tmp_path / f"a.{ending}").write_bytes(content)
    for name in ("a.MOV", "b.mov", "a.gpr", "a.xmp", "notes.txt", "Thumbs.db", "README"):
        (tmp_path / name).touch()
    result = cli("extract", tmp_path, "--views", "color")
    assert "5 photos: 5 computed" in result.stdout and "does not read: 2 .mov, 1 .gpr." in result.stderr


@pytest.mark.parametrize("size, working", [((4000, 3000), (750, 1000)), ((1500, 3000), (1024, 512)), ((9, 9), (9, 9))])
def test_one_working_size(size, working):
    assert decode(encoded(Image.new("RGB", size), "JPEG")).pixels.shape == (*working, 3)


def test_a_large_frame_comes_out_the_same_from_a_jpeg_and_a_lossless_file():
    image = picture(0, (2016, 1512))
    lossy = decode(encoded(image, "JPEG", quality=98, subsampling=0)).pixels
    lossless = decode(encoded(image, "TIFF")).pixels
    means = np.asarray(image).reshape(756, 2, 1008, 2, 3).mean(axis=(1, 3))
    assert error(lossless, means) < 0.5
    assert error(lossy, means) < 1.5


def test_sixteen_bits_are_scaled_and_alpha_is_flattened():
    grey = Image.fromarray(np.full((8, 8), 257 * 100, np.uint16))
    assert (decode(encoded(grey, "PNG")).pixels == 100).all()
    colour = io.BytesIO()
    tifffile.imwrite(colour, np.full((8, 8, 3), (257 * 10, 257 * 100, 257 * 200), np.uint16))
    assert decode(colour.getvalue()).pixels[0, 0].tolist() == [10, 100, 200]
    assert decode(encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 51)), "PNG")).pixels[0, 0].tolist() == [204] * 3


def test_a_200_megapixel_photo_passes_and_a_larger_one_is_refused_from_its_header():
    assert decode(encoded(Image.new("L", (16320, 12240), 90), "JPEG")).pixels.shape == (765, 1020, 3)
    small = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + small[24:29]
    with pytest.raises(UnreadablePhotoError, match="over the limit of 300 MP"):
        decode(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


def test_a_jpeg_named_as_raw_decodes():
    assert decode(encoded(picture(1), "JPEG"), raw=True).pixels.shape == (96, 128, 3)


@needs_data
def test_every_real_format_decodes():
    assert extract(DATA / "formats", "color").counts["failed"] == 0


def test_the_eight_orientations_give_the_same_views(tmp_path):
    turns = [None, *(Image.Transpose(code) for code in (0, 3, 1, 5, 2, 6, 4))]  # what each tag undoes
    for orientation, turn in enumerate(turns, 1):
        exif, image = Image.Exif(), picture(0, (1301, 907))
        exif[274] = orientation
        (image if turn is None else image.transpose(turn)).save(tmp_path / f"{orientation}.png", exif=exif)
    for name, values in list(read_views(tmp_path).items())[1:]:
        assert cosines(values, values[:1]).min() > 0.999, name


@needs_data
def test_the_real_orientation_files_show_one_picture():
    first, *others = (decode(path.read_bytes()).pixels for path in sorted(DATA.glob("formats/Landscape_*")))
    assert len(others) == 7 and max(error(first, other) for other in others) < 5  # each shows its own digit


@needs_data
def test_colours_reach_srgb():
    cmyk, rgb = (decode((DATA / "formats" / f"pil_sample_{mode}.jpg").read_bytes()).pixels for mode in ("cmyk", "rgb"))
    assert error(cmyk, rgb) < 8

    profile = Image.open(DATA / "formats" / "p3.png").info["icc_profile"]
    source = Image.new("RGB", (8, 8), (200, 100, 50))
    expected = ImageCms.profileToProfile(source, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    pixels = decode(encoded(source, "PNG", icc_profile=profile)).pixels
    assert error(pixels, expected) == 0 and error(pixels, source) > 5
