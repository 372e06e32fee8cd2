"""Few-shot runs: a photo's class is found by comparing it with examples."""

import math
from typing import Self

import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.heads.episodes import one_shot_accuracy
from photoviews.heads.fewshot import FewShotHead
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.tasks.classes import ClassTask
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings

MAX_EXAMPLES = 3000  # every example is compared with every other
PROTOCOL_DRAWS = 200


class FewShotTask(ClassTask):
    @classmethod
    def for_training(cls, dataset: Dataset, settings: Settings) -> Self:
        task = super().for_training(dataset, settings)
        if (examples := len(task.dataset.rows("train"))) > MAX_EXAMPLES:
            raise PhotoviewsError(
                f"A few-shot head holds at most {MAX_EXAMPLES} examples, and this would be {examples}. "
                "Set --shots, or use `train style`."
            )
        return task

    @torch.no_grad()
    def outcomes(self, scores: Scores, split: str) -> pd.DataFrame:
        outcomes = super().outcomes(scores, split)
        if split != "test":
            return outcomes
        assert isinstance(scores.head, FewShotHead)
        truth = self.labels(self.dataset.rows(split), scores.embedded.device).classes
        generator = torch.Generator().manual_seed(0)
        one_shot = one_shot_accuracy(scores.head, scores.embedded, truth, PROTOCOL_DRAWS, generator)
        return outcomes.assign(one_shot=one_shot.cpu().double().numpy())

    def _epoch(self, classes: np.ndarray, generator: np.random.Generator) -> list[np.ndarray]:
        """Photos in twos of one class, with all classes equally often."""
        places = generator.permutation(len(classes))
        twos = math.ceil(len(places) / (2 * len(self.classes)))
        by_class = [np.resize(places[classes[places] == code], (twos, 2)) for code in range(len(self.classes))]
        return [batch.ravel() for batch in self._in_batches(generator.permutation(np.concatenate(by_class)), 2)]
