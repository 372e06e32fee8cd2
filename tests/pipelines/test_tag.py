import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, cli_json, cosines, make_classes, needs_data, save
from PIL import Image
from playwright.sync_api import expect
from skimage import data

from photoviews.pipelines import read_views, similar, tag, train
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.export.sheets import write_tags_sheet
from photoviews.pipelines.features import HERE
from photoviews.pipelines.tagging.tags import rank_styles


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("astronaut", "coffee", "chelsea", "hubble_deep_field"):
        save(Image.fromarray(getattr(data, name)()), folder / f"{name}.jpg")
    return folder


def test_photozilla_s_styles_need_no_examples(photos, tmp_path, page):
    cli("tag", photos, "--out", tmp_path)
    tags = pd.read_csv(tmp_path / "tags.csv").set_index("path")
    assert tags.loc[["astronaut.jpg", "hubble_deep_field.jpg"], "style"].tolist() == ["portrait", "astrophotography"]
    assert tags.columns.tolist() == ["style", "confidence", "style_2", "confidence_2", "style_3", "confidence_3"]
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("figure").count() == 4 and "astrophotography (1)" in page.inner_text("#grid")


def test_the_page_shows_doubt_and_enlarges_by_keyboard(photos, tmp_path, page):
    album = Album.read(photos, sorted(path.name for path in photos.iterdir()), [], HERE, tmp_path)
    chances = np.array([[0.9, 0.06], [0.34, 0.32], [0.12, 0.12], [0.2, 0.8]])
    write_tags_sheet(tmp_path, album, rank_styles(["day", "night"], chances, 0.15))
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("figcaption .quiet").all_inner_texts() == [
        "day 90% · night 6%",
        "Unsure: day 34% · night 32%",
        "night 80% · day 20%",
        "No style fits. day 12%",
    ]
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".unsure").count() == 1 and page.inner_text("#large").startswith("chelsea.jpg · Unsure")
    page.keyboard.press("Escape")
    page.select_option("#filter", "night")
    assert page.locator("figure").count() == 1
    page.go_back()
    expect(page.locator("figure")).to_have_count(4)
    assert page.input_value("#filter") == ""


def test_styles_by_name_and_none_of_these(photos, tmp_path):
    tags = tag(photos, tmp_path, styles="cat, coffee").set_index("path")["style"]
    assert tags[["chelsea.jpg", "coffee.jpg", "hubble_deep_field.jpg"]].tolist() == ["cat", "coffee", "none"]
    assert "none" not in set(tag(photos, tmp_path, styles="cat, coffee", threshold=0)["style"])


def test_a_tag_does_not_depend_on_the_rest_of_the_folder(photos, tmp_path):
    together = tag(photos, tmp_path).query("path == 'chelsea.jpg'").reset_index(drop=True)
    pd.testing.assert_frame_equal(tag(photos / "chelsea.jpg", tmp_path), together)


@pytest.mark.parametrize("shots", [1, 5])
def test_examples_teach_styles_whose_names_say_nothing(tmp_path, shots):
    make_classes(tmp_path / "examples", ("red", "blue"), each=shots)
    for colour, name in (("red", "client 1"), ("blue", "client 2")):
        (tmp_path / "examples" / colour).rename(tmp_path / "examples" / name)
    tags = tag(
        make_classes(tmp_path / "photos", ("red", "blue"), 5, first=50),
        tmp_path / "out",
        examples=tmp_path / "examples",
    )
    assert tags["style"].tolist() == ["client 2"] * 5 + ["client 1"] * 5


@pytest.mark.parametrize("kind", ["style", "fewshot"])
def test_a_trained_head_tags(classes, tmp_path, kind):
    run = train(kind, classes, tmp_path / "run", "color", head="probe")
    tags = tag(make_classes(tmp_path / "photos", each=2, first=50), tmp_path / "out", run=run)
    assert (tags["style"] == tags["path"].str.partition("/")[0]).all()


def test_similar_is_the_mean_cosine(classes):
    views, liked = read_views(classes, "color"), ["red/0.jpg", "red/1.jpg"]
    values = pd.DataFrame(views["color"], views["path"])
    expected = np.mean([cosines(values.to_numpy(), values.loc[[path]].to_numpy()) for path in liked], axis=0)
    expected = pd.Series(expected, values.index).drop(liked).sort_values(ascending=False)
    found = cli_json("similar", *(classes / path for path in liked), "--in", classes, "--view", "color", "--count", 5)[
        "similar"
    ]
    assert {row["path"]: row["similarity"] for row in found} == pytest.approx(expected.head(5).to_dict(), abs=1e-4)
    assert (
        len(similar([classes / path for path in liked], classes, view="color", threshold=0.5))
        == (expected >= 0.5).sum()
    )


def test_similar_by_a_few_shot_embedding(classes, tmp_path):
    run = train("fewshot", classes, tmp_path, "color", head="siamese")
    assert similar(classes / "blue" / "0.jpg", classes, run=run)["path"].str.startswith("blue").all()


@needs_data
def test_real_styles(tmp_path):
    for folder in (DATA / "styles").glob("*/*"):
        shutil.copytree(folder, tmp_path / "photos" / folder.name, copy_function=shutil.copyfile)
    tags = tag(tmp_path / "photos", tmp_path / "out")
    right = tags["style"] == tags["path"].str.partition("/")[0]
    assert right.mean() >= 0.7 and abs(tags["confidence"].mean() - right.mean()) < 0.2
