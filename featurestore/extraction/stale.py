"""Sorting photos, once, by whether a fix to decoding has made their stored rows stale."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from photoviews.featurestore.errors import UnreadablePhotoError
from photoviews.featurestore.extraction.context import is_interrupted
from photoviews.featurestore.extraction.identify import Progress, visible_sample
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.featurestore.store.ids import read_photo
from photoviews.featurestore.store.store import Store

_TASK_PHOTOS = 64


def set_aside_stale_rows(
    paths: Sequence[str], ids: np.ndarray, usable: np.ndarray, store: Store, compute: Compute, progress: Progress
) -> None:
    rows = np.flatnonzero(usable & store.revisions.unsorted(ids))
    if not len(rows):
        return
    # A photo with no rows has none that are stale, so only those of an older store are looked into.
    is_new = np.ones(len(rows), bool)
    for key in store.views():
        is_new &= store.table(key).missing(ids[rows])
    with suppress(OSError):  # a read-only store still serves what it has
        store.revisions.record(ids[rows[is_new]], changed=False)
    held, done = rows[~is_new].tolist(), 0

    def collect(is_changed: dict[int, bool]) -> None:
        nonlocal done
        with store.writing():
            store.revisions.record(ids[[row for row, changed in is_changed.items() if changed]], changed=True)
        with suppress(OSError):
            store.revisions.record(ids[[row for row, changed in is_changed.items() if not changed]], changed=False)
        done += len(is_changed)
        progress("Checking older rows", done, len(held))

    if held:
        chunks = (held[start : start + _TASK_PHOTOS] for start in range(0, len(held), _TASK_PHOTOS))
        tasks = (partial(_check_files, {row: paths[row] for row in chunk}) for chunk in chunks)
        run_tasks(tasks, collect, compute, visible_sample(paths))


def _check_files(paths: dict[int, str]) -> dict[int, bool]:
    """No decoder process is needed: these very bytes have been through the codecs before."""
    from photoviews.featurestore.formats.fixes import decodes_differently

    is_changed = {}
    for row, path in paths.items():
        if is_interrupted():
            break
        try:
            is_changed[row] = decodes_differently(read_photo(path), raw=suffix(path) in RAW_SUFFIXES)
        except UnreadablePhotoError:  # computing it anew is safe whatever it holds
            is_changed[row] = True
    return is_changed
