"""One run's training: split the dataset, reduce its views, fit the head, and test it once."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import torch
from torch import nn

from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.base import View
from photoviews.heads.base import Head
from photoviews.heads.catalog import HEADS
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.splits import split_dataset
from photoviews.pipelines.runs.lineage import Lineage
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.inputs import Inputs, fit_reducer, reduced, reduced_inputs
from photoviews.pipelines.tasks.own_heads import define_head
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import AUTO, RANKING_KINDS, Settings
from photoviews.pipelines.training.loop import Loop, tune, validate
from photoviews.pipelines.training.seeding import seeded

_CLOSED_FORM_PHOTOS = 50_000  # a closed-form fit on more gains little, and gradient steps then use them all
# The best of many epochs on a few validation series is mostly luck, so leaving the closed-form fit takes evidence.
_ALPHA = 0.002


@dataclass(frozen=True)
class Recipe:
    """What to train, and what it takes over from earlier runs."""

    settings: Settings
    views: Sequence[View]
    lineage: Lineage = field(default_factory=Lineage)
    reducers: list[Reducer] | None = None
    head: Head | None = None
    module: nn.Module | None = None  # of a head from Python, for a process that does not know it yet


class ReducedViews:
    """Keeps the reduced views of the latest split, which the jobs of an ablation share."""

    def __init__(self) -> None:
        self._photos = pd.DataFrame()
        self._kept: dict[tuple[str, int], tuple[Reducer, torch.Tensor]] = {}

    def get(self, dataset: Dataset, view: View, settings: Settings, compute: Compute) -> tuple[Reducer, torch.Tensor]:
        if not dataset.photos.equals(self._photos):
            self._photos, self._kept = dataset.photos, {}
        most = settings.most_components(view)
        key = (view.fingerprint, most)
        if key not in self._kept:
            reducer = fit_reducer(dataset, view, most, settings.kind == "series", compute)
            self._kept[key] = reducer, reduced(dataset.features(compute), view, reducer)
        return self._kept[key]


class Job:
    """Making a job reads the store. Training it needs nothing more, so it can be sent to another process."""

    def __init__(self, dataset: Dataset, recipe: Recipe, compute: Compute, shared: ReducedViews | None = None) -> None:
        """`dataset` has been through `prepare`."""
        self._recipe, self._task = recipe, split_task(dataset, recipe, compute)
        dataset = self._task.dataset
        self._lineage = recipe.lineage | Lineage.of(dataset, compute)
        if recipe.reducers:
            self._reducers = recipe.reducers
            self._inputs = reduced_inputs(dataset.features(compute), recipe.views, recipe.reducers)
        else:
            shared = shared or ReducedViews()
            fitted = [shared.get(dataset, view, recipe.settings, compute) for view in recipe.views]
            self._reducers = [reducer for reducer, _ in fitted]
            self._inputs = Inputs([values for _, values in fitted])

    def train(self) -> Run:
        settings = self._recipe.settings
        if self._recipe.module is not None:
            define_head(self._recipe.module)
        names = HEADS[settings.kind] if settings.head == AUTO else [settings.head]
        with seeded(settings.seed):
            candidates = [self._train_head(replace(settings, head=name)) for name in names]
        best = max(candidates, key=self._validation_rank)
        if len(candidates) > 1:
            best.metrics["candidates"] = {run.settings.head: run.metrics["validation"] for run in candidates}
        if self._task.can_score("test"):
            record_test(best, self._task, self._inputs.score(best.head, self._task.dataset.rows("test")))
        return best

    def _train_head(self, settings: Settings) -> Run:
        task, inputs = self._task, self._inputs
        torch.manual_seed(settings.seed)
        fresh = self._recipe.head or settings.new_head(self._recipe.views, inputs.widths, task.classes)
        head, is_usable = self._closed_form(fresh, task)
        state = Loop(head, inputs, task, _ALPHA if is_usable else None).fit()
        if state.best_epoch:
            tune(head, inputs, task)

        run = Run(settings, task.classes)
        run.views, run.reducers, run.head, run.before_refit = list(self._recipe.views), self._reducers, head, {}
        run.dataset, run.lineage, run.history = task.dataset, self._lineage, pd.DataFrame(state.history)
        kept_closed_form = is_usable and state.best_epoch == 0
        ran_whole_schedule = not is_usable and not settings.patience and settings.kind in RANKING_KINDS
        refits = settings.refit and (kept_closed_form or ran_whole_schedule)
        validation = task.headline(validate(head, inputs, task))
        run.metrics = {"validation": validation, "epoch": state.best_epoch, "refitted": refits}
        if refits:
            run.head = self._refitted(fresh, head)
            refitted = run.head.state_dict()
            run.before_refit = {name: old for name, old in head.state_dict().items() if not old.equal(refitted[name])}
        return run

    def _refitted(self, fresh: Head, judged: Head) -> Head:
        """The same fit on the validation photos too. What was tuned on them is taken over from the `judged` head."""
        dataset = self._task.dataset
        merged = dataset.assign(split=dataset.photos["split"].replace("validation", "train"))
        task = type(self._task)(merged, self._task.settings, self._task.classes)
        head, is_usable = self._closed_form(fresh, task)
        if not is_usable:
            head.load_state_dict(dict(judged.named_buffers()), strict=False)
            Loop(head, self._inputs, task, None).fit_blind()
        return head.eval()

    def _closed_form(self, fresh: Head, task: Task) -> tuple[Head, bool]:
        """A copy of the head with all fitted that needs no gradients, and whether that makes it usable."""
        inputs, rows = self._inputs, task.dataset.sample_rows(_CLOSED_FORM_PHOTOS, "train")
        head, continuing = copy.deepcopy(fresh).to(inputs.device).eval(), self._recipe.head is not None
        if task.settings.optimizer == "sgd":  # its steps grow with an input's width, so reducing a view would slow them
            head.scale_input_gradients([len(reducer.mean) / reducer.width for reducer in self._reducers])
        return head, head.fit_closed_form(inputs(rows), task.labels(rows, inputs.device), continuing)

    def _validation_rank(self, run: Run) -> tuple[float, float]:
        """On a tie in the headline figure the lower loss wins."""
        return run.metrics["validation"][self._task.metric], -run.metrics["validation"]["loss"]


def split_task(dataset: Dataset, recipe: Recipe, compute: Compute) -> Task:
    settings, seen = recipe.settings, recipe.lineage.has_seen(dataset, compute)
    return TASKS[settings.kind].for_training(split_dataset(dataset, settings.split_plan, seen), settings)


def record_test(run: Run, task: Task, scores: Scores) -> None:
    """Once, after every choice is made."""
    run.outcomes = task.outcomes(scores, "test")
    run.metrics["test"] = task.headline(run.outcomes)
