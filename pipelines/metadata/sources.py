"""The places that hold a file's metadata: `IMG.jpg.xmp`, `IMG.xmp` and the file itself."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.pipelines.metadata.embedded import read_embedded
from photoviews.pipelines.metadata.marks import Choice, persons_choice
from photoviews.pipelines.metadata.xmp import NotXmpError, Packet

_MAX_SIDECAR_BYTES = 64 * 1024**2


def read_sidecar(path: Path) -> Packet:
    if not path.is_file():
        raise NotXmpError("it is not a file")
    if path.stat().st_size > _MAX_SIDECAR_BYTES:
        raise NotXmpError("it is too large")
    return Packet(path.read_bytes())


def sidecar_name(root: Path, path: str, keeps_suffix: bool) -> str:
    stem = path if keeps_suffix else os.path.splitext(path)[0]
    start = os.path.join(root, stem)
    only_upper = os.path.lexists(f"{start}.XMP") and not os.path.lexists(f"{start}.xmp")
    return f"{stem}.XMP" if only_upper else f"{stem}.xmp"


class Sources:
    """For the files of an album: `path`, and the `photo` that a RAW file shares with its JPEG."""

    def __init__(self, root: Path, files: pd.DataFrame) -> None:
        self.root = root
        self._photos: dict[str, int] = dict(zip(files["path"], files["photo"], strict=True))
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_photo: dict[int, list[str]] = defaultdict(list)
        for path, photo in self._photos.items():
            self._by_photo[photo].append(path)
            self._by_stem[os.path.splitext(path)[0]].append(path)

    def namesakes(self, path: str) -> list[str]:
        """The files whose sidecar `IMG.xmp` is. Where a RAW file is among them, it is that one's."""
        paths = self._by_stem[os.path.splitext(path)[0]]
        return [path for path in paths if suffix(path) in RAW_SUFFIXES] or paths

    def _same_photo(self, path: str, other: str) -> bool:
        return self._photos[path] == self._photos[other]

    def may_write(self, path: str, keeps_suffix: bool) -> bool:
        """Whether no other photo would take this file's sidecar for its own."""
        return keeps_suffix or all(self._same_photo(path, owner) for owner in self.namesakes(path))

    def has_stem(self, path: str) -> bool:
        """Whether the files named after this one's stem, such as `IMG.xmp`, are its photo's."""
        return any(self._same_photo(path, owner) for owner in self.namesakes(path))

    def sidecars(self, path: str) -> list[str]:
        """Those that exist and speak of this photo, in the order in which darktable and immich take them."""
        names = [sidecar_name(self.root, path, keeps_suffix=True)]
        if self.has_stem(path):
            names.append(sidecar_name(self.root, path, keeps_suffix=False))
        return [name for name in names if os.path.lexists(os.path.join(self.root, name))]

    def packets(self, path: str, marks_only: bool = False) -> dict[str, Packet]:
        """By the name of the file that holds it, with the photo's own last."""
        packets = {}
        for name in self.sidecars(path):
            with suppress(OSError, NotXmpError):  # writing to it names the cause
                packets[name] = read_sidecar(self.root / name)
        return packets | {path: read_embedded(self.root / path, marks_only)}

    def choices(self, photos: Iterable[int], review: str | None = None) -> dict[int, Choice]:
        """What a person said of each photo in a photo app or in the camera, on any of its files."""
        return {photo: persons_choice(self._packets_of_photo(photo), review) for photo in photos}

    def _packets_of_photo(self, photo: int) -> list[Packet]:
        """A sidecar is edited after the camera wrote the files, so all sidecars come first."""
        packets: dict[str, Packet] = {}
        for path in self._by_photo[photo]:
            packets |= self.packets(path, marks_only=True)
        return [packets[name] for name in sorted(packets, key=lambda name: name in self._photos)]
