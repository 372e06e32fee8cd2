"""What may be rejected and what may not. Each folder of the one shoot is a case, and a series of its own."""

import shutil

import numpy as np
import pandas as pd
import pytest
from frames import SCENES, blurred, exif, exposed, folder_of, hand_held, keepers, noisy, page
from helpers import DATA, needs_data, save
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

from photoviews.pipelines import pick

COFFEE, CAT, ROCKET = SCENES["coffee"], SCENES["chelsea"], SCENES["rocket"]
WORDS = ["order", "total", "north", "paper", "bridge", "seven", "market", "window", "42.10", "invoice"]


def lines(seed):
    return [" ".join(np.random.default_rng([seed, line]).choice(WORDS, 5)) for line in range(14)]


def focused(image, band):
    """Sharp in one of four upright bands, and softer the further from it."""
    result = image.copy()
    for other in range(4):
        box = (other * image.width // 4, 0, (other + 1) * image.width // 4, image.height)
        result.paste(blurred(image, 1.3 * abs(other - band)).crop(box), box)
    return result


def with_thing(image, thing):
    result = image.copy()
    result.paste(thing.resize((110, 110)), (40, 260))
    return result


def cases():
    """(folder, name, image, EXIF)"""
    for number in range(3):
        yield "pages", f"page{number}", hand_held(page(lines(number)), number), None
    yield "pages", "again", blurred(hand_held(page(lines(0)), 0), 2.5), None
    yield "receipts", "first", page(lines(5)), None
    yield "receipts", "second", page([*lines(5)[:6], "refund of 19.99 paid in cash", *lines(5)[7:]]), None
    for number, thing in enumerate((CAT, Image.fromarray(data.colorwheel()))):
        yield "things", f"thing{number}", hand_held(with_thing(ROCKET, thing), number), None
    for band in range(4):
        yield "stack", f"band{band}", focused(Image.fromarray(data.gravel()).convert("RGB"), band), None
    for number, stops in enumerate((0, -2, 2)):
        tags = exif(number / 4, ExposureTime=2.0**stops / 100, ExposureBiasValue=float(stops))
        yield "bracket", f"b{number}", hand_held(exposed(CAT, stops), number), tags
        yield "bare-bracket", f"b{number}", exposed(CAT, stops), None
        yield "tries", f"t{number}", hand_held(exposed(CAT, 1.5 * stops), number), None
    for number in range(5):
        yield "lapse", f"l{number}", noisy(exposed(COFFEE, -number / 20), seed=number), exif(1000 + 10 * number)
        shaken = blurred(COFFEE, 0 if number == 2 else 3)
        yield "tripod", f"t{number}", noisy(shaken, seed=number), exif(5000 + 10 * number)
    for number in range(4):
        yield "sweep", f"p{number}", COFFEE.crop((110 * number, 0, 110 * number + 270, 400)), None
    yield "small", "7", COFFEE.resize((420, 280), Image.Resampling.LANCZOS), None
    yield "small", "original", COFFEE, None
    yield "edits", "grey", CAT.convert("L"), None
    yield "edits", "sharpened", CAT.filter(ImageFilter.UnsharpMask()), None
    yield "edits", "original", CAT, None
    yield "twice", "photo", ROCKET, None
    yield "twice", "photo copy", ROCKET, None
    yield "cap", "cap", noisy(Image.new("RGB", (600, 400), (9, 8, 10)), 3), None
    yield "white", "white", Image.new("RGB", (600, 400), "white"), None
    night = Image.new("RGB", (600, 400), (4, 4, 8))
    ImageDraw.Draw(night).ellipse((300, 100, 306, 106), "white")
    yield "moon", "moon", noisy(night), None


@pytest.fixture(scope="module")
def picks(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("cases"), []
    for number, (folder, name, image, tags) in enumerate(cases()):
        comment = folder if folder == "twice" else str(number)  # so that only these two have the same bytes
        save(image, root / folder / f"{name}.jpg", comment=comment, **({"exif": tags} if tags else {}))
        rows.append((f"{folder}/{name}.jpg", folder))
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(root / "series.csv", index=False)
    return pick(root / "series.csv", tmp_path_factory.mktemp("out"))


def test_other_content_is_kept_and_a_blurred_page_is_set_against_its_own_twin(picks):
    pages = folder_of(picks, "pages")
    assert sorted(pages.query("keep and not review").index) == ["page0", "page1", "page2"]
    assert keepers(picks, "receipts") == ["first", "second"] and keepers(picks, "things") == ["thing0", "thing1"]
    twin = "the best frame" if pages["rank"]["page0"] == 1 else "page0.jpg"
    assert pages.reason["again"].endswith(f"less sharp than {twin}")


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        ("stack", "focus stack"),
        ("bracket", "exposure bracket"),
        ("bare-bracket", "exposure bracket"),
        ("lapse", "time-lapse"),
        ("sweep", "panorama sweep"),
    ],
)
def test_a_set_is_kept_whole_and_named(picks, folder, kind):
    rows = folder_of(picks, folder)
    assert rows["keep"].all() and set(rows["reason"]) == {f"{kind}, kept whole"}


def test_tries_at_the_exposure_and_blurred_frames_from_a_tripod_are_no_sets(picks):
    assert keepers(picks, "tries") == ["t0"] and keepers(picks, "tripod") == ["t2"]


def test_originals_and_edits_are_kept_and_plain_copies_are_not(picks):
    assert keepers(picks, "small") == ["original"] and keepers(picks, "twice") == ["photo"]
    assert folder_of(picks, "small").reason["7"] == "a smaller copy of original.jpg"
    assert folder_of(picks, "twice").reason["photo copy"] == "an identical copy of photo.jpg"
    assert keepers(picks, "edits") == ["grey", "original", "sharpened"]


def test_a_frame_that_shows_nothing_is_rejected_and_a_dot_of_light_is_something(picks):
    assert not keepers(picks, "cap") and not keepers(picks, "white") and keepers(picks, "moon")


def test_a_heic_and_its_jpeg_are_one_photo(tmp_path):
    for name, radius in (("IMG_1", 0), ("IMG_2", 3)):
        for suffix in ("HEIC", "jpg"):
            save(blurred(CAT, radius), tmp_path / "photos" / f"{name}.{suffix}", exif=exif(radius).tobytes())
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert sorted(picks.query("keep and rank == 1")["path"]) == ["IMG_1.HEIC", "IMG_1.jpg"] and picks["keep"].sum() == 2


@needs_data
def test_the_real_cases(tmp_path):
    ignored = shutil.ignore_patterns("damaged")
    shutil.copytree(DATA / "cases", tmp_path / "photos", ignore=ignored, copy_function=shutil.copyfile)
    picks = pick(tmp_path / "photos", tmp_path / "out")
    assert set(picks.query("not keep")["path"]) == {"copies/228118.jpg", "copies/378136.jpg"}  # the plain small copies
    for kind in ("focus-stack", "star-trails", "time-lapse"):
        assert set(folder_of(picks, kind)["reason"].str.replace(" ", "-")) == {f"{kind},-kept-whole"}
