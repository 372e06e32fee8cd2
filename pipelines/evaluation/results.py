"""The results table: each row's mean over its runs, and its paired difference from a reference row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from photoviews.featurestore.backbones.catalog import Tap
from photoviews.featurestore.store.store import Store
from photoviews.pipelines.runs.description import SavedView
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.statistics import interval

_FIGURES = ("f1", "accuracy_clear", "top1", "paper_protocol", "log_loss", "plcc", "rmse")
# A bootstrap is too sure of a handful of units: with four, all leaning one way is still a one-in-eight chance.
_LEAST_UNITS = 6

HEADLINES = {"accuracy": ("Accuracy %", 100, ".1f"), "srocc": ("SROCC", 1, ".3f")}  # title, factor and format
_TITLES = {
    "f1": "F1 %",
    "top1": "Top-1 %",
    "paper_protocol": "N-way 1-shot %",
    "plcc": "PLCC",
    "rmse": "RMSE",
    "validation_accuracy": "Validation %",
    "validation_srocc": "Validation SROCC",
}


@dataclass(frozen=True)
class Row:
    label: str
    runs: list[Run]  # one for each seed and fold
    against: str | None = None  # the label of its reference, if that is not the first row
    place: tuple[str, str] | None = None  # its row and column, in a grid of two axes

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        return pd.concat([run.outcomes.assign(seed=run.settings.seed) for run in self.runs], ignore_index=True)

    @property
    def task(self) -> type[Task]:
        return TASKS[self.runs[0].settings.kind]

    @cached_property
    def units(self) -> pd.Series:
        """The unit of each test item, by item."""
        return self.outcomes.groupby("item")["unit"].first()


def view_costs(rows: Sequence[Row], store: Store) -> pd.DataFrame:
    """By view name: the `ms` that a worker took for a photo when it was extracted, the `bytes` stored, and the
    `source`, which views from one forward pass share."""
    milliseconds = {
        facts.get("fingerprint", cache_key): facts.get("milliseconds", np.nan)
        for cache_key, facts in store.views().items()
    }
    costs = {
        view.name: {"ms": milliseconds.get(view.fingerprint, np.nan), "bytes": 4 * view.width, "source": _source(view)}
        for row in rows
        for view in row.runs[0].description.views
    }
    return pd.DataFrame.from_dict(costs, orient="index")


def _source(view: SavedView) -> str:
    if view.spec["kind"] != "deep":
        return view.name
    return str({name: value for name, value in view.spec["params"].items() if name not in Tap._fields})


def results_table(rows: Sequence[Row], others: Sequence[dict[str, Any]], costs: pd.DataFrame) -> pd.DataFrame:
    """The second column is the headline figure. `others` were not run here: a `label`, a `note`, any quoted figures."""
    by_label = {row.label: row for row in rows}
    table = pd.DataFrame([_figures(row, by_label.get(row.against or "", rows[0]), costs) for row in rows])
    table["note"] = ""
    if len(rows) > 1 and all(row.units.index.equals(rows[0].units.index) for row in rows):
        order = [f"validation_{rows[0].task.metric}", "validation_loss"]
        best = table.sort_values(order, ascending=[False, True], kind="stable").index[0]
        table.loc[best, "note"] = "best on validation"
    if others:
        table = pd.concat([table, pd.DataFrame(others).rename(columns={"label": "row"})], ignore_index=True)
    return table


def _figures(row: Row, reference: Row, costs: pd.DataFrame) -> dict[str, Any]:
    metric, figures = row.task.metric, row.task.summarise(row.outcomes)
    by_seed = pd.Series([row.task.measure(outcomes) for _, outcomes in row.outcomes.groupby("seed")])
    validation = pd.DataFrame([run.metrics["validation"] for run in row.runs]).mean()
    (ms, size), (reference_ms, reference_size) = _cost(row, costs), _cost(reference, costs)
    return {
        "row": row.label,
        metric: figures[metric]["value"],
        "low": figures[metric]["low"],
        "high": figures[metric]["high"],
        "seed_sd": by_seed.std(),
        **_difference(row, reference),
        **{name: figures[name]["value"] for name in _FIGURES if name in figures},
        **validation.add_prefix("validation_"),
        "ms_per_photo": ms,
        "bytes_per_photo": size,
        "ms_change": ms - reference_ms,
        "bytes_change": size - reference_size,
        "views": "+".join(view.name for view in row.runs[0].description.views),
        "head": "/".join(sorted({run.settings.head for run in row.runs})),
        "seeds": len(by_seed),
        "n": figures[metric]["n"] // len(by_seed),
    }


def _cost(row: Row, costs: pd.DataFrame) -> tuple[float, float]:
    """Milliseconds and bytes a photo."""
    used = costs.loc[[view.name for view in row.runs[0].description.views]]
    return used.groupby("source")["ms"].max().sum(skipna=False), used["bytes"].sum()


def _difference(row: Row, reference: Row) -> dict[str, Any]:
    blank = dict.fromkeys(("difference", "difference_low", "difference_high"), np.nan)
    if row is reference:
        return blank | {"verdict": "reference", "against": ""}
    if not row.units.index.equals(reference.units.index):
        return blank | {"verdict": "other test photos", "against": ""}
    ours, theirs = (
        one.outcomes.assign(unit=one.outcomes["item"].map(row.units)).sort_values("unit") for one in (row, reference)
    )
    paired = interval(row.task.resample(ours) - row.task.resample(theirs), len(row.units))
    column = "correct" if "correct" in ours else "loss"
    change = ours.groupby("unit")[column].mean() - theirs.groupby("unit")[column].mean()
    if np.count_nonzero(change.abs() > 1e-9) < _LEAST_UNITS or paired["low"] <= 0 <= paired["high"]:
        verdict = "noise"
    else:
        verdict = "better" if paired["low"] > 0 else "worse"
    values = dict(zip(blank, (paired["value"], paired["low"], paired["high"]), strict=True))
    return values | {"verdict": verdict, "against": reference.label}


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with intervals beside their values. Accuracies become percentages."""
    metric = table.columns[1]
    title, scale, digits = HEADLINES[metric]

    def text(name: str, form: str, scale: float = scale) -> pd.Series:
        return table[name].map(lambda value: "" if pd.isna(value) else format(scale * value, form))

    def with_interval(name: str, low: str, high: str, form: str) -> pd.Series:
        return text(name, form) + (" [" + text(low, form) + ", " + text(high, form) + "]").where(table[low].notna(), "")

    reference = table["row"].iloc[0]
    other = (" (vs " + table["against"] + ")").where(~table["against"].isin(["", reference]), "")
    columns = {
        "Row": table["row"],
        title: with_interval(metric, "low", "high", digits),
        "Seed SD": text("seed_sd", digits),
        "Difference": with_interval("difference", "difference_low", "difference_high", f"+{digits}"),
        "Verdict": table["verdict"] + other,
    }
    columns |= {title: text(name, digits) for name, title in _TITLES.items() if name in table}
    columns |= {
        "ms/photo": text("ms_per_photo", ".1f", 1),
        "Bytes/photo": text("bytes_per_photo", ".0f", 1),
        "Note": table["note"],
    }
    shown = pd.DataFrame(columns).fillna("")
    return shown.loc[:, (shown != "").any()]
