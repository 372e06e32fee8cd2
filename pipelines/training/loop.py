"""The one training loop: for every kind of head, on cached views or end to end."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from scipy.special import stdtrit
from torch import Tensor, nn

from photoviews.pipelines.progress import progress
from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.optimizer import Optimizer

log = logging.getLogger(__name__)

_LEAST_GAIN, _STALL = 0.003, 0.01  # shares of the validation loss


@dataclass
class State:
    """All that is needed to go on after an interruption."""

    epoch: int = 1
    step: int = 0  # batches done in this epoch
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)  # under best/, now/ and optimizer/

    def is_promising(self, patience: int, from_scratch: bool) -> bool:
        """Whether to train another epoch. A new network can sit at chance for many, which is no reason to stop."""
        losses = [record["validation_loss"] for record in self.history]
        if from_scratch and math.isclose(losses[-1], losses[0], rel_tol=_STALL):
            return True
        gaining = min(losses[-patience:]) < (1 - _LEAST_GAIN) * min(losses[:-patience], default=math.inf)
        return gaining and self.epoch <= self.best_epoch + patience


def fit(
    head: nn.Module,
    inputs: Inputs,
    task: Task,
    *,
    doubt: float | None,
    state: State | None = None,
    checkpoint: Callable[[Callable[[], State], bool], None] | None = None,
) -> State:
    """Trains, and leaves the head and the inputs as they were in the epoch with the lowest validation loss.

    With a `doubt`, epoch 0 is a model in its own right. It stays unless an epoch is no less accurate, and its loss
    is lower with at most that chance of being luck.
    `checkpoint` is offered the state after each batch, and told whether an epoch has just ended.
    """
    settings, state = task.settings, state or State()
    parts = nn.ModuleList([head, inputs])
    learning = {name: value for name, value in parts.named_parameters() if value.requires_grad}
    optimizer = Optimizer(learning, settings)

    def current(prefix: str) -> dict[str, Tensor]:
        return {f"{prefix}/{name}": value.detach().clone() for name, value in learning.items()}

    def restore(prefix: str) -> None:
        for name, value in learning.items():
            value.detach().copy_(state.tensors[f"{prefix}/{name}"])

    def snapshot() -> State:
        state.tensors |= current("now") | optimizer.tensors
        return state

    start = task.validate(head, inputs)
    if state.history:
        restore("now")
        optimizer.restore(state.tensors)
    else:
        state.history, state.tensors = [_record(0, math.nan, start)], current("best")

    with progress("batches") as update:
        while learning and state.epoch <= settings.epochs and state.is_promising(settings.patience, doubt is None):
            generator = np.random.default_rng([settings.seed, state.epoch])
            seed = int(generator.integers(2**32))
            for part in parts.modules():
                if reseed := getattr(part, "reseed", None):
                    reseed(seed)
            batches, losses = task.batches(generator), []
            parts.train()
            for batch in batches[state.step :]:
                done = (state.epoch - 1) * len(batches) + state.step
                loss = task.loss(head, inputs, batch)
                optimizer.step(loss, done + 1, done / (settings.epochs * len(batches)))
                losses.append(loss.detach())
                state.step += 1
                update("Training", done + 1, settings.epochs * len(batches))
                if checkpoint and state.step < len(batches):
                    checkpoint(snapshot, False)
            mean_loss = float(torch.stack(losses).mean())
            if not math.isfinite(mean_loss):
                log.warning("Training diverged in epoch %d. Try a lower learning_rate.", state.epoch)
                break
            outcomes = task.validate(head, inputs)
            state.history.append(_record(state.epoch, mean_loss, outcomes))
            lower = state.history[-1]["validation_loss"] < state.history[state.best_epoch]["validation_loss"]
            if (lower or not state.best_epoch) if doubt is None else (lower and _beats(outcomes, start, doubt)):
                state.best_epoch = state.epoch
                state.tensors |= current("best")
            state.epoch, state.step = state.epoch + 1, 0
            if checkpoint:
                checkpoint(snapshot, True)
    restore("best")
    return state


def _record(epoch: int, train_loss: float, outcomes: pd.DataFrame) -> dict[str, float]:
    scores = {
        "validation_loss": float(outcomes["loss"].mean()),
        "validation_accuracy": float(outcomes["correct"].mean()),
    }
    return {"epoch": epoch, "train_loss": train_loss} | scores


def _beats(outcomes: pd.DataFrame, start: pd.DataFrame, doubt: float) -> bool:
    """A one-sided, paired t-test over units."""
    gain = (start["loss"] - outcomes["loss"]).groupby(outcomes["unit"]).sum()
    needed = stdtrit(len(gain) - 1, 1 - doubt) * gain.sem() if doubt < 0.5 else 0
    return bool(outcomes["correct"].mean() >= start["correct"].mean() and gain.mean() > needed)
