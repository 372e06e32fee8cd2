"""The fast path for phones' HEIC files gives what libheif gives, or leaves the file to it."""

import io

import numpy as np
import pillow_heif
import pytest
from cameras import encoded
from helpers import DATA, needs_data, picture
from PIL import Image

from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.formats.heic import read_heic


@pytest.fixture(autouse=True)
def in_tiles(monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64)


def tiled(orientation=1, mode="RGB", **options):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(picture(1, (200, 150)).convert(mode), "HEIF", exif=exif.tobytes(), **options)


def fast(content, reduction=1):
    return read_heic(content, Image.open(io.BytesIO(content)), reduction)


def by_libheif(content, reduction=1):
    return np.asarray(Image.open(io.BytesIO(content)).reduce(reduction))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_gives_libheif_s_pixels(orientation):
    content = tiled(orientation)
    assert (fast(content) is not None) == (orientation in (1, 3, 6, 8))  # a mirrored file is left to libheif
    assert np.array_equal(decode(content).pixels, by_libheif(content))


@pytest.mark.parametrize("reduction", [2, 3, 7])
def test_a_reduced_picture_is_the_same_too(reduction):
    assert np.array_equal(fast(tiled(6), reduction), by_libheif(tiled(6), reduction))


@pytest.mark.parametrize(
    "options", [{"mode": "RGBA"}, {"mode": "L"}, {"chroma": 444}, {"matrix_coefficients": 1}, {"full_range_flag": 0}]
)
def test_other_kinds_are_left_to_libheif(options):
    assert fast(tiled(save_nclx_profile=True, **options)) is None


@pytest.mark.parametrize("chroma", [420, 444])
def test_a_file_that_breaks_off_is_named_as_damaged(chroma):
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        decode(tiled(chroma=chroma)[:-600])


@needs_data
def test_a_real_iphone_photo():
    content = (DATA / "formats" / "arrow.heic").read_bytes()
    assert np.array_equal(fast(content), by_libheif(content))
