"""From what a user types, such as `clip` or `hsv:hue=18`, to a view.

Resolving a built-in view imports none of its code, so a run that finds everything cached stays light.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from photoviews.data import DATA
from photoviews.featurestore.backbones.catalog import (
    BACKBONES,
    IMAGENET_MEAN,
    IMAGENET_STD,
    Tap,
    adjusted,
    find_backbone,
)
from photoviews.featurestore.backbones.hub import find_hub_backbone
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.files import file_digest
from photoviews.featurestore.views.base import Needs, Scaling, View
from photoviews.featurestore.views.columns import FACE_WIDTH
from photoviews.featurestore.views.deep import deep_view, saved_module_view, view_of_module
from photoviews.featurestore.views.imported import IMPORTED, imported_view

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from photoviews.featurestore.photo import Photo

DEFAULT_VIEWS = ("clip", "color", "hsv", "sift", "focus")
FILE_OPTIONS = ("weights", "codebook")


@dataclass(frozen=True)
class _Shallow:
    """A view that is a plain function, of the view's name, in a module of this package."""

    module: str
    scaling: Scaling
    needs: Needs = field(default_factory=Needs)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of its options
    version: int = 1
    revision: int = 1
    row_width: int | None = None


_HISTOGRAM = Needs(side=128)  # enough pixels for shares, whatever the photo's size
_MINIATURE = Needs(side=192)  # each further halving may drop a row, which would shift a tiny picture visibly
_SHALLOW = {
    "color": _Shallow("histograms", Scaling.SHARED, _HISTOGRAM, {"bins": 4}),
    "hsv": _Shallow("histograms", Scaling.SHARED, _HISTOGRAM, {"hue": 12, "saturation": 3, "value": 3}),
    "sift": _Shallow("sift", Scaling.SHARED, Needs(side=170), {"codebook": str(DATA / "sift-codebook.safetensors")}),
    "focus": _Shallow("focus", Scaling.SEPARATE),
    "detail": _Shallow("detail", Scaling.SEPARATE),
    "signature": _Shallow("miniatures", Scaling.SEPARATE, _MINIATURE),
    "layout": _Shallow("miniatures", Scaling.SEPARATE, _MINIATURE),
    "capture": _Shallow("capture", Scaling.SEPARATE, Needs(metadata=True)),
    "dimensions": _Shallow("originals", Scaling.SEPARATE, Needs(metadata=True)),
    "fine": _Shallow("originals", Scaling.SEPARATE, Needs(working=False, original=True)),
    "faces": _Shallow("faces", Scaling.SEPARATE, Needs(original=True), row_width=FACE_WIDTH),
}
_DEEP_OPTIONS = ("weights", "size", "precision", "layer", "grid")
_HUB = "hf"
_HUB_OPTIONS = ("repository", "revision", "weights", "precision")
_LIMITS = {
    "bins": (1, 32),
    "hue": (1, 180),
    "saturation": (1, 16),
    "value": (1, 16),
    "size": (32, 1024),
    "layer": (1, 64),
    "grid": (1, 16),
}
_user_views: dict[str, View] = {}


def define_view(version: int = 1, **params: Any) -> Callable[[Callable[..., ArrayLike]], View]:
    """Makes a view of `function(photo, **params)`, which can then be asked for by the function's name."""

    def define(function: Callable[..., ArrayLike]) -> View:
        name = _new_name(function.__name__)
        _user_views[name] = _from_python(name, partial(function, **params), version, params)
        return _user_views[name]

    return define


def define_backbone(
    module: Any,
    name: str | None = None,
    *,
    size: int = 224,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
    version: int = 1,
) -> View:
    """Makes a deep view of a copy of a torch module, from normalised images (photos, 3, size, size) to their values."""
    view = view_of_module(module, name and _new_name(name), version, size, mean, std)
    _user_views[view.name] = view
    return view


def _new_name(name: str) -> str:
    if name in _SHALLOW or name in BACKBONES or not name.isidentifier():
        raise PhotoviewsError(f"'{name}' cannot name a new view. Give it a name of its own.")
    return name


def is_built_in(name: str) -> bool:
    return name.lower() in (*_SHALLOW, *BACKBONES, _HUB)


def user_view(name: str, version: int, params: Mapping[str, Any]) -> View:
    """The view of that name or, where its function is not defined, one that serves only cached rows."""
    return _user_views.get(name) or _from_python(name, None, version, params)


