"""A row of `decisions.csv`, as the review page writes it or a person types it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.datasets.tables import read_records
from photoviews.pipelines.metadata.marks import NO_CHOICE, STARS, Choice
from photoviews.pipelines.outputs import FORMULA_START

COLUMNS = ["path", "keep", "stars", "series", "id", "in_app"]

_KEEP: dict[str, bool | None] = (
    {"": None}
    | dict.fromkeys(("true", "yes", "y", "1", "1.0", "keep", "pick"), True)
    | dict.fromkeys(("false", "no", "n", "0", "0.0", "reject"), False)
)
_STARS = {f"{stars}{ending}": stars or None for stars in (0, *STARS) for ending in ("", ".0", ",0")} | {"": None}


@dataclass(frozen=True)
class Decision:
    path: str
    id: str  # empty in a row that a person typed, until it is next read
    choice: Choice = NO_CHOICE
    series: str = ""  # shared by the frames of a series that the person split off or joined
    in_app: Choice | None = None  # the photo's marks in their app when they decided on the page
    extra: dict[str, str] = field(default_factory=dict)  # their own columns

    def cells(self) -> dict[str, str]:
        keep, stars = {None: "", True: "true", False: "false"}[self.choice.keep], str(self.choice.stars or "")
        in_app = "" if self.in_app is None else _described(self.in_app)
        return dict(zip(COLUMNS, (self.path, keep, stars, self.series, self.id, in_app), strict=True)) | self.extra


def _described(choice: Choice) -> str:
    flag = {None: "no flag", True: "kept", False: "rejected"}[choice.keep]
    return f"{flag} and {choice.stars or 'no'} stars"


_IN_APP: dict[str, Choice | None] = {"": None} | {
    _described(Choice(keep, stars)): Choice(keep, stars) for keep in (None, True, False) for stars in (None, *STARS)
}


def read_rows(path: Path) -> dict[int, Decision]:
    """By line number."""
    (_, header), *records = read_records(path)
    if "keep" not in header and "stars" not in header:
        raise PhotoviewsError(f"{path} has no 'keep' or 'stars' column. Give it the header path,keep,stars.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise PhotoviewsError(f"{path} has two columns named '{repeated[0]}'. Remove one.")
    rows = {}
    for line, cells in records:
        if any(cells[len(header) :]):
            raise PhotoviewsError(f"{path}, line {line}: more cells than the header has. Quote a path with a comma.")
        named = {name: _unshielded(cell) for name, cell in zip(header, cells, strict=False) if name}
        if any(named.values()) and named.get("path", "").lower() != "path":  # joined files repeat the header
            rows[line] = _decision(named, f"{path}, line {line}")
    return rows


def _unshielded(cell: str) -> str:
    return re.sub(r"^(\./|')" + FORMULA_START, "", cell)


def _decision(cells: dict[str, str], place: str) -> Decision:
    def parsed[Value](name: str, values: dict[str, Value], advice: str) -> Value:
        text = cells.get(name, "")
        if text.lower() not in values:
            raise PhotoviewsError(f"{place}: '{text}' cannot stand under {name}. {advice}")
        return values[text.lower()]

    keep = parsed("keep", _KEEP, "Write true or false, or leave it empty.")
    stars = parsed("stars", _STARS, "Write 1 to 5, or leave it empty.")
    in_app = parsed("in_app", _IN_APP, "Leave it empty.")
    photo_id = cells.get("id", "").lower()
    if not re.fullmatch("([0-9a-f]{32})?", photo_id):
        raise PhotoviewsError(f"{place}: '{photo_id}' is not a photo's id. Leave it empty, or rename the column.")
    extra = {name: cell for name, cell in cells.items() if name not in COLUMNS}
    return Decision(cells.get("path", ""), photo_id, Choice(keep, stars), cells.get("series", ""), in_app, extra)
