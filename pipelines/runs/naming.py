"""Views as a user names them, among which the folder of a fine-tuned run stands for its backbone."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from photoviews.featurestore.backbones.catalog import BACKBONES
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.store.imported import imported_views
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import is_shallow, parse_views
from photoviews.pipelines.outputs import RUN_FILE

if TYPE_CHECKING:
    from photoviews.pipelines.runs.run import Run

Views = str | View | Iterable[str | Path | View] | Any  # a torch module may stand for a view


def resolve_views(views: Views, store: str | Path | None = None) -> list[View]:
    """`store` is where the names of imported views are looked up."""
    if isinstance(views, str):
        views = views.split(",")
    elif isinstance(views, View) or hasattr(views, "forward"):  # one torch module, though it may be iterable
        views = [views]
    found = parse_views(_named(item, store) for item in views if str(item).strip())
    if not found:
        raise PhotoviewsError("No views were named. Give some, as in --views clip,focus.")
    return found


def tuning_runs(views: Iterable[View]) -> list[Run]:
    """The runs that hold these views' weights. A backbone named by its file is still the one that its run tuned."""
    homes = {view.backbone.file.parent for view in views if view.backbone and view.backbone.file}
    return [_load(home) for home in sorted(homes) if (home / RUN_FILE).is_file()]


def _named(item: Any, store: str | Path | None) -> Any:
    if not isinstance(item, str | Path):
        return item
    name = str(item).strip()
    # A view's own name wins over a run folder that happens to be called `clip`; `./clip` means the folder.
    if name in BACKBONES or is_shallow(name):
        return name
    if not os.path.isfile(os.path.join(name, RUN_FILE)):
        return imported_views(Store(store)).get(name, name)
    deep = [view for view in _load(Path(name)).views if view.backbone]
    if not deep:
        raise PhotoviewsError(f"The run {name} has no deep view. Name its views instead.")
    return deep[0]


def _load(folder: Path) -> Run:
    from photoviews.pipelines.runs.run import Run  # only here, since it needs torch

    return Run.load(folder)
