import itertools
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from frames import SCENES, blurred, exif, groups, hand_held, noisy
from helpers import DATA, cli_json, needs_data, save, snapshot
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter
from shoots import decide, kept, write_dng
from skimage import data

from photoviews.data import DATA as SHIPPED
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines import PhotoviewsError, fit_picker, pick
from photoviews.pipelines.culling.neighbours import candidate_pairs
from photoviews.pipelines.culling.target import meet_target
from photoviews.pipelines.features import HERE, Features


@pytest.fixture
def shoot(tmp_path):
    """Three series of a sharp and a blurred frame, and one blurred photo on its own."""
    for name in ("astronaut", "coffee", "chelsea"):
        save(blurred(SCENES[name]), tmp_path / "photos" / f"{name}-1.jpg")
        save(SCENES[name].crop((6, 4, *SCENES[name].size)), tmp_path / "photos" / f"{name}-2.jpg")
    save(blurred(SCENES["rocket"]), tmp_path / "photos" / "rocket.jpg")
    return tmp_path / "photos"


def test_keepers_with_no_training_and_no_harm(shoot, tmp_path):
    before = snapshot(shoot)
    assert cli_json("pick", shoot, "--out", tmp_path / "out") == {"photos": 7, "series": 3, "kept": 4, "review": 1}
    picks = pd.read_csv(tmp_path / "out" / "picks.csv", dtype=str).set_index("path")
    assert picks.columns[:5].tolist() == ["series", "rank", "keep", "confidence", "reason"]
    assert picks.loc["coffee-1.jpg", ["rank", "keep", "reason"]].tolist() == [
        "2",
        "false",
        "less sharp than the best frame",
    ]
    assert picks.loc["rocket.jpg", ["keep", "review"]].tolist() == ["true", "true"]
    assert picks.loc["rocket.jpg", "reason"].startswith("review: on its own, but it is rated poor")
    assert snapshot(shoot) == before and pick(shoot, tmp_path / "out", keep=2)["keep"].all()


def test_reasons_name_the_real_fault(tmp_path):
    good, centre = (
        SCENES["coffee"].resize((512, 512)),
        Image.radial_gradient("L").resize((512, 512)).point(lambda value: 255 * (value < 90)),
    )
    noise = np.random.default_rng(0).normal(0, 20, (512, 512, 1))
    frames = {
        "darker": ImageEnhance.Brightness(good).enhance(0.3),
        "more overexposed": ImageEnhance.Brightness(good).enhance(2),
        "noisier": Image.fromarray((good + noise).clip(0, 255).astype(np.uint8)),
        "less sharp in the centre": Image.composite(blurred(good, 4), good, centre),
    }
    rows = []
    for fault, frame in frames.items():
        rows += [
            (save(frame, tmp_path / f"{fault}.jpg").name, fault),
            (save(good, tmp_path / f"good {fault}.jpg").name, fault),
        ]
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(tmp_path / "series.csv", index=False)
    losers = pick(tmp_path / "series.csv", tmp_path / "out").query("rank == 2")
    for reason, fault in zip(losers["reason"], frames, strict=True):
        assert reason.rpartition("but it is ")[2] == f"{fault} than the best frame"


def test_a_photo_saved_twice_is_kept_twice_since_either_may_be_the_original(tmp_path):
    for quality in (93, 94):
        save(SCENES["coffee"], tmp_path / "photos" / f"{quality}.jpg", quality=quality)
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert picks["keep"].all() and picks["review"].tolist() == [False, True]


def test_of_equally_good_frames_one_is_kept_and_none_is_marked(tmp_path):
    for number in range(3):
        for name in ("coffee", "chelsea"):
            frame = SCENES[name].crop((8 * number, 0, 8 * number + 430, 296))
            save(noisy(frame, seed=number), tmp_path / "photos" / f"{name}-{number}.jpg")
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert len(kept(picks)) == 2 and not picks["review"].any()


