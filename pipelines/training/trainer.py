"""`train`: from a dataset to a saved run."""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.base import View
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.splits import split_dataset
from photoviews.pipelines.features import HERE, Views, is_run_name, resolve_views
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.training import settings as presets
from photoviews.pipelines.training.inputs import Inputs, fit_reducer, reduced, reduced_inputs, seeded
from photoviews.pipelines.training.lineage import Parents, prepare, seen_by, was_seen
from photoviews.pipelines.training.loop import fit
from photoviews.pipelines.training.run import PICKER, Model, Run, Seen, Trained
from photoviews.pipelines.training.settings import HEADS, SERIES_ONLY, Settings

log = logging.getLogger(__name__)

# The best of many epochs on a few validation series is mostly luck, so leaving the closed-form fit takes evidence.
_DOUBT = 0.002


def train(
    kind: str,
    dataset: str | Path,
    out: str | Path,
    views: Views | None = None,
    *,
    preset: str = "default",
    start: str | Path | Run | None = None,
    base: str | Path | Run | None = None,
    on_logits: bool = False,
    compute: Compute = HERE,
    **changes: Any,
) -> Run:
    """Trains a `series`, `style` or `fewshot` head and saves it in `out`. `changes` are settings, such as `seed`.

    A series head can continue the run `start`. A few-shot head can stand on the views of the style run `base`,
    or `on_logits` of its classifier.
    """
    check_folder(out, "run")
    settings, preset_views = presets.preset(kind, preset)
    settings = settings.changed(changes)
    if kind != "series" and (stray := changes.keys() & SERIES_ONLY):
        raise PhotoviewsError(f"{min(stray)} is a setting of series heads. Leave it out.")
    data = TASKS[kind].read(dataset)
    if start is None and data.start == PICKER and views is None and preset == "default":
        log.info("These are choices from a contact sheet, so training starts from the default picker.")
        start = PICKER

    if (start or base) and views is not None:
        raise PhotoviewsError("A run to start from or stand on brings its own views. Leave out --views.")
    if (start and kind != "series") or (base and kind != "fewshot") or (on_logits and not base):
        raise PhotoviewsError("--start is for series heads, --base for few-shot heads, and --on-logits needs --base.")
    if start:
        parent = Run(start).of_kind("series")
        shape = {name: getattr(parent.settings, name) for name in ("head", "reduce", *SERIES_ONLY)}
        if fixed := changes.keys() & shape.keys():
            raise PhotoviewsError(f"{min(fixed)} is fixed by the run that training starts from. Leave it out.")
        settings, chosen = settings.changed(shape), parent.model.views
        parents = Parents.of([parent], parent.model.reducers, parent.model.head)
    elif base:
        parent = Run(base).of_kind("style")
        chosen = parent.model.views
        learned = on_logits or parent.model.backbone_classes
        parents = Parents.of([parent] if learned else [], _logit_reducers(parent.model) if on_logits else None)
        parents = replace(parents, classes=sorted({*parents.classes, *(parent.model.classes if learned else ())}))
    else:
        chosen, parents = views_and_parents(preset_views if views is None else views)
    trained = Trainer(prepare(data, kind, chosen, compute), compute).train(settings, chosen, parents)
    if on_logits:
        trained.metrics["on_logits"] = True
    return trained.save(claim_folder(out, "run"))


def views_and_parents(views: Views) -> tuple[list[View], Parents]:
    """The views, and what the fine-tuned runs among them have seen."""
    items = views.split(",") if isinstance(views, str) else list(views)
    runs = [Run(str(item).strip()) for item in items if not isinstance(item, View) and is_run_name(str(item))]
    chosen = resolve_views(items)
    # A backbone named by its file is still the one that the run around it fine-tuned.
    homes = [view.backbone.file.parent for view in chosen if view.backbone and view.backbone.file]
    runs += [Run(home) for home in homes if is_run_name(str(home)) and all(run.folder != home for run in runs)]
    return chosen, Parents.of([run for run in runs if any("weights" in view.options for view in run.model.views)])


def _logit_reducers(base: Model) -> list[Reducer]:
    """The classifier is linear, so each view's part in its logits is one more basis."""
    blocks = base.head.weight.detach().cpu().split([reducer.width for reducer in base.reducers])
    return [
        Reducer(reducer.mean, reducer.scale, block if reducer.basis is None else reducer.basis @ block)
        for reducer, block in zip(base.reducers, blocks, strict=True)
    ]


