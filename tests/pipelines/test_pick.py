import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import DATA, cli, cli_json, needs_data, save, snapshot
from PIL import ExifTags, Image, ImageEnhance, ImageFilter
from skimage import data

from photoviews.data import DATA as SHIPPED
from photoviews.pipelines import fit_picker, pick
from photoviews.pipelines.culling.neighbours import candidate_pairs

SCENES = {name: Image.fromarray(getattr(data, name)()) for name in ("astronaut", "coffee", "chelsea", "rocket")}


def blurred(image, radius=3):
    return image.filter(ImageFilter.GaussianBlur(radius))


def exif(second=0.0, camera="A", **tags):
    result = Image.Exif()
    result[ExifTags.Base.Model] = camera
    clock = f"2026:05:01 {10 + int(second) // 3600}:{int(second) // 60 % 60:02d}:{int(second) % 60:02d}"
    tags |= {"DateTimeOriginal": clock, "SubsecTimeOriginal": f"{second % 1:.2f}"[2:]}
    result.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    result.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 8.0, 15.0)
    return result


def groups(picks):
    return sorted(sorted(paths) for _, paths in picks.groupby("series")["path"])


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
    assert cli_json("pick", shoot, "--out", tmp_path / "out") == {"photos": 7, "series": 3, "kept": 4, "review": 0}
    picks = pd.read_csv(tmp_path / "out" / "picks.csv", dtype=str).set_index("path")
    assert picks.columns[:5].tolist() == ["series", "rank", "keep", "confidence", "reason"]
    assert picks.loc["coffee-1.jpg", ["rank", "keep", "reason"]].tolist() == [
        "2",
        "false",
        "less sharp than the best frame",
    ]
    assert picks.loc["rocket.jpg", ["keep", "reason"]].tolist() == ["true", "on its own"]
    assert snapshot(shoot) == before and pick(shoot, tmp_path / "out", keep=2)["keep"].all()


def test_reasons_name_the_real_fault(tmp_path):
    good, centre = (
        SCENES["astronaut"],
        Image.radial_gradient("L").resize((512, 512)).point(lambda value: 255 * (value < 90)),
    )
    noise = np.random.default_rng(0).normal(0, 20, (512, 512, 1))
    frames = {
        "darker": ImageEnhance.Brightness(good).enhance(0.3),
        "more blown highlights": ImageEnhance.Brightness(good).enhance(2),
        "noisier": Image.fromarray((good + noise).clip(0, 255).astype(np.uint8)),
        "blurred in the centre": Image.composite(blurred(good, 4), good, centre),
    }
    rows = []
    for fault, frame in frames.items():
        rows += [
            (save(frame, tmp_path / f"{fault}.jpg").name, fault),
            (save(good, tmp_path / f"good {fault}.jpg").name, fault),
        ]
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(tmp_path / "series.csv", index=False)
    losers = pick(tmp_path / "series.csv", tmp_path / "out").query("rank == 2")
    assert losers["reason"].str.removeprefix("close call, review: ").tolist() == [
        f"{fault} than the best frame" for fault in frames
    ]


def test_a_close_call_is_kept_for_review(tmp_path):
    for quality in (93, 94):
        save(SCENES["coffee"], tmp_path / "photos" / f"{quality}.jpg", quality=quality)
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert picks["keep"].all() and picks["review"].all() and picks["rank"].tolist() == [1, 2]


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


@pytest.mark.parametrize("with_exif", [True, False])
def test_brackets_and_panoramas_are_kept_whole(tmp_path, with_exif):
    for number, stops in enumerate((-2, 0, 2)):
        tags = (
            {"exif": exif(number, ExposureTime=2.0**stops / 100, ExposureBiasValue=float(stops))} if with_exif else {}
        )
        save(
            ImageEnhance.Brightness(SCENES["chelsea"]).enhance(2 ** (stops / 2.2)),
            tmp_path / "photos" / f"b{number}.jpg",
            **tags,
        )
    for number in range(4):
        tags = {"exif": exif(100 + number)} if with_exif else {}
        save(
            SCENES["coffee"].crop((110 * number, 0, 110 * number + 270, 400)),
            tmp_path / "photos" / f"p{number}.jpg",
            **tags,
        )
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert picks["keep"].all() and picks["series"].nunique() == 2
    assert picks["reason"].tolist() == ["exposure bracket, kept whole"] * 3 + ["panorama sweep, kept whole"] * 4


def write_dng(path, image):
    mosaic = (np.asarray(image.convert("L")) / 255) ** 2.2 * 65535
    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
    ]
    tifffile.imwrite(path, mosaic.astype(np.uint16), photometric="cfa", extratags=tags)


def test_a_raw_and_its_jpeg_are_one_photo(shoot, tmp_path):
    for name in ("coffee-1", "coffee-2", "rocket"):
        write_dng(shoot / f"{name}.DNG", Image.open(shoot / f"{name}.jpg"))
    picks = pick(shoot, tmp_path / "out", xmp="lightroom").set_index("path")
    for name in ("coffee-1", "coffee-2", "rocket"):
        assert picks.loc[f"{name}.DNG"].equals(picks.loc[f"{name}.jpg"])
    assert picks["rank"].max() == 2 and picks.reason["rocket.DNG"] == "on its own"
    assert set(pd.read_csv(tmp_path / "out" / "xmp.csv")["result"]) == {"created"}