@needs_data
def test_a_close_call_marks_the_runner_up_alone_and_names_its_advantage(tmp_path):
    for number in (4, 7, 10, 15):  # two scenes, in each of which the picker and a measure disagree
        save(Image.open(DATA / "rated" / f"IMG_{number:04d}.jpg"), tmp_path / "photos" / f"{number}.png")
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert picks["keep"].all() and picks["review"].tolist() == [False, True] * 2
    assert picks.query("review")["reason"].str.fullmatch(r"close call, .+ than the best frame, and rated .+").all()


def test_time_and_camera_part_like_frames(tmp_path):
    shots = {"a1": exif(59.9), "a2": exif(60.1), "b1": exif(60, "B"), "b2": exif(61, "B"), "later": exif(4000)}
    for number, (name, tags) in enumerate(shots.items()):
        save(blurred(SCENES["coffee"], number / 2), tmp_path / "photos" / f"{name}.jpg", exif=tags)
    save(SCENES["chelsea"], tmp_path / "photos" / "other.jpg", exif=exif(60.3))
    assert groups(pick(tmp_path / "photos", tmp_path / "out")) == [
        ["a1.jpg", "a2.jpg"],
        ["b1.jpg", "b2.jpg"],
        ["later.jpg"],
        ["other.jpg"],
    ]
    assert all(not Image.open(path).getexif() for path in (tmp_path / "out" / "previews").iterdir())


def test_a_slow_drift_does_not_chain(tmp_path):
    for step, take in itertools.product(range(12), range(2)):
        save(
            blurred(SCENES["coffee"].crop((30 * step, 50, 30 * step + 260, 350)), take),
            tmp_path / "photos" / f"{step:02d}-{take}.jpg",
        )
    picks = pick(tmp_path / "photos", tmp_path / "out")
    steps = picks["path"].str[:2].astype(int).groupby(picks["series"])
    assert (steps.max() - steps.min()).max() <= 5 and picks.groupby(picks["path"].str[:2])[
        "series"
    ].nunique().max() == 1


def test_a_raw_and_its_jpeg_are_one_photo(shoot, tmp_path):
    for name in ("coffee-1", "coffee-2", "rocket"):
        write_dng(shoot / f"{name}.DNG", Image.open(shoot / f"{name}.jpg"))
    picks = pick(shoot, tmp_path / "out", xmp="lightroom").set_index("path")
    for name in ("coffee-1", "coffee-2", "rocket"):
        assert picks.loc[f"{name}.DNG"].equals(picks.loc[f"{name}.jpg"])
    assert picks["rank"].max() == 2 and "on its own" in picks.reason["rocket.DNG"]
    assert set(pd.read_csv(tmp_path / "out" / "xmp.csv")["result"]) == {"created"}


def test_near_copies_are_found_among_many_without_all_pairs():
    rng = np.random.default_rng(0)
    looks = np.tile(rng.normal(size=(3000, 64)), (2, 1)) + 0.2 * rng.normal(size=(6000, 64))
    pairs = candidate_pairs(looks.astype(np.float32), np.arange(6000))
    assert (pairs[:, 1] - pairs[:, 0] == 3000).sum() > 2950 and len(pairs) < 25 * 6000


def test_a_picker_is_rebuilt_from_any_good_photos(shoot, tmp_path):
    for name, scene in SCENES.items():
        save(scene.resize((320, 240)), tmp_path / "good" / f"{name}.png")
    run = fit_picker(tmp_path / "good", tmp_path / "picker")
    assert pick(shoot, tmp_path / "out", run=run).query("rank == 2")["path"].str.endswith("-1.jpg").all()
    assert sum(path.stat().st_size for path in (SHIPPED / "picker").iterdir()) < 5e6


