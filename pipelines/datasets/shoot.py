"""What `pick` found, saved in its folder: all that a review, `apply` and training need without extraction."""

import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, UnreadablePhotoError
from photoviews.featurestore.files import write_whole
from photoviews.featurestore.store.ids import content_id, read_photo, to_hex
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.metadata.marks import Choice
from photoviews.pipelines.metadata.sources import Sources

SHOOT_FILE = "shoot.json"
_FORMAT = 1


@dataclass(frozen=True)
class Shoot:
    folder: Path  # the --out of `pick`
    root: Path  # of the photos
    run: str  # that ranked them
    target: int | None
    review: str  # an id that outlasts a rerun, by which sidecars tell this folder's decisions from another's
    files: pd.DataFrame  # one row a file: `path`, `photo`, the `id` of its content, and its `stamp`
    photos: (
        pd.DataFrame
    )  # indexed by photo: `path`, `id`, `time`, its place in shooting `order`, and the model's verdict
    in_apps: dict[int, Choice] = field(default_factory=dict)  # a person's stars and flags at the time, by photo

    @classmethod
    def of(cls, album: Album, folder: Path, run: str, target: int | None, review: str) -> Self:
        """Before the verdicts are known."""
        root = album.features.root
        files = album.files[["path", "photo", "id"]].assign(
            stamp=[stamp_of(root / path) for path in album.files["path"]]
        )
        photos = pd.DataFrame({"path": album.features.paths, "id": to_hex(album.features.ids)})
        numbered = photos["path"].str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)  # 9 before 10
        in_order = pd.DataFrame({"time": album.capture["time"], "name": numbered}).sort_values(["time", "name"]).index
        photos["time"] = album.capture["time"]
        photos["order"] = pd.Series(range(len(photos)), in_order)
        return cls(folder, root, run, target, review, files, photos)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder).expanduser().resolve() / SHOOT_FILE
        if not path.is_file():
            raise PhotoviewsError(
                f"{folder} has no {SHOOT_FILE}. Make it with `photoviews pick PHOTOS --out {folder}`."
            )
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != _FORMAT:
                raise ValueError(f"it has format {saved['format']}")
            # The photos have stayed where they were, or have moved along with this folder.
            roots = [Path(saved["root"]), Path(os.path.normpath(path.parent / saved["relative_root"]))]
            files, photos = pd.DataFrame(saved["files"]), pd.DataFrame(saved["photos"]).set_index("photo")
            root = next((root for root in roots if _holds_any(root, files["path"])), roots[0])
            in_apps = {photo: Choice(keep, stars) for photo, keep, stars in saved["in_apps"]}
            return cls(path.parent, root, saved["run"], saved["target"], saved["review"], files, photos, in_apps)
        except (ValueError, KeyError, TypeError) as error:
            raise PhotoviewsError(f"Cannot read {path} ({error}). Remove it, and run `pick` again.") from error

    def save(self) -> None:
        same_drive = self.root.anchor == self.folder.anchor
        saved = {
            "format": _FORMAT,
            "root": str(self.root),
            "relative_root": os.path.relpath(self.root, self.folder) if same_drive else str(self.root),
            "run": self.run,
            "target": self.target,
            "review": self.review,
            "files": self.files.to_dict("list"),
            "photos": self.photos.rename_axis("photo").reset_index().to_dict("list"),
            "in_apps": [(photo, choice.keep, choice.stars) for photo, choice in self.in_apps.items()],
        }
        write_whole(self.folder / SHOOT_FILE, json.dumps(saved))

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.root, self.files)

    def require_photos(self) -> None:
        if not _holds_any(self.root, self.files["path"]):
            raise PhotoviewsError(
                f"The photos are no longer in {self.root}. Connect their drive, or run `pick` on their new folder with "
                f"--out {self.folder}, which keeps your decisions."
            )

    def is_unchanged(self) -> pd.Series:
        """For each file, whether it is still there with the content that `pick` saw."""
        rows = zip(self.files["path"], self.files["id"], self.files["stamp"], strict=True)
        return pd.Series([has_content(self.root / path, *known) for path, *known in rows], self.files.index)


def stamp_of(path: Path) -> str:
    """Changes when the file is written to."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def has_content(path: Path, photo_id: str, stamp: str) -> bool:
    try:
        return stamp_of(path) == stamp or content_id(read_photo(str(path))).hex() == photo_id
    except OSError, UnreadablePhotoError:
        return False


def _holds_any(root: Path, paths: pd.Series) -> bool:
    return any(os.path.exists(root / path) for path in paths)
