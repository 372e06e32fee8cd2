"""Series runs: which of two photos is better, and which is the best of its series."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as pair_loss

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.views.base import View
from photoviews.heads.bradley_terry import bradley_terry
from photoviews.heads.reducer import group_means
from photoviews.heads.ridge import Observations, best_scale, fit_ridge
from photoviews.heads.sps_mvg import Comparison, MultiViewGraph, SeriesHead
from photoviews.pipelines.datasets.dataset import Dataset, read_series
from photoviews.pipelines.datasets.pairs import series_pairs
from photoviews.pipelines.tasks.base import Figures, Task
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.settings import Settings
from photoviews.pipelines.training.statistics import mean_intervals

THRESHOLDS = (0.0, -1.0, -0.25, 0.25, 0.5)  # training uses the first
_PAIR_CHUNK = 16_384


@torch.no_grad()
def pair_logits(head: SeriesHead, embedded: Tensor, pairs: np.ndarray) -> Tensor:  # (pairs,)
    return torch.cat(
        [head(embedded, chunk) for chunk in torch.tensor(pairs, device=embedded.device).split(_PAIR_CHUNK)]
    )


def strengths(compare: Callable[[np.ndarray], Tensor], series: np.ndarray) -> np.ndarray:  # (photos,)
    """Bradley-Terry strengths within each series. `compare` gives the logits of pairs (n, 2)."""
    pairs = series_pairs(series)
    probabilities = compare(pairs).cpu().double().sigmoid()
    return bradley_terry(torch.from_numpy(pairs), probabilities, len(series)).numpy()


def with_min_gap(outcomes: pd.DataFrame, min_gap: float) -> pd.DataFrame:
    """Pairs with closer scores stop counting. The top-1 of their series still does."""
    if outcomes["gap"].isna().all():
        raise PhotoviewsError("--min-gap needs scores, and these pairs have preferences. Read accuracy_clear instead.")
    wide = outcomes["gap"] >= min_gap - 1e-9
    if not wide.any():
        raise PhotoviewsError(f"No pair's scores differ by {min_gap:g}; the widest gap is {outcomes['gap'].max():g}.")
    return outcomes.assign(correct=outcomes["correct"].where(wide), loss=outcomes["loss"].where(wide))


class SeriesTask(Task):
    read = staticmethod(read_series)

    def __init__(self, dataset: Dataset, settings: Settings, classes: Sequence[str] | None = None) -> None:
        super().__init__(dataset, settings)
        self._pairs = dataset.pairs[["a", "b"]].to_numpy()
        self._preference = dataset.pairs["preference"].to_numpy(np.float32)
        self._series = pd.factorize(dataset.photos["series"])[0]
        sides, names = pd.factorize(dataset.photos["split"])
        self._by_split = {name: np.flatnonzero(sides[self._pairs[:, 0]] == side) for side, name in enumerate(names)}

    @staticmethod
    def checked(dataset: Dataset, settings: Settings) -> Dataset:
        task = SeriesTask(dataset, settings)
        for split in ("train", "validation"):
            if not task.can_score(split):
                raise PhotoviewsError(
                    f"The {split} split has no series with one photo better than another. Add series."
                )
        return dataset

    @staticmethod
    def build(settings: Settings, views: Sequence[View], widths: Sequence[int], classes: Sequence[str]) -> SeriesHead:
        if settings.head == "linear":
            return SeriesHead(widths, None, None)
        centre = next((place for place, view in enumerate(views) if view.backbone), 0)
        network = MultiViewGraph(widths, settings.channels, settings.graph, settings.pooling, centre)
        network.threshold.fill_(THRESHOLDS[0] if settings.threshold is None else settings.threshold)
        comparison = Comparison(network.width, 2 * settings.channels, settings.fusion)
        if settings.head == "hybrid":  # so that training starts at the linear path's answer
            torch.nn.init.zeros_(comparison.last.weight)
        return SeriesHead(widths, network, comparison, settings.dropout)

    def warm_start(self, head: SeriesHead, inputs: Inputs, *splits: str, continuing: bool = False) -> bool:
        """Ridge regression inside series: on the scores, or else on what the head so far gets wrong."""
        if self.settings.head == "mvg" and not continuing:
            return False
        rows, folds = self.closed_form_rows(*splits)
        chosen = np.flatnonzero(np.isin(self._pairs, rows).all(axis=1))
        local = np.searchsorted(rows, self._pairs[chosen])
        values, preference = torch.cat(inputs(rows), 1).cpu(), torch.from_numpy(self._preference[chosen])
        so_far = pair_logits(head, inputs.embedded(head, rows), local).cpu() if continuing else 0 * preference
        a, b = torch.from_numpy(local).T

        by_score = "score" in self.dataset.photos and not continuing
        if by_score:
            scores = self.dataset.photos["score"].to_numpy()[rows]
            targets = torch.tensor((scores - scores.mean()) / scores.std()).float()
        else:
            surprise = preference - so_far.sigmoid()
            targets = torch.zeros(len(rows)).index_add_(0, a, surprise).index_add_(0, b, -surprise)
            targets /= torch.bincount(torch.cat([a, b]), minlength=len(rows)) + 1
        observed = _observations(values, targets[:, None], torch.from_numpy(pd.factorize(self._series[rows])[0]), folds)
        weights, held_out = fit_ridge(observed if by_score else observed[:1], inputs.widths)

        hedged = (preference * len(preference) + 1) / (len(preference) + 2)
        scale = best_scale((held_out[a] - held_out[b])[:, 0], lambda logits: pair_loss(so_far + logits, hedged))
        head.linear.add_(scale * weights[:, 0].to(inputs.device))
        return True

    def hasten(self, head: SeriesHead, factors: Sequence[float]) -> None:
        for projection, factor in zip(head.network.projections if head.network else (), factors, strict=False):
            projection.get_parameter("weight").register_hook(partial(torch.mul, other=factor))

    def batches(self, generator: np.random.Generator) -> list[np.ndarray]:
        """Pairs, series by series, so that a batch embeds each of its photos once."""
        pairs = generator.permutation(self._of("train"))
        place = generator.permutation(self._series.max() + 1)[self._series[self._pairs[pairs, 0]]]
        return self.in_batches(pairs[np.argsort(place, kind="stable")])

    def loss(self, head: SeriesHead, inputs: Inputs, batch: np.ndarray) -> Tensor:
        rows, local = np.unique(self._pairs[batch], return_inverse=True)
        logits = head(head.embed(inputs(rows)), torch.from_numpy(local).to(inputs.device))
        return pair_loss(logits, torch.from_numpy(self._preference[batch]).to(logits))

    def tune(self, head: SeriesHead, inputs: Inputs) -> None:
        if head.network and head.network.convolution and self.settings.threshold is None:
            losses = {}
            for threshold in THRESHOLDS:
                head.network.threshold.fill_(threshold)
                losses[threshold] = self.validate(head, inputs)["loss"].mean()
            head.network.threshold.fill_(min(losses, key=losses.__getitem__))

    def can_score(self, split: str) -> bool:
        return bool((self._preference[self._of(split)] != 0.5).any())

    def validate(self, head: SeriesHead, inputs: Inputs) -> pd.DataFrame:
        rows = self.dataset.rows("validation")
        return self._judge(head, inputs.embedded(head, rows), rows, self._of("validation"))

    def outcomes(self, head: SeriesHead, inputs: Inputs, split: str) -> pd.DataFrame:
        rows, chosen = self.dataset.rows(split), self._of(split)
        embedded, photos, pairs = (
            inputs.embedded(head, rows),
            self.dataset.photos.iloc[rows],
            self.dataset.pairs.iloc[chosen],
        )
        local = np.searchsorted(rows, self._pairs[chosen])
        a, b = (photos.iloc[side].reset_index(drop=True) for side in local.T)

        if "score" in photos or "rank" in photos:
            truth = photos["score"].to_numpy() if "score" in photos else -photos["rank"].to_numpy()
        else:
            preference = torch.from_numpy(self._preference[chosen]).double()
            truth = bradley_terry(torch.from_numpy(local), preference, len(rows)).numpy().round(6)
        ranked = pd.DataFrame(
            {"truth": truth, "strength": strengths(partial(pair_logits, head, embedded), self._series[rows])}
        )
        is_best = ranked == ranked.groupby(self._series[rows]).transform("max")
        top1 = is_best["truth"][is_best["strength"]].groupby(self._series[rows][is_best["strength"]]).mean()

        series = pd.Series(self._series[rows][local[:, 0]])
        return self._judge(head, embedded, rows, chosen).assign(
            item=a["id"] + b["id"],
            series=a["series"],
            gap=pairs["gap"].to_numpy(),
            clear=pairs["clear"].to_numpy(),
            top1=series.map(top1).mask(series.duplicated()),  # once a series
        )

    @staticmethod
    def summarise(outcomes: pd.DataFrame) -> Figures:
        correct, units = outcomes["correct"], outcomes["unit"]
        shares = {"accuracy": correct, "accuracy_clear": correct.where(outcomes["clear"]), "top1": outcomes["top1"]}
        figures = mean_intervals(units, shares) | mean_intervals(units, {"log_loss": outcomes["loss"]}, shares=False)
        # Over both orders of each pair, an antisymmetric head has as many false wins as false losses,
        # so precision and recall of both classes equal its accuracy.
        figures["f1"] = figures["accuracy"]
        return {name: figures[name] for name in ("accuracy", "accuracy_clear", "f1", "log_loss", "top1")}

    def _of(self, split: str) -> np.ndarray:
        return self._by_split.get(split, np.empty(0, np.int64))

    def _judge(self, head: SeriesHead, embedded: Tensor, rows: np.ndarray, chosen: np.ndarray) -> pd.DataFrame:
        """A pair that people split evenly on has no right answer, and a dead heat is half right."""
        preference = torch.from_numpy(self._preference[chosen])
        logits = pair_logits(head, embedded, np.searchsorted(rows, self._pairs[chosen])).cpu()
        correct = ((1 + logits.sign() * (preference - 0.5).sign()) / 2).masked_fill(preference == 0.5, torch.nan)
        columns = {"preference": preference, "probability": logits.sigmoid(), "correct": correct}
        columns["loss"] = pair_loss(logits, preference, reduction="none")
        judged = pd.DataFrame({name: column.double().numpy() for name, column in columns.items()})
        return judged.assign(unit=self.dataset.photos["unit"].to_numpy()[self._pairs[chosen, 0]])


def _observations(values: Tensor, targets: Tensor, series: Tensor, folds: Tensor) -> list[Observations]:
    """Differences inside series and, where scores compare across series too, the differences between them."""
    count, sizes = len(values), torch.bincount(series)
    centres, means = group_means(values, series), group_means(targets, series)
    within = Observations(values - centres[series], targets - means[series], folds, max(1, count - len(sizes)))
    root, series_folds = sizes.sqrt()[:, None], torch.zeros_like(sizes).scatter_(0, series, folds)
    between = Observations(
        root * (centres - values.mean(0)), root * (means - targets.mean()), series_folds, len(sizes) - 1
    )
    # Ranks, or marks for the best frame, vary less between series than chance would make them.
    informative = (
        between.targets.square().sum() / max(1, between.freedom) > within.targets.square().sum() / within.freedom
    )
    return [within, between] if informative else [within]
