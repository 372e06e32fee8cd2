"""`finetune`: continue a run end to end, with gradients into its backbone."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from photoviews.featurestore.backbones.weights import save_weights
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.decoders import close_idle_decoders
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import replacing
from photoviews.featurestore.views.base import file_digest
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.listing import locate_dataset
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.training.inputs import seeded
from photoviews.pipelines.training.live import LiveInputs
from photoviews.pipelines.training.loop import State, fit
from photoviews.pipelines.training.run import Model, Run, Trained
from photoviews.pipelines.training.settings import finetuning_preset
from photoviews.pipelines.training.trainer import tested, validation_metrics

log = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_SECONDS = 300
_ADJUSTABLE = {"seed", "momentum", *finetuning_preset("default")}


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
    run = Run(run)
    check_folder(out, "run")
    model, dataset = run.model, run.dataset
    settings = model.settings.changed(finetuning_preset(preset) | changes)
    if fixed := changes.keys() - _ADJUSTABLE:
        raise PhotoviewsError(
            f"{min(fixed)} is fixed by the run. Fine-tuning can set: {', '.join(sorted(_ADJUSTABLE))}."
        )
    if not any(view.backbone for view in model.views) or dataset.photos.empty:
        raise PhotoviewsError(f"{run.folder} has no deep view or no photos to fine-tune on. Train a run that has both.")
    if photos:
        dataset = replace(dataset, root=locate_dataset(photos))

    task = TASKS[settings.kind](dataset, settings, model.classes)
    inputs = LiveInputs(model, dataset.features(compute), settings.blocks)
    frozen = Trained(
        Run(run).model, dataset, run.seen, run.history, run.metrics, run.outcomes if "test" in run.metrics else None
    )
    model.head.load_state_dict(run.head_before_refit(), strict=False)  # or validation would be no judge
    checkpoint = Checkpoint(claim_folder(out, "run") / CHECKPOINT, run, asdict(settings))
    try:
        with seeded(settings.seed):
            state = fit(model.head, inputs, task, doubt=0.5, state=checkpoint.load(), checkpoint=checkpoint.offer)
            after = validation_metrics(task.validate(model.head, inputs))
    except torch.OutOfMemoryError as error:
        raise PhotoviewsError("The device ran out of memory. Lower batch_size or blocks, with a new --out.") from error
    finally:
        close_idle_decoders()

    before = {"accuracy": state.history[0]["validation_accuracy"], "loss": state.history[0]["validation_loss"]}
    summary = {"finetuning": {"kept": "fine-tuned" if state.best_epoch else "frozen", "frozen": before}}
    history = pd.DataFrame(state.history)
    if state.best_epoch:
        metrics = run.metrics | after | summary | {"epoch": state.best_epoch, "refitted": False}
        tuned = _with_tuned_view(replace(model, settings=settings), inputs, checkpoint.path.parent)
        result = _tested(Trained(tuned, dataset, run.seen, history, metrics), dataset, compute)
    else:
        log.warning("Fine-tuning did not beat the frozen run on validation, so %s keeps the frozen one.", out)
        result = replace(frozen, history=history, metrics=run.metrics | summary, before_refit=run.head_before_refit())
    saved = result.save(checkpoint.path.parent)
    checkpoint.path.unlink(missing_ok=True)
    return saved


def _with_tuned_view(model: Model, inputs: LiveInputs, folder: Path) -> Model:
    draft = folder / "weights.safetensors"
    save_weights(inputs.network.model.state_dict(), draft)
    weights = draft.replace(folder / f"weights-{file_digest(draft)[:16]}.safetensors")
    views = list(model.views)
    views[inputs.place] = make_view(inputs.view.family, {**inputs.view.options, "weights": str(weights)})
    return replace(model, views=views, backbone_classes=sorted({*model.backbone_classes, *model.classes}))


def _tested(trained: Trained, dataset: Dataset, compute: Compute) -> Trained:
    """Through the store, as any later use of the run will be."""
    test = dataset.take(dataset.photos["split"] == "test")
    if test.photos.empty:
        return trained
    return replace(
        tested(replace(trained, dataset=test), trained.model.inputs(test.features(compute))), dataset=dataset
    )


class Checkpoint:
    def __init__(self, path: Path, run: Run, settings: dict[str, Any]) -> None:
        self.path, self._saved_at = path, time.monotonic()
        self._job = json.dumps([file_digest(run.folder / "head.safetensors"), settings])

    def load(self) -> State | None:
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                facts, tensors = file.metadata(), {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise PhotoviewsError(f"{self.path} is damaged. Delete it to start again.") from error
        if facts["job"] != self._job:
            raise PhotoviewsError(
                f"{self.path} is of another run or other settings. Repeat those, or name another --out."
            )
        state = State(**json.loads(facts["state"]), tensors=tensors)
        log.info("Resuming in epoch %d.", state.epoch)
        return state

    def offer(self, snapshot: Callable[[], State], epoch_ended: bool) -> None:
        if epoch_ended or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            facts = dict(vars(snapshot()))
            tensors = {name: tensor.cpu().contiguous() for name, tensor in facts.pop("tensors").items()}
            with replacing(self.path) as temporary:
                save_file(tensors, temporary, {"job": self._job, "state": json.dumps(facts)})
            self._saved_at = time.monotonic()
