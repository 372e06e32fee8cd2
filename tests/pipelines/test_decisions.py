"""`decisions.csv`: how it is read, what it follows, and that it wins."""

import os
import shutil

import pandas as pd
import pytest
from helpers import cli, save, snapshot
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shoots import decide, kept, make_shoot, needs_exiftool, picks_in, set_tags
from skimage import data

from photoviews.pipelines import PhotoviewsError, apply, pick
from photoviews.pipelines.culling.decisions import settle
from photoviews.pipelines.datasets.taste import read_decisions, read_stars

SWAP = ("coffee-1-soft.jpg,true,", "coffee-2-sharp.jpg,false,")
SWAPPED = ["chelsea-2-sharp.jpg", "coffee-1-soft.jpg", "rocket.jpg"]


@pytest.fixture
def photos(tmp_path):
    return make_shoot(tmp_path / "photos")


@pytest.fixture
def out(photos, tmp_path):
    pick(photos, tmp_path / "out")
    return tmp_path / "out"


def test_apply_needs_no_store_and_a_rerun_agrees(photos, out, tmp_path, monkeypatch):
    decide(out, *SWAP)
    with monkeypatch.context() as patch:
        patch.setenv("PHOTOVIEWS_STORE", str(tmp_path / "no store"))
        cli("apply", out)
    assert kept(picks_in(out)) == SWAPPED and not (tmp_path / "no store").exists()
    assert sorted(picks_in(out).query("decided_by == 'person'").index) == ["coffee-1-soft.jpg", "coffee-2-sharp.jpg"]
    assert kept(pick(photos, out)) == SWAPPED


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy picks\r\n\r\nPath;Keep;Stars\r\nCOFFEE-1-soft.JPG;YES;\r\n;;\r\n./coffee-2-sharp.jpg;0;0\r\n",
        "stars\tpath\tkeep\n4.0\tcoffee-1-soft.jpg\t\n\t{photos}/coffee-2-sharp.jpg\tReject\n",
    ],
)
def test_a_file_as_people_save_it(photos, out, text):
    (out / "decisions.csv").write_text(text.format(photos=photos), newline="")
    assert kept(apply(out)) == SWAPPED


@pytest.mark.parametrize(
    "rows, complaint",
    [
        (["rocket.jpg,maybe,"], "line 2: 'maybe' cannot stand under keep"),
        (["rocket.jpg,,7"], "line 2: '7' cannot stand under stars"),
        (["rocket.jpg,true,", "rockt.jpg,true,"], "line 3: 'rockt.jpg' is not among the photos"),
        (["rocket.jpg,true,", "rocket.jpg,false,"], "line 3: this photo is decided otherwise above"),
    ],
)
def test_a_doubtful_row_stops_everything(out, tmp_path, rows, complaint):
    decide(out, *rows)
    before = (out / "decisions.csv").read_bytes()
    assert complaint in cli("apply", out, "--copy-to", tmp_path / "keepers", code=1).stderr
    assert (out / "decisions.csv").read_bytes() == before and not (tmp_path / "keepers").exists()


def test_decisions_follow_content_through_new_names_and_a_second_card(photos, out, tmp_path):
    (out / "decisions.csv").write_text('path,keep,stars,note\nrocket.jpg,false,,"too far, again"\n')
    (tmp_path / "trip").mkdir()
    photos.rename(tmp_path / "trip" / "card 1")
    assert "no longer in" in cli("apply", out, code=1).stderr
    (tmp_path / "trip" / "card 1" / "rocket.jpg").rename(tmp_path / "aside.jpg")
    save(Image.fromarray(data.gravel()), tmp_path / "trip" / "rocket.jpg")
    assert set(pick(tmp_path / "trip", out)["decided_by"]) == {"model"}

    (tmp_path / "aside.jpg").rename(tmp_path / "trip" / "=launch.jpg")
    assert pick(tmp_path / "trip", out).query("decided_by == 'person'")["path"].tolist() == ["=launch.jpg"]
    assert pd.read_csv(out / "decisions.csv")[["path", "note"]].values.tolist() == [["./=launch.jpg", "too far, again"]]


def test_picks_inside_the_photos_move_with_them(photos, tmp_path):
    pick(photos, photos / "picks")
    decide(photos / "picks", *SWAP)
    photos.rename(tmp_path / "renamed")
    assert kept(apply(tmp_path / "renamed" / "picks", copy_to=tmp_path / "keepers")) == SWAPPED


