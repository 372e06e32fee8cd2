"""The simplest ways to score a photo, from OpenCV and scikit-learn."""

import cv2
import numpy as np
import pandas as pd
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold

from photoviews.pipelines.tasks.statistics import mean_intervals


def laplacian(paths):
    return np.array([cv2.Laplacian(cv2.imread(str(path), 0), cv2.CV_32F).var() for path in paths])


def regressions(views, scores, training, groups):
    """Ridge and RBF kernel ridge for every photo. Each view is standardised, and all weigh the same."""
    standard = [(view - view[training].mean(0)) / (view[training].std(0) + 1e-6) for view in views]
    values = np.hstack([view.clip(-6, 6) / np.sqrt(len(views) * view.shape[1]) for view in standard]).astype(float)
    mean = scores[training].mean()
    ridge = RidgeCV(np.logspace(-3, 2, 11)).fit(values[training], scores[training])
    search = GridSearchCV(
        KernelRidge(kernel="rbf"), {"alpha": [0.03, 0.1, 0.3], "gamma": [0.1, 0.25, 0.5]}, cv=GroupKFold(3)
    )
    search.fit(values[training], scores[training] - mean, groups=groups[training])
    return {"Ridge": ridge.predict(values), "RBF kernel ridge": mean + search.predict(values)}


def ordering(photos, column, gap):
    """How well `column` orders each `series` of `photos` against people's `score`, with intervals over series."""
    keys = ["series", "dealing"] if "dealing" in photos else ["series"]
    pairs = photos.merge(photos, on=keys).query("score_x > score_y")
    right = (pairs[f"{column}_x"] > pairs[f"{column}_y"]).astype(float)
    wide = pairs["score_x"] - pairs["score_y"] >= gap - 1e-9
    figures = mean_intervals(pairs["series"], {"All pairs": right, f"Pairs {gap} apart": right.where(wide)})
    by_series = photos.groupby(keys)
    first = photos.loc[by_series[column].idxmax()]
    near_best = pd.Series(by_series["score"].max().to_numpy() - first["score"].to_numpy() <= gap + 1e-9).astype(float)
    figures |= mean_intervals(first["series"], {f"First within {gap}": near_best})
    return {name: "{value:.3f} [{low:.3f}, {high:.3f}]".format(**figure) for name, figure in figures.items()}
