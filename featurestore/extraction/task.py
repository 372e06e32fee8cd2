"""One extraction task: decode a chunk of photos, run the backbones, write a shard for each view."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from photoviews.featurestore.backbones.encoders import encoder_for
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.decoders import Reply, Request, decoder_for
from photoviews.featurestore.extraction.scheduling import is_interrupted, worker_threads
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View


@dataclass(frozen=True)
class Job:
    """What all tasks share. It describes the models and never holds one."""

    views: list[View]
    store: str
    device: str
    previews: Path | None


@dataclass
class Outcome:
    """Counts only: the arrays are in the store."""

    rows: int
    failures: dict[int, str] = field(default_factory=dict)  # by row
    photos: dict[int, int] = field(default_factory=dict)  # by view
    seconds: dict[int, float] = field(default_factory=dict)  # by view


def extract_chunk(job: Job, paths: dict[int, str], ids: np.ndarray, needs: np.ndarray) -> Outcome:
    """`ids` (photos, 2) and `needs` (photos, views) follow the order of `paths`."""
    outcome, replies = Outcome(len(paths)), list[Reply]()
    with decoder_for(job.views) as decoder:
        for (row, path), photo_id, needed in zip(paths.items(), map(np.ndarray.tobytes, ids), needs, strict=True):
            if is_interrupted():
                break
            preview = str(job.previews / f"{photo_id.hex()}.jpg") if job.previews else None
            replies.append(decoder.prepare(Request(path, photo_id, np.flatnonzero(needed).tolist(), preview)))
            if failure := replies[-1].failure:
                outcome.failures[row] = failure

    store = Store(job.store)
    for number, view in enumerate(job.views):
        places = [place for place, reply in enumerate(replies) if number in reply.values]
        if not places:
            continue
        if len({replies[place].values[number].shape for place in places}) > 1:
            raise PhotoviewsError(f"The view {view.name} must give the same number of values for every photo.")
        values, provenance = np.stack([replies[place].values[number] for place in places]), "cpu"
        seconds = sum(replies[place].seconds[number] for place in places)
        if view.backbone:
            encoder = encoder_for(view.backbone, job.device, worker_threads())
            start = time.perf_counter()
            values, provenance = encoder(values), encoder.provenance
            seconds += time.perf_counter() - start
            if not np.isfinite(values).all():
                raise PhotoviewsError(
                    f"{view.name} gave values that are not finite. Try {view.name}:precision=float32."
                )
        store.write(view, ids[places], values, provenance)
        outcome.photos[number], outcome.seconds[number] = len(places), seconds
    return outcome
