"""Series with synthetic faults, shot from good photos. They teach what the rated photos lack."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.photo import Photo, scale_to
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.synthetic.faults import Scene

_SMALLER_SIDES = (400, 1100)  # half the photos are mirrored and shrunk to a size in this range
_MOVING_FRAMES = 2


@dataclass(frozen=True)
class _Frame:
    scene: Scene
    fault: str | None = None
    severity: float = 0


def shoot_series(photos: Iterable[Photo], faults: Sequence[str], folder: Path, seed: int) -> Dataset:
    """Writes two series of each photo into `folder`. Each frame is paired with the good frames of its series."""
    generator, rows, pairs = np.random.default_rng(seed), list[dict[str, str]](), []
    for number, photo in enumerate(photos):
        scene = Scene.of(_varied(photo.pixels, generator), generator)
        takes = {"hand": _hand_held(scene, faults, generator), "tripod": _on_a_tripod(scene, generator)}
        for take, frames in takes.items():
            for (a, good), (b, other) in itertools.combinations(enumerate(frames, len(rows)), 2):
                if good.fault is None:
                    pairs.append({"a": a, "b": b, "preference": 1.0 if other.fault else 0.5})
            for place, frame in enumerate(frames):
                path = f"{number}-{take}-{place}.jpg"
                (folder / path).write_bytes(frame.scene.shoot(generator, frame.fault, frame.severity))
                rows.append({"path": path, "series": f"{number}-{take}", "group": str(number)})
    table = pd.DataFrame(pairs)
    return Dataset(folder, pd.DataFrame(rows), table.assign(gap=np.nan, clear=table["preference"] > 0.5))


def _varied(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if generator.random() < 0.5:
        return pixels
    side = min(max(pixels.shape), int(generator.uniform(*_SMALLER_SIDES)))
    return scale_to(np.ascontiguousarray(pixels[:, ::-1]), side)


def _hand_held(scene: Scene, faults: Sequence[str], generator: np.random.Generator) -> list[_Frame]:
    """Two good frames, since a blurred background is no fault, and then one with each fault."""
    shallow = scene.with_bokeh(generator)
    frames = [_Frame(scene), _Frame(shallow)]
    for fault in faults:
        base = shallow if fault != "subject" and generator.random() < 0.25 else scene
        frames.append(_Frame(base, fault, generator.random()))
    return frames


def _on_a_tripod(scene: Scene, generator: np.random.Generator) -> list[_Frame]:
    """One sharp frame, and then those in which something small moved."""
    steady = replace(scene, steady=True)
    moved = [_Frame(steady.with_passers_by(generator), "subject", generator.random()) for _ in range(_MOVING_FRAMES)]
    return [_Frame(steady), *moved]
