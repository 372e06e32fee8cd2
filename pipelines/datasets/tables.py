"""The one reader of tables, as people really save them."""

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

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.files import PHOTO_SUFFIXES, suffix
from photoviews.pipelines.datasets.layout import COLUMNS, NUMBER_COLUMNS, PATH_COLUMNS, PLAIN, Layout
from photoviews.pipelines.outputs import FORMULA_START

MAX_TABLE_BYTES = 512 * 1024**2

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "validation"
)
_LONGEST_TITLE = 200
_HEADER_WITHIN = 50  # lines


def read_text(path: Path) -> str:
    _check_size(path)
    try:
        return path.read_bytes().decode("utf-8-sig")  # a carriage return inside quotes must stay one
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PhotoviewsError(f"{path}, line {line}: this is not UTF-8 text. Save the table as 'CSV UTF-8'.") from None


def _as_text(path: Path) -> str:
    """A workbook's first sheet, or a Parquet file, becomes text too, so that every table meets the same checks."""
    ending = path.suffix.lower()
    if ending not in (".xlsx", ".parquet"):
        return read_text(path)
    _check_size(path)
    try:
        if ending == ".xlsx":
            sheet = pd.read_excel(path, header=None, dtype=object, keep_default_na=False)
            return str(sheet.to_csv(sep="\t", header=False, index=False))
        table = pd.read_parquet(path)
        return str(table.to_csv(sep="\t", index=table.index.name is not None))
    except Exception as error:  # each reader has errors of its own
        raise PhotoviewsError(f"Cannot read {path}: {error}. Save it again, or as CSV.") from error


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise PhotoviewsError(f"{path} is over the limit of {MAX_TABLE_BYTES // 1024**2} MB for a table. Split it.")


def read_table(path: Path, layout: Layout = PLAIN) -> pd.DataFrame:
    """The known columns, indexed by line number. Text stays text, so `NA` and `007` are labels like any other."""
    lines, rows = [], []
    records = read_records(path, layout)
    _, header = next(records)
    known = {name: header.index(name) for name in COLUMNS if name in header}
    if repeated := [name for name in known if header.count(name) > 1]:
        raise PhotoviewsError(f"{path} has two columns named '{repeated[0]}'. Remove one.")
    first_name = next(iter(known))
    first_title = _column_name(layout.columns.get(first_name, first_name))
    for line, cells in records:
        if any(cells[len(header) :]):
            raise PhotoviewsError(
                f"{path}, line {line}: more cells than the header has. Quote any value that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        row = [cells[place] for place in known.values()]
        repeats_header = _column_name(row[0]) == first_title  # as where files were joined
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
            table[name] = resolve_paths(layout.root_of(path), table[name])
        elif name in NUMBER_COLUMNS:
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
    name = re.sub(r"[\s\-]+", "_", cell.lstrip("#\ufeff ").lower()) if len(cell) <= _LONGEST_TITLE else cell
    return {"patha": "path_a", "pathb": "path_b"}.get(name, name)


def read_records(path: Path, layout: Layout = PLAIN) -> Iterator[tuple[int, list[str]]]:
    """The header, then each row. The separator is the one that makes a header of one of the first lines."""
    stream = io.StringIO(_as_text(path), newline="")
    ours = {_column_name(title): name for name, title in layout.columns.items()}
    likeliest: list[str] = []
    for line_number, line in enumerate(islice(stream, _HEADER_WITHIN), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            titles = [cell.strip() for cell in cells]
            likeliest = max(likeliest, list(filter(None, titles)), key=len)
            # A column that has one of our names gives way to the one that --columns puts in its place.
            header = [ours.get(name, "" if name in layout.columns else name) for name in map(_column_name, titles)]
            if "path" in header or {"path_a", "path_b"} <= set(header):
                if absent := [title for name, title in layout.columns.items() if name not in header]:
                    raise PhotoviewsError(f"{path} has no column '{absent[0]}'. Its columns: {_quoted(titles)}.")
                yield line_number, header
                yield from _rows(path, stream, separator, header, line_number, line_end=line[-1])
                return
    raise PhotoviewsError(
        f"{path} has no header with a '{layout.columns.get('path', 'path')}' column (or 'path_a' and 'path_b'). "
        f"Its columns seem to be: {_quoted(likeliest)}. Add a header, with commas, semicolons or tabs between the "
        f"""columns, or say which holds the paths: --columns "path={next(iter(likeliest), "TITLE")[:40]}"."""
    )


def _rows(
    path: Path, stream: Iterable[str], separator: str, header: list[str], header_line: int, line_end: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            # A file's name may hold a carriage return, unless this table ends its lines with one.
            if any(line_end in cell.strip() for cell, name in zip(cells, header, strict=False) if name in COLUMNS):
                raise csv.Error("a value runs over several lines")
            is_comment = len(cells) == 1 and cells[0].startswith("# ") and suffix(cells[0]) not in PHOTO_SUFFIXES
            if not is_comment:
                yield header_line + reader.line_num, [cell.strip().strip("\0") for cell in cells]
    except csv.Error as error:
        line_number = header_line + reader.line_num
        raise PhotoviewsError(f"{path}, line {line_number}: {error}. Look for an unclosed quote.") from None


def _quoted(titles: list[str]) -> str:
    return some_of(repr(title[:40]) for title in titles if title) or "none"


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
