"""From what a user types, such as `clip` or `hsv:hue=18`, to a view.

Resolving a built-in view imports none of its code, so a run that finds everything cached stays light.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from photoviews.data import DATA
from photoviews.featurestore.backbones.catalog import BACKBONES, find_backbone
from photoviews.featurestore.errors import PhotoviewsError, unknown
from photoviews.featurestore.views.base import View, file_digest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from photoviews.featurestore.photo import Photo

DEFAULT_VIEWS = ("clip", "color", "hsv", "sift", "focus")
FILE_OPTIONS = ("weights", "codebook")

# name: (module that has the function of that name, version, default options)
_SHALLOW: dict[str, tuple[str, int, dict[str, Any]]] = {
    "color": ("histograms", 1, {"bins": 4}),
    "hsv": ("histograms", 1, {"hue": 12, "saturation": 3, "value": 3}),
    "sift": ("sift", 1, {"codebook": str(DATA / "sift-codebook.safetensors")}),
    "focus": ("focus", 1, {}),
    "signature": ("miniatures", 1, {}),
    "layout": ("miniatures", 1, {}),
    "capture": ("capture", 1, {}),
}
_DEEP_OPTIONS = ("weights", "size", "precision")
_LIMITS = {"bins": (1, 32), "hue": (1, 180), "saturation": (1, 16), "value": (1, 16), "size": (32, 1024)}
_user_views: dict[str, View] = {}


def define_view(version: int = 1, **params: Any) -> Callable[[Callable[..., ArrayLike]], View]:
    """Makes a view of `function(photo, **params)`, which can then be asked for by the function's name."""

    def define(function: Callable[..., ArrayLike]) -> View:
        name = function.__name__
        if name in _SHALLOW or name in BACKBONES or not name.isidentifier():
            raise PhotoviewsError(f"'{name}' cannot name a new view. Give the function a name of its own.")
        _user_views[name] = View(name, f"user.{name}", partial(function, **params), version, params)
        return _user_views[name]

    return define


def user_view(name: str) -> View | None:
    return _user_views.get(name)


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


def _shallow_view(family: str, options: dict[str, str]) -> View:
    module, version, defaults = _SHALLOW[family]
    arguments = defaults | _check_options(family, options, defaults)
    params = {key: file_digest(Path(value)) if key in FILE_OPTIONS else value for key, value in arguments.items()}
    return View(family, family, partial(_call, module, family, arguments), version, params, options=options)


def _deep_view(family: str, options: dict[str, str]) -> View:
    backbone = find_backbone(family, [*_SHALLOW, *_user_views], **_check_options(family, options, _DEEP_OPTIONS))
    if "weights" in options:
        options = options | {"weights": str(backbone.file)}
    return View(family, "deep", partial(_square, backbone.size), 1, backbone.params, backbone, options)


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
