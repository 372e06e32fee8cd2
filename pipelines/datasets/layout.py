"""How a table that was made for something else is read: which of its columns are ours, and where its photos are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from photoviews.featurestore.errors import PhotoviewsError, unknown

PATH_COLUMNS = ("path", "path_a", "path_b")
TEXT_COLUMNS = ("label", "series", "group", "start")
NUMBER_COLUMNS = ("score", "preference")
COLUMNS = (*PATH_COLUMNS, *TEXT_COLUMNS, *NUMBER_COLUMNS, "split")

Columns = str | Mapping[str, str] | None


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, str] = field(default_factory=dict)  # the table's title for each of our names
    root: Path | None = None  # where paths count from, if not from the table's folder

    @classmethod
    def of(cls, columns: Columns = None, root: str | Path | None = None) -> Self:
        """From `--columns "path=Image Name,score=MOS"` and `--root DIR`."""
        if isinstance(columns, str):
            columns = _parse_columns(columns)
        titles = {name.strip().lower(): title.strip() for name, title in (columns or {}).items()}
        if strangers := titles.keys() - set(COLUMNS):
            raise unknown("column name in --columns,", min(strangers), COLUMNS)
        if len({title.lower() for title in titles.values()}) < len(titles):
            raise PhotoviewsError("--columns gives one column of the table two meanings. Name each once.")
        folder = None if root is None else Path(root).expanduser().resolve()
        if folder and not folder.is_dir():
            raise PhotoviewsError(f"--root {root} is not a folder. Name the one that the table's paths count from.")
        return cls(titles, folder)

    def root_of(self, table: Path) -> Path:
        return self.root or table.parent

    def require_table(self, source: Path) -> None:
        if self.columns or self.root:
            raise PhotoviewsError(f"--columns and --root are for a table, and {source} is none. Leave them out.")


PLAIN = Layout()


def _parse_columns(text: str) -> dict[str, str]:
    titles: dict[str, str] = {}
    for part in text.split(","):
        if "=" in part:
            name, title = part.split("=", 1)
            titles[name] = title
        elif titles:  # a title that holds a comma
            titles[name] += f",{part}"
        else:
            raise PhotoviewsError(f'--columns takes NAME=TITLE pairs, as in "path=Image Name,score=MOS", not "{text}".')
    return titles