def test_copying_overwrites_nothing_and_is_not_picked_again(shoot, tmp_path):
    cli("pick", shoot, "--out", shoot / "out", "--copy-to", shoot / "keepers", "--dry-run")
    assert not (shoot / "keepers").exists()
    pick(shoot, shoot / "out", copy_to=shoot / "keepers")
    (shoot / "keepers" / "rocket.jpg").write_text("edited")
    for _ in range(2):
        assert len(pick(shoot, shoot / "out", copy_to=shoot / "keepers")) == 7
    names = sorted(path.stem for path in (shoot / "keepers").glob("*.jpg"))
    assert names == ["astronaut-2", "chelsea-2", "coffee-2", "rocket", "rocket-2"]
    assert (shoot / "keepers" / "rocket.jpg").read_text() == "edited"
    assert (shoot / "keepers" / "rocket-2.jpg").read_bytes() == (shoot / "rocket.jpg").read_bytes()


def test_the_contact_sheet(shoot, tmp_path, page):
    hostile = "=<img src=x onerror=alert(1)>\"'.jpg"
    (shoot / "astronaut-1.jpg").rename(shoot / hostile)
    pick(shoot, tmp_path / "out")
    page.goto((tmp_path / "out" / "index.html").as_uri())
    assert page.locator("figure.keep").count() == 4 and hostile in page.inner_text("#sheet")
    assert f'\n"./{hostile[:9]}' in (tmp_path / "out" / "picks.csv").read_text()
    for key in ("ArrowRight", "e", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#large").startswith(f"Keep: {hostile}")
    assert page.evaluate("document.querySelector('#large img').decode().then(() => true)")
    page.reload()
    assert hostile in page.inner_text("figure.keep") and page.locator("figure.keep").count() == 4


def test_the_picker_learns_a_taste_from_the_contact_sheet(tmp_path, page):
    def shoot_pairs(folder, corners):
        rows = []
        for (name, scene), corner in itertools.product(SCENES.items(), corners):
            crop = scene.crop((corner[0], corner[1], corner[0] + 240, corner[1] + 180))
            for look, factor in (("vivid", 1), ("muted", 0.35)):
                path = save(ImageEnhance.Color(crop).enhance(factor), folder / f"{name}{corner}-{look}.jpg")
                rows.append((path.name, f"{name}{corner}"))
        pd.DataFrame(rows, columns=["path", "series"]).to_csv(folder / "series.csv", index=False)
        return folder / "series.csv"

    def muted_share(table, **options):
        return pick(table, tmp_path / "out", **options).query("rank == 1")["path"].str.contains("muted").mean()

    fresh = shoot_pairs(tmp_path / "fresh", [(100, 60), (50, 110)])
    assert muted_share(fresh) <= 0.5
    pick(shoot_pairs(tmp_path / "photos", [(0, 0), (200, 0), (0, 120), (200, 120)]), tmp_path / "sheet")
    page.goto((tmp_path / "sheet" / "index.html").as_uri())
    for number in range(16):
        page.locator("img[alt*=muted]").nth(number).click()
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "downloads" / "choices.csv")
    result = cli("train", "series", tmp_path / "downloads" / "choices.csv", "--out", tmp_path / "mine")
    assert "starts from the default picker" in result.stderr
    assert muted_share(fresh, run=tmp_path / "mine") >= 0.85


def test_near_copies_are_found_among_many_without_all_pairs():
    rng = np.random.default_rng(0)
    looks = np.tile(rng.normal(size=(3000, 64)), (2, 1)) + 0.2 * rng.normal(size=(6000, 64))
    pairs = candidate_pairs(looks.astype(np.float32), pd.DataFrame({"camera": np.zeros(6000), "time": np.nan}))
    assert (pairs[:, 1] - pairs[:, 0] == 3000).sum() > 2950 and len(pairs) < 25 * 6000


def test_a_picker_is_rebuilt_from_any_good_photos(shoot, tmp_path):
    for name, scene in SCENES.items():
        save(scene.resize((160, 120)), tmp_path / "good" / f"{name}.png")
    run = fit_picker(tmp_path / "good", tmp_path / "picker")
    assert pick(shoot, tmp_path / "out", run=run).query("rank == 2")["path"].str.endswith("-1.jpg").all()
    assert sum(path.stat().st_size for path in (SHIPPED / "picker").iterdir()) < 5e6


@needs_data
def test_real_series_among_singles(tmp_path):
    for folder in ("series", "singles"):
        shutil.copytree(DATA / folder, tmp_path / "photos" / folder, copy_function=shutil.copyfile)
    truth = pd.read_csv(DATA / "series" / "scores.csv")
    best = pick(DATA / "series" / "scores.csv", tmp_path / "given").query("rank == 1")["path"]
    assert set(best) == set(truth.query("score == 1")["path"])

    def pairs(table):
        return {pair for group in groups(table) for pair in itertools.combinations(group, 2)}

    found, real = (
        pairs(pick(tmp_path / "photos", tmp_path / "found")),
        pairs(truth.assign(path="series/" + truth["path"])),
    )
    assert 2 * len(found & real) / (len(found) + len(real)) >= 0.9


@needs_data
def test_real_shoots(tmp_path):
    picks = pick(DATA / "shoots", tmp_path)
    assert picks.groupby(picks["path"].str.partition("/")[0])["series"].nunique().tolist() == [1, 1, 1, 1]
    assert picks["keep"][~picks["path"].str.startswith("shake")].all() and not picks["keep"].all()
