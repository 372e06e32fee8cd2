"""Results as Markdown and LaTeX: the whole table or, for a grid of two axes, its pivot."""

import re
from collections.abc import Sequence

import pandas as pd

from photoviews.pipelines.evaluation.results import HEADLINES, Row


def pivot(rows: Sequence[Row], table: pd.DataFrame, column: str) -> pd.DataFrame:
    """That column of the results, by the rows' places. A row on neither axis, such as a baseline, spans all columns."""
    values, titles = table.set_index("row")[column], dict.fromkeys(row.place[1] for row in rows if row.place)
    lines: dict[str, dict[str, float]] = {}
    for row in rows:
        line, spanned = (row.place[0], [row.place[1]]) if row.place else (row.label, list(titles))
        lines.setdefault(line, {}).update(dict.fromkeys(spanned, values[row.label]))
    return pd.DataFrame(list(lines.values()), list(lines), list(titles))


def pivot_for_reading(rows: Sequence[Row], table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Text of the mean and the seeds' standard deviation, and which cells are the best of their column."""
    title, scale, digits = HEADLINES[table.columns[1]]
    means, spreads = scale * pivot(rows, table, table.columns[1]), scale * pivot(rows, table, "seed_sd")
    text = means.map(lambda mean: "" if pd.isna(mean) else format(mean, digits))
    text += spreads.map(lambda spread: "" if pd.isna(spread) else f" ± {spread:{digits}}")
    shown = text.rename_axis(title).reset_index()
    return shown, (means == means.max()).reset_index(drop=True).reindex(columns=shown.columns, fill_value=False)


def to_markdown(shown: pd.DataFrame, bold: pd.DataFrame) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\|<>*_`])|\[(?![+\-\d])", r"\\\g<0>", cell)

    cells = shown.map(escaped)
    lines = [map(escaped, shown.columns), ["---"] * shown.shape[1], *cells.mask(bold, "**" + cells + "**").to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def to_latex(shown: pd.DataFrame, bold: pd.DataFrame) -> str:
    styled = shown.style.hide(axis="index").format(escape="latex").format_index(escape="latex", axis="columns")
    styled = styled.apply(lambda _: bold.map(lambda is_bold: "textbf:--rwrap;" if is_bold else ""), axis=None)
    return str(styled.to_latex(hrules=True)).replace("±", r"$\pm$")
