"""A RAW file and a JPEG are one photo only if they show one picture."""

import numpy as np
import pandas as pd
import pytest
from cameras import camera_exif, encoded, raw_file
from helpers import picture

from photoviews.featurestore.decode import decode
from photoviews.featurestore.views.capture import capture
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.featurestore.views.miniatures import layout
from photoviews.pipelines.datasets.twins import may_hold_twins, stand_ins

ONE, OTHER = picture(0, (192, 128)), picture(1, (192, 128))
NOW, SOON, THEN, NEVER = "2025:01:02 10:20:30", "2025:01:02 10:20:31", "2018:05:06 07:08:09", ""


def pairs(*files):
    """Takes each file's name, picture, time and perhaps fraction of a second. Gives the twins by name."""
    photos = []
    for name, image, *moment in files:
        kind = {"jpg": "JPEG", "hif": "HEIF"}.get(name[-3:])
        content = encoded(image, kind, exif=camera_exif(*moment).tobytes()) if kind else raw_file(image, *moment)
        photos.append(decode(content, raw=not kind))
    table = pd.DataFrame([capture(photo).astype(float) for photo in photos], columns=CAPTURE_COLUMNS)
    table["time"] = (86_400 * table["day"] + table["second"] + table["fraction"]).where(table["day"] > 0)
    paths = np.array([name for name, *_ in files])
    assert may_hold_twins(paths)
    found = paths[stand_ins(paths, table, np.stack([layout(photo) for photo in photos]))]
    return {name: twin for name, twin in zip(paths, found, strict=True) if name != twin}


@pytest.mark.parametrize(
    "raw, jpeg",
    [
        (("IMG_1.CR2", ONE, NEVER), ("img_1.jpg", ONE, NEVER)),
        (("raw/IMG_1.CR2", ONE, NOW), ("jpeg/IMG_1.jpg", ONE, SOON)),
        (("PXL_1.RAW-02.ORIGINAL.dng", ONE, NOW, "1"), ("PXL_1.RAW-01.MP.COVER.jpg", ONE, NOW, "4")),
        (("IMG_1.CR2", ONE, NOW), ("harbour at dusk.jpg", ONE, NOW)),
        (("DSC_1.NEF", ONE, NOW, "25"), ("DSC_457.jpg", ONE, NOW, "25")),
        (("a.CR2", ONE, NOW), ("a.jpg", ONE.crop((32, 0, 160, 128)), NOW)),
        (("a.CR2", ONE, NOW), ("a.jpg", ONE.rotate(90, expand=True), NOW)),
        (("a.CR2", ONE.point(lambda level: level**2 // 600), NOW), ("a.jpg", ONE, NOW)),
    ],
)
def test_twins(raw, jpeg):
    assert pairs(raw, jpeg) == {raw[0]: jpeg[0]}


@pytest.mark.parametrize(
    "raw, jpeg",
    [
        (("IMG_1.CRW", ONE, NEVER), ("IMG_1.jpg", OTHER, NOW)),
        (("IMG_1.CRW", ONE, NOW), ("IMG_1.jpg", OTHER, NOW)),
        (("IMG_1.CRW", ONE, THEN), ("IMG_1.jpg", ONE, NOW)),
        (("IMG_1.CR2", ONE, NOW), ("IMG_2.jpg", ONE, NOW)),
        (("IMG_1.CR2", ONE, NOW, "1"), ("harbour.jpg", ONE, NOW, "3")),
        (("IMG_1.CR2", ONE, NEVER), ("harbour.jpg", ONE, NEVER)),
    ],
)
def test_not_twins(raw, jpeg):
    assert pairs(raw, jpeg) == {}


def test_the_frames_of_a_burst_keep_their_own_twins():
    burst = [(name, ONE, NOW) for name in ("1.CR2", "1.jpg", "2.CR2", "2.jpg", "3.CR2", "4.CR2", "harbour.jpg")]
    assert pairs(*burst) == {"1.CR2": "1.jpg", "2.CR2": "2.jpg"}


def test_raw_heif_and_jpeg_of_one_shot():
    assert pairs(*[(name, ONE, NOW) for name in ("a.CR3", "a.hif", "a.jpg")]) == {"a.CR3": "a.jpg", "a.hif": "a.jpg"}
