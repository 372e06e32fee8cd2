"""Copying the keepers, each with the files that belong to it. Nothing of a person's is ever overwritten."""

import filecmp
import itertools
import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.files import OUTPUT_MARKER, TEMPORARY_SUFFIX, find_photos, replacing, sweeping
from photoviews.pipelines.export.apps import App
from photoviews.pipelines.export.companions import Companions
from photoviews.pipelines.export.marking import Marks, mark
from photoviews.pipelines.export.sidecars import update_sidecar
from photoviews.pipelines.metadata.embedded import read_embedded, with_packet
from photoviews.pipelines.metadata.sources import Sources, sidecar_name
from photoviews.pipelines.outputs import write_csv

log = logging.getLogger(__name__)

_Row = tuple[str, str, str, bool]  # of copies.csv

_NO_LONGER_KEPT = "no longer a keeper"
_ORIGINAL_NOTE = "photoviews:CopyOf"  # the id of the photo, by which a copy with marks inside it is known again


def check_destination(destination: str | Path, root: Path, paths: Iterable[str], out: str | Path) -> Path:
    folder = Path(destination).expanduser().resolve()
    if folder.is_file() or folder in (root, Path(out).expanduser().resolve()):
        raise PhotoviewsError(
            f"--copy-to {destination} is a file, the photos' own folder or --out. Name another folder."
        )
    # Copies there would be picked and copied again, and to mark the folder as ours would hide its photos.
    if folder.is_relative_to(root):
        prefix = folder.relative_to(root).as_posix() + "/"
        if inside := next((path for path in paths if path.startswith(prefix)), None):
            raise PhotoviewsError(
                f"--copy-to {destination} holds photos of this shoot, such as {inside}. Name a new or empty folder."
            )
    return folder


