import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import cli, cli_json, make_photos, picture, save, snapshot
from PIL import Image

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import find_photos
from photoviews.pipelines import Compute, define_view, extract, read_views


def test_only_what_changed_is_computed(tmp_path, store):
    paths = make_photos(tmp_path / "a", 5)
    before = snapshot(tmp_path / "a")
    first = cli_json("extract", tmp_path / "a", "--views", "color,hsv")
    assert first == {"photos": 5, "computed": 5, "cached": 0, "failed": 0} and snapshot(tmp_path / "a") == before
    assert extract(tmp_path / "a", "color,hsv").counts["cached"] == 5

    save(picture(99), paths[2])
    assert extract(tmp_path / "a", "color,hsv").table().query("status == 'computed'")["path"].tolist() == ["0002.jpg"]
    (tmp_path / "a").rename(tmp_path / "b")
    assert extract(tmp_path / "b", "color,hsv").counts["computed"] == 0

    shards = set(store.glob("views/*/*.h5"))
    assert extract(tmp_path / "b", "color,hsv:hue=6").counts["computed"] == 5
    assert len({path.parent for path in set(store.glob("views/*/*.h5")) - shards}) == 1


def test_an_edit_that_keeps_size_and_mtime_is_seen(tmp_path, store):
    path = tmp_path / "a.tif"
    picture(0).save(path)
    time.sleep(0.05)
    before, status = read_views(path, "color")["color"], path.stat()
    picture(1).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size and not np.array_equal(read_views(path, "color")["color"], before)


def test_a_warm_run_reads_no_photo_and_imports_nothing_heavy(tmp_path, store):
    make_photos(tmp_path / "photos", 3)
    time.sleep(0.05)
    extract(tmp_path / "photos")
    code = """
import sys
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".jpg") and print("read", args[0]))
from photoviews.cli import main
main(["extract", sys.argv[1]], standalone_mode=False)
print(sorted({"torch", "pandas", "cv2", "dask", "PIL"} & set(sys.modules)))
"""
    lines = subprocess.check_output([sys.executable, "-P", "-c", code, tmp_path / "photos"], text=True).splitlines()
    assert lines == ["3 photos: 0 computed, 3 cached, 0 failed.", "[]"]


def test_values_depend_on_neither_the_other_views_nor_the_workers(tmp_path):
    make_photos(tmp_path / "photos", 11)
    together = read_views(tmp_path / "photos", compute=Compute(tmp_path / "one", workers=3))
    for name in ("clip", "hsv", "sift"):
        alone = read_views(tmp_path / "photos", name, compute=Compute(tmp_path / name, workers=1))
        np.testing.assert_array_equal(alone[name], together[name])


def test_bad_files_are_named_and_the_others_go_on(tmp_path, store):
    good = make_photos(tmp_path / "photos", 2)[0]
    (tmp_path / "photos" / "cut.jpg").write_bytes(good.read_bytes()[:-900])
    (tmp_path / "photos" / "empty.png").touch()
    (tmp_path / "photos" / "text.jpg").write_text("hello")
    (tmp_path / "photos" / "dead.jpg").symlink_to("nowhere.jpg")
    os.mkfifo(tmp_path / "photos" / "pipe.jpg")
    shutil.copy(good, tmp_path / "photos" / "really-jpeg.png")
    result = cli("extract", tmp_path / "photos", "--views", "color")
    assert "8 photos: 3 computed, 0 cached, 5 failed" in result.stdout
    for line in (
        "cut.jpg: damaged or trunc",
        "empty.png: the file is empty",
        "text.jpg: not a photo",
        "dead.jpg: No such",
    ):
        assert line in result.stderr


def test_folders_as_people_keep_them(tmp_path):
    photos = ["a.JPG", "canon/IMG_1.jpg", "nikon/IMG_1.jpg", "x.jpg/deep/é 'q'.heic"]
    others = [".a.jpg", "._a.JPG", "a.xmp", "a.JPG.xmp", "film.mp4", ".trash/b.jpg", "canon/@eaDir/IMG_1.jpg/thumb.jpg"]
    for name in [*photos, *others, "out/.photoviews", "out/previews/1.jpg", "../beside/b.jpg", "../outside.jpg"]:
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).touch()
    for link, target in {
        "canon/loop": "..",
        "alias": "nikon",
        "self": "self",
        "up": "..",
        "linked": "../beside",
    }.items():
        (tmp_path / "root" / link).symlink_to(target)
    assert find_photos(tmp_path / "root") == sorted([*photos, "linked/b.jpg"])


def test_a_view_from_python(tmp_path, store):
    paths = make_photos(tmp_path / "photos", 3)

    @define_view(version=1, power=2)
    def mean_power(photo, power):
        return (photo.pixels / 255).mean(axis=(0, 1)) ** power

    expected = [(np.asarray(Image.open(path)) / 255).mean(axis=(0, 1)) ** 2 for path in paths]
    np.testing.assert_allclose(
        read_views(tmp_path / "photos", [mean_power, "color"])["mean_power"], expected, rtol=1e-5
    )
    assert extract(tmp_path / "photos", "mean_power").counts["computed"] == 3  # only for its signature
    assert extract(tmp_path / "photos", "mean_power").counts["cached"] == 3


def test_a_view_that_misbehaves_is_named(tmp_path, store):
    make_photos(tmp_path / "photos", 4)

    @define_view()
    def ragged(photo):
        return np.ones(1 + photo.pixels.sum() % 1000)

    @define_view()
    def infinite(photo):
        return [np.inf]

    with pytest.raises(PhotoviewsError, match="ragged must give the same number"):
        extract(tmp_path / "photos", [ragged])
    assert extract(tmp_path / "photos", [infinite]).table()["cause"].str.contains("infinite gave").all()
