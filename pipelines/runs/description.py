"""`run.json`: what a run is, apart from its weights and tables. Nothing else reads or writes that file."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from photoviews.data import DATA
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import read_json, replacing, write_whole
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import FILE_OPTIONS, make_view, user_view
from photoviews.pipelines.outputs import RUN_FILE

if TYPE_CHECKING:
    from photoviews.pipelines.tasks.settings import Settings

FORMAT = 1
PICKER = "picker"  # names the run that ships with the product, unless a run folder here has that name
SHIPPED_PICKER = DATA / PICKER
WEIGHTS_FILE = "head.safetensors"


@dataclass(frozen=True)
class SavedView:
    name: str
    options: dict[str, str]
    fingerprint: str
    spec: dict[str, Any]
    width: int

    @classmethod
    def of(cls, view: View, width: int) -> Self:
        return cls(view.name, dict(view.options), view.fingerprint, view.spec, width)

    def carried_into(self, folder: Path) -> Self:
        """Brings any file of the view's own into the run."""
        options = dict(self.options)
        for key in options.keys() & FILE_OPTIONS:
            target = folder / f"{key}-{self.spec['params'][key][:16]}.safetensors"
            if not target.exists():
                with replacing(target) as temporary:
                    shutil.copyfile(options[key], temporary)
            options[key] = target.name
        return replace(self, options=options)

    def resolve(self, folder: Path) -> View:
        if self.spec["kind"].startswith("user."):
            view = user_view(self.name, self.spec["version"], self.spec["params"])
        else:
            files = {key: folder / Path(self.options[key]).name for key in self.options.keys() & FILE_OPTIONS}
            if any(path.suffix != ".safetensors" for path in files.values()):
                raise PhotoviewsError(f"The run {folder} names a file that is not safetensors, so it is not opened.")
            options = self.options | {key: str(path) for key, path in files.items()}
            view = make_view(self.name.partition(":")[0], options)
        if view.fingerprint != self.fingerprint:
            raise PhotoviewsError(
                f"The view {self.name} is not the one that {folder} was trained on. Train the run again."
            )
        return view


@dataclass(frozen=True)
class Description:
    settings: Settings
    views: Sequence[SavedView]
    classes: list[str]
    backbone_classes: Sequence[str]
    photos: str  # the dataset's folder

    @classmethod
    def read(cls, folder: Path) -> Self:
        from photoviews.pipelines.tasks.settings import Settings  # only here, since it needs torch

        with _reading(folder) as saved:
            changes = dict(saved.pop("settings"))
            settings = Settings(changes.pop("kind")).changed(changes)
            return cls(settings, [SavedView(**view) for view in saved.pop("views")], **saved)

    def write(self, folder: Path) -> None:
        write_whole(folder / RUN_FILE, json.dumps({"format": FORMAT} | asdict(self), indent=1))


@dataclass(frozen=True)
class Outline:
    """What can be known of a run without torch, which takes longer to import than a warm `pick` takes to run."""

    folder: Path
    settings: dict[str, Any]
    views: list[View]

    @classmethod
    def read(cls, source: str | Path, *kinds: str) -> Self:
        folder = find_run(source)
        with _reading(folder) as saved:
            check_kind(folder, saved["settings"]["kind"], kinds)
            return cls(folder, saved["settings"], [SavedView(**view).resolve(folder) for view in saved["views"]])


def find_run(source: str | Path) -> Path:
    folder = Path(source).expanduser().absolute()
    if (folder / RUN_FILE).is_file():
        return folder
    if source == PICKER:
        return SHIPPED_PICKER
    raise PhotoviewsError(f"{source} is not a finished run: it has no {RUN_FILE}. Make one with `photoviews train`.")


def check_kind(folder: Path, kind: str, kinds: Sequence[str]) -> None:
    if kind not in kinds:
        raise PhotoviewsError(f"{folder} is a {kind} run. Give a {' or '.join(kinds)} run here.")


@contextmanager
def _reading(folder: Path) -> Iterator[dict[str, Any]]:
    saved = read_json(folder / RUN_FILE)
    if (found := saved.pop("format", None)) != FORMAT:
        raise PhotoviewsError(f"The run {folder} has format {found}, and this is {FORMAT}. Upgrade photoviews.")
    try:
        yield saved
    except (KeyError, TypeError) as error:
        raise PhotoviewsError(f"{folder / RUN_FILE} is damaged ({error}). Restore the run.") from error
