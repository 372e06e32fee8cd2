"""Catching a view from Python whose function was edited, and whose version was not raised.

Code is never hashed, since a comment would then orphan every run. A few stored rows are computed again instead.
"""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np
from xxhash import xxh3_128_digest

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.identify import visible_sample
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View

_PHOTOS = 8
_RELATIVE, _OF_LARGEST = 1e-3, 1e-6  # what another machine's rounding may change: of a value, and of its row's largest

_checked: set[bytes] = set()


def check_for_edits(paths: Sequence[str], ids: np.ndarray, views: Sequence[View], compute: Compute) -> None:
    """For absolute `paths` and their `ids` (photos, 2). A definition is checked once for each store."""
    for view in views:
        if view.kind.startswith("user.") and view.compute:
            _check(paths, ids, view, compute)


def _check(paths: Sequence[str], ids: np.ndarray, view: View, compute: Compute) -> None:
    import cloudpickle

    store = Store(compute.store)
    # As the decoders get it, with the globals that it reads. A function of a module is sent only by name.
    definition = xxh3_128_digest(cloudpickle.dumps((store.root, view.cache_key, view.compute, id(view))))
    if definition in _checked:
        return
    table = store.table(view.cache_key)
    held = np.flatnonzero(~table.missing(ids))
    rows = held[np.linspace(0, len(held) - 1, min(_PHOTOS, len(held)), dtype=int)]
    stored, found = table.read(ids[rows])
    chosen = [(paths[row], ids[row].tobytes(), stored[place]) for place, row in enumerate(rows) if found[place]]
    if not (chosen := [photo for photo in chosen if os.path.exists(photo[0])]):
        return
    differing: list[str] = []
    run_tasks([partial(_differing, view, chosen)], differing.extend, compute, visible_sample(paths))
    if differing:
        raise PhotoviewsError(
            f"The view {view.name} no longer gives the values that are stored for {differing[0]}. If you edited it, "
            f"define it with version={view.version + 1}. If it draws random numbers, seed them."
        )
    _checked.add(definition)


def _differing(view: View, photos: list[tuple[str, bytes, np.ndarray]]) -> list[str]:
    from photoviews.featurestore.extraction.decoders import Decoder, Request

    def is_same(path: str, photo_id: bytes, stored: np.ndarray) -> bool:
        reply = decoder.prepare(Request(path, photo_id, [0]))
        if reply.failure:  # only the view's own failure counts: a photo that has changed says nothing of it
            return not reply.failure.startswith(f"the view {view.name}")
        values = reply.values[0]
        return values.shape == stored.shape and np.allclose(values, stored, _RELATIVE, _OF_LARGEST * abs(stored).max())

    decoder = Decoder()
    decoder.use([view])
    try:
        return [photo[0] for photo in photos if not is_same(*photo)]
    finally:
        decoder.close()
