"""All that culling has learnt from data, in one safetensors file."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import load_file, save

from photoviews.data import DATA
from photoviews.featurestore.files import write_whole
from photoviews.pipelines.culling.content import ContentChange
from photoviews.pipelines.culling.likeness import Likeness
from photoviews.pipelines.culling.needs import FITTED_FILE


@dataclass(frozen=True)
class FaceThresholds:
    shut: float  # an eye's opening, below which it is shut
    same_head: float  # the cosine of two appearances, above which they are one person's
    likely_head: float  # the same, for two faces in the same place of a group


@dataclass(frozen=True)
class Fitted:
    likeness: Likeness
    content: ContentChange
    faces: FaceThresholds
    writing: np.ndarray  # (513,) a direction in `clip` towards pages and slides, and last the threshold along it

    def shows_writing(self, embeddings: np.ndarray) -> np.ndarray:  # (photos, 512) of unit length -> (photos,)
        return np.asarray(embeddings @ self.writing[:-1] > self.writing[-1])

    @classmethod
    def load(cls, path: Path = DATA / FITTED_FILE) -> Self:
        values, content = load_file(path), ContentChange().requires_grad_(False)
        content.load_state_dict({name: torch.tensor(values[name]) for name in content.state_dict()})
        return cls(
            Likeness(*(values[field.name] for field in fields(Likeness))),
            content,
            FaceThresholds(*(values[field.name].item() for field in fields(FaceThresholds))),
            values["writing"],
        )

    def save(self, path: Path) -> None:
        values = asdict(self.likeness) | self.content.state_dict() | asdict(self.faces) | {"writing": self.writing}
        write_whole(path, save({name: np.ascontiguousarray(value, np.float32) for name, value in values.items()}))
