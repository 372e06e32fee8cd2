"""Heads from Python. A run holds such a head's weights and its name, and never its code."""

import copy
import hashlib
from collections.abc import Callable

import torch
from torch import nn

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.heads.base import Architecture, Head
from photoviews.heads.wrapped import WrappedClassifier, WrappedEmbedder, WrappedScorer

OWN_PREFIX = "own:"

_WRAPPERS: dict[str, tuple[Callable[[Architecture, nn.Module], Head], str]] = {
    "series": (WrappedScorer, "1"),
    "score": (WrappedScorer, "1"),
    "style": (WrappedClassifier, "{classes}"),
    "fewshot": (WrappedEmbedder, "any width"),
}
_modules: dict[str, nn.Module] = {}


def define_head(module: nn.Module) -> str:
    """Makes the module known to this process, and gives its name: its class, and a hash of its layers."""
    layers = hashlib.sha256(repr(module).encode()).hexdigest()[:6]
    name = f"{OWN_PREFIX}{type(module).__name__.lower()}-{layers}"
    _modules[name] = module
    return name


def own_module(name: str) -> nn.Module | None:
    return _modules.get(name)


def build_own_head(kind: str, name: str, architecture: Architecture) -> Head:
    """Around a copy of the module, so that the caller's is left as it is."""
    if name not in _modules:
        raise PhotoviewsError(f"The head {name} was defined in Python. Build that module and call define_head on it.")
    wrapper, outputs = _WRAPPERS[kind]
    head = wrapper(architecture, copy.deepcopy(_modules[name]).cpu()).eval()
    try:
        with torch.no_grad():  # this also gives lazy layers their sizes
            head.embed([torch.zeros(2, width) for width in architecture.widths])
    except (RuntimeError, TypeError, IndexError) as error:
        shapes = f"(photos, {sum(architecture.widths)}) to (photos, {outputs.format(classes=architecture.classes)})"
        raise PhotoviewsError(f"The head {name} must take {shapes}, but: {error}") from error
    return head
