"""Writing results without harm: into our own folders only, and with users' text kept as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import OUTPUT_MARKER, sweeping, write_whole

if TYPE_CHECKING:
    import pandas as pd

RUN_FILE = "run.json"
FORMULA_START = r"(?=[=+\-@\t\r])"


def check_folder(out: str | Path, purpose: str) -> Path:
    """Refuses, before any work, a folder that holds a finished run or anything but earlier output of this kind."""
    folder = Path(out).expanduser().absolute()
    if (folder / RUN_FILE).exists():
        raise PhotoviewsError(f"{out} holds a finished run, which is never overwritten. Name another --out.")
    marker = folder / OUTPUT_MARKER
    if marker.is_file():
        if (held := marker.read_text("utf-8").strip()) != purpose:
            raise PhotoviewsError(f"{out} holds other output of photoviews ({held}). Name another --out.")
    elif folder.is_file() or (folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise PhotoviewsError(f"{out} exists and was not made by photoviews. Give --out a new or empty folder.")
    return folder


def claim_folder(out: str | Path, purpose: str) -> Path:
    """Makes the folder and marks it as ours, which also keeps it out of searches for photos."""
    folder = check_folder(out, purpose)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / OUTPUT_MARKER, f"{purpose}\n")
    return folder


@contextmanager
def holding_folder(out: str | Path, purpose: str) -> Iterator[Path]:
    """Claims the folder for one command at a time, and clears what a killed one left there."""
    from filelock import FileLock, Timeout

    folder = claim_folder(out, purpose).resolve()
    try:
        held = FileLock(folder / f"{OUTPUT_MARKER}.lock").acquire(blocking=False)
    except Timeout:
        raise PhotoviewsError(f"Another {purpose} is writing to {out}. Wait for it, or name another --out.") from None
    with held, sweeping([folder]):
        yield folder


def remove_other_previews(folder: Path, photo_ids: Iterable[str]) -> None:
    """Those of photos that are gone, which a folder that is passed on would still show, and the drafts of any."""
    wanted = {f"{photo_id}.jpg" for photo_id in photo_ids}
    for path in folder.glob("[0-9a-f]" * 32 + ".*"):
        if path.name not in wanted:
            path.unlink(missing_ok=True)


def new_file(out: str | Path) -> Path:
    path = Path(out).expanduser()
    if path.exists():
        raise PhotoviewsError(f"{out} exists, and is never overwritten. Remove it or name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def csv_text(table: pd.DataFrame) -> str:
    """CSV that a spreadsheet cannot take for formulas. A path stays a path, behind `./`."""
    safe = table.copy()
    for name in table.select_dtypes("bool"):
        safe[name] = table[name].map({True: "true", False: "false"})
    for name in table.select_dtypes(["str", "object"]):
        shield = "./" if str(name).startswith("path") else "'"
        safe[name] = table[name].astype("str").str.replace("^" + FORMULA_START, shield, regex=True)
    safe.columns = safe.columns.astype("str").str.replace("^" + FORMULA_START, "'", regex=True)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_whole(path, csv_text(table))


def read_own_csv(path: Path, text: tuple[str, ...]) -> pd.DataFrame:
    """Reads back what `write_csv` wrote. The `text` columns stay text whatever they look like."""
    import pandas as pd

    try:
        options = {"keep_default_na": False, "encoding_errors": "surrogateescape"}
        empty_is_nan = {name: [""] for name in pd.read_csv(path, nrows=0, **options) if name not in text}
        table = pd.read_csv(path, dtype=dict.fromkeys(text, "str"), na_values=empty_is_nan, **options)
    except (OSError, ValueError) as error:
        raise PhotoviewsError(f"Cannot read {path}: {error}. Restore it from a copy.") from error
    for name in table.columns.intersection(text):
        table[name] = table[name].str.replace(r"^(\./|')" + FORMULA_START, "", regex=True)
    return table
