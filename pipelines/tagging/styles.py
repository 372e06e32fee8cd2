"""A photo's confidence in each style, from names, from a few examples, or from both. It depends on that photo alone.

    confidence = P(this style | one of the styles) P(one of the styles)

The first is a softmax among the styles. The second adds up each style's odds against all else that a photo may show.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from photoviews.pipelines.tagging.examples import Examples
from photoviews.pipelines.tagging.names import Names, log_sum_exp, softmax
from photoviews.pipelines.tagging.tagger import log_odds, shipped_tagger

THRESHOLD = 0.15  # a missed tag is taken to cost about six stray ones, which are quicker to spot on the page
_MANY_NAMES = 20  # a longer list is likely to cover the photos, so it is held to no higher odds
_BLOCK = 4096  # photos compared with all the subjects at a time


@dataclass(frozen=True)
class Styles:
    names: list[str]
    texts: Names
    examples: Examples | None = None

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        return cls(list(names), Names.of(names))

    def taught(self, embeddings: np.ndarray, aspects: np.ndarray, labels: np.ndarray) -> Self:
        """Adds examples (examples, 512) of the styles numbered in `labels`."""
        logits = self.texts.logits(embeddings, aspects)
        return replace(self, examples=Examples.fit(embeddings, logits, labels, shipped_tagger().mean_photo))

    @property
    def least_chance(self) -> float:
        """How likely it must be that a photo has any of the styles, for it to be tagged.

        Each name brings stray tags of its own, so the odds needed grow with their number, as in Bonferroni's
        correction. That is not so for examples or Photozilla's styles, which are meant to cover the photos.
        """
        names = 1 if self.examples else np.clip(np.count_nonzero(~self.texts.is_broad), 1, _MANY_NAMES)
        odds = names * THRESHOLD / (1 - THRESHOLD)
        return float(odds / (1 + odds))

    def confidence(self, embeddings: np.ndarray, aspects: np.ndarray) -> np.ndarray:  # (photos, styles)
        """For unit embeddings (photos, 512). A row sums to the chance that the photo has any of the styles."""
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(embeddings), _BLOCK))
        return np.concatenate([self._confidence(embeddings[block], aspects[block]) for block in blocks])

    def _confidence(self, embeddings: np.ndarray, aspects: np.ndarray) -> np.ndarray:
        tagger, logits = shipped_tagger(), self.texts.logits(embeddings, aspects)
        shown = log_odds(self.texts.evidence(embeddings, logits, tagger.subjects), tagger.name_weights)
        shown += self.texts.breadth() @ tagger.breadth_weights
        if self.examples:
            which = softmax(tagger.example_scale * self.examples.scores(embeddings, logits))
            shown = np.c_[shown, log_odds(self.examples.evidence(embeddings), tagger.example_weights)]
        else:
            which = softmax(tagger.name_scale * logits)
        any_style = 1 / (1 + np.exp(-log_sum_exp(shown)))
        return np.asarray(which * any_style[:, None])
