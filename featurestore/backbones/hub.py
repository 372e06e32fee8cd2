"""`hf:OWNER/MODEL`: an image model of `transformers` or timm, from the Hugging Face hub or from a folder.

Only settings and weights are fetched, never code. What they amount to is noted in the cache folder, so that a run
which finds its rows in the store needs neither the network nor torch.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from photoviews.featurestore.backbones.catalog import Backbone, Library
from photoviews.featurestore.backbones.framing import Framing
from photoviews.featurestore.backbones.hub_files import CONFIG, fetch, fetch_weights
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import cache_folder, file_digest, read_json, write_whole

_TIMM_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3}  # Pillow's numbers


def find_hub_backbone(repository: str, revision: str = "main") -> Backbone:
    """Its `repository` and `revision` come back pinned: as an absolute folder, or with a commit."""
    if repository.startswith((".", "~")) or os.path.isdir(repository):
        repository = os.path.abspath(os.path.expanduser(repository))
    elif not os.path.isabs(repository) and not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise PhotoviewsError(f"'hf:{repository}' names no model. Give its owner too, as in hf:facebook/dinov2-small.")
    config = fetch(repository, CONFIG, revision)
    if not os.path.isabs(repository):
        revision = config.parent.name
    source = Backbone("", repository, revision)
    if "pretrained_cfg" in (settings := read_json(config)):
        return _of_timm(source, settings)
    facts = _noted_facts(source, config)
    facts.update(mean=tuple(facts["mean"]), std=tuple(facts["std"]), framing=Framing(*facts["framing"]))
    return replace(source, library=Library.TRANSFORMERS, **facts)


def _of_timm(source: Backbone, settings: dict[str, Any]) -> Backbone:
    import timm

    if not timm.is_model(architecture := settings.get("architecture", "")) or ":" in architecture:
        raise PhotoviewsError(
            f"timm has no architecture '{architecture}', which {source.repository} needs. Upgrade it."
        )
    config = timm.data.resolve_data_config(pretrained_cfg=settings["pretrained_cfg"])
    size, file = config["input_size"][-1], fetch(source.repository, source.filename, source.revision)
    side, keeps_aspect = max(size, int(size / config["crop_pct"])), config["crop_mode"] != "squash"
    return replace(
        source,
        architecture=architecture,
        digest=file_digest(file),
        file=file if os.path.isabs(source.repository) else None,
        size=size,
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        framing=Framing(side, keeps_aspect, _TIMM_FILTERS[config["interpolation"]], rounds_margin=True),
    )


def _noted_facts(source: Backbone, config: Path) -> dict[str, Any]:
    """A commit never changes. A folder may, so its files' sizes and times are part of the key."""
    files = sorted(config.parent.iterdir()) if os.path.isabs(source.repository) else []
    stamps = [(file.name, file.stat().st_size, file.stat().st_ctime_ns) for file in files if file.is_file()]
    note = cache_folder() / "hub" / f"{_digest([source.repository, source.revision, stamps])[:32]}.json"
    with suppress(PhotoviewsError):
        return read_json(note)

    from photoviews.featurestore.backbones.hub_model import describe

    facts = describe(source) | {"structure": file_digest(config)[:16]}
    facts["digest"] = _digest([file_digest(file) for file in fetch_weights(source.repository, source.revision)])
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        write_whole(note, json.dumps(facts))
    return facts


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
