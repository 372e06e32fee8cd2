"""The one training loop: for every kind of head, on cached views or end to end."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from photoviews.heads.base import Head
from photoviews.pipelines.progress import progress
from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.inputs import Inputs
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.training.selection import beats, is_promising

log = logging.getLogger(__name__)

_GRADIENT_NORM = 5.0


@dataclass
class State:
    """All that is needed to go on after an interruption."""

    epoch: int = 1
    step: int = 0  # batches done in this epoch
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)  # under best/, now/ and optimizer/


# Is offered a way to take the state after each batch, and told whether an epoch has just ended.
OfferCheckpoint = Callable[[Callable[[], State], bool], None]


def validate(head: Head, inputs: Inputs, task: Task) -> pd.DataFrame:
    """Brings the head's calibration up to date with its weights, and gives the validation outcomes."""

    @cache
    def scores(split: str) -> Scores:
        return inputs.score(head, task.dataset.rows(split))

    head.calibrate(lambda split: (scores(split).embedded, task.labels(task.dataset.rows(split), inputs.device)))
    return task.outcomes(scores("validation"), "validation")


@torch.no_grad()
def tune(head: Head, inputs: Inputs, task: Task) -> None:
    def embed_split(split: str) -> tuple[Tensor, Any]:
        rows = task.dataset.rows(split)
        return inputs.score(head, rows).embedded, task.labels(rows, inputs.device)

    head.tune(embed_split)


class Loop:
    """Trains, and leaves the head and the inputs as they were in the epoch with the lowest validation loss.

    With an `alpha`, epoch 0 is a model in its own right, which an epoch must beat at that significance.
    """

    def __init__(self, head: Head, inputs: Inputs, task: Task, alpha: float | None) -> None:
        self._head, self._inputs, self._task, self._settings, self._alpha = head, inputs, task, task.settings, alpha
        self._parts = nn.ModuleList([head, inputs])
        self._learning = {name: value for name, value in self._parts.named_parameters() if value.requires_grad}
        self._changing: dict[str, Tensor] = self._learning | _running_statistics(head)
        self._state = State()

    def fit(self, resumed: State | None = None, offer: OfferCheckpoint | None = None) -> State:
        start = validate(self._head, self._inputs, self._task)
        if resumed:
            self._state = resumed
            self._restore("now")
        else:
            self._record(0, math.nan, start)
            self._keep("best")
        if self._learning and self._settings.epochs:
            self._train(lambda train_loss: self._judge_epoch(train_loss, start), offer)
        self._restore("best")
        return self._state

    def fit_blind(self) -> None:
        """Runs the whole schedule, on a dataset that has no validation split."""
        self._train(lambda train_loss: None, None)

    def _train(self, on_epoch: Callable[[float], None], offer: OfferCheckpoint | None) -> None:
        state, optimizer = self._state, self._new_optimizer()

        def snapshot() -> State:
            self._keep("now")
            for name, value in self._learning.items():
                state.tensors |= {f"optimizer/{name}/{key}": one for key, one in optimizer.state[value].items()}
            return state

        with progress("batches") as update:
            while self._goes_on():
                generator = np.random.default_rng([self._settings.seed, state.epoch])
                torch.manual_seed(generator.integers(2**32))  # by epoch, so that a resumed job repeats it
                batches, losses = self._task.batches(generator, self._inputs.device), []
                total = self._settings.epochs * len(batches)
                self._parts.train()
                for batch in batches[state.step :]:
                    done = (state.epoch - 1) * len(batches) + state.step
                    loss = self._head.loss(self._head.embed(self._inputs(batch.rows)), batch.labels)
                    self._step(optimizer, loss, done / total)
                    losses.append(loss.detach())
                    state.step += 1
                    update("Training", done + 1, total)
                    if offer and state.step < len(batches):
                        offer(snapshot, False)
                if not math.isfinite(train_loss := float(torch.stack(losses).mean())):
                    log.warning("Training diverged in epoch %d. Try a lower learning_rate.", state.epoch)
                    return
                on_epoch(train_loss)
                state.epoch, state.step = state.epoch + 1, 0
                if offer:
                    offer(snapshot, True)

    def _new_optimizer(self) -> torch.optim.Optimizer:
        settings, parameters = self._settings, list(self._learning.values())
        common: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay, "fused": True}
        optimizer: torch.optim.Optimizer
        if settings.optimizer == "sgd":
            optimizer = torch.optim.SGD(parameters, momentum=settings.momentum, **common)
        else:
            optimizer = torch.optim.AdamW(parameters, **common)
        for key, tensor in self._state.tensors.items():
            if key.startswith("optimizer/"):
                _, name, moment = key.split("/")
                parameter = self._learning[name]
                optimizer.state[parameter][moment] = _like(tensor, parameter)
        return optimizer

    def _step(self, optimizer: torch.optim.Optimizer, loss: Tensor, share_done: float) -> None:
        lr_scale = (1 + math.cos(math.pi * share_done)) / 2 if self._settings.schedule == "cosine" else 1
        for group in optimizer.param_groups:
            group["lr"] = lr_scale * self._settings.learning_rate
        loss.backward()
        nn.utils.clip_grad_norm_(self._learning.values(), _GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()

    def _goes_on(self) -> bool:
        state, settings = self._state, self._settings
        losses = [record["validation_loss"] for record in state.history]
        from_scratch = self._alpha is None
        return state.epoch <= settings.epochs and is_promising(
            losses, state.best_epoch, settings.patience, from_scratch
        )

    def _judge_epoch(self, train_loss: float, start: pd.DataFrame) -> None:
        state, outcomes = self._state, validate(self._head, self._inputs, self._task)
        self._record(state.epoch, train_loss, outcomes)
        if self._is_best(outcomes, start):
            state.best_epoch = state.epoch
            self._keep("best")

    def _is_best(self, outcomes: pd.DataFrame, start: pd.DataFrame) -> bool:
        state = self._state
        if self._alpha is None and not self._settings.patience:
            return True  # the schedule decides where training ends, and not a noisy validation loss
        if self._alpha is None and state.best_epoch == 0:
            return True  # an untrained network is no candidate
        if outcomes["loss"].mean() >= state.history[state.best_epoch]["validation_loss"]:
            return False
        return self._alpha is None or beats(outcomes, start, self._alpha, self._task.measure)

    def _record(self, epoch: int, train_loss: float, outcomes: pd.DataFrame) -> None:
        figures = {f"validation_{name}": value for name, value in self._task.headline(outcomes).items()}
        self._state.history.append({"epoch": epoch, "train_loss": train_loss} | figures)

    def _keep(self, prefix: str) -> None:
        self._state.tensors |= {f"{prefix}/{name}": value.detach().clone() for name, value in self._changing.items()}

    def _restore(self, prefix: str) -> None:
        for name, value in self._changing.items():
            value.detach().copy_(self._state.tensors[f"{prefix}/{name}"])


def _running_statistics(head: Head) -> dict[str, Tensor]:
    """Those of batch normalisation, which belong to an epoch as much as its weights do."""
    layers = {name: layer for name, layer in head.named_modules() if getattr(layer, "track_running_stats", False)}
    return {name: value for prefix, layer in layers.items() for name, value in layer.named_buffers(prefix)}


def _like(saved: Tensor, parameter: Tensor) -> Tensor:
    """Fused optimisers need a moment on its parameter's device, and laid out in memory as that is."""
    return torch.empty_like(parameter).copy_(saved) if saved.dim() else saved.to(parameter.device)
