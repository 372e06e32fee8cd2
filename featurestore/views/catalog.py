"""From what a user types, such as `clip` or `hsv:hue=18`, to a view.

Resolving a built-in view imports none of its code, so a run that finds everything cached stays light.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from photoviews.data import DATA
from photoviews.featurestore.backbones.catalog import BACKBONES, EMBEDDING, Tap, find_backbone
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.files import file_digest
from photoviews.featurestore.views.base import Needs, Scaling, View
from photoviews.featurestore.views.columns import FACE_WIDTH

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
    "fine": _Shallow("originals", Scaling.SEPARATE, Needs(original=True)),
    "faces": _Shallow("faces", Scaling.SEPARATE, Needs(original=True), row_width=FACE_WIDTH),
}
_DEEP_OPTIONS = ("weights", "size", "precision", "layer", "grid")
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
        name = function.__name__
        if name in _SHALLOW or name in BACKBONES or not name.isidentifier():
            raise PhotoviewsError(f"'{name}' cannot name a new view. Give the function a name of its own.")
        _user_views[name] = _from_python(name, partial(function, **params), version, params)
        return _user_views[name]

    return define


def user_view(name: str, version: int, params: Mapping[str, Any]) -> View:
    """The view of that name or, where its function is not defined, one that serves only cached rows."""
    return _user_views.get(name) or _from_python(name, None, version, params)


def _from_python(
    name: str, compute: Callable[[Photo], ArrayLike] | None, version: int, params: Mapping[str, Any]
) -> View:
    return View(name, f"user.{name}", compute, Scaling.SEPARATE, Needs(metadata=True), version, params=params)


def parse_view(text: str) -> View:
    family, *pairs = re.split(r":(?=\w+=)", text.strip())
    return make_view(family, dict(pair.split("=", 1) for pair in pairs))


def make_view(family: str, options: Mapping[str, str] | None = None) -> View:
    options = dict(options or {})
    if family in _user_views:
        _check_options(family, options, ())
        return _user_views[family]
    if family.lower() in (*_SHALLOW, *BACKBONES):
        family = family.lower()
    for key in options.keys() & FILE_OPTIONS:
        options[key] = str(Path(options[key]).expanduser().absolute())
    view = _shallow_view(family, options) if family in _SHALLOW else _deep_view(family, options)
    shown = {key: str(view.params[key])[:8] if key in FILE_OPTIONS else options[key] for key in sorted(options)}
    return replace(view, name=":".join([family, *(f"{key}={value}" for key, value in shown.items())]))


def parse_views(views: Iterable[str | View]) -> list[View]:
    """Each view once, however it was spelled."""
    found: dict[str, View] = {}
    for item in views:
        view = item if isinstance(item, View) else parse_view(item)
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
    if "weights" in options:
        options = options | {"weights": str(backbone.file)}
    return View(
        name=family,
        kind="deep",
        compute=partial(_square, backbone.size),
        # A few channels of an inner layer are far larger than the rest, and would drown them.
        scaling=Scaling.SEPARATE if tap.layer and not tap.grid else Scaling.SHARED,
        needs=Needs(side=backbone.size),
        params=backbone.params if tap == EMBEDDING else backbone.params | tap._asdict(),
        backbone=backbone,
        tap=tap,
        options=options,
    )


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


def _square(size: int, photo: Photo) -> ArrayLike:
    return photo.square(size)


def is_shallow(view: View | str | Path) -> bool:
    if isinstance(view, View):
        return view.backbone is None
    return str(view).partition(":")[0] in (*_SHALLOW, *_user_views)
