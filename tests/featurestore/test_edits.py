import pytest
from helpers import make_photos, snapshot

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import define_view, predict, read_views, train


def defined(function, version=1):
    function.__name__ = "level"
    return define_view(version)(function)


@pytest.mark.parametrize(
    "edited", [lambda photo: [photo.gray.mean() + 1], lambda photo: [photo.gray.mean(), 0], lambda photo: [1 / 0]]
)
def test_an_edit_stops_the_job_before_old_and_new_rows_mix(tmp_path, store, edited):
    make_photos(tmp_path / "photos", 2)
    read_views(tmp_path / "photos", [defined(lambda photo: [photo.gray.mean()])])
    make_photos(tmp_path / "photos", 1, first=2)
    before = snapshot(store / "views")
    with pytest.raises(PhotoviewsError, match=r"level no longer gives .*0000\.jpg.* version=2"):
        read_views(tmp_path / "photos", [defined(edited)])
    assert snapshot(store / "views") == before


def test_the_same_values_pass_and_a_raised_version_computes_anew(tmp_path, store):
    make_photos(tmp_path / "photos", 2)
    first = read_views(tmp_path / "photos", [defined(lambda photo: [photo.gray.mean()])])["level"]
    same = read_views(tmp_path / "photos", [defined(lambda photo: [photo.gray.sum() / photo.gray.size])])["level"]
    raised = read_views(tmp_path / "photos", [defined(lambda photo: [photo.gray.mean() + 1], version=2)])["level"]
    assert (same == first).all() and raised == pytest.approx(first + 1)


def test_a_saved_run_notices_the_edit_too(classes, tmp_path, store):
    run = train("style", classes, tmp_path / "run", [defined(lambda photo: photo.pixels.mean((0, 1)))])
    defined(lambda photo: photo.pixels.std((0, 1)))
    with pytest.raises(PhotoviewsError, match="no longer gives"):
        predict(run, classes)
