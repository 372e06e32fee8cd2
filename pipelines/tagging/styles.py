"""Styles from CLIP's text side, from a few examples, or from both. A photo's scores depend on it alone."""

import itertools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from photoviews.data import DATA
from photoviews.featurestore.backbones.text import embed_texts
from photoviews.pipelines.datasets.album import unit_rows

_CLIP_SCALE = 100.0  # the temperature that CLIP was trained to
_WIDE = 1.95  # from this aspect ratio a photo counts as a panorama; the `clip` view cannot see its shape
_SHAPE_LOGITS = 3.0
_EXAMPLE_SCALE = 30.0
_TYPICAL_COSINE = 0.72  # between a photo and the nearest example of its own style
_COSINE_LOGITS = 25.0  # brings that cosine to the scale of the names' evidence
_BIAS_SHARE = 0.5
# Gaussian priors on the two weights, since a handful of examples cannot settle them alone.
_TEXT_WEIGHT_MEAN, _TEXT_WEIGHT_SD, _EXAMPLE_WEIGHT_LOG_SD = 0.9, 0.35, 0.3
# "A photo" fits any photo well, so a style is as likely as none even when it fits a little worse than that.
_EVEN_EVIDENCE, _EVIDENCE_SLOPE = -1.5, 1.5


@cache
def _prompts() -> dict[str, Any]:
    return tomllib.loads((DATA / "styles.toml").read_text("utf-8"))


def photozilla_styles() -> list[str]:
    return list(_prompts()["styles"])


def style_key(name: str) -> str:
    return "_".join(name.lower().replace("_", " ").replace("-", " ").split())


@dataclass(frozen=True)
class Styles:
    names: list[str]
    texts: list[np.ndarray]  # for each style (prompts, 512)
    anything: np.ndarray  # (512,)
    text_weight: float = 1.0
    # With examples:
    examples: np.ndarray | None = None  # (examples, 512)
    means: np.ndarray | None = None  # (styles, 512)
    example_weight: float = 0.0
    text_bias: np.ndarray | float = 0.0  # (styles,)

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        known = _prompts()
        prompts = [
            [template.format(key.replace("_", " ")) for template in known["templates"]] + known["styles"].get(key, [])
            for key in map(style_key, names)
        ]
        embedded = embed_texts([*itertools.chain(*prompts), *known["anything"]])
        *texts, anything = np.split(embedded, np.cumsum([len(group) for group in prompts]))
        return cls(list(names), texts, unit_rows(anything.mean(axis=0)))

    def taught(self, embeddings: np.ndarray, aspects: np.ndarray, labels: np.ndarray) -> Self:
        """Adds examples (n, 512), and weighs names against examples by how well each predicts the examples."""
        members, centre = np.eye(len(self.names))[labels], embeddings.mean(axis=0)
        counts, sums = members.sum(axis=0), members.T @ embeddings + centre  # one imagined example at the centre
        means = sums / (counts[:, None] + 1)
        # Some names sit close to any photo. Part of that is taken off: the rest may be true of these styles.
        text = self._text_logits(embeddings, aspects)
        bias = _BIAS_SHARE * text.mean(axis=0)

        by_example = _nearness(embeddings, means)
        without_itself = (sums[labels] - embeddings) / counts[labels, None]
        by_example[members > 0] = ((embeddings - without_itself / 2) * without_itself).sum(axis=1)
        by_example[counts[labels] == 1] = 0  # a lone example can only judge the names

        def cost(weights: tuple[float, float]) -> float:
            logits = weights[0] * (text - bias) + weights[1] * by_example
            usual = _EXAMPLE_SCALE * (2 - min(weights[0], 1))
            text_z = (weights[0] - _TEXT_WEIGHT_MEAN) / _TEXT_WEIGHT_SD
            example_z = np.log(weights[1] / usual) / _EXAMPLE_WEIGHT_LOG_SD
            prior = (text_z**2 + example_z**2) / 2
            return float((_log_sum_exp(logits) - logits[members > 0]).sum() + prior)

        grid = itertools.product(np.linspace(0, 1.2, 13), _EXAMPLE_SCALE * np.geomspace(0.5, 8, 13))
        text_weight, example_weight = min(grid, key=cost)
        return replace(
            self,
            text_weight=text_weight,
            examples=embeddings,
            means=means,
            example_weight=example_weight,
            text_bias=bias,
        )

    def confidence(
        self, embeddings: np.ndarray, aspects: np.ndarray
    ) -> np.ndarray:  # (photos, 512) -> (photos, styles)
        """A row sums to the chance that the photo has any of the styles."""
        text = self._text_logits(embeddings, aspects)
        logits = self.text_weight * (text - self.text_bias)
        evidence = text.max(axis=1) - _CLIP_SCALE * embeddings @ self.anything
        if self.examples is not None and self.means is not None:
            logits = logits + self.example_weight * _nearness(embeddings, self.means)
            nearest = np.concatenate(
                [
                    (block @ self.examples.T).max(axis=1)
                    for block in np.array_split(embeddings, len(embeddings) // 4096 + 1)
                ]
            )
            evidence = np.maximum(evidence, _COSINE_LOGITS * (nearest - _TYPICAL_COSINE))
        belongs = 1 / (1 + np.exp(-_EVIDENCE_SLOPE * (evidence - _EVEN_EVIDENCE)))
        return np.asarray(np.exp(logits - _log_sum_exp(logits)[:, None]) * belongs[:, None])

    def _text_logits(self, embeddings: np.ndarray, aspects: np.ndarray) -> np.ndarray:  # (photos, styles)
        """Halfway between the match with a style's mean prompt and with its best-fitting ones."""
        columns = []
        for name, prompts in zip(self.names, self.texts, strict=True):
            each = _CLIP_SCALE * embeddings @ prompts.T
            column = (
                _CLIP_SCALE * embeddings @ unit_rows(prompts.mean(axis=0)) + _log_sum_exp(each) - np.log(len(prompts))
            ) / 2
            if style_key(name) == "panorama":
                column += np.where(aspects >= _WIDE, _SHAPE_LOGITS, -_SHAPE_LOGITS)
            columns.append(column)
        return np.stack(columns, axis=1).astype(float)


def _nearness(embeddings: np.ndarray, means: np.ndarray) -> np.ndarray:  # (photos, styles)
    return np.asarray(embeddings @ means.T - (means**2).sum(axis=1) / 2)


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp.reduce(values, axis=1))
