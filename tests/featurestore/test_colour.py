"""Colour that a file names instead of carrying a profile, and light that is brighter than white."""

import io
import struct

import numpy as np
import pytest
import tifffile
from cameras import camera_exif, encoded, error, heif_file
from helpers import DATA, needs_data, picture
from PIL import Image, ImageCms, ImageOps

from photoviews.featurestore.decode import decode
from photoviews.featurestore.formats.colour import _matrix_profile

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def colour_of(content):
    return decode(content).pixels[0, 0].tolist()


def light(levels):
    signal = np.asarray(levels) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def float_tiff(values, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, values, photometric="rgb", **options)
    return content.getvalue()


def test_adobe_rgb_from_a_camera():
    """Adobe RGB shares its red and blue with sRGB, whose green it writes as (144, 255, 60)."""
    for stored, shown in [((219, 0, 0), (255, 0, 0)), ((144, 255, 60), (0, 255, 0)), ((128,) * 3, (129,) * 3)]:
        content = encoded(Image.new("RGB", (8, 8), stored), "JPEG", quality=100, exif=camera_exif(adobe_rgb=True))
        assert colour_of(content) == pytest.approx(shown, abs=4)


def test_a_profile_wins_over_the_camera_s_mark():
    image, exif = Image.new("RGB", (8, 8), (200, 100, 50)), camera_exif(adobe_rgb=True)
    assert colour_of(encoded(image, "JPEG", exif=exif, icc_profile=SRGB)) == colour_of(encoded(image, "JPEG"))


@pytest.mark.parametrize(
    "stored, primaries, transfer, shown",
    [
        ((200, 100, 50), 1, 13, (200, 100, 50)),
        ((234, 51, 35), 12, 13, (255, 0, 0)),  # sRGB's red in Display P3
        # BT.2408: a grey card is at 38% of either signal, which is 26 of white's 203 nits in PQ, and 18% in HLG.
        ((97, 97, 97), 9, 16, (100, 100, 100)),
        ((97, 97, 97), 9, 18, (118, 118, 118)),
        ((113, 65, 42), 9, 16, (170, 0, 0)),  # 0.4 of white in sRGB's red: 51, 5.6 and 1.3 nits in BT.2020
        ((148, 148, 148), 9, 16, (225, 225, 225)),  # white itself leaves room for highlights
        ((255, 255, 255), 9, 16, (254, 254, 254)),
    ],
)
def test_heif_that_names_its_colour(stored, primaries, transfer, shown):
    photo = decode(heif_file(stored, primaries, transfer))
    assert light(photo.pixels[0, 0]) == pytest.approx(light(shown), rel=0.05, abs=0.004)
    assert error(photo.original, photo.pixels) == 0
    assert transfer == 13 or error(photo.original_gray, photo.gray) <= 1


def test_avif_that_names_its_colour():
    content = encoded(Image.new("RGB", (64, 64), (97, 97, 97)), "AVIF", quality=100)
    as_hlg = content.replace(b"nclx" + struct.pack(">HH", 1, 13), b"nclx" + struct.pack(">HH", 9, 18))
    assert colour_of(content) == [97] * 3 and colour_of(as_hlg) == pytest.approx([118] * 3, abs=1)


@needs_data
def test_the_real_pq_frame_of_a_lens_cap_is_black():
    content = (DATA / "metadata" / "canon-pq.HIF").read_bytes()
    assert decode(content).pixels.mean() < 0.1 < np.mean(Image.open(io.BytesIO(content)))


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"compression": "zlib", "predictor": 3}])
def test_a_float_tiff_holds_linear_light(kind, options):
    assert error(decode(float_tiff(light(picture(1)).astype(kind), **options)).pixels, picture(1)) < 0.1


def test_a_float_tiff_in_planes_with_alpha_turned_or_with_a_profile():
    values = light(picture(1)).astype(np.float32)
    planes = float_tiff(np.dstack([values, np.ones((96, 128), np.float32)]).transpose(2, 0, 1), planarconfig="separate")
    assert error(decode(planes).pixels, picture(1)) < 0.1
    turned = float_tiff(values, extratags=[(274, "H", 1, 6)])
    assert error(decode(turned).pixels, picture(1).transpose(Image.Transpose.ROTATE_270)) < 0.1
    assert error(decode(float_tiff(np.float32(picture(1)) / 255, iccprofile=SRGB)).pixels, picture(1)) == 0

    curve = SRGB.index(b"para") + 8  # its type 3 becomes type 0, with a gamma of 1
    linear = SRGB[:curve] + struct.pack(">HHI", 0, 0, 2**16) + SRGB[curve + 8 :]
    linear = linear.replace("sRGB".encode("utf-16-be"), "lRGB".encode("utf-16-be"))
    assert error(decode(float_tiff(values, iccprofile=linear)).pixels, picture(1)) < 0.2


def test_a_merge_in_any_unit_keeps_its_highlights():
    values = 4000 * light(ImageOps.grayscale(picture(1)).convert("RGB")).astype(np.float32)
    values[0, :3] = np.array([np.nan, np.inf, -1])[:, None]
    pixels = decode(float_tiff(values)).pixels
    assert np.median(pixels) == pytest.approx(118, abs=6) and pixels[1:].max() < 250
    assert pixels[0, 0, 0] == pixels[0, 2, 0] == 0


def through_little_cms(image, profile):
    return ImageCms.profileToProfile(
        image, ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    )


@pytest.mark.parametrize("gamma, has_shortcut", [(None, True), (563 / 256, True), (1.8, False)])
def test_a_matrix_profile_gives_what_little_cms_gives(gamma, has_shortcut):
    profile = SRGB.replace("sRGB".encode("utf-16-be"), "wide".encode("utf-16-be"))
    red = profile.index(b"XYZ ", struct.unpack_from(">I", profile, profile.index(b"rXYZ") + 4)[0]) + 8
    profile = profile[:red] + struct.pack(">3i", 33760, 15807, -69) + profile[red + 12 :]  # Display P3's red
    if gamma:
        curve = profile.index(b"para") + 8
        profile = profile[:curve] + struct.pack(">HHI", 0, 0, round(gamma * 2**16)) + profile[curve + 8 :]
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (300, 200, 3), np.uint8))
    assert (_matrix_profile(profile) is not None) == has_shortcut
    assert error(decode(encoded(image, "PNG", icc_profile=profile)).pixels, through_little_cms(image, profile)) < 0.005
    assert error(image, through_little_cms(image, profile)) > 1


@needs_data
def test_an_iphone_s_profile_takes_the_shortcut():
    assert _matrix_profile(Image.open(DATA / "formats" / "arrow.heic").info["icc_profile"])