def test_a_target_takes_each_scenes_best_first_and_counts_a_persons_keepers(shoot, tmp_path):
    save(Image.new("RGB", (400, 300)), shoot / "cap.jpg")
    sharp = ["astronaut-2.jpg", "chelsea-2.jpg", "coffee-2.jpg"]
    picks = pick(shoot, tmp_path / "out", target=3)
    assert kept(picks) == sharp and picks.set_index("path").reason["rocket.jpg"].startswith("outside the target of 3")
    assert kept(pick(shoot, tmp_path / "out", target="50%")) == [*sharp, "rocket.jpg"]
    assert len(kept(pick(shoot, tmp_path / "out", target=5))) == 5
    assert "cap.jpg" not in kept(pick(shoot, tmp_path / "out", target="100%"))

    decide(tmp_path / "out", "rocket.jpg,true,", "coffee-2.jpg,false,")
    assert kept(pick(shoot, tmp_path / "out", target=3)) == [*sharp[:2], "rocket.jpg"]
    assert "coffee-1.jpg" in kept(pick(shoot, tmp_path / "out"))  # a frame that a person rejected covers nothing
    for wrong in ("0", "many", "150%", "2.5"):
        with pytest.raises(PhotoviewsError, match="--target must be"):
            pick(shoot, tmp_path / "out", target=wrong)


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 1), st.booleans()), min_size=1), st.integers(1, 30))
def test_a_target_is_met_and_no_series_gets_a_second_before_each_has_one(frames, count):
    photos = pd.DataFrame(frames, columns=["series", "score", "keep"]).assign(reason="", review=False)
    photos["unit"] = np.where(photos["series"] == 0, -1, photos.index)  # the first series is a set
    keep = meet_target(photos.assign(worthless=False, own_subject=False), count, pd.Series(dtype=bool))["keep"]
    units = photos[keep].groupby("series")["unit"].nunique()
    assert units.sum() == min(count, photos["unit"].nunique()) and len(units) == min(count, photos["series"].nunique())
    assert keep[photos["series"] == 0].nunique() <= 1


def test_a_frame_outside_the_target_is_not_said_to_be_kept():
    reasons = ["on its own", "focus stack, kept whole", "another version of a; an original and its edit are both kept"]
    photos = pd.DataFrame({"reason": reasons, "series": range(3), "unit": range(3), "score": [0.9, 0.5, 0.5]})
    photos = photos.assign(keep=True, review=False, worthless=False, own_subject=False)
    assert not meet_target(photos, 1, pd.Series(dtype=bool))["reason"].str.contains("kept").any()


