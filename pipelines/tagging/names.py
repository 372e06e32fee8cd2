"""What CLIP's text side says of a style's name: how well it fits a photo, and whether other subjects fit better."""

import itertools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from photoviews.data import DATA
from photoviews.featurestore.backbones.text import embed_texts
from photoviews.pipelines.datasets.album import unit_rows

CLIP_SCALE = 100.0  # the temperature that CLIP was trained to
# The `clip` view is square, so it cannot see a panorama's shape. Those start at 2:1, less a little for a trimmed edge.
_PANORAMA_ASPECT = 1.95
_SHAPE_LOGITS = 3.0  # odds of 20 to 1: enough to settle a close call, and too little to overrule what the photo shows


@cache
def _prompts() -> dict[str, Any]:
    return tomllib.loads((DATA / "styles.toml").read_text("utf-8"))


def photozilla_styles() -> list[str]:
    return list(_prompts()["styles"])


def style_key(name: str) -> str:
    return "_".join(name.lower().replace("_", " ").replace("-", " ").split())


@dataclass(frozen=True)
class Names:
    keys: list[str]
    prompts: list[np.ndarray]  # for each style (prompts, 512)

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        known, keys = _prompts(), [style_key(name) for name in names]
        texts = [
            [template.format(key.replace("_", " ")) for template in known["templates"]] + known["styles"].get(key, [])
            for key in keys
        ]
        embedded = embed_texts(list(itertools.chain(*texts)))
        return cls(keys, np.split(embedded, np.cumsum([len(group) for group in texts])[:-1]))

    @property
    def centres(self) -> np.ndarray:  # (styles, 512)
        return unit_rows(np.stack([group.mean(axis=0) for group in self.prompts]))

    @property
    def is_broad(self) -> np.ndarray:  # (styles,) bool
        """Photozilla's styles each take in many subjects, so many photos have one and none fits it closely."""
        return np.isin(self.keys, photozilla_styles())

    def logits(self, embeddings: np.ndarray, aspects: np.ndarray) -> np.ndarray:  # (photos, 512) -> (photos, styles)
        """Halfway between the match with a style's mean prompt and with its best-fitting ones."""
        best = [log_sum_exp(CLIP_SCALE * embeddings @ group.T) - np.log(len(group)) for group in self.prompts]
        logits = (CLIP_SCALE * embeddings @ self.centres.T + np.stack(best, axis=1)) / 2
        shape = np.where(aspects >= _PANORAMA_ASPECT, _SHAPE_LOGITS, -_SHAPE_LOGITS)
        return np.asarray(logits + np.where(np.equal(self.keys, "panorama"), shape[:, None], 0))

    def evidence(self, embeddings: np.ndarray, logits: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """(photos, styles, 3): signs that a photo shows a style, and not one of the other `subjects` (subjects, 512).

        A name that lies near the mean subject, such as `animals`, is a general one, and never leads by much.
        """
        rivals = CLIP_SCALE * embeddings @ subjects.T
        lead_over_best = logits - log_sum_exp(rivals)[:, None]
        lead_over_mean = logits - rivals.mean(axis=1, keepdims=True)
        specificity = np.linalg.norm(self.centres - subjects.mean(axis=0), axis=1)
        return np.stack([lead_over_best, lead_over_mean, np.broadcast_to(specificity, logits.shape)], axis=2)

    def breadth(self) -> np.ndarray:  # (styles, 2)
        """For each of Photozilla's styles: 1, and the share of them that is named. The more are, the less is left."""
        share = np.count_nonzero(self.is_broad) / len(photozilla_styles())
        return np.where(self.is_broad[:, None], [1, share], 0)


def log_sum_exp(values: np.ndarray) -> np.ndarray:  # (rows, columns) -> (rows,)
    highest = values.max(axis=1)
    return np.asarray(highest + np.log(np.exp(values - highest[:, None]).sum(axis=1)))


def softmax(logits: np.ndarray) -> np.ndarray:  # (rows, columns) in and out
    return np.asarray(np.exp(logits - log_sum_exp(logits)[:, None]))
