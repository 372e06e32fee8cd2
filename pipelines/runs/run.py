"""A run: a trained model that scores photos, with the record of how it came about.

Saved, it is a folder of JSON, CSV and safetensors that can be copied to another machine. Nothing in it is pickled.
Its parts are read when first used, since a report on thousands of runs needs the weights of few.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors import numpy as numpy_files
from safetensors.torch import load_file
from torch import Tensor, nn

from photoviews.featurestore.backbones.weights import save_weights
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import read_json, write_whole
from photoviews.featurestore.views.base import View
from photoviews.heads.base import Head
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.features import Features
from photoviews.pipelines.outputs import read_own_csv, write_csv
from photoviews.pipelines.runs.description import WEIGHTS_FILE, Description, SavedView, check_kind, find_run
from photoviews.pipelines.runs.lineage import Lineage
from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.inputs import Inputs, head_device, reduced_inputs
from photoviews.pipelines.tasks.scores import Scores
from photoviews.pipelines.tasks.settings import Settings

_TEXT = ("path", "path_a", "path_b", "id", "label", "series", "group", "split", "item", "predicted")


class Run:
    folder: Path  # once it is loaded or saved
    description: Description  # likewise

    def __init__(self, settings: Settings, classes: list[str]) -> None:
        """Training sets the parts below; `load` leaves them to be read from the folder."""
        self.settings, self.classes = settings, classes

    @classmethod
    def load(cls, source: str | Path | Run) -> Self:
        folder = find_run(source.folder if isinstance(source, Run) else source)
        description = Description.read(folder)
        run = cls(description.settings, description.classes)
        run.folder, run.description = folder, description
        return run

    def __repr__(self) -> str:
        return f"Run({self.settings.kind}, {getattr(self, 'folder', 'not saved')})"

    def of_kind(self, *kinds: str) -> Self:
        check_kind(self.folder, self.settings.kind, kinds)
        return self

    def score(self, features: Features) -> Scores:
        """What the head says of these photos, whose views are computed if the store lacks them."""
        return self.inputs(features).score(self.head, np.arange(len(features.ids)))

    def inputs(self, features: Features) -> Inputs:
        features.ensure(self.views)
        self.head.to(head_device(features.compute))
        return reduced_inputs(features, self.views, self.reducers)

    def task(self, dataset: Dataset) -> Task:
        """What judges this run's scores against the labels of `dataset`."""
        return TASKS[self.settings.kind](dataset, self.settings, self.classes)

    def save(self, folder: Path) -> Self:
        modules = nn.ModuleDict({"reducers": nn.ModuleList(self.reducers), "head": self.head})
        earlier = {f"before_refit.{name}": value for name, value in self.before_refit.items()}
        save_weights(modules.state_dict() | earlier, folder / WEIGHTS_FILE)
        seen = {"ids": self.lineage.ids, "signatures": self.lineage.signatures}
        write_whole(folder / "seen.safetensors", numpy_files.save(seen))
        tables = {"photos": self.dataset.photos, "pairs": self.dataset.pairs, "history": self.history}
        if "test" in self.metrics:
            tables["outcomes"] = self.outcomes
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        write_whole(folder / "metrics.json", json.dumps(self.metrics, indent=1))
        views = [
            SavedView.of(view, len(reducer.mean)).carried_into(folder)
            for view, reducer in zip(self.views, self.reducers, strict=True)
        ]
        root, backbone_classes = str(self.dataset.root), self.lineage.backbone_classes
        Description(self.settings, views, self.classes, backbone_classes, root).write(folder)  # last: it marks the end
        return self.load(folder)

    @cached_property
    def views(self) -> list[View]:
        return [view.resolve(self.folder) for view in self.description.views]

    @cached_property
    def reducers(self) -> list[Reducer]:
        try:
            return [Reducer(**self._weights(f"reducers.{place}.")) for place in range(len(self.description.views))]
        except TypeError as error:
            raise self._damaged(WEIGHTS_FILE, error) from error

    @cached_property
    def head(self) -> Head:
        with torch.random.fork_rng(devices=[]):
            head = self.settings.new_head(self.views, [reducer.width for reducer in self.reducers], self.classes)
        weights = self._weights("head.")
        try:
            for name, _ in list(head.named_buffers(recurse=False)):  # examples have no size until they are known
                setattr(head, name, weights[name])
            head.load_state_dict(weights)
        except (KeyError, RuntimeError) as error:
            raise self._damaged(WEIGHTS_FILE, error) from error
        return head.eval()

    @cached_property
    def before_refit(self) -> dict[str, Tensor]:
        """The head's weights that differed when it had not yet seen the validation photos."""
        return self._weights("before_refit.")

    @cached_property
    def dataset(self) -> Dataset:
        photos, pairs = self._table("photos"), self._table("pairs").astype({"a": int, "b": int})
        return Dataset(Path(self.description.photos), photos, pairs)

    @cached_property
    def lineage(self) -> Lineage:
        try:
            seen = numpy_files.load_file(self.folder / "seen.safetensors")
            return Lineage(seen["ids"], seen["signatures"], self.description.backbone_classes)
        except (OSError, SafetensorError, KeyError) as error:
            raise self._damaged("seen.safetensors", error) from error

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._table("history")

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """On the test split."""
        if "test" not in self.metrics:
            raise PhotoviewsError(f"{self.folder} has no test split. Evaluate it on a dataset of other photos.")
        return self._table("outcomes")

    def _table(self, name: str) -> pd.DataFrame:
        return read_own_csv(self.folder / f"{name}.csv", _TEXT)

    def _weights(self, prefix: str) -> dict[str, Tensor]:
        try:
            state = load_file(self.folder / WEIGHTS_FILE)
        except (OSError, SafetensorError) as error:
            raise self._damaged(WEIGHTS_FILE, error) from error
        return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}

    def _damaged(self, name: str, error: Exception) -> PhotoviewsError:
        return PhotoviewsError(f"{self.folder / name} is damaged ({error}). Restore the run.")
