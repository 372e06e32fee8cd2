"""Finding photos in folders, and writing files that are either whole or absent."""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from photoviews.featurestore.errors import PhotoviewsError

log = logging.getLogger(__name__)

_RAW = "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw"
_OTHER = "jpg jpeg jpe jfif png tif tiff webp heic heif hif avif mpo"
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW.split())
PHOTO_SUFFIXES = RAW_SUFFIXES | {f".{name}" for name in _OTHER.split()}
OUTPUT_MARKER = ".photoviews"
TEMPORARY_SUFFIX = ".partial"

# Where network drives, archivers and editors keep thumbnails and deleted files.
_JUNK_FOLDERS = {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "__macosx"}
_JUNK_ENDINGS = (".lrdata", ".photoslibrary", "system volume information")


def cache_folder() -> Path:
    """Holds the default store and converted models."""
    return platformdirs.user_cache_path("photoviews")


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PhotoviewsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise PhotoviewsError(f"Cannot read {path}: {error}. Restore it from a copy.") from error


def find_photos(root: Path) -> list[str]:
    """Every photo under `root`, as sorted relative paths with forward slashes."""
    photos: list[str] = []
    seen: set[str] = set()
    # Links wait until the real folders are done, so a photo is listed once and under its real path.
    folders, links = [""], list[str]()
    while folders or links:
        prefix = folders.pop() if folders else links.pop()
        folder = os.path.realpath(root / prefix)
        if folder in seen or (prefix and root.resolve().is_relative_to(folder)):
            continue
        seen.add(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            log.warning("Skipped the folder %s: %s", root / prefix, error.strerror)
            continue
        for entry in entries:
            if is_photo_folder(entry):
                (links if entry.is_symlink() else folders).append(f"{prefix}{entry.name}/")
            elif suffix(entry.name) in PHOTO_SUFFIXES and not entry.name.startswith(".") and not _is_folder(entry):
                photos.append(prefix + entry.name)
    return sorted(photos)


def is_photo_folder(entry: os.DirEntry[str]) -> bool:
    """A folder that is not hidden, not a cache of thumbnails and not our own output."""
    if not _is_folder(entry):
        return False
    name = entry.name.lower()
    junk = name.startswith(".") or name in _JUNK_FOLDERS or name.endswith(_JUNK_ENDINGS)
    return not junk and not os.path.exists(os.path.join(entry, OUTPUT_MARKER))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # is_dir raises on a link to itself


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which is synced and takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        if temporary.exists():
            temporary.unlink()


def write_whole(path: Path, content: bytes | memoryview | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


def sync_folder(folder: Path) -> None:
    """Makes the renames in a folder outlast a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
