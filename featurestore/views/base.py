"""What a view is, and how it is fingerprinted."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from photoviews.featurestore.errors import PhotoviewsError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from photoviews.featurestore.backbones.catalog import Backbone
    from photoviews.featurestore.photo import Photo

DECODE_POLICY = "upright-srgb-1024-v1"


@dataclass(frozen=True)
class View:
    """The fingerprint hashes only what is declared here, never code: raise `version` when the values change."""

    name: str
    kind: str
    # Runs in a decoder process. For a deep view it gives the backbone's input.
    compute: Callable[[Photo], ArrayLike] | None
    version: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    backbone: Backbone | None = None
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
        return hashlib.sha256(json.dumps(self.spec, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PhotoviewsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
