"""The files that belong to a photo without being photos: sidecars, a Live Photo's video, a voice memo."""

import os
import re
from collections import defaultdict
from pathlib import Path

from photoviews.featurestore.files import suffix
from photoviews.pipelines.metadata.sources import Sources

# Of Adobe, Apple, RawTherapee, DxO and ON1; then what the camera recorded with the photo.
_SUFFIXES = frozenset({".xmp", ".acr", ".aae", ".pp3", ".dop", ".on1", ".mov", ".mp4", ".wav"})
_DARKTABLE_VERSION = re.compile(r"_\d\d(?=\.\w+$)")  # IMG_01.CR2.xmp holds a second edit of IMG.CR2


class Companions:
    """Lists each folder once."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._folders: dict[str, dict[str, list[str]]] = {}

    def of(self, path: str) -> list[str]:
        """Named after the whole file, as `IMG.jpg.xmp`, or after its stem, as `IMG.MOV`, in any letter case."""
        folder, name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = _by_stem(self._sources.root / folder)
        found = self._folders[folder]
        names = found[name.casefold()]
        if self._sources.has_stem(path):
            names = names + found[os.path.splitext(name)[0].casefold()]
        return [path.removesuffix(name) + companion for companion in names]


def _by_stem(folder: Path) -> dict[str, list[str]]:
    found, names = defaultdict(list), {entry.name for entry in os.scandir(folder) if entry.is_file()}
    for name in sorted(names):
        if suffix(name) in _SUFFIXES:
            stem = os.path.splitext(name)[0]
            owner = stem if stem in names else _DARKTABLE_VERSION.sub("", stem)
            found[owner.casefold()].append(name)
    return found
