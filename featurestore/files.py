"""Finding photos in folders, and writing files that are either whole or absent."""

import hashlib
import json
import logging
import mimetypes
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from photoviews.featurestore.errors import PhotoviewsError, some_of

log = logging.getLogger(__name__)

_RAW = "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_OTHER = "jpg jpeg jpe jfif png tif tiff webp heic heif hif avif mpo gif bmp jxl jp2 j2k jpf jpx pgm ppm pnm"
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW.split())
PHOTO_SUFFIXES = RAW_SUFFIXES | {f".{name}" for name in _OTHER.split()}
OUTPUT_MARKER = ".photoviews"
TEMPORARY_SUFFIX = ".partial"
TEMPORARY_PATTERN = f".{'[0-9a-f]' * 16}{TEMPORARY_SUFFIX}"

# Where network drives, archivers and editors keep thumbnails and deleted files.
_JUNK_FOLDERS = {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "__macosx"}
_JUNK_ENDINGS = (".lrdata", ".photoslibrary", "system volume information")
# Sidecars, catalogues and documents that Python's table of types does not know.
_NO_PICTURE = "xmp aae acr arp cos cof cop cot dop on1 pp3 thm lrv lrcat db ini dat ctg log md toml yaml gpx docx xlsx"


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


def find_photos(root: Path, quiet: bool = False) -> list[str]:
    """Every photo under `root`, as sorted relative paths with forward slashes. It counts other pictures and videos."""
    photos, others = list[str](), Counter[str]()
    for path in _walk(root):
        if (ending := suffix(path)) in PHOTO_SUFFIXES:
            photos.append(path)
        else:
            others[ending] += 1
    skipped = [f"{count} {ending}" for ending, count in others.most_common() if _may_be_picture(ending)]
    if skipped and not quiet:
        log.warning("Skipped files of kinds that photoviews does not read: %s.", some_of(skipped))
    return sorted(photos)


def _may_be_picture(ending: str) -> bool:
    """Or a video. An ending that nobody knows may be a new camera's."""
    if not ending or ending[1:] in _NO_PICTURE.split():
        return False
    return mimetypes.types_map.get(ending, "image/unknown").startswith(("image/", "video/"))


def _walk(root: Path) -> Iterator[str]:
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
            elif not entry.name.startswith(".") and not _is_folder(entry):
                yield prefix + entry.name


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
    except OSError as error:
        if error.strerror and error.filename in (None, str(temporary)):  # name the file that the user knows
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


@contextmanager
def sweeping(folders: Iterable[Path]) -> Iterator[None]:
    """Removes the temporary files of killed jobs: those that lie unchanged from before the block until after it."""
    found = {path: _progress(path) for folder in set(folders) for path in folder.glob(TEMPORARY_PATTERN)}
    yield
    for path, before in found.items():
        if _progress(path) == before:
            with suppress(OSError):
                path.unlink()


def _progress(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def write_whole(path: Path, content: bytes | memoryview | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


def sync_folder(folder: Path) -> None:
    """Makes the renames in a folder outlast a power cut, where it can: not on Windows, nor on some network shares."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
