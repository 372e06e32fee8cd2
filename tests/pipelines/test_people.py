import itertools

import numpy as np
import pandas as pd
import pytest
from frames import SCENES, blurred, exif, folder_of, keepers, noisy
from helpers import DATA, cli, needs_data, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from photoviews.featurestore.faces import models
from photoviews.featurestore.views.columns import FACE_COLUMNS
from photoviews.pipelines import pick
from photoviews.pipelines.culling.fitted import Fitted
from photoviews.pipelines.culling.people import Faces, fewest_frames, head_counts
from photoviews.pipelines.culling.shooting import Shooting

PORTRAITS = DATA / "faces" / "portraits"
SITTERS = ("01", "03", "09", "11")


def group(looks, sitters=SITTERS, width=0.06, passer_by=None, seed=0, backdrop=SCENES["rocket"]):
    """Portraits side by side before a backdrop, with faces of about that share of its width."""
    frame = backdrop.resize((2400, 1600), Image.Resampling.BICUBIC)
    places = [
        (sitter, look, width, 200 + 520 * number)
        for number, (sitter, look) in enumerate(zip(sitters, looks, strict=True))
    ]
    for sitter, look, share, left in [*places, *([("15", passer_by, 0.02, 2250)] if passer_by else [])]:
        head = Image.open(PORTRAITS / f"{sitter}-{look}.jpg").crop((70, 0, 280, 243))
        zoom = share * frame.width / 120
        frame.paste(head.resize((round(210 * zoom), round(243 * zoom))), (left + 5 * seed, 700))
    return noisy(frame, seed=seed)


@pytest.fixture(scope="module")
def picks(tmp_path_factory):
    root, fine = tmp_path_factory.mktemp("groups"), ["normal"] * 4
    frames = {
        "blink/all-shut": group(["sleepy"] * 4),
        "blink/two-shut": group(["sleepy", "happy", "sleepy", "normal"], seed=1),
        "blink/open": blurred(group(["happy", "normal"] * 2, seed=2), 1.5),
        "split/first": group(["normal", "normal", "normal", "sleepy"]),
        "split/second": group(["sleepy", "sleepy", "normal", "normal"], seed=1),
        "split/worse": group(["sleepy", "normal", "sleepy", "sleepy"], seed=2),
        "swap/one": group(fine),
        "swap/other": blurred(group(fine, ("01", "03", "07", "11"), seed=1), 3),
        "street/sharp": group(fine, width=0.08, passer_by="sleepy"),
        "street/soft": blurred(group(fine, width=0.08, passer_by="normal", seed=1), 4),
        "square/empty": group(fine, width=0.08),
        "square/crossed": blurred(group(fine, width=0.08, passer_by="normal"), 1.5),
        "places/wall": group(fine, width=0.1, backdrop=Image.new("RGB", (3, 2), "lightgrey")),
        "places/cafe": group(["sleepy", *fine[1:]], width=0.1, backdrop=SCENES["coffee"]),
        "wedding/far": group(["normal", "sleepy", "happy", "normal"], width=0.02),
    }
    for name, frame in frames.items():
        save(frame, root / f"{name}.jpg")
    table = pd.DataFrame([(f"{name}.jpg", name.partition("/")[0]) for name in frames], columns=["path", "series"])
    table.to_csv(root / "series.csv", index=False)
    return pick(root / "series.csv", tmp_path_factory.mktemp("out"))


@needs_data
def test_open_eyes_outweigh_a_little_sharpness(picks):
    blink = folder_of(picks, "blink")
    assert keepers(picks, "blink") == ["open"] and blink["eyes_closed"].tolist() == [0, 2, 4]
    assert blink.reason["two-shut"] == "2 of 4 people have their eyes shut" and (blink["faces"] == 4).all()


@needs_data
def test_each_person_keeps_a_good_frame(picks):
    assert keepers(picks, "split") == ["first", "second"] and keepers(picks, "swap") == ["one", "other"]


@needs_data
def test_a_passer_by_does_not_count_and_a_distant_group_does(picks):
    assert keepers(picks, "street") == ["sharp"] and folder_of(picks, "street").eyes_closed["sharp"] == 0
    assert folder_of(picks, "wedding").loc["far", ["faces", "eyes_closed", "review"]].tolist() == [4, 1, True]
    assert keepers(picks, "square") == ["empty"]


@needs_data
def test_a_group_in_one_place_does_not_cover_the_same_group_in_another(picks):
    assert keepers(picks, "places") == ["cafe", "wall"]


