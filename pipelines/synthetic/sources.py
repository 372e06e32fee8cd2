"""The good photos that the picker and the codebook are made from."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError, UnreadablePhotoError
from photoviews.featurestore.extraction.decoders import Request, close_idle_decoders, decoder_for
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.store.ids import content_id, read_photo
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.progress import progress

log = logging.getLogger(__name__)


def good_photos(dataset: str | Path, most: int, seed: int) -> Iterator[Photo]:
    """Up to `most` of the dataset's photos, decoded. Unreadable ones are named and passed over."""
    root, paths = list_photos(dataset)
    chosen = sorted(np.random.default_rng(seed).permutation(paths)[:most].tolist())
    found = 0
    try:
        with decoder_for([]) as decoder, progress() as update:
            for number, path in enumerate(chosen):
                update("Preparing", number, len(chosen))
                try:
                    file = str(root / path)
                    reply = decoder.prepare(Request(file, content_id(read_photo(file)), views=[], pixels=True))
                    if reply.pixels is None:
                        raise UnreadablePhotoError(reply.failure)
                except UnreadablePhotoError as error:
                    log.warning("Cannot use %s: %s.", path, error)
                    continue
                found += 1
                yield Photo(reply.pixels)
    finally:
        close_idle_decoders()
    if not found:
        raise PhotoviewsError(f"No photo in {dataset} could be used, for the causes above.")
