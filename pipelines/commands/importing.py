"""`store import`: features that were computed elsewhere become views. The whole file is checked before any is kept."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from xxhash import xxh3_64

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ids import locate
from photoviews.featurestore.store.imported import imported_views
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import is_built_in, make_view
from photoviews.featurestore.views.imported import imported_view
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.features import HERE, Features

log = logging.getLogger(__name__)

_BLOCK_BYTES = 64 * 1024**2
_SAME_ROW = 0.01  # the share of a row's length by which half precision, or another batch, may move it


def import_views(
    file: str | Path,
    dataset: str | Path,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> list[dict[str, Any]]:
    """Reads the form that `export_views` writes: `path` (photos,), and arrays (photos, width) that become views.

    Gives the name of each `view`, its `width`, and its number of `photos`.
    """
    folder, listed = list_photos(dataset, Layout.of(columns, root))
    try:
        source = h5py.File(Path(file).expanduser(), "r", locking=False)
    except OSError as error:
        raise PhotoviewsError(f"Cannot read {file} as HDF5. Write it with h5py, as `store export` does.") from error
    with source:
        paths = _paths(source)
        arrays = _arrays(source, len(paths))
        _check_paths(paths, folder, listed, file)
        photos, usable = Features.extract(folder, paths.tolist(), [make_view("signature")], compute)
        store, rows = Store(compute.store), np.flatnonzero(usable)
        views = {name: _checked_view(name, array, rows, photos, store) for name, array in arrays.items()}
        for name, view in views.items():
            store.describe(view)
            is_new = store.table(view.cache_key).missing(photos.ids) & _is_first(photos.ids)
            for places, block in _blocks(arrays[name], rows[is_new]):
                store.write(view, photos.ids[is_new][places], block, "imported")
        return [{"view": name, "width": _width(array), "photos": len(rows)} for name, array in arrays.items()]


def _paths(source: h5py.File) -> np.ndarray:  # (rows,) of str
    paths = source.get("path")
    if not isinstance(paths, h5py.Dataset) or paths.ndim != 1 or not h5py.check_string_dtype(paths.dtype):
        raise PhotoviewsError(
            f"{source.filename} has no `path` array of text, only: {some_of(source)}. Add each row's photo as `path`."
        )
    return np.asarray(paths.asstr("utf-8", "surrogateescape")[:], object)


def _arrays(source: h5py.File, rows: int) -> dict[str, h5py.Dataset]:
    """By the name of the view that each becomes."""
    found: dict[str, Any] = {}
    source.visititems(found.__setitem__)
    arrays = {}
    for key, array in found.items():
        if key == "path" or not isinstance(array, h5py.Dataset):
            continue
        if array.dtype.kind not in "fiub" or key.endswith(".photo") or f"{key}.photo" in found:
            log.warning("`%s` is left out, since it is not one row of numbers for each photo.", key)
            continue
        if array.ndim not in (1, 2) or len(array) != rows or not array.size:
            raise PhotoviewsError(
                f"`{key}` in {source.filename} has the shape {array.shape}, and there are {rows} paths. "
                f"Save it as ({rows}, width)."
            )
        # A built-in name goes on meaning what photoviews computes. Commas and colons have a meaning in --views.
        name = re.sub(r"[^\w.-]+", "_", key)
        name = f"imported_{name}" if is_built_in(name) else name
        if name in arrays:
            raise PhotoviewsError(f"Two arrays in {source.filename} would both be the view {name}. Rename one.")
        arrays[name] = array
    if not arrays:
        raise PhotoviewsError(f"{source.filename} holds no numbers. Add an array of the shape ({rows}, width).")
    return arrays


def _check_paths(paths: np.ndarray, folder: Path, listed: list[str], file: str | Path) -> None:
    base = os.fspath(folder)
    theirs, ours = (pd.Index([os.path.normpath(os.path.join(base, path)) for path in one]) for one in (paths, listed))
    if strangers := list(paths[~theirs.isin(ours)]):
        raise PhotoviewsError(
            f"{len(strangers)} of the {len(paths)} paths in {file} are not photos of the dataset: "
            f"{some_of(strangers, 3)}. They must count from {folder}, as {listed[0]} does."
        )
    if theirs.has_duplicates:
        raise PhotoviewsError(f"{file} has two rows for {some_of(paths[theirs.duplicated()], 3)}. Keep one.")
    if len(lacking := ours[~ours.isin(theirs)]):
        log.warning("%d photos of the dataset have no row in %s: %s.", len(lacking), file, some_of(lacking, 3))


def _checked_view(name: str, array: h5py.Dataset, rows: np.ndarray, photos: Features, store: Store) -> View:
    """The store's view of that name, if these rows agree with it; or else a new one."""
    known, origin = imported_views(store).get(name), xxh3_64(name.encode())
    where = f"`{array.name.lstrip('/')}` in {array.file.filename}"
    fix = f"Rename the array, or first remove the view: photoviews store prune --views {name} --yes"
    table = store.table(known.cache_key) if known else None
    if table and len(ids := table.ids()) and (width := table.read(ids[:1])[0].shape[1]) != _width(array):
        raise PhotoviewsError(f"{where} has width {_width(array)}, and the store's {name} has {width}. {fix}")
    for places, block in _blocks(array, rows):
        if (broken := ~np.isfinite(block).all(axis=1)).any():
            named = some_of(photos.paths[places][broken], 3)
            raise PhotoviewsError(f"{where} has values that are not finite in float32, for {named}. Fix or drop them.")
        origin.update(block.tobytes())
        if table and (differing := _differ(*table.read(photos.ids[places]), block)).any():
            named = some_of(photos.paths[places][differing], 3)
            raise PhotoviewsError(f"{where} differs from the store's {name}, for {named}. {fix}")
    _warn_of_copies(array, rows, photos, where)
    origin.update(photos.ids.tobytes())
    return known or imported_view(name, origin.hexdigest())


def _warn_of_copies(array: h5py.Dataset, rows: np.ndarray, photos: Features, where: str) -> None:
    """The store keeps one row for identical files."""
    firsts = locate(photos.ids, photos.ids)
    for place in np.flatnonzero(~_is_first(photos.ids)):
        first, copy = (np.array(array[rows[one]], np.float32).reshape(1, -1) for one in (firsts[place], place))
        if _differ(first, np.ones(1, bool), copy).any():
            log.warning(
                "%s is a copy of %s, so it gets that photo's row of %s, and not its own.",
                *(photos.paths[place], photos.paths[firsts[place]], where),
            )


def _differ(stored: np.ndarray, found: np.ndarray, block: np.ndarray) -> np.ndarray:  # (rows,) bool
    differing = np.zeros(len(block), bool)
    if found.any():
        apart = np.linalg.norm(stored[found] - block[found], axis=1)
        differing[found] = apart > _SAME_ROW * np.linalg.norm(stored[found], axis=1)
    return differing


def _is_first(ids: np.ndarray) -> np.ndarray:  # (photos,) bool
    return np.asarray(locate(ids, ids) == np.arange(len(ids)))


def _width(array: h5py.Dataset) -> int:
    return int(array.size // len(array))


def _blocks(array: h5py.Dataset, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Places among the rising `rows`, and their values (rows, width) as float32."""
    step = max(1, _BLOCK_BYTES // (4 * _width(array)))
    for start in range(0, len(array), step):
        first, last = np.searchsorted(rows, [start, start + step])
        if first < last:
            with np.errstate(over="ignore"):
                block = array[start : start + step].astype(np.float32).reshape(-1, _width(array))
            yield slice(first, last), block[rows[first:last] - start]