@needs_data
@pytest.mark.parametrize("timed", [False, True])
def test_everyone_before_one_backdrop_keeps_an_open_eyed_photo(tmp_path, timed):
    for number, path in enumerate(sorted(PORTRAITS.iterdir())):
        tags = {"exif": exif(30 * (number // 4) + 2 * number)} if timed else {}
        save(Image.open(path), tmp_path / "photos" / path.name, **tags)
    kept = pick(tmp_path / "photos", tmp_path / "out").query("keep")["path"]
    assert kept[kept.str.contains("happy|normal")].str[:2].nunique() == 8
    assert "01-wink.jpg" not in kept.tolist() or not timed  # a squint, which is rated like the open-eyed frames
    assert not kept.str.contains("sleepy").any() and len(kept) <= 20


def subjects_of(*frames):
    """For frames that each list how some people look. Each look changes some columns of a good face."""
    good = dict.fromkeys(FACE_COLUMNS, 0.0) | {"width": 0.1, "height": 0.1, "certainty": 20, "smile": 0.36}
    rows = [
        good | {"photo": photo, "x": 0.3 * person, "who": person, "eyes_open": 0.32, **look}
        for photo, looks in enumerate(frames)
        for person, look in enumerate(looks)
        if look is not None
    ]
    table = pd.DataFrame(rows).assign(narrower_eye=lambda faces: faces["eyes_open"])
    clocks = pd.DataFrame({"time": np.nan, "camera": 0, "counter": 0, "number": range(len(frames))})
    series, faces = np.zeros(len(frames), int), Faces.measured(table, np.eye(8)[table["who"]])
    return faces.subjects(series, Shooting(clocks), Fitted.load().faces)


def flaws(*frames):
    return head_counts(subjects_of(*frames), np.zeros(len(frames), int))


def test_people_are_compared_with_themselves():
    laugh, half_shut = {"eyes_open": 0.21, "smile": 0.5}, {"eyes_open": 0.25}
    assert flaws([{}, {"eyes_open": 0.4}], [laugh, half_shut])["shut"].tolist() == [0, 1]
    assert flaws(*[[{}, {"eyes_open": 0.2}]] * 3)["shut"].tolist() == [0, 0, 0]  # eyes that are always narrow
    counts = flaws([{}, {"turn": 35}], [{"turn": -40}, {"turn": 38}], [{"nod": 30}, None])
    assert counts[["turned", "down", "unseen"]].to_numpy().tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 1]]


def test_a_tight_row_that_has_moved_is_followed():
    before = [{"x": 0.1 + 0.05 * place, "width": 0.03} for place in range(6)]
    after = [face | {"x": face["x"] + 0.04} for face in before]
    after[2] |= {"eyes_open": 0.1, "who": 7}  # not recognised, so only its place tells whose blink it is
    subjects = subjects_of(before, after)
    assert subjects["person"].tolist() == [*range(6)] * 2


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=6))
def test_the_fewest_frames_match_a_search_of_all_choices(frames):
    good = np.array(frames)  # (frames, people)
    photo, person = np.indices(good.shape).reshape(2, -1)
    subjects = pd.DataFrame({"photo": photo, "person": person, "flawed": ~good.ravel()})
    chosen = fewest_frames(subjects, np.full(len(good), 0.5), np.linspace(0, 1, len(good)))
    choices = (list(rows) for size in range(1, 5) for rows in itertools.combinations(range(len(good)), size))
    fewest = next(rows for rows in choices if (good[rows].any(axis=0) == good.any(axis=0)).all())
    assert len(chosen) == len(fewest) and (good[chosen].any(axis=0) == good.any(axis=0)).all()


def test_without_the_face_models_nothing_is_judged(tmp_path, monkeypatch):
    save(SCENES["astronaut"], tmp_path / "photos" / "one.jpg")
    (tmp_path / "models").mkdir()
    for name in models.DIGESTS:
        (tmp_path / "models" / name).write_text("not a model")
    monkeypatch.setenv(models.FOLDER_VARIABLE, str(tmp_path / "models"))
    assert "missing or altered" in cli("pick", tmp_path / "photos", "--out", tmp_path / "out", code=1).stderr

    monkeypatch.delenv(models.FOLDER_VARIABLE)
    monkeypatch.setattr(models, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    message = cli("pick", tmp_path / "photos", "--out", tmp_path / "out", code=1).stderr
    assert models.FOLDER_VARIABLE in message and not (tmp_path / "out" / "picks.csv").exists()
