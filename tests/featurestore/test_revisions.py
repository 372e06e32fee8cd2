"""A store from before a fix to decoding loses the rows of the photos that the fix touches, and no others."""

import shutil

import numpy as np
import pytest
from cameras import camera_exif, encoded, heif_file, raw_file
from helpers import make_photos, picture

from photoviews.featurestore.store.ids import content_id, pack
from photoviews.featurestore.store.ragged import pack_rows
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.store.table import ShardTable
from photoviews.featurestore.views.base import Scaling, View
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines import extract, read_views, store_info

OLD = -1
SAME = ["plain.dng", "plain.heic", "plain.jpg", "plain.png"]
CHANGED = ["adobe.jpg", "olympus.orf", "pq.hif"]
ROWS = View("rows", "rows", lambda photo: [[1], [2]], Scaling.SEPARATE, row_width=1)


@pytest.fixture
def photos(tmp_path, store):
    """Each has rows of `OLD`, written as the first release wrote them."""
    jpeg = encoded(picture(0), "JPEG", exif=camera_exif())
    files = {
        "plain.jpg": jpeg,
        "plain.png": encoded(picture(0), "PNG"),
        "plain.heic": heif_file((9, 9, 9), 1, 13),
        "plain.dng": raw_file(picture(0)),
        "adobe.jpg": encoded(picture(0), "JPEG", exif=camera_exif(adobe_rgb=True)),
        "pq.hif": heif_file((9, 9, 9), 9, 16),
        "olympus.orf": raw_file(picture(0), magic=b"IIRO"),
        "half.jpg": jpeg[: len(jpeg) // 2] + b"\xff\xd9",
    }
    (tmp_path / "photos").mkdir()
    for name, content in files.items():
        (tmp_path / "photos" / name).write_bytes(content)
    ids, old = pack(map(content_id, files.values())), np.full((len(files), 64), OLD, np.float32)
    Store().create()
    ShardTable(store / "views" / make_view("color").fingerprint).write(ids, old)
    ShardTable(store / "views" / ROWS.fingerprint).write(*pack_rows(ids, list(old[:, :2, None])))
    return tmp_path / "photos"


def served_old(photos):
    found = read_views(photos, ["color", ROWS])
    assert found["path"].tolist() == sorted(SAME + CHANGED)
    is_old = found["color"][:, 0] == OLD
    assert found["rows"].reshape(-1, 2).tolist() == [[OLD, OLD] if old else [1, 2] for old in is_old]
    return found["path"][is_old].tolist()


def test_only_the_touched_photos_are_computed_again(photos, caplog):
    assert served_old(photos) == SAME and "half.jpg: damaged" in caplog.text
    assert [view["photos"] for view in store_info()["views"]] == [8, 8]


def test_the_sorting_is_done_again_if_its_record_is_lost(photos, store):
    served_old(photos)
    shutil.rmtree(Store().revisions.changed.folder)
    assert served_old(photos) == SAME


def test_a_photo_is_looked_into_once_and_a_new_one_never(photos, tmp_path, monkeypatch):
    served_old(photos)
    monkeypatch.setattr("photoviews.featurestore.formats.fixes.decodes_differently", pytest.fail)
    assert served_old(shutil.copytree(photos, tmp_path / "moved")) == SAME
    make_photos(tmp_path / "new", 2, first=5)
    assert [extract(tmp_path / "new", "color").counts["computed"] for _ in range(2)] == [2, 0]
