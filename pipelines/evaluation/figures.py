"""The report's figures, each as a data URI."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from photoviews.pipelines.evaluation.results import HEADLINES, Row
from photoviews.pipelines.tasks.series import reliability_curve

_STYLE = {
    "text.parse_math": False,  # a label with dollar signs is text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "photoviews",
}
_COLOURS = [*matplotlib.color_sequences["tab20"][::2], *matplotlib.color_sequences["tab20"][1::2]]
_VERDICTS = {"better": "#2a7f3f", "worse": "#b3362b"}
MOST_LABELS = 40
_MOST_POINTS = 3000


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _figure(draw: Callable[..., None]) -> Callable[..., str]:
    @wraps(draw)
    def drawn(*arguments: Any) -> str:
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            figure, content = Figure(figsize=(5.4, 3.8)), io.BytesIO()
            draw(figure.add_subplot(), *arguments)
            figure.savefig(content, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
        return data_uri(content.getvalue(), "image/svg+xml")

    return drawn


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    if len(labels) <= len(_COLOURS):
        axes.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


@_figure
def differences(axes: Axes, table: pd.DataFrame) -> None:
    title, scale, _ = HEADLINES[table.columns[1]]
    shown = table.dropna(subset="difference").head(MOST_LABELS).reset_index(drop=True)
    for place, row in shown.iterrows():
        colour = _VERDICTS.get(row["verdict"], "#777")
        axes.plot([scale * row["difference_low"], scale * row["difference_high"]], [place, place], color=colour)
        axes.plot(scale * row["difference"], place, "o", color=colour)
    axes.axvline(0, color="#999", linewidth=0.8, zorder=0)
    axes.set_yticks(shown.index, shown["row"])
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"{title}, less the reference's (95% paired interval)")


@_figure
def curves(axes: Axes, means: pd.DataFrame, spreads: pd.DataFrame, metric: str) -> None:
    """A line for each row of a pivot, in a band of the seeds' standard deviation."""
    (title, scale, _), places, lines = HEADLINES[metric], np.arange(means.shape[1]), []
    for number, (mean, spread) in enumerate(zip(scale * means.to_numpy(), scale * spreads.to_numpy(), strict=True)):
        colour = _COLOURS[number % len(_COLOURS)]
        axes.fill_between(places, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(places, mean, marker="o", color=colour)
    axes.set_xticks(places, means.columns)
    axes.set(ylabel=f"{title} on test")
    _legend(axes, lines, means.index.tolist())


@_figure
def validation_curves(axes: Axes, rows: Sequence[Row]) -> None:
    metric, lines = rows[0].task.metric, []
    title, scale, _ = HEADLINES[metric]
    for number, row in enumerate(rows):
        # Only as far as every run went: the mean of those that went on is another quantity.
        curve = scale * pd.concat([run.history[f"validation_{metric}"] for run in row.runs], axis=1).dropna().mean(
            axis=1
        )
        lines += axes.plot(curve.index, curve, marker=".", color=_COLOURS[number % len(_COLOURS)])
    axes.set(xlabel="Epoch (0 is before any gradient step)", ylabel=f"{title} on validation")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend(axes, lines, [row.label for row in rows])


@_figure
def gain_against_cost(axes: Axes, table: pd.DataFrame) -> None:
    metric = table.columns[1]
    title, scale, _ = HEADLINES[metric]
    shown, points = table.dropna(subset="ms_per_photo"), []
    for number, row in enumerate(shown.itertuples()):
        colour = _COLOURS[number % len(_COLOURS)]
        axes.plot([row.ms_per_photo] * 2, [scale * row.low, scale * row.high], color=colour, alpha=0.35)
        points += axes.plot(row.ms_per_photo, scale * getattr(row, metric), "o", color=colour)
    axes.set(xlabel="Cost of the views, ms a photo on one worker", ylabel=f"{title} on test", xlim=(0, None))
    _legend(axes, points, shown["row"].tolist())


@_figure
def scatter(axes: Axes, outcomes: pd.DataFrame) -> None:
    shown = outcomes.sample(min(len(outcomes), _MOST_POINTS), random_state=0)
    axes.scatter(shown["score"], shown["predicted_score"], s=10, alpha=0.5, linewidths=0)
    ends = [shown["score"].min(), shown["score"].max()]
    axes.plot(ends, ends, color="#999", linewidth=0.8)
    axes.set(xlabel="People's score", ylabel="Predicted score")


@_figure
def reliability(axes: Axes, outcomes: pd.DataFrame) -> None:
    curve = reliability_curve(outcomes)
    axes.plot([0.5, 1], [0.5, 1], color="#999", linewidth=0.8)
    axes.plot(curve["confidence"], curve["agreement"], marker="o")
    axes.set(xlabel="Confidence that one photo of a pair is the better", ylabel="How often people agreed")


@_figure
def confusion(axes: Axes, counts: pd.DataFrame) -> None:
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted", ylabel="True")
    if len(counts) <= MOST_LABELS:
        size = min(9, 130 / len(counts))
        axes.set_xticks(range(len(counts)), counts.columns, rotation=45, ha="right", fontsize=size)
        axes.set_yticks(range(len(counts)), counts.index, fontsize=size)
        for row, column in np.argwhere(counts.to_numpy()):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts.iat[row, column]), ha="center", va="center", color=colour, fontsize=size)


@_figure
def embedding(axes: Axes, values: np.ndarray, colour_by: pd.Series) -> None:
    from sklearn.manifold import TSNE

    x, y = TSNE(perplexity=min(30, (len(values) - 1) / 3), max_iter=500, random_state=0).fit_transform(values).T
    if pd.api.types.is_float_dtype(colour_by):
        axes.figure.colorbar(axes.scatter(x, y, c=colour_by, s=14, cmap="viridis"), label=str(colour_by.name))
    else:
        groups = colour_by.reset_index(drop=True).groupby(colour_by.to_numpy()).groups
        dots = [
            axes.scatter(x[rows], y[rows], s=14, color=_COLOURS[n % len(_COLOURS)])
            for n, rows in enumerate(groups.values())
        ]
        _legend(axes, dots, list(groups))
    axes.set(xticks=[], yticks=[])
