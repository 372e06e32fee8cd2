"""The files that belong to a photo without being photos: sidecars, a Live Photo's video, a voice memo."""

import os
from collections import defaultdict
from pathlib import Path

from photoviews.featurestore.files import suffix
from photoviews.pipelines.metadata.sources import Sources

# Of Adobe, Apple, Capture One, RawTherapee, DxO and ON1; then what the camera recorded with the photo.
_SUFFIXES = frozenset({".xmp", ".acr", ".aae", ".cos", ".pp3", ".dop", ".on1", ".mov", ".mp4", ".wav"})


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
    found = defaultdict(list)
    for entry in os.scandir(folder):
        if suffix(entry.name) in _SUFFIXES and entry.is_file():
            found[os.path.splitext(entry.name)[0].casefold()].append(entry.name)
    return found
