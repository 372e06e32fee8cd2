"""Copying the keepers. Nothing is ever overwritten."""

import filecmp
import itertools
import logging
import os
import secrets
import shutil
from pathlib import Path

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import OUTPUT_MARKER, TEMPORARY_SUFFIX

log = logging.getLogger(__name__)


def check_destination(destination: str | Path, root: Path, out: str | Path) -> None:
    folder = Path(destination).expanduser().resolve()
    if folder.is_file() or folder in (root, Path(out).expanduser().resolve()):
        raise PhotoviewsError(
            f"--copy-to {destination} is a file, the photos' own folder or --out. Name another folder."
        )


def copy_files(root: Path, paths: list[str], destination: str | Path, dry_run: bool) -> None:
    """Keeps the folder structure. A file that is there already is left, and another of its name gets a number."""
    folder = Path(destination).expanduser().resolve()
    if dry_run:
        log.info("Would copy %d files to %s.", len(paths), folder)
        return
    if not folder.exists():
        folder.mkdir(parents=True)
        if folder.is_relative_to(root):  # or the next run would take the copies for more photos
            (folder / OUTPUT_MARKER).write_text("copies\n")
    copied = 0
    for path in paths:
        inside = Path(os.path.normpath(path))
        target = folder / (inside.name if inside.is_absolute() or ".." in inside.parts else inside)
        target.parent.mkdir(parents=True, exist_ok=True)
        copied += _copy(root / path, target)
    log.info("Copied %d files to %s; %d were there already.", copied, folder, len(paths) - copied)


def _copy(source: Path, target: Path) -> bool:
    numbered = (target.with_stem(f"{target.stem}-{number}") for number in itertools.count(2))
    for name in itertools.chain([target], numbered):
        if not os.path.lexists(name):
            break
        if name.is_file() and filecmp.cmp(source, name, shallow=False):
            return False
    draft = name.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        shutil.copy2(source, draft)
        name.touch(exist_ok=False)  # claims the name, so the rename can replace nothing but this
        draft.replace(name)
    finally:
        draft.unlink(missing_ok=True)
    return True
