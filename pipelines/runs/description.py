"""`run.json`: what a run is, apart from its weights and tables. Nothing else reads or writes that file."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import read_json, replacing, write_whole
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import FILE_OPTIONS, make_view, user_view
from photoviews.pipelines.outputs import RUN_FILE
from photoviews.pipelines.tasks.settings import Settings

FORMAT = 1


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
        saved = read_json(folder / RUN_FILE)
        if (found := saved.pop("format", None)) != FORMAT:
            raise PhotoviewsError(f"The run {folder} has format {found}, and this is {FORMAT}. Upgrade photoviews.")
        try:
            changes = dict(saved.pop("settings"))
            settings = Settings(changes.pop("kind")).changed(changes)
            return cls(settings, [SavedView(**view) for view in saved.pop("views")], **saved)
        except (KeyError, TypeError) as error:
            raise PhotoviewsError(f"{folder / RUN_FILE} is damaged ({error}). Restore the run.") from error

    def write(self, folder: Path) -> None:
        write_whole(folder / RUN_FILE, json.dumps({"format": FORMAT} | asdict(self), indent=1))
