"""Few-shot runs: a photo's class is found by comparing it with examples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.views.base import View
from photoviews.heads.episodes import one_shot_accuracy
from photoviews.heads.fewshot import FewShotHead, LinearProbe, Siamese
from photoviews.heads.ridge import calibration_scale
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.tasks.classes import ClassTask, class_outcomes
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.settings import Settings

MAX_EXAMPLES = 3000  # every example is compared with every other
PROTOCOL_DRAWS = 200


class FewShotTask(ClassTask):
    @staticmethod
    def checked(dataset: Dataset, settings: Settings) -> Dataset:
        dataset = ClassTask.checked(dataset, settings)
        if (examples := len(dataset.rows("train"))) > MAX_EXAMPLES:
            raise PhotoviewsError(
                f"A few-shot head holds at most {MAX_EXAMPLES} examples, and this would be {examples}. "
                "Set --shots, or use `train style`."
            )
        return dataset

    @staticmethod
    def build(settings: Settings, views: Sequence[View], widths: Sequence[int], classes: Sequence[str]) -> FewShotHead:
        if settings.head == "siamese":
            return Siamese(widths, settings.dropout)
        return LinearProbe() if settings.head == "probe" else FewShotHead()

    def batches(self, generator: np.random.Generator) -> list[np.ndarray]:
        """Rows in twos of one class, with all classes equally often."""
        rows = generator.permutation(self.dataset.rows("train"))
        twos = -(-len(rows) // (2 * len(self.classes)))
        by_class = [np.resize(rows[self.labels[rows] == label], (twos, 2)) for label in range(len(self.classes))]
        return self.in_batches(generator.permutation(np.concatenate(by_class)), 2)

    def loss(self, head: FewShotHead, inputs: Inputs, batch: np.ndarray) -> Tensor:
        return head.loss(
            head.embed(inputs(batch.ravel())), torch.from_numpy(self.labels[batch.ravel()]).to(inputs.device)
        )

    @torch.no_grad()
    def validate(self, head: FewShotHead, inputs: Inputs) -> pd.DataFrame:
        """Also gives the head its examples as it now embeds them, and its calibration."""
        examples, rows = self.dataset.rows("train"), self.dataset.rows("validation")
        head.examples = inputs.embedded(head, examples)
        head.members = torch.nn.functional.one_hot(torch.from_numpy(self.labels[examples])).to(head.examples)
        scores = head.score(inputs.embedded(head, rows), head.examples, head.members).cpu()
        scale = calibration_scale(scores, torch.from_numpy(self.labels[rows]))
        head.scale.fill_(scale)
        return class_outcomes(self.dataset.photos.iloc[rows], scale * scores, self.classes)

    @torch.no_grad()
    def outcomes(self, head: FewShotHead, inputs: Inputs, split: str) -> pd.DataFrame:
        rows = self.dataset.rows(split)
        embedded, truth = inputs.embedded(head, rows), torch.from_numpy(self.labels[rows]).to(inputs.device)
        one_shot = one_shot_accuracy(head, embedded, truth, PROTOCOL_DRAWS, torch.Generator().manual_seed(0))
        return self.judged(head, embedded, rows).assign(one_shot=one_shot.cpu().double().numpy())
