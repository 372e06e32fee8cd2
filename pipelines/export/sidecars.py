"""Writing picks and styles into the sidecars that photo apps read.

A sidecar notes, in a namespace of our own, what we wrote there. So a later run may change its own marks, and
can tell them from a person's, which it never changes.
"""

import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import unknown
from photoviews.featurestore.files import RAW_SUFFIXES, replacing, suffix
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.export.xmp import NotXmpError, Packet, as_xml_text
from photoviews.pipelines.outputs import write_csv

log = logging.getLogger(__name__)

_KEYWORD_LISTS = {"dc:subject": None, "lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
_UNSET = (None, "", "0", "0.0")
_SEARCHED_BYTES = 2 * 1024**2  # at each end of a photo, for its own XMP
_MAX_SIDECAR_BYTES = 64 * 1024**2


@dataclass(frozen=True)
class App:
    name: str
    keeps_suffix: bool  # IMG.CR2.xmp, not IMG.xmp
    flags: dict[str, dict[str, str | None]] = field(default_factory=dict)  # by verdict
    reject_rating: str = "1"

    def reads_sidecar_of(self, path: str) -> bool:
        return self.name != "lightroom" or suffix(path) in RAW_SUFFIXES - {".dng"}


APPS = {
    app.name: app
    for app in (
        App(
            "lightroom",
            False,
            {
                "keep": {"xmpDM:pick": "1", "xmpDM:good": "True"},
                "review": {"xmpDM:pick": "0", "xmpDM:good": None},
                "reject": {"xmpDM:pick": "-1", "xmpDM:good": "False"},
            },
        ),
        App("captureone", False),
        App("darktable", True, reject_rating="-1"),
        App(
            "digikam",
            True,
            {name: {"digiKam:PickLabel": code} for name, code in (("reject", "1"), ("review", "2"), ("keep", "3"))},
        ),
        App("immich", True),
    )
}


@dataclass(frozen=True)
class Marks:
    topic: str  # the parent of the keyword: Pick or Style
    keyword: str | None
    # Each group of properties is written together or, if a person has set one of them, not at all.
    groups: tuple[dict[str, str | None], ...] = ()


def find_app(name: str) -> App:
    if name.lower() not in APPS:
        raise unknown("app", name, APPS)
    return APPS[name.lower()]


def pick_marks(picks: pd.DataFrame, app: App) -> list[Marks]:
    ratings = {"keep": "3", "review": "2", "reject": app.reject_rating}
    verdicts = (
        "reject" if not keep else "review" if review and rank > 1 else "keep"
        for keep, review, rank in zip(picks["keep"], picks["review"], picks["rank"], strict=True)
    )
    return [
        Marks("Pick", verdict, ({"xmp:Rating": ratings[verdict]}, app.flags.get(verdict, {}))) for verdict in verdicts
    ]


def write_sidecars(album: Album, paths: Iterable[str], marks: list[Marks], app: App, out: Path, dry_run: bool) -> None:
    """Lists in `out`/xmp.csv what was done for each file, or would be."""
    files = pd.DataFrame({"path": list(paths), "marks": marks}).merge(album.files, on="path")
    files["sidecar"] = [_sidecar(album.features.root, path, app) for path in files["path"]]
    files["is_raw"] = [suffix(path) in RAW_SUFFIXES for path in files["path"]]
    # A RAW and its JPEG share IMG.xmp. So may two different photos: it is then the RAW's, or nobody's.
    owners = files[files["is_raw"] | ~files.groupby("sidecar")["is_raw"].transform("any")].groupby("sidecar")
    results, shared, owner_photo = {}, owners["photo"].nunique() > 1, owners["photo"].first()
    for owner in owners.head(1).itertuples():
        if not shared[owner.sidecar]:
            photo = album.features.root / owner.path
            results[owner.sidecar] = _update(
                album.features.root / owner.sidecar, photo, owner.rating, owner.marks, dry_run
            )
    is_owner = files["photo"] == files["sidecar"].map(owner_photo)
    outcomes = files["sidecar"].map(results).astype("str")
    files["result"] = outcomes.where(is_owner).fillna("skipped: another photo has this sidecar name")
    files["read_by_app"] = [app.reads_sidecar_of(path) for path in files["path"]]
    write_csv(
        files[["path", "sidecar", "result", "read_by_app"]].rename(columns={"sidecar": "path_sidecar"}), out / "xmp.csv"
    )

    for row in files.itertuples():
        if row.result.startswith("skipped"):
            log.warning("%s was %s.", row.sidecar, row.result)
    counts = Counter(result.partition(":")[0] for result in results.values())
    log.info(
        "Sidecars: %s. See %s.", ", ".join(f"{count} {result}" for result, count in counts.items()), out / "xmp.csv"
    )
    if ignored := (~files.groupby("sidecar")["read_by_app"].any()).sum():
        log.warning(
            "Lightroom will ignore %d of these sidecars: it reads them for RAW files only, not JPEG or DNG.", ignored
        )


def _sidecar(root: Path, path: str, app: App) -> str:
    stem = path if app.keeps_suffix else os.path.splitext(path)[0]
    return (
        f"{stem}.XMP"
        if not os.path.lexists(root / f"{stem}.xmp") and os.path.lexists(root / f"{stem}.XMP")
        else f"{stem}.xmp"
    )


def _update(sidecar: Path, photo: Path, exif_rating: float, marks: Marks, dry_run: bool) -> str:
    try:
        exists = os.path.lexists(sidecar)
        if exists and sidecar.stat().st_size > _MAX_SIDECAR_BYTES:
            raise NotXmpError("it is too large")
        packet = Packet(sidecar.read_bytes()) if exists else Packet()
        before = packet.to_bytes()
        _carry_over(_embedded(photo), exif_rating, packet, everything=not exists)
        merge(packet, marks)
        if packet.to_bytes() == before:
            return "unchanged"
        if dry_run:
            return "to update" if exists else "to create"
        with replacing(sidecar.resolve()) as temporary:
            temporary.write_bytes(packet.to_bytes())
            if exists:
                shutil.copymode(sidecar, temporary)
        return "updated" if exists else "created"
    except NotXmpError as error:
        return f"skipped: it cannot be parsed, and is left as it is ({error})"
    except OSError as error:
        return f"skipped: {error.strerror}"


def merge(packet: Packet, marks: Marks) -> None:
    for group in marks.groups:
        notes = {name: f"photoviews:{name.partition(':')[2]}" for name in group}
        if all(_is_ours(packet.get(name), packet.get(note)) for name, note in notes.items()):
            for name, value in group.items():
                packet.set(name, value)
                packet.set(notes[name], value)

    note = f"photoviews:{marks.topic}Keywords"
    keyword = as_xml_text(marks.keyword or "")
    wanted = {
        f"{name} {keyword if separator is None else marks.topic + separator + keyword.replace(separator, ' ')}"
        for name, separator in _KEYWORD_LISTS.items()
        if keyword
    }
    for entry in set(packet.items(note)) - wanted:
        packet.remove_item(note, entry)
        name, _, text = entry.partition(" ")
        if name in _KEYWORD_LISTS:
            packet.remove_item(name, text)
    for entry in sorted(wanted - set(packet.items(note))):  # one that we wrote and a person removed stays out
        if packet.add_item(*entry.split(" ", 1)):
            packet.add_item(note, entry)


def _is_ours(value: str | None, written: str | None) -> bool:
    return value in _UNSET if written in _UNSET else (value or "").lower() == (written or "").lower()


def _embedded(photo: Path) -> Packet:
    with photo.open("rb") as file:
        head = file.read(_SEARCHED_BYTES)
        file.seek(max(len(head), os.fstat(file.fileno()).st_size - _SEARCHED_BYTES))
        ends = head + file.read()
    if (start := ends.find(b"<x:xmpmeta")) >= 0 and (end := re.compile(b"</x:xmpmeta>").search(ends, start)):
        with suppress(NotXmpError):
            return Packet(ends[start : end.end()])
    return Packet()


def _carry_over(embedded: Packet, exif_rating: float, packet: Packet, everything: bool) -> None:
    """Apps prefer a sidecar to the photo's own metadata, so ours must not hide marks that a person made there."""
    rating = embedded.get("xmp:Rating")
    rating = f"{exif_rating:g}" if rating in _UNSET else rating
    if rating not in _UNSET and packet.get("xmp:Rating") is None:
        packet.set("xmp:Rating", rating)
    if everything:
        for name in ("xmp:Label", "xmpDM:pick", "xmpDM:good", "digiKam:PickLabel"):
            packet.set(name, embedded.get(name))
        for name in _KEYWORD_LISTS:
            for item in embedded.items(name):
                packet.add_item(name, item)
