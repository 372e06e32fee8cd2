"""An ablation's grid, from a preset, a TOML file or flags, spelled out into rows."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from photoviews.data import DATA
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.views.catalog import is_shallow
from photoviews.pipelines.datasets.tables import read_text
from photoviews.pipelines.tasks import settings as presets
from photoviews.pipelines.tasks.own_heads import define_head
from photoviews.pipelines.tasks.settings import Settings

SEEDS = 3
MAX_CELLS = 5000

_PAPER = {"series": "table2", "style": "table2", "fewshot": "table3"}
_NOT_AXES = ("preset", "seeds", "rows", "quoted", "names_only")


@dataclass(frozen=True)
class GridRow:
    label: str
    views: list[Any]
    settings: Settings
    against: str | None
    place: tuple[str, str] | None = None  # its row and column, in a grid of two axes


@dataclass(frozen=True)
class Grid:
    rows: list[GridRow]
    seeds: list[int]
    quoted: list[dict[str, Any]]
    names_only: bool  # whether to add that baseline


def read_grid(kind: str, preset: str | None, file: str | Path | None, flags: Mapping[str, Any]) -> Grid:
    """Flags win over the file, and the file over the preset. A setting with several values is an axis."""
    presets.preset(kind)
    known = tomllib.loads((DATA / "ablations.toml").read_text("utf-8"))[kind]
    name = _PAPER.get(kind, preset) if preset == "paper" else preset
    if name and name not in known:
        raise unknown("preset", name, [*known, "paper"] if kind in _PAPER else known)
    spec = (known[name] if name else {}) | (_read_file(Path(file)) if file else {}) | dict(flags)
    axes = {key: _values(key, value) for key, value in spec.items() if key not in _NOT_AXES}
    if empty := [key for key in (*axes, "seeds") if not _values(key, spec.get(key, SEEDS))]:
        raise PhotoviewsError(f"The grid gives no value for {empty[0]}. Give one, or leave it out.")
    varied = [key for key, values in axes.items() if len(values) > 1]
    asked = varied or axes.keys() & {"views", "backbones", "head", *presets.NETWORK_SETTINGS}
    rows = spec.get("rows") or ([{}] if asked else known["default"]["rows"])

    base, base_views = presets.preset(kind, spec.get("preset", "default"))
    presets.check_fit_for(kind, axes)
    if (names_only := bool(spec.get("names_only"))) and kind not in presets.CLASS_KINDS:
        raise PhotoviewsError("--names-only is for style and few-shot runs, whose classes have names. Leave it out.")
    seeds = _seeds(spec.get("seeds", SEEDS), base)
    if len(rows) * math.prod(map(len, axes.values())) * len(seeds) > MAX_CELLS:
        raise PhotoviewsError(f"The grid has more than {MAX_CELLS} cells. Narrow it.")

    # Along the columns goes an axis of numbers, such as shots, or else the second one.
    pivot = sorted(varied, key=lambda key: _are_numbers(axes[key])) if len(varied) == 2 and len(rows) == 1 else []
    result = []
    for row, values in itertools.product(rows, itertools.product(*axes.values())):
        # One split for all seeds: the rows stay paired, and no seed validates on another's test photos.
        changes = {"split_seed": 0} | dict(zip(axes, values, strict=True)) | row
        given, against = changes.pop("label", None), changes.pop("against", None)
        telling = varied if given else [*varied, *row]  # a row's own label already says what it changes
        shown = {key: changes[key] for key in telling if key in changes}
        parts = [_describe(key, value) for key, value in shown.items()]
        views = _view_list(changes.pop("views", base_views))
        if backbone := changes.pop("backbones", None):
            views = [backbone, *(view for view in views if is_shallow(view))]
        label = ", ".join([str(given), *parts] if given else parts) or _describe("views", views)
        against = ", ".join([against, *parts]) if against else None
        place = (_describe(pivot[0], shown[pivot[0]]), _describe(pivot[1], shown[pivot[1]])) if pivot else None
        result.append(GridRow(label, views, base.changed(changes), against, place))
    if pivot:
        result = _against_their_like(result)
    labels = [row.label for row in result]
    if len(set(labels)) < len(labels):
        raise PhotoviewsError(f"Two rows of the grid are both '{max(labels, key=labels.count)}'. Remove or rename one.")
    if strangers := [row.against for row in result if row.against and row.against not in labels]:
        raise unknown("row to compare against,", strangers[0], labels)
    return Grid(result, seeds, spec.get("quoted", []), names_only)


def _against_their_like(rows: list[GridRow]) -> list[GridRow]:
    """Each row is compared with the first of its column, from which it differs along one axis only."""
    first_of_column: dict[str, str] = {}
    return [replace(row, against=first_of_column.setdefault(row.place[1], row.label)) for row in rows if row.place]


def _are_numbers(values: list[Any]) -> bool:
    return bool(pd.to_numeric(pd.Series(map(str, values)), errors="coerce").notna().all())


def _read_file(path: Path) -> dict[str, Any]:
    try:
        spec = {key.lower(): value for key, value in tomllib.loads(read_text(path)).items()}
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise PhotoviewsError(f"Cannot read the grid {path}: {error}. It must be a TOML file.") from error
    for key in ("rows", "quoted", "names_only"):
        if not isinstance(spec.get(key, []), list) or not all(isinstance(row, dict) for row in spec.get(key, [])):
            raise PhotoviewsError(f"{path}: write each of the {key} as a [[{key}]] table.")
    return spec


def _values(key: str, value: Any) -> list[Any]:
    """Commas separate values, except in `views`, where they join the views of one value."""
    listed = list(value) if isinstance(value, list | tuple) else [value]
    if key == "views":
        return listed
    listed = [define_head(item) if isinstance(item, nn.Module) else item for item in listed]
    return [part.strip() for item in listed for part in str(item).split(",") if part.strip()]


def _view_list(views: Any) -> list[Any]:
    return [name.strip() for name in views.split(",")] if isinstance(views, str) else list(views)


def _describe(key: str, value: Any) -> str:
    if key == "views":
        return "+".join(getattr(view, "name", str(view)) for view in _view_list(value))
    return str(value) if key == "backbones" else f"{key}={value}"


def _seeds(value: Any, base: Settings) -> list[int]:
    """A number is a count of seeds, and a list is the seeds themselves."""
    seeds = [base.changed({"seed": seed}).seed for seed in _values("seeds", value)]
    is_count = len(seeds) == 1 and seeds[0] > 0 and not isinstance(value, list | tuple) and "," not in str(value)
    return list(range(min(seeds[0], MAX_CELLS + 1))) if is_count else list(dict.fromkeys(seeds))
