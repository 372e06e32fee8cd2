"""What a head says of some photos. Training, evaluation, culling and tagging all read it from here."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from photoviews.heads.base import ClassHead, Head, RankingHead
from photoviews.heads.bradley_terry import bradley_terry
from photoviews.pipelines.datasets.pairs import series_pairs

_PAIR_CHUNK = 16_384


@dataclass(frozen=True)
class Scores:
    head: Head
    embedded: Tensor  # (photos, embedding width)

    def embeddings(self) -> np.ndarray:  # (photos, embedding width)
        return self.embedded.cpu().numpy()

    @torch.no_grad()
    def pair_logits(self, pairs: np.ndarray) -> np.ndarray:  # (pairs, 2) rows -> (pairs,)
        """The log odds that the first photo of each pair is the better."""
        assert isinstance(self.head, RankingHead)
        chunks = torch.tensor(pairs, device=self.embedded.device).split(_PAIR_CHUNK)
        return torch.cat([self.head.compare(self.embedded, chunk) for chunk in chunks]).cpu().double().numpy()

    @torch.no_grad()
    def predicted_scores(self) -> np.ndarray:  # (photos,)
        """On the scale of the scores that the head learned. One that learned from pairs gives 0 to 1."""
        assert isinstance(self.head, RankingHead)
        return self.head.rate(self.embedded).cpu().double().numpy()

    def ratings(self) -> np.ndarray:  # (photos,)
        """The same from 0 to 1, whatever the scale."""
        assert isinstance(self.head, RankingHead)
        low, high = self.head.rating_range()
        return ((self.predicted_scores() - low) / (high - low)).clip(0, 1)

    def strengths(self, series: np.ndarray) -> np.ndarray:  # (photos,) codes -> (photos,)
        """Bradley-Terry strengths, which order the photos inside each series."""
        pairs = series_pairs(series)
        probabilities = torch.from_numpy(self.pair_logits(pairs)).sigmoid()
        return bradley_terry(torch.from_numpy(pairs), probabilities, len(series)).numpy()

    @torch.no_grad()
    def class_log_probabilities(self) -> np.ndarray:  # (photos, classes)
        assert isinstance(self.head, ClassHead)
        return self.head.classify(self.embedded).log_softmax(1).cpu().double().numpy()
