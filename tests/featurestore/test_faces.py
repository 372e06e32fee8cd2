import numpy as np
import pandas as pd
import pytest
from helpers import DATA, needs_data
from PIL import Image, ImageFilter
from skimage import data

from photoviews.featurestore.decode import decode, decode_original
from photoviews.featurestore.faces import networks
from photoviews.featurestore.faces.models import IRIS
from photoviews.featurestore.photo import Photo, scale_to
from photoviews.featurestore.views.catalog import make_view
from photoviews.featurestore.views.columns import FACE_COLUMNS
from photoviews.featurestore.views.computing import compute_view

ASTRONAUT = Image.fromarray(data.astronaut())
NOSE = np.array([224, 123])  # read off the picture


def faces_in(image):
    original = np.asarray(image.convert("RGB"))
    photo = Photo(scale_to(original, min(1024, max(original.shape))), load_original=lambda: original)
    return pd.DataFrame(compute_view(make_view("faces"), photo)[:, : len(FACE_COLUMNS)], columns=FACE_COLUMNS)


def test_a_face_is_found_where_it_is_and_things_are_no_faces():
    (face,) = faces_in(ASTRONAUT).itertuples()
    assert np.allclose([face.x + face.width / 2, face.y + face.height / 2], NOSE / 512, atol=0.03)
    assert face.eyes_open > 0.25 and face.smile > 0.42 and abs(face.turn) < 15
    assert faces_in(Image.fromarray(data.coffee())).empty and faces_in(Image.new("RGB", (3, 900))).empty


def test_faces_of_two_percent_are_found_and_their_eyes_measured_in_the_original():
    frame = Image.fromarray(data.rocket()).resize((4000, 2670))
    bust = ASTRONAUT.crop((110, 0, 340, 330)).resize((205, 294))  # with a face 80 px wide
    for number in range(6):
        frame.paste(bust.filter(ImageFilter.GaussianBlur(1.2)) if number == 4 else bust, (500 + 450 * number, 1300))
    faces = faces_in(frame)
    assert np.allclose(faces["x"] + faces["width"] / 2, (600 + 450 * np.arange(6)) / 4000, atol=0.004)
    assert faces["eye_sharpness"][4] < faces["eye_sharpness"].drop(4).min() - 0.5


@pytest.mark.parametrize("orientation", [1, 6])
def test_the_grey_original_and_the_dimensions_are_the_photos(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    ASTRONAUT.resize((2400, 1600)).save(tmp_path / "photo.jpg", exif=exif)
    content = (tmp_path / "photo.jpg").read_bytes()
    expected = np.asarray(Image.fromarray(decode_original(content)).convert("L"), float)
    assert np.abs(decode(content).original_gray - expected).mean() < 1
    assert compute_view(make_view("dimensions"), decode(content)).tolist() == [2400, 1600]


@needs_data
@pytest.mark.parametrize(("folder", "least", "most"), [("closed", 0.8, 1), ("neutral", 0, 0.1)])
def test_a_sample_of_real_eyes(folder, least, most):
    found = [
        faces_in(Image.open(path)).nlargest(1, "width") for path in sorted((DATA / "faces" / folder).iterdir())[:30]
    ]
    openings = pd.concat(found)["eyes_open"]  # a face that is not found counts as not shut
    assert len(openings) >= 28 and least <= (openings < 0.22).sum() / len(found) <= most


def test_a_damaged_compiled_model_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "cache_folder", lambda: tmp_path)
    eye = np.asarray(ASTRONAUT.crop((172, 70, 236, 134)), np.float32) / 255

    def contour():
        networks._compiled.cache_clear()
        return networks.infer(IRIS, eye)[0]

    compiled, loaded = contour(), contour()
    (path,) = (tmp_path / "graphs").iterdir()
    path.write_bytes(path.read_bytes()[:-5000] + bytes(5000))
    assert np.array_equal(compiled, loaded) and np.array_equal(compiled, contour())