@dataclass
class Copier:
    """Keeps the folder structure. A copy that is there already is left, and another photo of its name gets a number."""

    sources: Sources
    folder: Path
    dry_run: bool
    app: App | None = None
    marks: dict[str, Marks] = field(default_factory=dict)  # by path, for the app

    def copy(self, files: pd.DataFrame, out: Path) -> pd.DataFrame:
        """Takes `path`, `photo`, `id` and `keep`. Gives, and lists in `out`/copies.csv, what became of each file."""
        self._claim_folder()
        companions, rows = Companions(self.sources), list[_Row]()
        with sweeping(() if self.dry_run else (self._target(path, path, 1).parent for path in files["path"])):
            for _, photo in itertools.groupby(files.sort_values("photo").itertuples(), lambda file: file.photo):
                twins = list(photo)
                ids = {file.path: file.id for file in twins}
                rows += self._copy_keeper(ids, companions) if twins[0].keep else self._find_stale(ids)
        table = pd.DataFrame(rows, columns=["path", "path_copy", "result", "marks_inside"])
        write_csv(table, out / "copies.csv")
        self._report(table, out / "copies.csv")
        return table

    def _claim_folder(self) -> None:
        if not self.dry_run:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.folder.is_relative_to(self.sources.root) and not find_photos(self.folder, quiet=True):
                (self.folder / OUTPUT_MARKER).write_text("copies\n")  # or the next run would pick the copies

    def _copy_keeper(self, ids: dict[str, str], companions: Companions) -> Iterator[_Row]:
        """All of a photo's files get one number, so that apps still pair them."""
        beside = {name: path for path in ids for name in companions.of(path)}
        number = next(number for number in itertools.count(1) if self._fits(ids, beside, number))
        fresh = "to copy" if self.dry_run else "copied"
        for path, owner in ({path: path for path in ids} | beside).items():
            target = self._target(path, owner, number)
            exists = os.path.lexists(target)
            marks_inside = path in ids and self._embed(path, ids[path], target)
            if not (exists or marks_inside or self.dry_run):
                _create(target, self.sources.root / path)
            yield path, self._shown(target), "there already" if exists else fresh, marks_inside
        for path in ids:
            self._mark_sidecar(path, self._target(path, path, number))

    def _find_stale(self, ids: dict[str, str]) -> Iterator[_Row]:
        for path, photo_id in ids.items():
            targets = itertools.takewhile(os.path.lexists, (self._target(path, path, n) for n in itertools.count(1)))
            if target := next((target for target in targets if self._is_copy(path, photo_id, target)), None):
                self._mark_sidecar(path, target)
                yield path, self._shown(target), _NO_LONGER_KEPT, self._embed(path, photo_id, target)

    def _fits(self, ids: dict[str, str], beside: dict[str, str], number: int) -> bool:
        """Whether the names with this number are free, or already this photo's."""
        taken = [path for path in ids if os.path.lexists(self._target(path, path, number))]
        if taken:
            return all(self._is_copy(path, ids[path], self._target(path, path, number)) for path in taken)
        targets = {self.sources.root / name: self._target(name, owner, number) for name, owner in beside.items()}
        return all(not os.path.lexists(target) or _same_bytes(source, target) for source, target in targets.items())

    def _target(self, path: str, owner: str, number: int) -> Path:
        """`owner` is the photo file that `path` is named after."""
        inside = Path(os.path.normpath(path))
        target = self.folder / (inside.name if inside.is_absolute() or ".." in inside.parts else inside)
        stem_length = len(Path(owner).stem)
        if number == 1:
            return target
        return target.with_name(f"{target.name[:stem_length]}-{number}{target.name[stem_length:]}")

    def _is_copy(self, path: str, photo_id: str, target: Path) -> bool:
        source = self.sources.root / path
        if source.resolve() == target.resolve():  # a table may list photos that lie in this very folder
            return False
        return _same_bytes(source, target) or read_embedded(target).get(_ORIGINAL_NOTE) == photo_id

    def _embed(self, path: str, photo_id: str, target: Path) -> bool:
        """Makes or renews a copy with the marks inside it, if the app needs that. Whether the copy now has them."""
        source = self.sources.root / path
        if self.app is None or self.app.reads_sidecar_of(path):
            return False
        exists = os.path.lexists(target)
        if exists and not _is_untouched_copy(source, target):
            return False
        *sidecars, packet = self.sources.packets(path).values()
        mark(packet, sidecars, self.marks[path], is_new=True)
        packet.set(_ORIGINAL_NOTE, photo_id)
        content = with_packet(source.read_bytes(), packet)
        if content is None or self.dry_run:
            return content is not None
        if not exists:
            _create(target, source, content)
        elif content != target.read_bytes():
            with replacing(target) as temporary:
                temporary.write_bytes(content)
            shutil.copystat(source, target)
        return True

    def _mark_sidecar(self, path: str, copy: Path) -> None:
        """The copy's sidecar is merged like any other, since a person may have worked on the copy."""
        if self.app and self.app.reads_sidecar_of(path) and self.sources.may_write(path, self.app.keeps_suffix):
            sidecar = copy.parent / sidecar_name(copy.parent, copy.name, self.app.keeps_suffix)
            update_sidecar(sidecar, [*self.sources.packets(path).values()], self.marks[path], self.dry_run)

    def _shown(self, target: Path) -> str:
        return target.relative_to(self.folder).as_posix()

    def _report(self, table: pd.DataFrame, listing: Path) -> None:
        counts = ", ".join(f"{count} {result}" for result, count in table["result"].value_counts().items())
        log.info("Files in %s: %s. See %s.", self.folder, counts or "none", listing)
        if stale := table["path_copy"][table["result"] == _NO_LONGER_KEPT].tolist():
            log.warning("These copies are no longer keepers, and are yours to remove: %s.", some_of(stale))


def _same_bytes(source: Path, target: Path) -> bool:
    return target.is_file() and filecmp.cmp(source, target, shallow=False)


def _is_untouched_copy(source: Path, target: Path) -> bool:
    """Our copy has its original's time, within the two seconds to which FAT keeps it, until something saves it."""
    same_time = abs(source.stat().st_mtime - target.stat().st_mtime) <= 2
    return same_time and read_embedded(target).get(_ORIGINAL_NOTE) is not None


def _create(target: Path, source: Path, content: bytes | None = None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        if content is None:
            shutil.copyfile(source, draft)
        else:
            draft.write_bytes(content)
        shutil.copystat(source, draft)
        target.touch(exist_ok=False)  # claims the name, so the rename can replace nothing but this
        draft.replace(target)
    except OSError as error:  # its own file name is the source's, whichever side failed
        raise PhotoviewsError(
            f"Cannot write {target}, the copy of {source.name}: {error.strerror}. The copies made so far are kept. "
            "Make room or grant access, and run again."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