def test_a_shaken_frame_joins_its_twin_whatever_its_name(tmp_path):
    for number, name in enumerate(("coffee", "chelsea", "rocket")):
        trail = [np.roll(hand_held(SCENES[name], 1), (step // 2, step), (0, 1)) for step in range(-14, 15)]
        save(Image.fromarray(np.mean(trail, axis=0).astype(np.uint8)), tmp_path / "photos" / f"IMG_000{number}.jpg")
        save(SCENES[name], tmp_path / "photos" / f"IMG_{700 - number:04d}.jpg")
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert groups(picks) == [[f"IMG_000{number}.jpg", f"IMG_{700 - number:04d}.jpg"] for number in range(3)]
    assert kept(picks) == ["IMG_0698.jpg", "IMG_0699.jpg", "IMG_0700.jpg"]


def test_a_frame_that_is_soft_only_at_full_size_loses(tmp_path, store):
    scene = np.asarray(SCENES["coffee"].resize((4000, 3000), Image.Resampling.BICUBIC))
    texture = np.tile(data.gravel(), (6, 8))[:3000, :4000, None] / 255
    scene = Image.fromarray((scene * (0.7 + 0.6 * texture)).clip(0, 255).astype(np.uint8))
    frames = {"1-soft": (1.0, 0), "2-sharp": (0, 70), "3-ruined": (25, 30)}
    for name, (radius, shift) in frames.items():
        frame = blurred(scene.crop((shift, 0, shift + 3900, 2950)), radius)
        save(noisy(frame, 1.5, shift), tmp_path / "photos" / f"{name}.jpg")
    picks = pick(tmp_path / "photos", tmp_path / "out").set_index("path")
    assert kept(picks) == ["2-sharp.jpg"] and picks.reason["1-soft.jpg"] == "less sharp at 100% than the best frame"
    ids = Features.extract(tmp_path / "photos", sorted(picks.index), [make_view("layout")], HERE)[0].ids
    assert Store(store).table(make_view("fine").cache_key).missing(ids).tolist() == [False, False, True]


@needs_data
def test_real_series_among_singles(tmp_path):
    shutil.copytree(DATA / "series", tmp_path / "photos" / "series", copy_function=shutil.copyfile)
    for path in sorted((DATA / "singles").iterdir())[::3]:
        shutil.copyfile(path, tmp_path / "photos" / path.name)
    truth = pd.read_csv(DATA / "series" / "scores.csv")
    best = pick(DATA / "series" / "scores.csv", tmp_path / "given").query("rank == 1")["path"]
    assert set(best) == set(truth.query("score == 1")["path"])

    def pairs(table):
        return {pair for group in groups(table) for pair in itertools.combinations(group, 2)}

    picks = pick(tmp_path / "photos", tmp_path / "found")
    found, real = pairs(picks), pairs(truth.assign(path="series/" + truth["path"]))
    assert picks.query("keep")["review"].mean() < 0.1
    assert 2 * len(found & real) / (len(found) + len(real)) >= 0.9


@needs_data
def test_real_shoots(tmp_path):
    picks = pick(DATA / "shoots", tmp_path)
    assert picks.groupby(picks["path"].str.partition("/")[0])["series"].nunique().tolist() == [1, 1, 1, 1]
    assert picks["keep"][~picks["path"].str.startswith("shake")].all() and not picks["keep"].all()


def test_a_second_pick_repeats_the_verdicts_without_torch(shoot, tmp_path):
    pick(shoot, tmp_path / "out")
    first = {name: (tmp_path / "out" / name).read_bytes() for name in ("picks.csv", "index.html", "shoot.json")}
    code = "import sys; from photoviews.pipelines import pick; pick(*sys.argv[1:]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", code, shoot, tmp_path / "out"]).strip() == b"False"
    assert first == {name: (tmp_path / "out" / name).read_bytes() for name in first}


@pytest.mark.parametrize("change", ["keep", "target", "photo", "new photo", "decision", "series", "damage"])
def test_remembered_verdicts_never_outlast_what_they_rest_on(shoot, tmp_path, change):
    out, fresh, options = tmp_path / "out", tmp_path / "fresh", {"keep": {"keep": 2}, "target": {"target": 2}}
    pick(shoot, out)
    if change in ("photo", "new photo"):
        save(SCENES["coffee"], shoot / ("coffee-1.jpg" if change == "photo" else "coffee-3.jpg"))
    elif change == "decision":
        decide(out, "coffee-2.jpg,false,")
    elif change == "series":
        pd.DataFrame({"path": sorted(os.listdir(shoot)), "series": list("abcdefg")}).to_csv(
            shoot / "s.csv", index=False
        )
        shoot = shoot / "s.csv"
    elif change == "damage":
        (out / "verdicts.json").write_text("[")
    shutil.copytree(out, fresh, ignore=shutil.ignore_patterns("verdicts.json"))
    again, anew = (pick(shoot, folder, **options.get(change, {})) for folder in (out, fresh))
    pd.testing.assert_frame_equal(again, anew)


def test_a_frame_that_is_plainly_softer_is_not_decoded_in_full(tmp_path, store):
    sharp = Image.fromarray(np.tile(np.asarray(SCENES["coffee"]), (4, 4, 1)))
    save(sharp.filter(ImageFilter.GaussianBlur(1.5)), tmp_path / "photos" / "1.jpg")
    save(sharp.crop((20, 10, *sharp.size)), tmp_path / "photos" / "2.jpg")
    assert kept(pick(tmp_path / "photos", tmp_path / "out")) == ["2.jpg"]
    assert make_view("fine").cache_key not in Store(store).views()
