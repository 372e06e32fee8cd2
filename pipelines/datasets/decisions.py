"""`decisions.csv`: what a person decided of a shoot, and nothing that a model did.

A row holds the id of its photo's content, so it finds the photo under any name. A row whose photo is not in the
shoot is kept for the day that it is, and so is any column that a person adds.
"""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from filelock import FileLock

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import sync_folder, write_whole
from photoviews.pipelines.datasets.album import PREVIEWS
from photoviews.pipelines.datasets.decision_rows import COLUMNS, Decision, read_rows
from photoviews.pipelines.datasets.shoot import Shoot
from photoviews.pipelines.datasets.tables import resolve_paths
from photoviews.pipelines.metadata.marks import NO_CHOICE, Choice
from photoviews.pipelines.outputs import csv_text

DECISIONS_FILE = "decisions.csv"


def decisions_lock(folder: Path) -> FileLock:
    """Held from reading the file to writing it, since a review and a `pick` may run at once."""
    return FileLock(folder / ".decisions.lock", is_singleton=True)


@dataclass
class Decisions:
    shoot: Shoot
    by_photo: dict[int, Decision] = field(default_factory=dict)
    elsewhere: list[Decision] = field(default_factory=list)  # of photos that are not in the shoot
    in_apps: dict[int, Choice] = field(default_factory=dict)  # stars and flags from sidecars and from the files
    outdated: bool = False  # some row lacks its photo's present path or id

    @classmethod
    def read(cls, shoot: Shoot, allow_unknown: bool = False) -> Self:
        """A path without an id that is not in the shoot is most likely mistyped, and is refused unless allowed."""
        path, decisions = shoot.folder / DECISIONS_FILE, cls(shoot, in_apps=dict(shoot.in_apps))
        rows = read_rows(path) if path.exists() else {}
        matches = _match(rows, shoot)
        for line, row in rows.items():
            if line in matches:
                photo, found = matches[line]
                held = decisions.by_photo.setdefault(photo, found)
                if (held.choice, held.series) != (found.choice, found.series):
                    raise PhotoviewsError(
                        f"{path}, line {line}: this photo is decided otherwise above, as {held.path}. Keep one row."
                    )
                decisions.outdated |= found != row
            elif row.id or allow_unknown:
                decisions.elsewhere.append(row)
            else:
                raise PhotoviewsError(
                    f"{path}, line {line}: '{row.path}' is not among the photos of {shoot.root}. "
                    "Write the path as picks.csv has it, or remove the row."
                )
        return decisions

    @classmethod
    def read_and_renew(cls, shoot: Shoot, allow_unknown: bool = False) -> Self:
        """Also gives each row its photo's present path and id."""
        with decisions_lock(shoot.folder):
            decisions = cls.read(shoot, allow_unknown)
            if decisions.outdated:
                decisions.write()
        return decisions

    def write(self) -> None:
        rows = [row.cells() for row in sorted([*self.by_photo.values(), *self.elsewhere], key=lambda row: row.path)]
        table = pd.DataFrame(rows, columns=None if rows else COLUMNS, dtype="str").fillna("")
        # A name that is not UTF-8 would make the file unreadable; the id finds its photo.
        write_whole(self.shoot.folder / DECISIONS_FILE, csv_text(table).encode(errors="replace"))
        sync_folder(self.shoot.folder)
        self.outdated = False

    def read_apps(self, photos: Iterable[int]) -> None:
        for photo, choice in self.shoot.sources.choices(photos, self.shoot.review).items():
            self.in_apps[photo] = choice
            if choice == NO_CHOICE:
                del self.in_apps[photo]

    def in_app(self, photo: int) -> Choice:
        return self.in_apps.get(photo, NO_CHOICE)

    def decided_here(self, photo: int) -> Choice:
        """The row's choice, less whatever the person has changed in their app since."""
        if photo not in self.by_photo:
            return NO_CHOICE
        choice, newer = self.by_photo[photo].choice, self._changed_in_app(photo)
        return Choice(choice.keep if newer.verdict is None else None, None if newer.stars else choice.stars)

    def choice(self, photo: int) -> Choice:
        """The person's last word, from the file or from their app."""
        if photo not in self.in_apps:
            return self.decided_here(photo)
        return self._changed_in_app(photo).over(self.decided_here(photo)).over(self.in_apps[photo])

    def change(self, photo: int, series: str | None = None, **fields: Any) -> None:
        """Sets the series, `keep` or `stars`. Notes the app's marks as they are, to tell a later change there."""
        photos = self.shoot.photos
        row = self.by_photo.get(photo) or Decision(photos.at[photo, "path"], photos.at[photo, "id"])
        if fields:
            row = replace(row, choice=replace(self.decided_here(photo), **fields), in_app=self.in_app(photo))
        self.by_photo[photo] = row = row if series is None else replace(row, series=series)
        if row.choice == NO_CHOICE and not row.series and not any(row.extra.values()):
            del self.by_photo[photo]

    def table(self) -> pd.DataFrame:
        """Indexed like the shoot's photos: `keep`, `stars` and `series`, each missing where a person said nothing."""
        choices = {photo: self.choice(photo) for photo in self.by_photo.keys() | self.in_apps.keys()}
        columns = {
            "keep": pd.Series({photo: choice.verdict for photo, choice in choices.items()}, dtype="boolean"),
            "stars": pd.Series({photo: choice.stars for photo, choice in choices.items()}, dtype="Int64"),
            "series": pd.Series({photo: row.series for photo, row in self.by_photo.items() if row.series}, dtype="str"),
        }
        return pd.DataFrame(columns, index=self.shoot.photos.index)

    def _changed_in_app(self, photo: int) -> Choice:
        """Since the decision was made on the page. Of a typed one that is not known, so it always wins."""
        row = self.by_photo.get(photo)
        return NO_CHOICE if row is None or row.in_app is None else self.in_app(photo).without(row.in_app)


def _match(rows: dict[int, Decision], shoot: Shoot) -> dict[int, tuple[int, Decision]]:
    """By line, the row's photo and the row with that photo's present path and id."""
    paths, ids, photos = (shoot.files[name].tolist() for name in ("path", "id", "photo"))
    file_at = {path: file for file, path in enumerate(paths)}
    found: dict[int, int] = {}
    for line, row in rows.items():
        file = file_at.get(row.path) if row.id else _file_named(row.path, shoot.root, file_at)
        if file is not None and (row.id in ("", ids[file]) or _same_pixels(shoot.folder, row.id, ids[file])):
            found[line] = file
    # Identical files may be decided apart, so a row moves to one of them only when its own file is gone.
    taken, free = {photos[file] for file in found.values()}, defaultdict(list)
    for file, photo in enumerate(photos):
        if photo not in taken:
            free[ids[file]].append(file)
    for line, row in rows.items():
        if line not in found and free[row.id]:
            found[line] = free[row.id].pop(0)
    return {line: (photos[file], replace(rows[line], path=paths[file], id=ids[file])) for line, file in found.items()}


def _file_named(written: str, root: Path, file_at: dict[str, int]) -> int | None:
    if written in file_at:
        return file_at[written]
    path = resolve_paths(root, [written])[0]
    real = Path(os.path.realpath((root / path).parent), os.path.basename(path))
    return file_at.get(real.relative_to(root).as_posix() if real.is_relative_to(root) else path)


def _same_pixels(folder: Path, old_id: str, new_id: str) -> bool:
    """An app that saves metadata into a photo changes its id, but not its preview."""
    old, new = (folder / PREVIEWS / f"{photo_id}.jpg" for photo_id in (old_id, new_id))
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)
