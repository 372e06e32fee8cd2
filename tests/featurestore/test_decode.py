import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from helpers import DATA, cosines, needs_data, picture
from PIL import Image, ImageCms, ImageOps

from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.pipelines import extract, read_views

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"]


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_comes_out_upright(kind, orientation):
    stored, exif = picture(1), Image.Exif()
    exif[274] = orientation
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(stored, "PNG", exif=exif))))
    options = {} if kind in ("PNG", "TIFF") else {"quality": 95}
    assert error(decode(encoded(stored, kind, exif=exif.tobytes(), **options)).pixels, expected) < 6


@pytest.mark.parametrize("kind", FORMATS)
def test_truncated_files_are_refused(kind):
    content = encoded(picture(1, (400, 300)), kind)
    with pytest.raises(UnreadablePhotoError):
        decode(content[: len(content) * 2 // 3])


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
