"""Everything that decides a run, in one record."""

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self, get_args

from torch import nn

from photoviews.data import DATA
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.views.base import View
from photoviews.heads.base import Architecture, Head
from photoviews.heads.catalog import HEADS
from photoviews.pipelines.datasets.splits import SplitPlan
from photoviews.pipelines.tasks.own_heads import OWN_PREFIX, build_own_head, define_head

AUTO = "auto"  # as a head: train each, and keep the best on validation
_CHOICES = {
    "graph": ("full", "star", "off"),
    "pooling": ("max+avg", "max", "avg", "none"),
    "fusion": ("score", "subtract", "join"),
    "optimizer": ("adamw", "sgd"),
    "schedule": ("cosine", "constant"),
}
_SYNONYMS = {"graph": {"on": "full", "true": "full", "false": "off"}, "pooling": {"null": "none"}}
_RANGES = {
    "validation": (0.001, 0.9),
    "test": (0, 0.9),
    "threshold": (-1, 1),
    "dropout": (0, 0.9),
    "momentum": (0, 0.999),
    "channels": (2, 4096),
    "batch_size": (2, 2**20),
    "members": (1, 64),
}
CLASS_KINDS = ("style", "fewshot")
RANKING_KINDS = ("series", "score")
NETWORK_SETTINGS = ("members", "channels", "graph", "threshold", "pooling", "fusion")


@dataclass(frozen=True)
class Settings:
    kind: str
    head: str = ""
    seed: int = 0

    split_seed: int | None = None  # the seed, unless given
    validation: float = 0.2  # shares of the series, or of each class
    test: float = 0.2
    folds: int = 0  # if not 0, the test split is `fold` of this many
    fold: int = 0
    resplit: bool = False  # pass over a split that the dataset gives
    shots: int = 0  # if not 0, train on this many photos a class

    reduce: int = 512  # the most dimensions kept of a view; 0 keeps all
    members: int = 1  # of the ensemble, where each photo gets a score
    channels: int = 64
    graph: str = "full"
    threshold: float | None = None  # chosen on validation, unless given
    pooling: str = "max+avg"
    fusion: str = "subtract"  # of the two photos of a pair
    dropout: float = 0.2

    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    weight_decay: float = 0.01
    schedule: str = "cosine"
    batch_size: int = 256  # pairs for series, photos otherwise
    epochs: int = 30
    patience: int = (
        4  # epochs without a clearly lower validation loss before stopping; 0 runs them all, and keeps the last
    )
    refit: bool = True  # if validation chose no epoch, fit again with the validation photos
    blocks: int = 0  # in fine-tuning, how many of the backbone's last blocks learn; 0 is all

    @property
    def split_plan(self) -> SplitPlan:
        seed = self.seed if self.split_seed is None else self.split_seed
        by_class = self.kind in CLASS_KINDS
        return SplitPlan(seed, self.validation, self.test, self.folds, self.fold, self.resplit, by_class)

    def new_head(self, views: Sequence[View], widths: Sequence[int], classes: Sequence[str]) -> Head:
        """An untrained head for these views, reduced to these widths."""
        centre = next((place for place, view in enumerate(views) if view.backbone), 0)
        shape = {name: getattr(self, name) for name in (*NETWORK_SETTINGS, "dropout")}
        cells = [view.tap.grid**2 or 1 for view in views]
        sharpness = [place for place, view in enumerate(views) if view.name in ("detail", "focus")]
        architecture = Architecture(widths, len(classes), centre, cells, sharpness, **shape)
        if self.head.startswith(OWN_PREFIX):
            return build_own_head(self.kind, self.head, architecture)
        return HEADS[self.kind][self.head].build(architecture)

    def most_components(self, view: View) -> int:
        """What PCA cuts this view to; 0 is no PCA."""
        if self.head.startswith(OWN_PREFIX):  # its first layer is sized for the views as they are
            return 0
        names = HEADS[self.kind] if self.head == AUTO else [self.head]
        is_kept_whole = view.tap.grid and any(HEADS[self.kind][name].takes_maps for name in names)
        return 0 if is_kept_whole else self.reduce

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With these settings changed and checked. Values may be text, as from the command line."""
        check_names(changes)
        types = {field.name: get_args(field.type) or (field.type,) for field in fields(self)}
        checked = {name: self._checked(name, value, types[name]) for name, value in changes.items()}
        result = replace(self, **checked)
        if result.validation + result.test >= 1:
            raise PhotoviewsError("The validation and test shares leave nothing to train on. Lower one.")
        if result.folds == 1 or result.fold >= max(result.folds, 1):
            raise PhotoviewsError("folds must be 2 or more, and fold counts from 0 to one less than that.")
        return result

    def _checked(self, name: str, value: Any, types: tuple[Any, ...]) -> Any:
        text = define_head(value) if isinstance(value, nn.Module) else str(value).strip().lower()
        if name == "head" and text.startswith(OWN_PREFIX):
            return text
        if type(None) in types and text in ("none", "auto"):
            return None
        if types[0] in (str, bool):
            text = _SYNONYMS.get(name, {}).get(text, text)
            choices = {"head": [*HEADS[self.kind], AUTO], **_CHOICES}.get(name, ("true", "false"))
            if text not in choices:
                raise unknown(name, str(value), choices)
            return text if types[0] is str else text == "true"
        least, most = _RANGES.get(name, (0, 2**32 - 1))
        try:
            number = types[0](text)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            whole = "whole " if types[0] is int else ""
            raise PhotoviewsError(f"{name} must be a {whole}number from {least} to {most}, not '{value}'.")
        return number


def check_fit_for(kind: str, names: Iterable[str]) -> None:
    if kind in CLASS_KINDS and (stray := set(names) & set(NETWORK_SETTINGS)):
        raise PhotoviewsError(f"{min(stray)} is a setting of series and score heads. Leave it out.")


def check_names(names: Iterable[str]) -> None:
    known = [field.name for field in fields(Settings) if field.name != "kind"]
    for name in names:
        if name not in known:
            raise unknown("setting", name, known)


@cache
def _presets() -> dict[str, Any]:
    return tomllib.loads((DATA / "presets.toml").read_text("utf-8"))


def preset(kind: str, name: str = "default") -> tuple[Settings, list[str]]:
    """A preset's settings and views."""
    if kind not in HEADS:
        raise unknown("kind of run", kind, HEADS)
    known = dict(_presets()[kind])
    if kind == "score":
        known["default"] = _presets()["series"]["default"] | known["default"]
    if kind in CLASS_KINDS:
        known |= {f"paper-{key}": known["paper"] | {"views": [view]} for key, view in _presets()["photozilla"].items()}
    if name not in known:
        raise unknown("preset", name, known)
    values = known["default"] | known[name]
    views = values.pop("views")
    return Settings(kind).changed(values), views


def finetuning_preset(name: str) -> dict[str, Any]:
    if name not in _presets()["finetune"]:
        raise unknown("preset", name, _presets()["finetune"])
    return dict(_presets()["finetune"][name])
