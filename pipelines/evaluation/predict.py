"""`predict`: what a run says of photos that have no labels."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import write_whole
from photoviews.pipelines.datasets import triage
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos, locate_dataset
from photoviews.pipelines.features import HERE, Features
from photoviews.pipelines.outputs import new_file, write_csv
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.settings import RANKING_KINDS

_DECIMALS = 6


def predict(
    run: str | Path | Run,
    dataset: str | Path,
    out: str | Path | None = None,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """One row a photo, also written to `out`: its `path`, then its `score` or a probability for each class."""
    run, path = Run.load(run), None if out is None else new_file(out)
    features, _ = Features.extract(*list_photos(dataset, Layout.of(columns, root)), run.views, compute)
    scores = run.score(features)
    if run.settings.kind in RANKING_KINDS:
        table = pd.DataFrame({"score": scores.predicted_scores()})  # unrounded, since chances crowd near 0 and 1
    else:
        table = pd.DataFrame(np.exp(scores.class_log_probabilities()), columns=run.classes).round(_DECIMALS)
    table = table.rename(columns={"path": "class path"})
    table.insert(0, "path", features.paths)
    if path:
        write_csv(table, path)
    return table


def predict_triage(
    run: str | Path | Run, out: str | Path, dataset: str | Path | None = None, *, compute: Compute = HERE
) -> pd.DataFrame:
    """Writes one probability for each line of Photo Triage's test list, as its benchmark takes them."""
    run, path = Run.load(run).of_kind("series"), new_file(out)
    root = run.dataset.root if dataset is None else locate_dataset(dataset)
    table = triage.read_unlabelled(root)[["series", "path_a", "path_b"]]
    codes, paths = pd.factorize(pd.concat([table["path_a"], table["path_b"]]))
    features, usable = Features.extract(root, paths.tolist(), run.views, compute)
    if not usable.all():
        raise PhotoviewsError(f"Every line needs a prediction. Restore these photos: {some_of(paths[~usable])}.")
    table = table.assign(preference=expit(run.score(features).pair_logits(codes.reshape(2, -1).T)))
    write_whole(path, "".join(f"{value:.6f}\n" for value in table["preference"]))
    return table
