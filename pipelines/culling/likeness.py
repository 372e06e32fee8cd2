"""The chance that two frames show one scene: a logistic regression, which `photoviews fit culling` fits."""

from dataclasses import dataclass

import numpy as np

from photoviews.pipelines.datasets.album import unit_rows

MEASURES = (
    *("cosine", "steadied_cosine", "near", "closeness"),
    # A ruined frame looks less like its scene, so the worse and the better frame's quality count too.
    *(f"{end}_{name}" for name in ("sharpness", "log_exposure", "coarse_detail") for end in ("min", "max")),
)


@dataclass(frozen=True)
class Likeness:
    centre: np.ndarray  # (width,) of the embeddings
    directions: np.ndarray  # (count, width) in which frames of one scene differ most: exposure, blur, colour
    damping: np.ndarray  # (count,) the share of each that is taken out
    weights: np.ndarray  # (len(MEASURES) + 1,) with the intercept last

    def steadied(self, embeddings: np.ndarray) -> np.ndarray:  # (photos, width), unit length
        """Within-class covariance normalisation (Hatch et al. 2006), on the leading directions."""
        centred = embeddings - self.centre
        return unit_rows(centred - (centred @ self.directions.T * self.damping) @ self.directions)

    def chance(self, measures: np.ndarray) -> np.ndarray:  # (pairs, len(MEASURES)) -> (pairs,)
        return np.asarray(1 / (1 + np.exp(-measures @ self.weights[:-1] - self.weights[-1])))
