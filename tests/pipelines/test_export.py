"""Copying the keepers."""

import pytest
from helpers import cli, save, snapshot
from PIL import Image
from shoots import decide, make_shoot, needs_exiftool, set_tags, tags_of, write_dng

from photoviews.pipelines import apply, pick

SOFT, SHARP = "coffee-1-soft", "coffee-2-sharp"


@pytest.fixture
def photos(tmp_path):
    return make_shoot(tmp_path / "photos", ["coffee"])


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def image_data(path):
    content = path.read_bytes()
    return content[content.index(b"\xff\xdb") :]  # from the first quantisation table on


@needs_exiftool
def test_a_keeper_s_files_go_along_under_one_number(photos, tmp_path):
    keepers = tmp_path / "keepers"
    write_dng(photos / f"{SHARP}.DNG", Image.open(photos / f"{SHARP}.jpg"))
    set_tags(photos / f"{SHARP}.DNG.xmp", "Title=Dawn")
    for name in (f"{SHARP}.MOV", f"{SHARP}_01.DNG.xmp", f"{SOFT}.MOV", "film.MOV"):
        (photos / name).write_text(name)
    save(Image.new("RGB", (8, 8)), keepers / f"{SHARP}.jpg")
    before = snapshot(keepers)
    for _ in range(2):
        pick(photos, tmp_path / "out", copy_to=keepers)
    numbered = [f"{SHARP}-2{ending}" for ending in (".DNG", ".DNG.xmp", ".MOV", ".jpg", "_01.DNG.xmp")]
    assert names(keepers) == [*numbered, f"{SHARP}.jpg", "rocket.jpg"] and before.items() <= snapshot(keepers).items()
    assert all((keepers / name).read_bytes() == (photos / name.replace("p-2", "p")).read_bytes() for name in numbered)


@needs_exiftool
def test_copies_that_are_no_longer_keepers_are_named_and_marked(photos, tmp_path):
    out, keepers = tmp_path / "out", tmp_path / "keepers"
    pick(photos, out, xmp="darktable", copy_to=keepers)
    decide(out, "rocket.jpg,false,")
    result = cli("apply", out, "--xmp", "darktable", "--copy-to", keepers)
    assert "no longer keepers, and are yours to remove: rocket.jpg." in result.stderr
    assert (keepers / "rocket.jpg").exists() and tags_of(keepers / "rocket.jpg.xmp")["Rating"] == -1


def test_a_folder_inside_the_photos_is_not_picked_again(photos):
    cli("pick", photos, "--out", photos / "out", "--copy-to", photos / "best", "--dry-run")
    assert not (photos / "best").exists()
    (photos / "best").mkdir()
    for _ in range(3):
        assert len(pick(photos, photos / "out", copy_to=photos / "best")) == 3
    assert names(photos / "best") == [f"{SHARP}.jpg", "rocket.jpg"]

    (photos / "day 2").mkdir()
    (photos / "rocket.jpg").rename(photos / "day 2" / "rocket.jpg")
    result = cli("pick", photos, "--out", photos / "out", "--copy-to", photos / "day 2", code=1)
    assert "holds photos of this shoot" in result.stderr


@needs_exiftool
def test_lightroom_s_marks_go_inside_the_copies(photos, tmp_path):
    out, keepers = tmp_path / "out", tmp_path / "keepers"
    set_tags(photos / f"{SHARP}.jpg", "XMP:Title=Dawn", "IPTC:Keywords=harbour", "EXIF:Model=A")
    Image.open(photos / "rocket.jpg").save(photos / "rocket.heic")
    (photos / "rocket.jpg").unlink()
    originals = snapshot(photos)
    pick(photos, out, xmp="lightroom", copy_to=keepers)
    expected = {"Pick": 1, "Title": "Dawn", "Subject": ["harbour", "keep"], "Model": "A"}
    assert expected.items() <= tags_of(keepers / f"{SHARP}.jpg").items()
    assert (keepers / "rocket.heic").read_bytes() == (photos / "rocket.heic").read_bytes()
    assert (out / "lightroom-keepers.txt").read_text() == "rocket.heic\n"

    decide(out, f"{SHARP}.jpg,true,5")
    apply(out, xmp="lightroom", copy_to=keepers)
    assert tags_of(keepers / f"{SHARP}.jpg")["Rating"] == 5 and originals.items() <= snapshot(photos).items()
    assert image_data(keepers / f"{SHARP}.jpg") == image_data(photos / f"{SHARP}.jpg")

    set_tags(keepers / f"{SHARP}.jpg", "XMP:Title=Dusk")  # from here on the copy is the person's
    before = snapshot(keepers)
    decide(out, f"{SHARP}.jpg,true,2")
    apply(out, xmp="lightroom", copy_to=keepers)
    assert snapshot(keepers) == before
