"""`train`: from a dataset to a saved run."""

import logging
from pathlib import Path
from typing import Any

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.heads.classifier import SoftmaxHead
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.runs.lineage import Lineage, prepare
from photoviews.pipelines.runs.naming import Views, resolve_views, tuning_runs
from photoviews.pipelines.runs.run import PICKER, Run
from photoviews.pipelines.tasks import settings as presets
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.settings import SERIES_ONLY, Settings
from photoviews.pipelines.training.jobs import Job, Recipe

log = logging.getLogger(__name__)

_SHAPE = ("head", "reduce", *SERIES_ONLY)  # the settings that a run's weights depend on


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
        if fixed := changes.keys() & _SHAPE:
            raise PhotoviewsError(f"{min(fixed)} is fixed by the run that training starts from. Leave it out.")
        recipe = _continuing(Run.load(start).of_kind("series"), settings)
    elif base:
        recipe = _standing_on(Run.load(base).of_kind("style"), settings, on_logits)
    else:
        recipe = recipe_for(settings, preset_views if views is None else views)
    run = Job(prepare(data, recipe.views, compute), recipe, compute).train()
    if on_logits:
        run.metrics["on_logits"] = True
    return run.save(claim_folder(out, "run"))


def recipe_for(settings: Settings, names: Views) -> Recipe:
    """A new head on these views. It has seen whatever their fine-tuned backbones have."""
    views, lineage = resolve_views(names), Lineage()
    for run in tuning_runs(views):
        lineage |= run.lineage
    return Recipe(settings, views, lineage)


def _continuing(start: Run, settings: Settings) -> Recipe:
    shape = {name: getattr(start.settings, name) for name in _SHAPE}
    return Recipe(settings.changed(shape), start.views, start.lineage, start.reducers, start.head)


def _standing_on(base: Run, settings: Settings, on_logits: bool) -> Recipe:
    if not on_logits and not base.lineage.backbone_classes:  # frozen views have learned nothing from its photos
        return Recipe(settings, base.views)
    lineage = base.lineage | Lineage(backbone_classes=base.classes)
    return Recipe(settings, base.views, lineage, _logit_reducers(base) if on_logits else None)


def _logit_reducers(base: Run) -> list[Reducer]:
    """The classifier is linear, so each view's part in its logits is one more basis."""
    assert isinstance(base.head, SoftmaxHead)
    blocks = base.head.weight.detach().cpu().split([reducer.width for reducer in base.reducers])
    return [
        Reducer(reducer.mean, reducer.scale, block if reducer.basis is None else reducer.basis @ block)
        for reducer, block in zip(base.reducers, blocks, strict=True)
    ]
