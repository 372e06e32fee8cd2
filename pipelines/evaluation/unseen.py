"""Few-shot evaluation on classes that the head was never trained on."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.heads.episodes import draw_episodes, episode_accuracy
from photoviews.heads.fewshot import FewShotHead
from photoviews.heads.ridge import FOLDS
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.classes import class_outcomes, is_among
from photoviews.pipelines.tasks.fewshot import MAX_EXAMPLES
from photoviews.pipelines.tasks.statistics import mean_intervals
from photoviews.pipelines.training.jobs import Job, Recipe

log = logging.getLogger(__name__)

WAYS, SHOTS, QUERIES = 10, 5, 15  # each is lowered to what the photos allow, unless the user gave it
MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Episodes:
    ways: int | None
    shots: int | None
    count: int

    def __post_init__(self) -> None:
        too_few = (self.ways is not None and self.ways < 2) or (self.shots is not None and self.shots < 1)
        if too_few or not 2 <= self.count <= MAX_EPISODES:
            raise PhotoviewsError(
                f"Episodes need 2 or more ways, 1 or more shots, and a count from 2 to {MAX_EPISODES}."
            )

    def shots_for(self, sizes: pd.Series) -> int:
        """`sizes` counts the distinct photos of each class."""
        shots = self.shots or max(1, min(SHOTS, sizes.min() - 1))
        if sizes.min() <= shots:
            raise PhotoviewsError(
                f"The class '{sizes.idxmin()}' has {sizes.min()} distinct photo(s), too few for {shots} shot(s) "
                "and a query. Lower --shots, or add photos."
            )
        return int(shots)


def evaluate_new_classes(
    run: Run, dataset: Dataset, plan: Episodes, compute: Compute
) -> tuple[pd.DataFrame, dict[str, dict[str, float]]]:
    """Outcomes of each photo against the four fifths that it is not in, and the episodes' accuracy."""
    extra = _episodes(run, dataset, plan, compute)
    pool = _pool(dataset)
    codes, classes = pd.factorize(pool.photos["label"], sort=True)
    embedded = run.score(pool.features(compute)).embedded
    members = torch.nn.functional.one_hot(torch.from_numpy(codes)).to(embedded)
    folds = torch.tensor(pool.photos.groupby("label").cumcount().to_numpy() % FOLDS)
    head, logits = _few_shot_head(run), torch.zeros_like(members)
    with torch.no_grad():
        for fold in folds.unique():
            held = folds == fold
            logits[held] = head.scale * head.score(embedded[held], embedded[~held], members[~held])
    return class_outcomes(pool.photos, logits.log_softmax(1).cpu().double().numpy(), list(classes)), extra


def evaluate_on_halves(run: Run, plan: Episodes, compute: Compute) -> dict[str, dict[str, float]]:
    """A run has trained on all its classes, so the same head is trained anew on half, and tried on the rest."""
    dataset = run.dataset
    plan.shots_for(dataset.photos.groupby("label")["unit"].nunique())
    if len(run.classes) < 4 or is_among(pd.Series(run.classes), run.lineage.backbone_classes).any():
        log.info("For episodes on classes never trained on, evaluate this run on a dataset of other classes.")
        return {}
    shuffled = np.random.default_rng(run.settings.split_plan.seed).permutation(run.classes)
    known = dataset.photos["label"].isin(shuffled[: len(shuffled) // 2])
    settings = replace(run.settings, resplit=False, folds=0, fold=0, shots=0)
    recipe = Recipe(settings, run.views, reducers=run.reducers if run.metrics.get("on_logits") else None)
    try:
        half = Job(dataset.take(known & (dataset.photos["split"] != "test")), recipe, compute).train()
    except PhotoviewsError as error:  # a run that was copied without its photos still has its other figures
        log.warning("No episodes on unseen classes: %s", error)
        return {}
    return _episodes(half, dataset.take(~known), plan, compute)


def _few_shot_head(run: Run) -> FewShotHead:
    assert isinstance(run.head, FewShotHead)
    return run.head


def _pool(dataset: Dataset) -> Dataset:
    """One photo of each unit, so that no query has its copy in the support, and at most MAX_EXAMPLES in all."""
    photos = dataset.photos.sample(frac=1, random_state=0).drop_duplicates("unit")
    kept = photos.groupby("label").head(max(2, MAX_EXAMPLES // photos["label"].nunique()))
    return dataset.take(dataset.photos.index.isin(kept.index))


def _episodes(run: Run, dataset: Dataset, plan: Episodes, compute: Compute) -> dict[str, dict[str, float]]:
    dataset = dataset.take(~is_among(dataset.photos["label"], run.lineage.backbone_classes))
    classes = dataset.photos["label"].nunique()
    if classes < 2:
        log.info("No episodes: the backbone was fine-tuned on these classes.")
        return {}
    if plan.ways and plan.ways > classes:
        raise PhotoviewsError(
            f"{plan.ways}-way episodes need that many classes never trained on, and there are {classes}. "
            "Lower --ways, or give a dataset of other classes."
        )
    pool = _pool(dataset)
    sizes = pool.photos["label"].value_counts().reindex(dataset.photos["label"].unique(), fill_value=0)
    ways, shots = plan.ways or min(WAYS, classes), plan.shots_for(sizes)
    labels, embedded = (
        torch.from_numpy(pd.factorize(pool.photos["label"])[0]),
        run.score(pool.features(compute)).embedded,
    )
    generator = torch.Generator().manual_seed(run.settings.seed)
    rows = draw_episodes(labels, plan.count, ways, min(shots + QUERIES, sizes.min()), generator).to(embedded.device)
    with torch.no_grad():
        accuracy = pd.Series(episode_accuracy(_few_shot_head(run), embedded, rows, shots).cpu().numpy())
    return mean_intervals(accuracy.index.to_series(), {f"unseen_{ways}way_{shots}shot": accuracy})
