"""What a release saved must open in every later one. Never rewrite the samples: add a folder for a new format."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import cosines, picture, rescored, save
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from photoviews.featurestore.views.base import Scaling, View
from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import Compute, apply, extract, read_views, store_verify
from photoviews.pipelines.runs.run import Run

SAMPLES = Path(__file__).with_name("released") / "format-1"
LATER = SAMPLES.with_name("version-0.2.0")  # what that version added within format 1
VIEWS = "clip,color,hsv,sift,focus,signature,layout,capture"


def test_fingerprints_are_as_released():
    released = json.loads((SAMPLES / "fingerprints.json").read_text())
    assert {name: parse_view(name).fingerprint for name in released} == released


def test_the_store_opens_whole_and_its_views_still_mean_the_same(tmp_path):
    old = Compute(shutil.copytree(SAMPLES / "store", tmp_path / "old"))
    assert store_verify(old.store)["damaged"] == []
    assert extract(SAMPLES / "photos", VIEWS, compute=old).counts["computed"] == 0
    then, now = (read_views(SAMPLES / "photos", VIEWS, compute=one) for one in (old, Compute(tmp_path / "new")))
    for name in set(VIEWS.split(",")) - {"capture"}:
        assert cosines(then[name], now[name]).min() > 0.995, name
    np.testing.assert_allclose(then["capture"], now["capture"], rtol=1e-6)  # its columns share no unit


def test_each_column_of_capture_means_what_it_did(tmp_path):
    """The released photos have no EXIF, so these are the values that the release gives for a photo that has."""
    exif = Image.Exif()
    exif.update({Tag.Make: "Acme", Tag.Model: "One", Tag.Rating: 4})
    exif.get_ifd(IFD.Exif).update({Tag.DateTimeOriginal: "2026:05:01 10:20:30", Tag.SubsecTimeOriginal: "25"})
    exif.get_ifd(IFD.Exif).update({Tag.ExposureTime: 0.004, Tag.FNumber: 2.8, Tag.ISOSpeedRatings: 400})
    exif.get_ifd(IFD.Exif).update({Tag.ExposureBiasValue: -1.0, Tag.ExposureMode: 2})
    (values,) = read_views(save(picture(0), tmp_path / "a.jpg", exif=exif), "capture")["capture"]
    assert values[3] == zlib.crc32(b"Acme|One") >> 8
    assert np.delete(values, 3).tolist() == pytest.approx([739_737, 37_230, 0.25, 0.004, 2.8, 400, -1, 1, 4, 4 / 3])


@pytest.mark.parametrize(
    "folder", [SAMPLES / "series", SAMPLES / "style", SAMPLES / "fewshot", LATER / "series", LATER / "score"]
)
def test_a_run_still_gives_its_predictions(folder, tmp_path):
    run, compute = Run.load(folder), Compute(shutil.copytree(folder.with_name("store"), tmp_path / "store"))
    np.testing.assert_allclose(rescored(run, compute)["loss"], run.outcomes["loss"], atol=1e-4)
    assert len(run.lineage.ids) and len(run.history)


def test_imported_views_and_rows_that_vary_still_read(tmp_path):
    compute = Compute(shutil.copytree(LATER / "store", tmp_path / "store"))
    assert store_verify(compute.store)["damaged"] == []
    assert read_views(LATER / "photos", "mine", compute=compute)["mine"].ravel().tolist() == list(range(24))
    varying = read_views(LATER / "shoot", [View("rows", "rows", None, Scaling.SEPARATE, row_width=2)], compute=compute)
    assert varying["rows.photo"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2] and varying["rows"][:, 0].tolist()[-3:] == [
        4,
        0,
        2,
    ]


def test_a_folder_of_picks_still_opens_with_its_decisions(tmp_path):
    for name in ("picks", "shoot"):
        shutil.copytree(LATER / name, tmp_path / name)
    picks = apply(tmp_path / "picks")
    assert picks["path"][picks["decided_by"] == "person"].tolist() == ["a-2.jpg"]
    assert (tmp_path / "picks" / "picks.csv").read_text() == (LATER / "picks" / "picks.csv").read_text()