@needs_exiftool
def test_a_decision_outlasts_a_caption_saved_into_the_photo(photos, out):
    decide(out, *SWAP)
    apply(out)
    set_tags(photos / "coffee-1-soft.jpg", "XMP:Description=Steam")
    assert kept(pick(photos, out)) == SWAPPED


def test_identical_files_are_decided_apart_and_any_name_will_do(photos, out):
    shutil.copyfile(photos / "rocket.jpg", photos / "rocket copy.jpg")
    pick(photos, out)
    decide(out, "rocket copy.jpg,false,")
    assert "rocket.jpg" in kept(apply(out)) and "rocket.jpg" in kept(pick(photos, out))
    latin = os.fsdecode(b"caf\xe9.jpg")
    (photos / "rocket.jpg").unlink()
    (photos / "rocket copy.jpg").rename(photos / latin)
    assert latin not in kept(pick(photos, out)) and latin not in kept(apply(out))


def test_a_series_that_loses_its_keeper_is_named_and_judged_again(photos, out):
    decide(out, "coffee-2-sharp.jpg,false,")
    series = picks_in(out)["series"]["coffee-2-sharp.jpg"]
    assert f"no frame is kept of series {series}." in cli("apply", out).stderr
    assert kept(pick(photos, out)) == SWAPPED


def test_a_changed_file_is_neither_marked_nor_copied(photos, out, tmp_path):
    save(Image.fromarray(data.gravel()), photos / "rocket.jpg")
    assert "changed since" in cli("apply", out, "--xmp", "immich", "--copy-to", tmp_path / "keepers").stderr
    assert not list(tmp_path.glob("*/rocket.jpg.xmp")) and not (tmp_path / "keepers" / "rocket.jpg").exists()


def test_saved_choices_are_not_taken_for_a_shoot(photos, tmp_path):
    (photos / "choices.csv").write_text("path,series,score,start\ncoffee-1-soft.jpg,1,1,picker\n")
    before = snapshot(photos)
    result = cli("pick", photos / "choices.csv", "--out", tmp_path / "out", "--xmp", "darktable", code=1)
    assert "photoviews apply" in result.stderr and snapshot(photos) == before


FRAMES = st.tuples(st.integers(1, 3), st.floats(0, 1), st.none() | st.booleans(), st.sampled_from([None, "a", "b"]))


@given(st.lists(FRAMES, min_size=1, max_size=12))
def test_a_person_always_wins_and_regrouping_rejects_nothing(frames):
    table = pd.DataFrame(frames, columns=["series", "score", "said", "label"])
    rank = table.groupby("series")["score"].rank(method="first", ascending=False).astype(int)
    model = table[["series", "score"]].assign(rank=rank, keep=rank == 1, order=table.index)
    said = pd.DataFrame({"keep": table["said"].astype("boolean"), "stars": 0, "series": table["label"].astype("str")})
    photos = settle(model.assign(review=False, confidence=0.9, reason="why"), said)
    decided = said["keep"].notna()
    assert photos["keep"][decided].tolist() == said["keep"][decided].tolist()
    assert photos["keep"][model["keep"] & ~decided].all() and (decided == (photos["decided_by"] == "person")).all()
    assert all(sorted(ranks) == list(range(1, len(ranks) + 1)) for _, ranks in photos.groupby("series")["rank"])
    assert (photos.groupby(said["series"])["series"].nunique() == 1).all()


def test_only_decided_series_teach(out):
    with pytest.raises(PhotoviewsError, match="No series"):
        read_decisions(out)
    decide(out, *SWAP, "rocket.jpg,false,")
    dataset = read_decisions(out)
    assert dataset.photos["path"].tolist() == ["coffee-1-soft.jpg", "coffee-2-sharp.jpg"] and dataset.start == "picker"
    assert dataset.pairs[["a", "b", "preference"]].values.tolist() == [[0, 1, 1]]


@needs_exiftool
def test_only_a_person_s_stars_teach(photos, out):
    apply(out, xmp="darktable")
    with pytest.raises(PhotoviewsError, match="0 of the 5 photos"):
        read_stars(photos)
    decide(out, "rocket.jpg,,3")
    apply(out, xmp="darktable")
    set_tags(photos / "coffee-1-soft.jpg.xmp", "XMP-xmp:Rating=5")
    set_tags(photos / "chelsea-1-soft.jpg", "EXIF:Rating=1")
    expected = {"chelsea-1-soft.jpg": 0, "coffee-1-soft.jpg": 1, "rocket.jpg": 0.5}
    assert read_stars(photos).photos.set_index("path")["score"].to_dict() == expected
