"""The file from which an interrupted fine-tuning goes on."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import file_digest, replacing
from photoviews.pipelines.runs.description import WEIGHTS_FILE
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.training.loop import State

log = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_SECONDS = 300


class Checkpoint:
    def __init__(self, path: Path, run: Run, settings: dict[str, Any]) -> None:
        self.path, self._saved_at = path, time.monotonic()
        self._job = json.dumps([file_digest(run.folder / WEIGHTS_FILE), settings])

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
