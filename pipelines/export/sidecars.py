"""Writing the sidecars that photo apps read. Each is merged, and replaced in one step."""

import logging
import os
import shutil
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.files import replacing, sweeping
from photoviews.pipelines.export.apps import App
from photoviews.pipelines.export.marking import Marks, mark
from photoviews.pipelines.metadata.sources import Sources, read_sidecar, sidecar_name
from photoviews.pipelines.metadata.xmp import NotXmpError, Packet
from photoviews.pipelines.outputs import write_csv

log = logging.getLogger(__name__)


def write_sidecars(sources: Sources, marks: dict[str, Marks], app: App, out: Path, dry_run: bool) -> pd.DataFrame:
    """Takes the marks by path. Gives, and lists in `out`/xmp.csv, what was done for each file or would be."""
    rows, results = [], dict[str, str]()
    with sweeping(() if dry_run else ((sources.root / path).parent for path in marks)):
        for path in marks:
            sidecar = sidecar_name(sources.root, path, app.keeps_suffix)
            if not sources.may_write(path, app.keeps_suffix):
                result = "skipped: another photo has this sidecar name"
            elif sidecar in results:  # a RAW file and its JPEG share IMG.xmp
                result = results[sidecar]
            else:
                others = sources.packets(path if app.keeps_suffix else sources.namesakes(path)[0])
                others.pop(sidecar, None)
                result = results[sidecar] = update_sidecar(
                    sources.root / sidecar, [*others.values()], marks[path], dry_run
                )
            rows.append((path, sidecar, result, app.reads_sidecar_of(path)))
    table = pd.DataFrame(rows, columns=["path", "path_sidecar", "result", "read_by_app"])
    write_csv(table, out / "xmp.csv")
    _report(table, out / "xmp.csv")
    return table


def unread(sidecars: pd.DataFrame) -> pd.Series:
    """The paths whose sidecar the app will not read, not even for their RAW twin."""
    return sidecars["path"][~sidecars.groupby("path_sidecar")["read_by_app"].transform("any")]


def require_some_written(sidecars: pd.DataFrame, out: Path) -> None:
    if sidecars["result"].str.startswith("skipped").all():
        raise PhotoviewsError(f"No sidecar could be written. {out / 'xmp.csv'} gives the cause for each.")


def update_sidecar(sidecar: Path, others: list[Packet], marks: Marks, dry_run: bool) -> str:
    exists = os.path.lexists(sidecar)
    if not exists and marks.keyword is None:
        return "unchanged"
    try:
        packet = read_sidecar(sidecar) if exists else Packet()
        before = packet.to_bytes()
        left = mark(packet, others, marks, is_new=not exists)
        ending = f": your own {' and '.join(left)} stayed" if left else ""
        if packet.to_bytes() == before:
            return f"unchanged{ending}"
        if dry_run:
            return f"to update{ending}" if exists else "to create"
        with replacing(sidecar.resolve()) as temporary:
            temporary.write_bytes(packet.to_bytes())
            if exists:
                shutil.copymode(sidecar, temporary)
        return f"updated{ending}" if exists else "created"
    except NotXmpError as error:
        return f"skipped: it cannot be parsed, and is left as it is ({error})"
    except OSError as error:
        return f"skipped: {error.strerror}"


def _report(table: pd.DataFrame, listing: Path) -> None:
    sidecars = table.drop_duplicates(["path_sidecar", "result"])
    for result, names in sidecars.groupby("result")["path_sidecar"]:
        if str(result).startswith("skipped"):
            log.warning("%s: %s.", some_of(names), result)
    counts = sidecars["result"].str.partition(":")[0].value_counts()
    log.info("Sidecars: %s. See %s.", ", ".join(f"{count} {result}" for result, count in counts.items()), listing)
    if stayed := sidecars["result"].str.endswith("stayed").sum():
        log.info("In %d of them, the stars or flag that you set in your app stayed as they were.", stayed)
