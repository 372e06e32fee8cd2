"""Output folders and tables, under odd names, rivals and kills."""

import csv
import errno
import os

import pandas as pd
import pytest
from helpers import make_photos
from hypothesis import given
from hypothesis import strategies as st

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import replacing
from photoviews.pipelines import extract
from photoviews.pipelines.outputs import holding_folder, read_own_csv, remove_other_previews, write_csv

LEFTOVER = f".{'a' * 16}.partial"


@given(st.lists(st.text('a\r\n,"', max_size=4).map("x{}.jpg".format), min_size=1, max_size=4))
def test_no_name_splits_a_row(tmp_path_factory, names):
    path, table = tmp_path_factory.mktemp("csv") / "a.csv", pd.DataFrame({"path": names, "score": 0.5, "keep": True})
    write_csv(table, path)
    pd.testing.assert_frame_equal(read_own_csv(path, ("path",)), table)
    with path.open(newline="") as file:
        assert [row["path"] for row in csv.DictReader(file)] == names


def test_one_command_at_a_time_holds_a_folder(tmp_path):
    with holding_folder(tmp_path, "pick"), pytest.raises(PhotoviewsError, match="Another pick is writing"):
        holding_folder(tmp_path, "pick").__enter__()
    with holding_folder(tmp_path, "pick") as folder:
        assert folder == tmp_path


def test_a_killed_job_s_temporary_file_goes_and_a_running_one_s_stays(tmp_path):
    running = tmp_path / LEFTOVER.replace("aa", "bb")
    for path in (tmp_path / LEFTOVER, running, tmp_path / ".mine.partial"):
        path.touch()
    with holding_folder(tmp_path, "pick"):
        running.write_text("more")
    assert {path.name for path in tmp_path.glob("*.partial")} == {running.name, ".mine.partial"}


def test_extraction_clears_what_a_kill_left_in_the_store(tmp_path, store):
    extract(make_photos(tmp_path, 1)[0], "color")
    old, fresh = (folder / LEFTOVER for folder in store.glob("views/*"))
    old.touch(), fresh.touch(), os.utime(old, (0, 0))
    extract(make_photos(tmp_path, 1, first=1)[0], "color")
    assert list(store.rglob("*.partial")) == [fresh]


def test_only_previews_of_other_photos_are_removed(tmp_path):
    for name in (f"{'a' * 32}.jpg", f"{'a' * 32}.4711", f"{'b' * 32}.jpg", "mine.jpg"):
        (tmp_path / name).touch()
    remove_other_previews(tmp_path, ["a" * 32])
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{'a' * 32}.jpg", "mine.jpg"]


def test_a_full_disk_names_the_file_that_was_being_written(tmp_path):
    with pytest.raises(OSError, match=r"picks\.csv"), replacing(tmp_path / "picks.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
