import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, cli_json, cosines, make_classes, needs_data, save
from PIL import Image
from playwright.sync_api import expect
from scipy.special import softmax
from skimage import data
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from photoviews.data import DATA as SHIPPED
from photoviews.pipelines import read_views, similar, tag, train
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.export.sheets import write_tags_sheet
from photoviews.pipelines.features import HERE
from photoviews.pipelines.tagging.examples import Examples
from photoviews.pipelines.tagging.names import Names
from photoviews.pipelines.tagging.tagger import shipped_tagger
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


@pytest.mark.parametrize("styles, found", [("elephant,pizza", []), ("dog", []), ("cat", ["chelsea.jpg"])])
def test_a_name_competes_with_all_else_that_a_photo_may_show(photos, tmp_path, styles, found):
    tags = tag(photos, tmp_path, styles=styles)
    assert tags.query("style != 'none'")["path"].tolist() == found and tags["confidence"].min() > 0.8


def test_a_table_with_other_titles_is_tagged(photos, tmp_path):
    (tmp_path / "list.csv").write_text("Image Name\nchelsea.jpg\n")
    tags = tag(tmp_path / "list.csv", tmp_path / "out", styles="cat", columns="path=Image Name", root=photos)
    assert tags["style"].tolist() == ["cat"]


def test_a_photo_split_between_two_styles_keeps_its_tag():
    chances = np.array([[0.5, 0.45], [0.6, 0.0], [0.1, 0.0]])
    assert rank_styles(["a", "b"], chances, least_chance=0.7)["style"].tolist() == ["a", "none", "none"]


def test_the_shipped_subjects_are_those_listed():
    listed = ",".join(tomllib.loads((SHIPPED / "subjects.toml").read_text()).values()).split(",")
    subjects = shipped_tagger().subjects
    assert len(subjects) == len(listed)
    np.testing.assert_allclose(subjects[::150], Names.of(listed[::150]).centres, atol=1e-3)


def test_examples_are_kernel_ridge_on_what_the_names_get_wrong():
    rng, labels = np.random.default_rng(0), np.arange(12) % 3
    points, origin = rng.normal(size=(20, 16)), rng.normal(size=16)
    logits = rng.normal(size=(20, 3)) + 4 * np.eye(3)[np.arange(20) % 3]
    examples = Examples.fit(points[:12], logits[:12], labels, origin)
    unit, named, targets = normalize(points - origin), softmax(logits / 4, axis=1) - 1 / 3, np.eye(3)[labels] - 1 / 3
    precision = np.linalg.inv(unit[:12] @ unit[:12].T + np.eye(12))
    weight = np.trace(named[:12].T @ precision @ targets) / np.trace(named[:12].T @ precision @ named[:12])
    ridge = KernelRidge(alpha=1).fit(unit[:12], targets - weight * named[:12])
    np.testing.assert_allclose(examples.scores(points, logits), weight * named + ridge.predict(unit), atol=1e-9)
    assert Examples.fit(points[:12], -logits[:12], labels, origin).name_weight == 0


def test_one_style_with_one_example(photos, tmp_path):
    save(Image.fromarray(data.chelsea()[20:, 40:]), tmp_path / "examples" / "Chelsea" / "other.jpg")
    tags = tag(photos, tmp_path / "out", examples=tmp_path / "examples")
    assert tags["style"].tolist() == ["none", "Chelsea", "none", "none"]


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


@needs_data
def test_real_sports_by_name_among_ordinary_photos(tmp_path):
    sports = sorted((DATA / "sports").glob("*/*"))
    paths = [*(sorted(folder.iterdir())[10] for folder in sports), *sorted((DATA / "singles").glob("*.jpg"))[1::10]]
    pd.DataFrame({"path": paths}).to_csv(tmp_path / "photos.csv", index=False)
    tags = tag(tmp_path / "photos.csv", tmp_path / "out", styles=[folder.name for folder in sports])
    truth = tags["path"].str.split("/").str[-2].replace("singles", "none")
    assert (tags["style"] == truth).groupby(truth == "none").mean().min() >= 0.85
