"""The results table: each row's mean over its runs, and its paired difference from a reference row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from photoviews.featurestore.store.store import Store
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.statistics import mean_intervals

_FIGURES = ("f1", "accuracy_clear", "top1", "paper_protocol", "log_loss")
# A bootstrap is too sure of a handful of units: with four, all leaning one way is still a one-in-eight chance.
_LEAST_UNITS = 6


@dataclass(frozen=True)
class Row:
    label: str
    runs: list[Run]  # one for each seed and fold
    against: str | None = None  # the label of its reference, if that is not the first row

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        return pd.concat([run.outcomes.assign(seed=run.settings.seed) for run in self.runs], ignore_index=True)

    @cached_property
    def by_item(self) -> pd.DataFrame:
        """Each test item's accuracy over the seeds."""
        return self.outcomes.groupby("item").agg(correct=("correct", "mean"), unit=("unit", "first"))


def view_costs(rows: Sequence[Row], store: Store) -> pd.DataFrame:
    """By view name, the milliseconds that a worker took for a photo when it was extracted, and the bytes stored."""
    milliseconds = {
        facts.get("fingerprint", cache_key): facts.get("milliseconds", np.nan)
        for cache_key, facts in store.views().items()
    }
    costs = {
        view.name: {"ms": milliseconds.get(view.fingerprint, np.nan), "bytes": 4 * view.width}
        for row in rows
        for view in row.runs[0].description.views
    }
    return pd.DataFrame.from_dict(costs, orient="index")


def results_table(rows: Sequence[Row], others: Sequence[dict[str, Any]], costs: pd.DataFrame) -> pd.DataFrame:
    """`others` are rows that were not run here: a `label`, a `note`, and any quoted figures."""
    by_label = {row.label: row for row in rows}
    table = pd.DataFrame([_figures(row, by_label.get(row.against or "", rows[0]), costs) for row in rows])
    best = table.sort_values(["validation_accuracy", "validation_loss"], ascending=[False, True], kind="stable").index[
        0
    ]
    comparable = all(row.by_item.index.equals(rows[0].by_item.index) for row in rows)
    table["note"] = np.where((table.index == best) & comparable & (len(rows) > 1), "best on validation", "")
    if others:
        table = pd.concat([table, pd.DataFrame(others).rename(columns={"label": "row"})], ignore_index=True)
    return table


def _figures(row: Row, reference: Row, costs: pd.DataFrame) -> dict[str, Any]:
    first = row.runs[0]
    figures = TASKS[first.settings.kind].summarise(row.outcomes)
    accuracy, seeds = figures["accuracy"], row.outcomes.groupby("seed")["correct"].mean()
    cost, base = (
        costs.loc[[view.name for view in one.runs[0].description.views]].sum(skipna=False) for one in (row, reference)
    )
    return {
        "row": row.label,
        "accuracy": accuracy["value"],
        "low": accuracy["low"],
        "high": accuracy["high"],
        "seed_sd": seeds.std(),
        **_difference(row, reference),
        **{name: figures[name]["value"] for name in _FIGURES if name in figures},
        **{
            f"validation_{name}": np.mean([run.metrics["validation"][name] for run in row.runs])
            for name in ("accuracy", "loss")
        },
        "ms_per_photo": cost["ms"],
        "bytes_per_photo": cost["bytes"],
        "ms_change": cost["ms"] - base["ms"],
        "bytes_change": cost["bytes"] - base["bytes"],
        "views": "+".join(view.name for view in first.description.views),
        "head": "/".join(sorted({run.settings.head for run in row.runs})),
        "seeds": len(seeds),
        "n": accuracy["n"] // len(seeds),
    }


def _difference(row: Row, reference: Row) -> dict[str, Any]:
    blank = dict.fromkeys(("difference", "difference_low", "difference_high"), np.nan)
    if row is reference:
        return blank | {"verdict": "reference", "against": ""}
    if not row.by_item.index.equals(reference.by_item.index):
        return blank | {"verdict": "other test photos", "against": ""}
    change = row.by_item["correct"] - reference.by_item["correct"]
    paired = mean_intervals(row.by_item["unit"], {"change": change}, shares=False)["change"]
    differing_units = np.count_nonzero(change.groupby(row.by_item["unit"]).sum().abs() > 1e-9)
    if differing_units < _LEAST_UNITS or paired["low"] <= 0 <= paired["high"]:
        verdict = "noise"
    else:
        verdict = "better" if paired["low"] > 0 else "worse"
    values = dict(zip(blank, (paired["value"], paired["low"], paired["high"]), strict=True))
    return values | {"verdict": verdict, "against": reference.label}


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text: percentages, with intervals beside their values."""

    def text(name: str, form: str, scale: float = 100) -> pd.Series:
        return table[name].map(lambda value: "" if pd.isna(value) else format(scale * value, form))

    def with_interval(name: str, low: str, high: str, form: str) -> pd.Series:
        return text(name, form) + (" [" + text(low, form) + ", " + text(high, form) + "]").where(table[low].notna(), "")

    reference = table["row"].iloc[0]
    other = (" (vs " + table["against"] + ")").where(~table["against"].isin(["", reference]), "")
    columns = {
        "Row": table["row"],
        "Accuracy %": with_interval("accuracy", "low", "high", ".1f"),
        "Seed SD": text("seed_sd", ".1f"),
        "Difference": with_interval("difference", "difference_low", "difference_high", "+.1f"),
        "Verdict": table["verdict"] + other,
    }
    titles = {
        "f1": "F1 %",
        "top1": "Top-1 %",
        "paper_protocol": "N-way 1-shot %",
        "validation_accuracy": "Validation %",
    }
    columns |= {title: text(name, ".1f") for name, title in titles.items() if name in table}
    columns |= {
        "ms/photo": text("ms_per_photo", ".1f", 1),
        "Bytes/photo": text("bytes_per_photo", ".0f", 1),
        "Note": table["note"],
    }
    shown = pd.DataFrame(columns).fillna("")
    return shown.loc[:, (shown != "").any()]


def to_markdown(shown: pd.DataFrame) -> str:
    lines = [
        list(shown.columns),
        ["---"] * shown.shape[1],
        *shown.map(lambda cell: re.sub(r"([\\|<>*_`])|\[(?![+\-\d])", r"\\\g<0>", cell)).to_numpy(),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def to_latex(shown: pd.DataFrame) -> str:
    styled = shown.style.hide(axis="index").format(escape="latex").format_index(escape="latex", axis="columns")
    return str(styled.to_latex(hrules=True))
