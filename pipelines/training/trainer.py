"""`train`: from a dataset to a saved run."""

import logging
import re
from pathlib import Path
from typing import Any

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.heads.classifier import SoftmaxHead
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.splits import with_test_set
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.runs.description import PICKER, SHIPPED_PICKER
from photoviews.pipelines.runs.lineage import Lineage, prepare
from photoviews.pipelines.runs.naming import Views, resolve_views, tuning_runs
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks import settings as presets
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.own_heads import own_module
from photoviews.pipelines.tasks.settings import NETWORK_SETTINGS, RANKING_KINDS, Settings
from photoviews.pipelines.training.jobs import Job, Recipe

log = logging.getLogger(__name__)

_SHAPE = ("head", "reduce", *NETWORK_SETTINGS)  # the settings that a run's weights depend on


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
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
    **changes: Any,
) -> Run:
    """Trains a `series`, `score`, `style` or `fewshot` head and saves it in `out`.

    `changes` are settings, such as `seed`. `test` is either a share of the dataset, or another dataset to test on.
    `head` is a name, or an `nn.Module` of your own.
    A series head can continue the run `start`. A few-shot head can stand on the views of the style run `base`,
    or `on_logits` of its classifier.
    """
    check_folder(out, "run")
    settings, preset_views = presets.preset(kind, preset)
    test_set, changes = take_test_set(changes)
    settings = settings.changed(changes)
    presets.check_fit_for(kind, changes)
    data = read_dataset(kind, dataset, test_set, Layout.of(columns, root), settings)
    if start is None and data.start and views is None and preset == "default":
        start = SHIPPED_PICKER if data.start == PICKER else data.start
        name = "the default picker" if data.start == PICKER else data.start
        log.info("These are decisions on a pick, so training starts from %s.", name)
        # Gradient steps on so few and so one-sided pairs would undo what the network knows of faults.
        settings = settings.changed({"epochs": 0} | changes)

    if (start or base) and views is not None:
        raise PhotoviewsError("A run to start from or stand on brings its own views. Leave out --views.")
    if (start and kind != "series") or (base and kind != "fewshot") or (on_logits and not base):
        raise PhotoviewsError("--start is for series heads, --base for few-shot heads, and --on-logits needs --base.")
    if start:
        if fixed := changes.keys() & _SHAPE:
            raise PhotoviewsError(f"{min(fixed)} is fixed by the run that training starts from. Leave it out.")
        recipe = _continuing(Run.load(start).of_kind(*RANKING_KINDS), settings)
    elif base:
        recipe = _standing_on(Run.load(base).of_kind("style"), settings, on_logits)
    else:
        recipe = recipe_for(settings, preset_views if views is None else views, compute.store)
    run = Job(prepare(data, recipe.views, compute), recipe, compute).train()
    if on_logits:
        run.metrics["on_logits"] = True
    if start:
        _note_changed_pairs(run, Run.load(start), compute)
    return run.save(claim_folder(out, "run"))


def take_test_set(changes: dict[str, Any]) -> tuple[str | Path | None, dict[str, Any]]:
    """`test` where it names a dataset and not a share, and the settings to use then."""
    test = changes.get("test")
    if not isinstance(test, str | Path) or (isinstance(test, str) and re.fullmatch(r"[\d.,\s]+", test)):
        return None, changes
    return test, {name: value for name, value in changes.items() if name != "test"} | {"resplit": False}


def read_dataset(
    kind: str, source: str | Path, test_set: str | Path | None, layout: Layout, settings: Settings
) -> Dataset:
    if test_set is None:
        return TASKS[kind].read(source, layout)
    if settings.folds:
        raise PhotoviewsError("Folds choose their own test photos. Give either --test or folds.")
    return with_test_set(TASKS[kind].read(source, layout), TASKS[kind].read(test_set, layout))


def recipe_for(settings: Settings, names: Views, store: str | Path | None = None) -> Recipe:
    """A new head on these views. It has seen whatever their fine-tuned backbones have."""
    views, lineage = resolve_views(names, store), Lineage()
    for run in tuning_runs(views):
        lineage |= run.lineage
    return Recipe(settings, views, lineage, module=own_module(settings.head))


def _continuing(start: Run, settings: Settings) -> Recipe:
    shape = {name: getattr(start.settings, name) for name in _SHAPE}
    if start.settings.kind == "score":
        if start.settings.head != "mvg":
            raise PhotoviewsError(f"{start.folder} is a linear score run, which cannot go on. Start from an mvg run.")
        shape["fusion"] = "score"
    return Recipe(settings.changed(shape), start.views, start.lineage, start.reducers, start.head)


def _note_changed_pairs(run: Run, start: Run, compute: Compute) -> None:
    features, pairs = run.dataset.features(compute), run.dataset.pairs[["a", "b"]].to_numpy()
    before, after = (one.score(features).pair_logits(pairs) > 0 for one in (start, run))
    run.metrics["changed_pairs"] = changed = int((before != after).sum())
    if changed:
        log.info("It orders %d of the %d pairs otherwise than the run that it started from.", changed, len(pairs))
    else:
        log.warning(
            "It learned nothing: it orders all %d pairs as the run that it started from does. "
            "That takes more decisions that differ from the run's in a consistent way.",
            len(pairs),
        )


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
