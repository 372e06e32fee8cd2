"""`finetune`: continue a run end to end, with gradients into its backbone."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from photoviews.featurestore.backbones.weights import save_weights
from photoviews.featurestore.errors import PhotoviewsError, is_out_of_memory
from photoviews.featurestore.extraction.decoders import close_idle_decoders
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import file_digest
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines.datasets.listing import locate_dataset
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.runs.lineage import Lineage
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.settings import finetuning_preset
from photoviews.pipelines.training.checkpoint import CHECKPOINT, Checkpoint
from photoviews.pipelines.training.jobs import record_test
from photoviews.pipelines.training.live import LiveInputs
from photoviews.pipelines.training.loop import Loop, validate
from photoviews.pipelines.training.seeding import seeded

log = logging.getLogger(__name__)

_ADJUSTABLE = {"seed", "momentum", *finetuning_preset("default")}
_BATCH_NORM_LR_SCALE = 10  # a ResNet hardly moves at the rate that suits a transformer
_ANY_GAIN = 0.5  # as a significance: there are few epochs to choose among


def finetune(
    run: str | Path | Run,
    out: str | Path,
    *,
    preset: str = "default",
    photos: str | Path | None = None,
    compute: Compute = HERE,
    **changes: Any,
) -> Run:
    """Saves in `out` the fine-tuned run, or the frozen one if that stays better on validation.

    `changes` are optimiser settings, `epochs` and `blocks`. `photos` is the dataset's folder, if it has moved.
    The same call again resumes after an interruption.
    """
    frozen, tuned = Run.load(run), Run.load(run)
    check_folder(out, "run")
    tuned.settings = frozen.settings.changed(finetuning_preset(preset) | changes)
    if fixed := changes.keys() - _ADJUSTABLE:
        raise PhotoviewsError(
            f"{min(fixed)} is fixed by the run. Fine-tuning can set: {', '.join(sorted(_ADJUSTABLE))}."
        )
    if not any(view.backbone for view in frozen.views) or frozen.dataset.photos.empty:
        raise PhotoviewsError(
            f"{frozen.folder} has no deep view or no photos to fine-tune on. Train a run that has both."
        )
    if photos:
        frozen.dataset = tuned.dataset = replace(frozen.dataset, root=locate_dataset(photos))

    inputs = LiveInputs(tuned, tuned.dataset.features(compute), tuned.settings.blocks)
    if preset == "default":
        tuned.settings = tuned.settings.changed(_adapted_defaults(tuned, inputs) | changes)
    task = tuned.task(tuned.dataset)
    tuned.head.load_state_dict(frozen.before_refit, strict=False)  # or validation would be no judge
    folder = claim_folder(out, "run")
    checkpoint = Checkpoint(folder / CHECKPOINT, frozen, asdict(tuned.settings))
    try:
        with seeded(tuned.settings.seed):
            state = Loop(tuned.head, inputs, task, _ANY_GAIN).fit(checkpoint.load(), checkpoint.offer)
            validation = task.headline(validate(tuned.head, inputs, task))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise PhotoviewsError("The device ran out of memory. Lower batch_size or blocks, with a new --out.") from error
    finally:
        close_idle_decoders()

    if state.best_epoch and validation[task.metric] >= frozen.metrics["validation"][task.metric]:
        kept = tuned
        tuned.metrics |= {"validation": validation, "epoch": state.best_epoch, "refitted": False}
        _adopt_backbone(tuned, inputs, folder)
        _test(tuned, compute)
    else:
        kept = frozen
        log.warning("Fine-tuning did not beat the frozen run on validation, so %s keeps the frozen one.", out)
    before = frozen.metrics["validation"]
    kept.metrics["finetuning"] = {"kept": "frozen" if kept is frozen else "fine-tuned", "frozen": before}
    kept.history = pd.DataFrame(state.history)
    saved = kept.save(folder)
    checkpoint.path.unlink(missing_ok=True)
    return saved


def _adapted_defaults(run: Run, inputs: LiveInputs) -> dict[str, float]:
    defaults, adapted = finetuning_preset("default"), {}
    if any(isinstance(layer, nn.BatchNorm2d) for layer in inputs.network.modules()):
        adapted["learning_rate"] = _BATCH_NORM_LR_SCALE * defaults["learning_rate"]
    # A batch of a series run counts pairs. It should hold as many photos as others do, or each would be computed
    # several times an epoch, and a step would see one scene only.
    pairs_per_photo = len(run.dataset.pairs) / len(run.dataset.photos)
    adapted["batch_size"] = round(defaults["batch_size"] * max(1, pairs_per_photo))
    return adapted


def _adopt_backbone(run: Run, inputs: LiveInputs, folder: Path) -> None:
    draft = folder / "weights.safetensors"
    save_weights(inputs.network.model.state_dict(), draft)
    weights = draft.replace(folder / f"weights-{file_digest(draft)[:16]}.safetensors")
    for place in inputs.places:
        view = run.views[place]
        run.views[place] = make_view(view.family, {**view.options, "weights": str(weights)})
    run.lineage |= Lineage(backbone_classes=run.classes)
    run.before_refit = {}


def _test(run: Run, compute: Compute) -> None:
    """Through the store, as any later use of the run will be."""
    test = run.dataset.take(run.dataset.photos["split"] == "test")
    if (task := run.task(test)).can_score("test"):
        record_test(run, task, run.score(test.features(compute)))
