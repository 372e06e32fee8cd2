"""Pairs of frames that do or do not differ in content, and training the network that tells which."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.decode import decode
from photoviews.featurestore.photo import scale_to
from photoviews.pipelines.culling.content import ContentChange
from photoviews.pipelines.culling.regions import Frame, Overlay
from photoviews.pipelines.synthetic import changes
from photoviews.pipelines.synthetic.faults import FAULTS, Scene

_SIDE = 704  # px of the synthetic frames
_SETTINGS = (*["documents"] * 4, *["objects"] * 3, "colours", "moved")  # for each backdrop
_FAULTS, _FAULTY = (*FAULTS, "defocus", "shake"), 0.65  # blur hides a change best, so it is shown most
_GOOD_SCORE = 0.35  # a sharp object is pasted only into a real frame that is rated higher
_EPOCHS, _BATCH, _LEARNING_RATE = 30, 32, 1e-2

Pair = tuple[Frame, Frame, bool, str, int]


@dataclass(frozen=True)
class Overlays:
    maps: np.ndarray  # (pairs, MAPS, grid, grid) float16
    table: pd.DataFrame  # `differs`, the `kind` of pair, and its `scene`; the backdrops follow the real ones

    @classmethod
    def make(cls, rated: pd.DataFrame, backdrops: list[Path], seed: int = 0) -> Self:
        """`rated` has a `path`, a `scene` number and a `score` for real frames. The `backdrops` are good photos."""
        generator = np.random.default_rng(seed)
        photos = [scale_to(decode(path.read_bytes()).pixels, _SIDE) for path in backdrops]
        maps, rows, first_scene = [], [], rated["scene"].max() + 1
        for pairs in (_real_pairs(rated, photos, generator), _synthetic_pairs(photos, first_scene, generator)):
            for frame, other, *row in pairs:
                maps.append(Overlay.of(frame, other).maps().astype(np.float16))
                rows.append(row)
        return cls(np.stack(maps), pd.DataFrame(rows, columns=["differs", "kind", "scene"]))

    def train(self, chosen: np.ndarray) -> ContentChange:
        maps, labels = torch.tensor(self.maps[chosen]), torch.tensor(self.table["differs"].to_numpy(np.float32)[chosen])
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = ContentChange()
            batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(maps)).split(_BATCH)]
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=len(batches))
        for rows in batches:
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(network(maps[rows].float()), labels[rows]).backward()
            optimizer.step()
            schedule.step()
        return network.requires_grad_(False)


def _real_pairs(rated: pd.DataFrame, sources: list[np.ndarray], generator: np.random.Generator) -> Iterator[Pair]:
    """Each frame against a better one of its scene: as it is, and with an object pasted in."""
    earlier = None
    for scene, rows in rated.sort_values("score", ascending=False).groupby("scene"):
        photos = [decode(Path(path).read_bytes()).pixels for path in rows["path"]]
        frames = [Frame.of(pixels) for pixels in photos]
        for place, score in enumerate(rows["score"].iloc[1:], start=1):
            for better in generator.permutation(min(place, 4))[:2]:
                yield frames[place], frames[better], False, "real", scene
            if score > _GOOD_SCORE:
                changed = changes.with_object(photos[place], sources[generator.integers(len(sources))], generator)
                yield Frame.of(changed), frames[generator.integers(place)], True, "real with an object", scene
        if earlier:
            for place in generator.permutation(len(frames))[:4]:
                yield frames[place], earlier, True, "another scene", scene
        earlier = frames[0]


def _synthetic_pairs(photos: list[np.ndarray], first_scene: int, generator: np.random.Generator) -> Iterator[Pair]:
    """A good frame of each setting against frames of the same and of the changed content, most with a fault."""
    for scene, photo in enumerate(photos, first_scene):
        for kind in _SETTINGS:
            sources = [photos[number] for number in generator.choice(len(photos), 2, replace=False)]
            plain = np.broadcast_to(photo.mean(axis=(0, 1)) / 2 + generator.uniform(0, 127), photo.shape)
            backdrop = plain.astype(np.uint8).copy() if generator.random() < 0.25 else photo
            if kind == "documents":
                first, second = changes.documents(backdrop, generator)
            elif kind == "objects":
                first, second = changes.objects(backdrop, sources, generator)
            else:
                first, second = getattr(changes, kind)(backdrop, sources[0], generator)
            steady = generator.random() < 0.4
            kept = _shoot(first, steady, None, generator)
            for pixels, differs in ((first, False), (second, kind != "moved")):
                fault = generator.choice(_FAULTS) if generator.random() < _FAULTY else None
                yield _shoot(pixels, steady, fault, generator), kept, differs, kind, scene


def _shoot(pixels: np.ndarray, steady: bool, fault: str | None, generator: np.random.Generator) -> Frame:
    pixels = pixels if steady else changes.hand_held(pixels, generator)
    content = replace(Scene.of(pixels, generator), steady=steady).shoot(generator, fault, generator.uniform(0, 0.8))
    return Frame.of(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))
