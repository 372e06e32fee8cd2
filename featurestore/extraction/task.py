"""One extraction task: decode a chunk of photos, run the backbones, write a shard for each view."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from photoviews.featurestore.backbones.catalog import Tap
from photoviews.featurestore.backbones.encoders import encoder_for
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.context import is_interrupted, worker_threads
from photoviews.featurestore.extraction.decoders import Reply, Request, decoder_for
from photoviews.featurestore.store.ragged import pack_rows
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View


@dataclass(frozen=True)
class Job:
    """What all tasks share. It describes the models and never holds one."""

    views: list[View]
    store: str
    device: str
    previews: Path | None

    def passes(self) -> list[list[int]]:
        """The numbers of the views, with those that one forward pass gives side by side."""
        grouped: dict[object, list[int]] = {}
        for number, view in sorted(enumerate(self.views), key=lambda pair: pair[1].tap):
            grouped.setdefault(view.backbone or number, []).append(number)
        return list(grouped.values())

    def taps(self, numbers: list[int]) -> tuple[Tap, ...]:
        return tuple(self.views[number].tap for number in numbers)


@dataclass
class Outcome:
    """Counts only: the arrays are in the store."""

    rows: int
    failures: dict[int, str] = field(default_factory=dict)  # by row
    photos: dict[int, int] = field(default_factory=dict)  # by view
    seconds: dict[int, float] = field(default_factory=dict)  # by view


def extract_chunk(job: Job, paths: dict[int, str], ids: np.ndarray, needs: np.ndarray) -> Outcome:
    """`ids` (photos, 2) and `needs` (photos, views) follow the order of `paths`."""
    outcome, store, passes = Outcome(len(paths)), Store(job.store), job.passes()
    with ThreadPoolExecutor(1) as loader:  # models load while the first photos are decoded
        encoders = {
            numbers[0]: loader.submit(encoder_for, backbone, job.device, worker_threads(), job.taps(numbers))
            for numbers in passes
            if (backbone := job.views[numbers[0]].backbone) and needs[:, numbers].any()
        }
        replies = _decode(job, paths, ids, needs)
    outcome.failures = {row: reply.failure for row, reply in zip(paths, replies, strict=False) if reply.failure}
    for numbers in passes:
        leader = numbers[0]
        places = np.array([place for place, reply in enumerate(replies) if leader in reply.values], int)
        if not len(places):
            continue
        views, decoded = [job.views[number] for number in numbers], [replies[place].values[leader] for place in places]
        seconds = sum(replies[place].seconds[leader] for place in places)
        if views[0].backbone:
            encoder = encoders[leader].result()
            start = time.perf_counter()
            outputs = encoder(np.stack(decoded))
            seconds += time.perf_counter() - start
            for number, view, values in zip(numbers, views, outputs, strict=True):
                if (lacking := needs[places, number]).any():
                    store.write(view, ids[places][lacking], _finite(view, values[lacking]), encoder.provenance)
        else:
            store.write(views[0], *_as_rows(views[0], ids[places], decoded))
        outcome.photos |= dict.fromkeys(numbers, len(places))
        outcome.seconds |= dict.fromkeys(numbers, seconds)
    return outcome


def _decode(job: Job, paths: dict[int, str], ids: np.ndarray, needs: np.ndarray) -> list[Reply]:
    """A reply for each photo, or fewer after an interruption. The first view of a pass stands for all of it."""
    replies, passes = list[Reply](), job.passes()
    with decoder_for(job.views) as decoder:
        for path, photo_id, needed in zip(paths.values(), map(np.ndarray.tobytes, ids), needs, strict=True):
            if is_interrupted():
                break
            leaders = [numbers[0] for numbers in passes if needed[numbers].any()]
            preview = str(job.previews / f"{photo_id.hex()}.jpg") if job.previews else None
            replies.append(decoder.prepare(Request(path, photo_id, leaders, preview)))
    return replies


def _as_rows(view: View, ids: np.ndarray, values: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    if view.row_width:
        return pack_rows(ids, values)
    if len({row.shape for row in values}) > 1:
        raise PhotoviewsError(f"The view {view.name} must give the same number of values for every photo.")
    return ids, np.stack(values)


def _finite(view: View, values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise PhotoviewsError(f"{view.name} gave values that are not finite. Try {view.name}:precision=float32.")
    return values
