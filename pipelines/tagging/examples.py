"""Examples correct the names: kernel ridge regression on what the names get wrong about them.

With labels Y and the names' probabilities F of the examples, and K the cosines between examples about the mean photo:

    scores(x) = w f(x) + k(x) A,    A = (K + I)^-1 (Y - w F)

`w` is the generalised least-squares weight of F. It falls to 0 for names that say nothing, such as `client 1`, and
where the names are right they leave the examples little to change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from photoviews.pipelines.datasets.album import unit_rows
from photoviews.pipelines.tagging.names import softmax

# Both were chosen by accuracy over draws of examples, which is flat within a factor of two of each.
_RIDGE = 1.0
_NAME_SOFTENING = 0.25  # keeps a name that came second in the running


@dataclass(frozen=True)
class Examples:
    origin: np.ndarray  # (512,), the mean ordinary photo
    name_weight: float
    corrections: np.ndarray  # (512, styles)
    centres: np.ndarray  # (styles that have examples, 512)

    @classmethod
    def fit(cls, embeddings: np.ndarray, logits: np.ndarray, labels: np.ndarray, origin: np.ndarray) -> Self:
        """From the examples' embeddings (examples, 512), their names' logits (examples, styles) and their styles."""
        points, members = unit_rows(embeddings - origin), np.eye(logits.shape[1])[labels]
        targets, named = _centred(members), _named_scores(logits)
        # The primal form of the equation above, whose cost is linear in the number of examples.
        ridge = np.linalg.solve(points.T @ points + _RIDGE * np.eye(points.shape[1]), points.T)
        unexplained = named - points @ (ridge @ named)
        spread = (unexplained * named).sum()
        name_weight = max(0.0, float((unexplained * targets).sum() / spread)) if spread > 0 else 0.0
        centres = unit_rows(members.T @ points)[np.unique(labels)]
        return cls(origin, name_weight, ridge @ (targets - name_weight * named), centres)

    def scores(self, embeddings: np.ndarray, logits: np.ndarray) -> np.ndarray:  # (photos, styles)
        corrected = unit_rows(embeddings - self.origin) @ self.corrections
        return np.asarray(self.name_weight * _named_scores(logits) + corrected)

    def evidence(self, embeddings: np.ndarray) -> np.ndarray:  # (photos, styles that have examples, 1)
        """The sign that a photo shows a style at all: its cosine with the style's examples."""
        return np.asarray(unit_rows(embeddings - self.origin) @ self.centres.T)[..., None]


def _named_scores(logits: np.ndarray) -> np.ndarray:
    return _centred(softmax(_NAME_SOFTENING * logits))


def _centred(values: np.ndarray) -> np.ndarray:  # (photos, styles) in and out
    return np.asarray(values - values.mean(axis=1, keepdims=True))
