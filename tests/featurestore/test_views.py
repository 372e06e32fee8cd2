import cv2
import numpy as np
import pytest
from helpers import make_photos, picture
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views import sift
from photoviews.featurestore.views.catalog import parse_view
from photoviews.featurestore.views.columns import FOCUS_COLUMNS
from photoviews.featurestore.views.computing import compute_view
from photoviews.pipelines import fit_codebook, read_views


def values(name, pixels):
    return compute_view(parse_view(name), Photo(np.asarray(pixels)))


def focus(pixels):
    return dict(zip(FOCUS_COLUMNS, values("focus", np.clip(pixels, 0, 255).astype(np.uint8)), strict=True))


def test_color_is_numpy_s_histogram():
    pixels = np.asarray(picture(0))
    expected = np.histogramdd(pixels.reshape(-1, 3), bins=4, range=[(0, 256)] * 3)[0]
    np.testing.assert_allclose(values("color", pixels), expected.ravel() / expected.sum(), atol=1e-6)


def test_hsv_of_known_colours():
    pixels = np.zeros((10, 10, 3), np.uint8)
    pixels[:3], pixels[3:] = (255, 0, 0), (0, 20, 128)  # hue 0 at full value; hue 231 degrees at half value
    histogram = values("hsv", pixels).reshape(12, 3, 3)
    assert (histogram[0, 2, 2], histogram[7, 2, 1]) == pytest.approx((0.3, 0.7))


def test_fisher_vector_equals_scikit_image_s():
    points = sift.descriptors(Photo(data.astronaut()))[:, :12].astype(float)
    mixture = GaussianMixture(4, covariance_type="diag", random_state=0).fit(points[::2])
    book = sift.Codebook(np.zeros(12), np.eye(12), mixture.weights_, mixture.means_, mixture.covariances_)
    expected = fisher_vector(points, mixture, improved=True)
    np.testing.assert_allclose(sift.fisher_vector(points, book), expected, atol=1e-6)


def test_a_photo_without_texture_has_a_zero_sift_view():
    flat = values("sift", np.full((200, 300, 3), 77, np.uint8))
    assert flat.shape == (16 + 2 * 16 * 32,) and not flat.any()


def test_a_codebook_of_one_s_own_is_a_new_view(tmp_path):
    make_photos(tmp_path / "photos", 6)
    name = (
        f"sift:codebook={fit_codebook(tmp_path / 'photos', tmp_path / 'own.safetensors', dimensions=8, components=2)}"
    )
    assert parse_view(name).fingerprint != parse_view("sift").fingerprint
    assert read_views(tmp_path / "photos", name)[parse_view(name).name].shape == (6, 2 + 2 * 2 * 8)


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([0, 128, 255, None]))
def test_shallow_views_are_finite_and_of_one_width_on_any_photo(height, width, level):
    shape = (height, width, 3)
    pixels = (
        np.random.default_rng(0).integers(0, 256, shape, np.uint8) if level is None else np.full(shape, level, "u1")
    )
    for name in ("color", "hsv", "sift", "focus", "signature", "layout", "capture"):
        assert np.isfinite(result := values(name, pixels)).all() and result.shape == values(name, picture(0)).shape


@pytest.mark.parametrize("photo", [data.astronaut, data.coffee, data.chelsea])
def test_noise_does_not_pass_for_detail(photo):
    sharp = photo().astype(np.float32)
    blurred = cv2.GaussianBlur(sharp, (0, 0), 2)
    noisy = blurred + np.random.default_rng(0).normal(0, 12, (*sharp.shape[:2], 1))
    assert cv2.Laplacian(noisy, -1).var() > cv2.Laplacian(sharp, -1).var()  # the usual measure is fooled
    for measure in ("sharpness", "fine_detail", "middle_detail"):
        assert focus(sharp)[measure] > max(focus(noisy)[measure], focus(blurred)[measure])
    assert np.exp(focus(noisy)["noise"]) == pytest.approx(12, rel=0.2)


def test_depth_of_field_tells_where_the_focus_lies():
    sharp = np.asarray(picture(0, (600, 600)), np.float32)
    blurred, centre = cv2.GaussianBlur(sharp, (0, 0), 3), np.hypot(*np.mgrid[-300:300, -300:300])[..., None] < 180
    on_subject, on_background = focus(np.where(centre, sharp, blurred)), focus(np.where(centre, blurred, sharp))
    assert on_subject["depth_of_field"] < -0.3 and on_background["depth_of_field"] > 0.3


def test_exposure_clipping_and_saturation_by_hand():
    pixels = np.zeros((100, 100, 3))
    pixels[:25], pixels[25:50] = 255, (255, 0, 0)  # a quarter white, a quarter red of grey level 76, half black
    measures = focus(pixels)
    assert measures["exposure"] == pytest.approx((255 + 76) / 4 / 255)
    assert (measures["clipped_white"] ** 2, measures["clipped_black"] ** 2) == pytest.approx((0.25, 0.5))
    assert measures["saturation"] == pytest.approx(0.25)


def test_fingerprints_follow_settings_and_not_spelling():
    assert parse_view("HSV:hue=12").fingerprint == parse_view("hsv").fingerprint
    names = ("hsv", "hsv:hue=18", "clip", "clip:precision=float32", "resnet18", "resnet18:size=160")
    assert len({parse_view(name).fingerprint for name in names}) == len(names)


@pytest.mark.parametrize(
    "text, hint",
    [("colour", "'color'"), ("resnet5O", "'resnet50'"), ("hsv:hues=3", "'hue'"), ("color:bins=0", "from 1 to 32")],
)
def test_a_mistyped_view_suggests_the_right_one(text, hint):
    with pytest.raises(PhotoviewsError, match=hint):
        parse_view(text)
