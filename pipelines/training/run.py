"""A run: a folder of JSON, CSV and safetensors that can be copied to another machine. Nothing in it is pickled."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors import numpy as numpy_files
from safetensors.torch import load_file
from torch import nn

from photoviews.data import DATA
from photoviews.featurestore.backbones.weights import save_weights
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import replacing, write_whole
from photoviews.featurestore.store.store import read_json
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import FILE_OPTIONS
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.features import Features, views_of_run
from photoviews.pipelines.outputs import RUN_FILE, read_own_csv, write_csv
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.training.inputs import Inputs, head_device, reduced_inputs
from photoviews.pipelines.training.settings import Settings

FORMAT = 1
PICKER = "picker"  # names the run that ships with the product

_TEXT = ("path", "id", "label", "series", "group", "split", "item", "predicted")


@dataclass(frozen=True)
class Seen:
    """The photos that a run, or any run that it builds on, was trained or selected on."""

    ids: np.ndarray = field(default_factory=lambda: np.empty((0, 2), "<u8"))
    signatures: np.ndarray = field(default_factory=lambda: np.empty((0, 64), np.uint8))  # of those that have a class

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(np.concatenate([self.ids, other.ids]), np.concatenate([self.signatures, other.signatures]))


@dataclass
class Model:
    """A head with what it needs to be applied to new photos."""

    settings: Settings
    views: list[View]
    reducers: list[Reducer]
    head: Any
    classes: list[str]
    backbone_classes: list[str] = field(default_factory=list)  # classes that a fine-tuned backbone has learned

    def inputs(self, features: Features) -> Inputs:
        features.ensure(self.views)
        self.head.to(head_device(features.compute))
        return reduced_inputs(features, self.views, self.reducers)

    def embed(self, features: Features) -> torch.Tensor:  # (photos, embedding width)
        return self.inputs(features).embedded(self.head, np.arange(len(features.ids)))


@dataclass
class Trained:
    """A run before it is saved."""

    model: Model
    dataset: Dataset
    seen: Seen
    history: pd.DataFrame
    metrics: dict[str, Any]
    outcomes: pd.DataFrame | None = None  # on the test split
    before_refit: dict[str, torch.Tensor] = field(default_factory=dict)  # the head that validation judged, if another

    def save(self, folder: Path) -> "Run":
        model = self.model
        modules = nn.ModuleDict({"reducers": nn.ModuleList(model.reducers), "head": model.head})
        earlier = {f"before_refit.{name}": value for name, value in self.before_refit.items()}
        save_weights(modules.state_dict() | earlier, folder / "head.safetensors")
        write_whole(folder / "seen.safetensors", numpy_files.save(asdict(self.seen)))
        for name, text in self.dataset.as_csv.items():
            write_whole(folder / f"{name}.csv", text)
        for name, table in {"history": self.history, "outcomes": self.outcomes}.items():
            if table is not None:
                write_csv(table, folder / f"{name}.csv")
        write_whole(folder / "metrics.json", json.dumps(self.metrics, indent=1))
        description = {
            "format": FORMAT,
            "settings": asdict(model.settings),
            "views": [
                _carry(view, folder) | {"width": len(reducer.mean)}
                for view, reducer in zip(model.views, model.reducers, strict=True)
            ],
            "classes": model.classes,
            "backbone_classes": model.backbone_classes,
            "photos": str(self.dataset.root),
        }
        write_whole(folder / RUN_FILE, json.dumps(description, indent=1))  # last, since it marks the run as finished
        return Run(folder)


def _carry(view: View, folder: Path) -> dict[str, Any]:
    """Describes the view, and brings any file of its own into the run."""
    options = dict(view.options)
    for key in options.keys() & FILE_OPTIONS:
        target = folder / f"{key}-{view.params[key][:16]}.safetensors"
        if Path(options[key]) != target:
            with replacing(target) as temporary:
                shutil.copyfile(options[key], temporary)
        options[key] = target.name
    return {"name": view.name, "options": options, "fingerprint": view.fingerprint, "spec": view.spec}


class Run:
    """A saved run. Its parts are read when first used."""

    def __init__(self, folder: "str | Path | Run") -> None:
        folder = folder.folder if isinstance(folder, Run) else DATA / PICKER if folder == PICKER else folder
        self.folder: Path = Path(folder).expanduser().absolute()
        if not (self.folder / RUN_FILE).is_file():
            raise PhotoviewsError(
                f"{folder} is not a finished run: it has no {RUN_FILE}. Make one with `photoviews train`."
            )
        self._description = read_json(self.folder / RUN_FILE)
        if (found := self._description.get("format")) != FORMAT:
            raise PhotoviewsError(f"The run {folder} has format {found}, and this is {FORMAT}. Upgrade photoviews.")
        saved = dict(self._description["settings"])
        self.settings = Settings(saved.pop("kind")).changed(saved)
        self.views: list[dict[str, Any]] = self._description["views"]  # name, fingerprint, width and more

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def of_kind(self, *kinds: str) -> Self:
        if self.settings.kind not in kinds:
            raise PhotoviewsError(f"{self.folder} is a {self.settings.kind} run. Give a {' or '.join(kinds)} run here.")
        return self

    @cached_property
    def model(self) -> Model:
        views, classes = views_of_run(self.folder), self._description["classes"]
        try:
            state = load_file(self.folder / "head.safetensors")
            reducers = [
                Reducer(state[f"reducers.{n}.mean"], state[f"reducers.{n}.scale"], state.get(f"reducers.{n}.basis"))
                for n in range(len(views))
            ]
            with torch.random.fork_rng(devices=[]):
                head = TASKS[self.settings.kind].build(self.settings, views, [part.width for part in reducers], classes)
            weights = _under("head.", state)
            for name, _ in list(head.named_buffers(recurse=False)):  # examples have no size until they are known
                setattr(head, name, weights[name])
            head.load_state_dict(weights)
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise PhotoviewsError(f"The weights of {self.folder} are damaged ({error}). Restore the run.") from error
        return Model(self.settings, views, reducers, head.eval(), classes, self._description["backbone_classes"])

    def head_before_refit(self) -> dict[str, torch.Tensor]:
        """The weights that differed when the head had not yet seen the validation photos."""
        return _under("before_refit.", load_file(self.folder / "head.safetensors"))

    @cached_property
    def dataset(self) -> Dataset:
        photos, pairs = self._table("photos"), self._table("pairs").astype({"a": int, "b": int})
        return Dataset(Path(self._description["photos"]), photos, pairs)

    @cached_property
    def seen(self) -> Seen:
        try:
            return Seen(**numpy_files.load_file(self.folder / "seen.safetensors"))
        except (OSError, SafetensorError) as error:
            raise PhotoviewsError(f"{self.folder} has a damaged seen.safetensors. Restore the run.") from error

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._table("history")

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        if "test" not in self.metrics:
            raise PhotoviewsError(f"{self.folder} has no test split. Evaluate it on a dataset of other photos.")
        return self._table("outcomes")

    def _table(self, name: str) -> pd.DataFrame:
        return read_own_csv(self.folder / f"{name}.csv", _TEXT)


def _under(prefix: str, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