def _from_python(
    name: str, compute: Callable[[Photo], ArrayLike] | None, version: int, params: Mapping[str, Any]
) -> View:
    return View(name, f"user.{name}", compute, Scaling.SEPARATE, Needs(metadata=True), version, params=params)


def parse_view(text: str) -> View:
    family, *pairs = re.split(r":(?=\w+=)", text.strip())
    options = dict(pair.split("=", 1) for pair in pairs)
    prefix, _, repository = family.partition(":")
    return (
        make_view(_HUB, options | {"repository": repository}) if prefix.lower() == _HUB else make_view(family, options)
    )


def make_view(family: str, options: Mapping[str, str] | None = None) -> View:
    options = dict(options or {})
    if IMPORTED in options:
        return imported_view(family, options[IMPORTED])
    if "module" in options:
        return saved_module_view(family, options)
    if family in _user_views:
        _check_options(family, options, ())
        return _user_views[family]
    if is_built_in(family):
        family = family.lower()
    for key in options.keys() & FILE_OPTIONS:
        options[key] = str(Path(options[key]).expanduser().absolute())
    make = _hub_view if family == _HUB else _deep_view
    if family in _SHALLOW:
        make = _shallow_view
    view, keys = make(family, options), sorted(options.keys() - {"repository", "revision"})
    shown = {key: str(view.params[key])[:8] if key in FILE_OPTIONS else options[key] for key in keys}
    return replace(view, name=":".join([view.name, *(f"{key}={value}" for key, value in shown.items())]))


def as_view(item: Any) -> View:
    """From a view, its name, or a torch module."""
    if isinstance(item, View):
        return item
    return parse_view(item) if isinstance(item, str) else define_backbone(item)


def parse_views(views: Iterable[str | View]) -> list[View]:
    """Each view once, however it was spelled."""
    found: dict[str, View] = {}
    for item in views:
        view = as_view(item)
        found.setdefault(view.fingerprint, view)
    return list(found.values())


def _shallow_view(family: str, options: dict[str, str]) -> View:
    declared = _SHALLOW[family]
    arguments = {**declared.defaults, **_check_options(family, options, declared.defaults)}
    return View(
        name=family,
        kind=family,
        compute=partial(_call, declared.module, family, arguments),
        scaling=declared.scaling,
        needs=declared.needs,
        version=declared.version,
        revision=declared.revision,
        params={key: file_digest(Path(value)) if key in FILE_OPTIONS else value for key, value in arguments.items()},
        row_width=declared.row_width,
        options=options,
    )


def _deep_view(family: str, options: dict[str, str]) -> View:
    arguments = _check_options(family, options, _DEEP_OPTIONS)
    tap = Tap(arguments.pop("layer", 0), arguments.pop("grid", 0))
    if tap.grid and not tap.layer:
        raise PhotoviewsError(f"{family}:grid={tap.grid} needs a layer too, as in {family}:layer=3:grid={tap.grid}.")
    backbone = find_backbone(family, [*_SHALLOW, *_user_views], **arguments)
    return deep_view(family, backbone, options, tap)


def _hub_view(family: str, options: dict[str, str]) -> View:
    arguments = _check_options(family, options, _HUB_OPTIONS)
    backbone = find_hub_backbone(arguments.pop("repository", ""), arguments.pop("revision", "main"))
    pinned = options | {"repository": backbone.repository, "revision": backbone.revision}
    shown = Path(backbone.repository).name if Path(backbone.repository).is_absolute() else backbone.repository
    return deep_view(f"{family}:{shown}", adjusted(backbone, **arguments), pinned)


def _check_options(family: str, options: dict[str, str], allowed: Iterable[str]) -> dict[str, Any]:
    checked: dict[str, Any] = dict(options)
    for key, value in options.items():
        if key not in allowed:
            raise unknown(f"option of the view {family},", key, allowed)
        if key in _LIMITS:
            least, most = _LIMITS[key]
            if not (value.isdecimal() and least <= int(value) <= most):
                raise PhotoviewsError(f"{family}:{key}={value} must be a whole number from {least} to {most}.")
            checked[key] = int(value)
    return checked


def _call(module: str, function: str, arguments: dict[str, Any], photo: Photo) -> ArrayLike:
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)(photo, **arguments)


def is_shallow(view: View | str | Path) -> bool:
    if isinstance(view, View):
        return view.backbone is None
    family = str(view).partition(":")[0]
    return family in _SHALLOW or (family in _user_views and _user_views[family].backbone is None)
