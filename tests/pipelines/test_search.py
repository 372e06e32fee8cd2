import pandas as pd
import pytest
from helpers import cli, cli_json, cosines, save, snapshot
from PIL import Image
from skimage import data

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.pipelines import read_views, search


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("astronaut", "coffee", "chelsea", "hubble_deep_field"):
        save(Image.fromarray(getattr(data, name)()), folder / f"{name}.jpg")
    (folder / "broken.jpg").write_bytes(b"no photo")
    return folder


def test_photos_are_ranked_by_their_cosine_with_the_words(photos):
    views = read_views(photos, "clip")
    expected = pd.Series(cosines(views["clip"], embed_texts(["a cat"])), views["path"]).nlargest(3)
    found = cli_json("search", "a cat", "--in", photos, "--count", 3)["search"]
    assert [row["path"] for row in found] == list(expected.index) and found[0]["path"] == "chelsea.jpg"
    assert [row["similarity"] for row in found] == pytest.approx(list(expected), abs=1e-4)
    assert cli("search", "a cat", "--in", photos, "--count", 1).stdout == f"{found[0]['similarity']:.4f}\tchelsea.jpg\n"


def test_the_sheet_shows_the_finds_and_keeps_the_words_as_text(photos, tmp_path, page):
    words, before = "<script>alert(1)</script> a cup of coffee", snapshot(photos)
    table = search(words, photos, count=2, out=tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "search.csv"), table)
    page.goto((tmp_path / "index.html").as_uri())
    assert page.inner_text("h1") == words and page.locator(".name").all_inner_texts() == list(table["path"])
    page.wait_for_function("[...document.images].every((image) => image.naturalWidth)")
    assert table["path"][0] == "coffee.jpg" and len(list(tmp_path.glob("previews/*"))) == 2
    assert snapshot(photos) == before


def test_a_table_with_other_titles_is_searched(photos, tmp_path):
    (tmp_path / "list.csv").write_text("Image Name\ncoffee.jpg\n")
    assert list(search("a cat", tmp_path / "list.csv", columns="path=Image Name", root=photos)["path"]) == [
        "coffee.jpg"
    ]


def test_bad_requests_name_the_fix(photos):
    assert "Give some words" in cli("search", " ", "--in", photos, code=1).stderr
    assert "at least 1" in cli("search", "a cat", "--in", photos, "--count", 0, code=1).stderr
    assert "not made by photoviews" in cli("search", "a cat", "--in", photos, "--out", photos, code=1).stderr
