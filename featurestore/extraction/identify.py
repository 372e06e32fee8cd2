"""From paths to ids. Hashes are remembered by path, size and times, so a warm run reads no photo."""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from xxhash import xxh3_128_digest

from photoviews.featurestore.errors import PhotoviewsError, UnreadablePhotoError
from photoviews.featurestore.extraction.change_time import change_time_ns
from photoviews.featurestore.extraction.context import is_interrupted
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.store.ids import ID_BYTES, content_id, pack, read_photo
from photoviews.featurestore.store.store import MARKER, Store

Progress = Callable[[str, int, int], None]  # stage, done, total

_TASK_PHOTOS = 256
_FINE_TICK_NS = 20_000_000  # the kernel stamps files from a clock that moves in steps
_COARSE_TICK_NS = 2 * 10**9  # FAT, as on memory cards
_NO_KEY = bytes(ID_BYTES)


def identify(
    paths: Sequence[str], store: Store, compute: Compute, progress: Progress
) -> tuple[np.ndarray, dict[int, str]]:
    """Ids (n, 2), and by row the cause for each file that cannot be read."""
    remembered, found = store.hashes.read(pack(map(_file_key, paths)))
    ids = remembered if found.any() else np.zeros((len(paths), 2), "<u8")
    ids[~found] = 0
    failures: dict[int, str] = {}
    unknown = np.flatnonzero(~found).tolist()
    if not unknown:
        return ids, failures

    done = 0

    def collect(results: dict[int, bytes | str]) -> None:
        nonlocal done
        for row, result in results.items():
            if isinstance(result, str):
                failures[row] = result
            else:
                ids[row] = pack([result])[0]
        done += len(results)
        progress("Reading", done, len(unknown))

    store.create()
    size = min(_TASK_PHOTOS, math.ceil(len(unknown) / compute.threads))
    chunks = ({row: paths[row] for row in unknown[start : start + size]} for start in range(0, len(unknown), size))
    shared = [str(store.root / MARKER), *visible_sample(paths)]
    run_tasks((partial(_hash_files, chunk, str(store.root)) for chunk in chunks), collect, compute, shared)
    with suppress(OSError):
        store.hashes.compact()
    return ids, failures


def visible_sample(paths: Sequence[str]) -> list[str]:
    """A photo that we can see, for checking that workers see the photos too."""
    return next(([path] for path in paths if os.path.exists(path)), [])


def _file_key(path: str) -> bytes:
    """Changes whenever the file may have. A file too fresh for its times to show the next edit gets no key."""
    try:
        status = os.stat(path)
        changed = change_time_ns(path, status)
    except OSError:
        return _NO_KEY
    if changed is None:
        return _NO_KEY
    has_fine_clock = status.st_mtime_ns % 10**7 or changed % 10**7
    tick = _FINE_TICK_NS if has_fine_clock else _COARSE_TICK_NS
    if 0 <= time.time_ns() - changed < tick:
        return _NO_KEY
    return xxh3_128_digest(os.fsencode(f"{path}\0{status.st_size}\0{status.st_mtime_ns}\0{changed}"))


def _hash_files(paths: dict[int, str], store_root: str) -> dict[int, bytes | str]:
    results: dict[int, bytes | str] = {}
    remember = {}
    for row, path in paths.items():
        if is_interrupted():
            break
        try:
            key = _file_key(path)
            results[row] = photo_id = content_id(read_photo(path))
            if key != _NO_KEY and key == _file_key(path):
                remember[key] = photo_id
        except UnreadablePhotoError as error:
            results[row] = str(error)
    if remember:
        with suppress(OSError, PhotoviewsError):  # a read-only store still serves what it has
            Store(store_root).hashes.write(pack(remember), pack(remember.values()))
    return results