@dataclass
class Trainer:
    """Trains heads on one prepared dataset. Heads on the same split share their reduced views."""

    dataset: Dataset
    compute: Compute
    _split: Dataset | None = None
    _reduced: dict[tuple[str, int], tuple[Reducer, torch.Tensor]] = field(default_factory=dict)

    def train(self, settings: Settings, views: Sequence[View], parents: Parents) -> Trained:
        return self.ready(settings, views, parents)()

    def ready(self, settings: Settings, views: Sequence[View], parents: Parents) -> Callable[[], Trained]:
        """Splits and reduces now, and gives the training itself, which may run beside others."""
        dataset = split_dataset(self.dataset, settings, was_seen(self.dataset, parents.seen, self.compute))
        dataset = TASKS[settings.kind].checked(dataset, settings)
        if self._split is None or not dataset.photos.equals(self._split.photos):
            self._split, self._reduced = dataset, {}
        reducers, inputs = self._inputs(self._split, settings, views, parents)
        seen = parents.seen | seen_by(dataset, self.compute)
        return partial(_train_best, self._split, settings, list(views), reducers, inputs, parents, seen)

    def _inputs(
        self, dataset: Dataset, settings: Settings, views: Sequence[View], parents: Parents
    ) -> tuple[list[Reducer], Inputs]:
        features = dataset.features(self.compute)
        if parents.reducers:
            return parents.reducers, reduced_inputs(features, views, parents.reducers)
        keys = [(view.fingerprint, settings.reduce) for view in views]
        for key, view in zip(keys, views, strict=True):
            if key not in self._reduced:
                reducer = fit_reducer(dataset, view, settings.reduce, settings.kind == "series", self.compute)
                self._reduced[key] = reducer, reduced(features, view, reducer)
        return [self._reduced[key][0] for key in keys], Inputs([self._reduced[key][1] for key in keys])


def _train_best(
    dataset: Dataset,
    settings: Settings,
    views: list[View],
    reducers: list[Reducer],
    inputs: Inputs,
    parents: Parents,
    seen: Seen,
) -> Trained:
    """`auto` tries each head. On a tie in validation accuracy the lower loss wins."""
    names = HEADS[settings.kind][1:] if settings.head == "auto" else [settings.head]
    candidates = [
        _train_head(dataset, replace(settings, head=name), views, reducers, inputs, parents) for name in names
    ]
    best = max(candidates, key=lambda run: (run.metrics["validation"]["accuracy"], -run.metrics["validation"]["loss"]))
    if len(candidates) > 1:
        best.metrics["candidates"] = {run.model.settings.head: run.metrics["validation"] for run in candidates}
    return tested(replace(best, seen=seen), inputs)


def _train_head(
    dataset: Dataset, settings: Settings, views: list[View], reducers: list[Reducer], inputs: Inputs, parents: Parents
) -> Trained:
    task = TASKS[settings.kind](dataset, settings)
    with seeded(settings.seed):
        fresh = parents.head or task.build(settings, views, inputs.widths, task.classes)
    head = copy.deepcopy(fresh).to(inputs.device)
    warm = task.warm_start(head, inputs, "train", continuing=parents.head is not None)
    if settings.optimizer == "sgd":  # its steps grow with an input's width, so reducing a view would slow them
        task.hasten(head, [len(reducer.mean) / reducer.width for reducer in reducers])
    state = fit(head, inputs, task, doubt=_DOUBT if warm else None)
    task.tune(head, inputs)
    metrics = validation_metrics(task.validate(head, inputs)) | {"epoch": state.best_epoch}
    metrics["refitted"], earlier = warm and settings.refit and not state.best_epoch, {}
    if metrics["refitted"]:
        judged, head = head.state_dict(), copy.deepcopy(fresh).to(inputs.device)
        task.warm_start(head, inputs, "train", "validation", continuing=parents.head is not None)
        earlier = {name: judged[name] for name, value in head.state_dict().items() if not value.equal(judged[name])}
    model = Model(settings, views, reducers, head.eval(), task.classes, parents.classes)
    return Trained(model, dataset, parents.seen, pd.DataFrame(state.history), metrics, before_refit=earlier)


def validation_metrics(outcomes: pd.DataFrame) -> dict[str, Any]:
    return {"validation": {"accuracy": float(outcomes["correct"].mean()), "loss": float(outcomes["loss"].mean())}}


def tested(trained: Trained, inputs: Inputs) -> Trained:
    """Scores the test split, once, after every choice is made."""
    model = trained.model
    task = TASKS[model.settings.kind](trained.dataset, model.settings, model.classes)
    if not task.can_score("test"):
        return trained
    outcomes = task.outcomes(model.head, inputs, "test")
    test = {"accuracy": float(np.nanmean(outcomes["correct"])), "loss": float(outcomes["loss"].mean())}
    return replace(trained, outcomes=outcomes, metrics=trained.metrics | {"test": test})
