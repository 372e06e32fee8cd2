"""The one reader of CSV and TSV tables, as people really save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import PHOTO_SUFFIXES, suffix
from photoviews.pipelines.outputs import FORMULA_START

MAX_TABLE_BYTES = 512 * 1024**2
PATH_COLUMNS = ("path", "path_a", "path_b")

_TEXT_COLUMNS = ("label", "series", "group", "start")
_NUMBER_COLUMNS = ("score", "preference")
_COLUMNS = (*PATH_COLUMNS, *_TEXT_COLUMNS, *_NUMBER_COLUMNS, "split")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "validation"
)
_HEADER_WITHIN = 50  # lines


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise PhotoviewsError(f"{path} is over the limit of {MAX_TABLE_BYTES // 1024**2} MB for a table. Split it.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PhotoviewsError(f"{path}, line {line}: this is not UTF-8 text. Save the table as 'CSV UTF-8'.") from None


def read_table(path: Path) -> pd.DataFrame:
    """The known columns, indexed by line number. Text stays text, so `NA` and `007` are labels like any other."""
    lines, rows = [], []
    records = read_records(path)
    _, header = next(records)
    known = {name: header.index(name) for name in _COLUMNS if name in header}
    if repeated := [name for name in known if header.count(name) > 1]:
        raise PhotoviewsError(f"{path} has two columns named '{repeated[0]}'. Remove one.")
    for line, cells in records:
        if any(cells[len(header) :]):
            raise PhotoviewsError(
                f"{path}, line {line}: more cells than the header has. Quote any value that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        row = [cells[place] for place in known.values()]
        repeats_header = _column_name(row[0]) == next(iter(known))  # as where files were joined
        if any(row) and not repeats_header:
            lines.append(line)
            rows.append(row)
    if not rows:
        raise PhotoviewsError(f"{path} has a header and no rows. List the photos under it.")

    table = pd.DataFrame(rows, index=lines, columns=list(known), dtype="str")
    table = table.drop(columns=[name for name in known if name not in PATH_COLUMNS and (table[name] == "").all()])
    for name in table.columns:
        if name in PATH_COLUMNS:
            require(path, table[name], table[name] != "", "is empty. Fill it in, or remove the row")
            table[name] = resolve_paths(path.parent, table[name])
        elif name in _NUMBER_COLUMNS:
            table[name] = _numbers(path, table[name])
        elif name == "split":
            splits = table[name].str.lower().map(_SPLITS)
            require(path, table[name], splits.notna(), "is not train, val or test")
            table[name] = splits
        else:
            table[name] = _names(path, table[name])
    return table


def require(path: Path, column: pd.Series, good: pd.Series, complaint: str) -> None:
    """Names the first line of `column` that is not `good`."""
    if not good.all():
        line = good.index[~good.to_numpy()][0]
        value = "" if pd.isna(column[line]) or column[line] == "" else f" '{column[line]}'"
        raise PhotoviewsError(f"{path}, line {line}: the {column.name}{value} {complaint}.")


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s\-]+", "_", cell.lstrip("#\ufeff ").lower()) if len(cell) < 20 else cell
    return {"patha": "path_a", "pathb": "path_b"}.get(name, name)


def read_records(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The header, then each row. The separator is the one that makes a header of one of the first lines."""
    stream = io.StringIO(read_text(path))
    for above, line in enumerate(islice(stream, _HEADER_WITHIN)):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            header = [_column_name(cell.strip()) for cell in cells]
            if "path" in header or {"path_a", "path_b"} <= set(header):
                yield above + 1, header
                reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
                try:
                    for cells in reader:
                        if any(
                            "\n" in cell.strip() for cell, name in zip(cells, header, strict=False) if name in _COLUMNS
                        ):
                            raise csv.Error("a value runs over several lines")
                        if len(cells) != 1 or not cells[0].startswith("# ") or suffix(cells[0]) in PHOTO_SUFFIXES:
                            yield above + 1 + reader.line_num, [cell.strip().strip("\0") for cell in cells]
                except csv.Error as error:
                    line_number = above + 1 + reader.line_num
                    raise PhotoviewsError(f"{path}, line {line_number}: {error}. Look for an unclosed quote.") from None
                return
    raise PhotoviewsError(
        f"{path} has no header with a 'path' column (or 'path_a' and 'path_b'). "
        "Add one, with commas, semicolons or tabs between the columns."
    )


def _numbers(path: Path, column: pd.Series) -> pd.Series:
    """Empty cells become NaN. A decimal comma is taken where it cannot be a thousands separator."""
    text = column.str.replace("\u2212", "-").str.removeprefix("'")
    percent = text.str.endswith("%")
    text = text.str.removesuffix("%").str.strip()
    comma, point = text.str.contains(",", regex=False), text.str.contains(".", regex=False)
    grouped = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
    advice = (
        "is ambiguous: that could separate thousands or decimals. Write one style of number, without thousands marks"
    )
    has_plain_numbers = (~comma & (text != "")).any()
    if comma.any() and point.any():
        has_usual_mark = comma if comma.sum() > point.sum() else point
        require(path, column, ~grouped | has_usual_mark, advice)
    elif has_plain_numbers and grouped[comma].all():
        require(path, column, ~comma, advice)
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    require(path, column, np.isfinite(numbers) | (column == ""), "is not a number")
    return numbers.where(~percent, numbers / 100)


def _names(path: Path, column: pd.Series) -> pd.Series:
    """Spellings of a name that differ only in case or spacing become the commonest one."""
    counts = column.value_counts(sort=True)
    spellings: dict[str, str] = {}
    chosen = {}
    for name in counts.index:
        clean = re.sub("^'" + FORMULA_START, "", " ".join(unicodedata.normalize("NFC", name).split()))
        chosen[name] = spellings.setdefault(clean.casefold(), clean)
        # Series and groups are often machine-made keys, in which case may matter.
        if column.name != "label" and chosen[name] != clean:
            require(
                path, column, column != name, f"differs from '{chosen[name]}' only in case. Spell them alike or apart"
            )
    return column.map(chosen)


def resolve_paths(root: Path, paths: Iterable[str]) -> list[str]:
    """Paths as they are on disk, through backslashes, another letter case or another form of an accent.

    One that matches no file, or several, is kept as written, to be reported as missing.
    """

    @cache
    def listing(folder: str) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in os.listdir(root / folder) if os.path.isdir(root / folder) else ():
            names[_loose(name)] = None if _loose(name) in names else name
        return names

    def resolve(written: str) -> str:
        if os.path.exists(os.path.join(root, written)):
            return os.path.normpath(written).replace(os.sep, "/") if written.startswith("./") else written
        found = "/" if written.startswith("/") else ""
        for part in written.replace("\\", "/").split("/"):
            name = part if os.path.exists(os.path.join(root, found, part)) else listing(found).get(_loose(part))
            if name is None:
                return written
            found = os.path.join(found, name)
        return os.path.normpath(found).replace(os.sep, "/")

    return list(map(cache(resolve), paths))


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
