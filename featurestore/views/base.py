"""What a view is: what it needs, how a head scales it, and the two hashes that name it.

The *fingerprint* stands for what a view means, and a run depends on it. The *cache key* adds the view's revision,
and a stored row depends on it. So a fix orphans no run and serves no stale row. Both hash only what is declared here,
never code. A fix to decoding changes neither: store/revisions.py sets aside the rows of the photos that it touches.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any

from photoviews.featurestore.backbones.catalog import EMBEDDING, Backbone, Tap

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from photoviews.featurestore.photo import Photo

DECODE_POLICY = "upright-srgb-1024-v1"  # what decoded pixels are meant to be


class Scaling(Enum):
    """How a head standardises a view."""

    SHARED = auto()  # the values share a unit, as in an embedding or a histogram, so their spreads are information
    SEPARATE = auto()  # each value has a unit of its own


@dataclass(frozen=True)
class Needs:
    """A view is handed what it declares here and nothing else."""

    side: int | None = None  # the least side in pixels that it works at; None is the whole working size
    working: bool = True  # `photo.pixels`; a job in which no view needs them does not decode them
    original: bool = False  # `photo.original`, which costs a full decode when it is read
    metadata: bool = False  # `photo.exif`
    views: tuple[View, ...] = ()  # `photo.views[name]`; these cannot be deep views


@dataclass(frozen=True)
class View:
    name: str
    kind: str
    # Runs in a decoder process. For a deep view it gives the backbone's input.
    compute: Callable[[Photo], ArrayLike] | None
    scaling: Scaling
    needs: Needs = Needs()
    version: int = 1  # raise it when the values come to mean something else
    revision: int = 1  # raise it when a fix changes some values, and heads trained on the old ones still apply
    params: Mapping[str, Any] = field(default_factory=dict)
    row_width: int | None = None  # set if a photo has any number of rows, such as one for each face
    backbone: Backbone | None = None
    tap: Tap = EMBEDDING  # views of one backbone come from one forward pass
    # With `family`, what a user would type to get this view again.
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def family(self) -> str:
        return self.name.partition(":")[0]

    @property
    def spec(self) -> dict[str, Any]:
        return {"kind": self.kind, "version": self.version, "params": dict(self.params), "decode": DECODE_POLICY}

    @cached_property
    def fingerprint(self) -> str:
        return _short_hash(self.spec)

    @cached_property
    def cache_key(self) -> str:
        revisions = [self.revision, *(view.cache_key for view in self.needs.views)]
        return self.fingerprint if revisions == [1] else _short_hash([self.fingerprint, revisions])


def _short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
