"""Photo Triage (Chang, Yu, Wang, Ashley and Finkelstein, 2016), from its root or its train_val folder."""

from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.datasets.tables import read_text, resolve_paths

_LABELLED = "series photo1 photo2 probability rank1 rank2"


def find_lists(folder: Path) -> Path | None:
    """The folder of the labelled pair lists, if this is Photo Triage."""
    return next((place for place in (folder / "train_val", folder) if (place / "train_pairlist.txt").is_file()), None)


def read_labelled(root: Path, lists: Path) -> pd.DataFrame:
    """Pairs with ranks. The published test list has no labels, so the validation list is our test split."""
    parts = [
        _read_list(root, lists / name, "train_val_imgs", _LABELLED).assign(split=split)
        for name, split in (("train_pairlist.txt", "train"), ("val_pairlist.txt", "test"))
        if (lists / name).is_file()
    ]
    return pd.concat(parts, ignore_index=True)


def read_unlabelled(root: Path) -> pd.DataFrame:
    for folder in (root / "test", root, root.parent / "test"):
        if (folder / "test_pairlist.txt").is_file():
            return _read_list(root, folder / "test_pairlist.txt", "test_imgs", "series photo1 photo2")
    raise PhotoviewsError(f"{root} has no test/test_pairlist.txt. Name the Photo Triage folder as DATASET.")


def _read_list(root: Path, path: Path, photos: str, form: str) -> pd.DataFrame:
    folder = (path.parent / photos).relative_to(root) if path.is_relative_to(root) else Path("..", "test", photos)
    prefix, rows = folder.as_posix(), []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if not (cells := text.split()):
            continue
        try:
            series, first, second = map(int, cells[:3])
            row = [str(series), *(f"{prefix}/{series:06d}-{photo:02d}.JPG" for photo in (first, second))]
            labels = (
                [float(cells[3].replace(",", ".")), int(cells[4]), int(cells[5])] if form == _LABELLED else [0, 0, 0]
            )
            if not 0 <= labels[0] <= 1:
                raise ValueError
        except ValueError, IndexError:
            raise PhotoviewsError(f"{path}, line {line}: expected '{form}', and found '{text.strip()}'.") from None
        rows.append([*row, *labels])
    if not rows:
        raise PhotoviewsError(f"{path} is empty. Restore it from the Photo Triage download.")
    table = pd.DataFrame(rows, columns=["series", "path_a", "path_b", "preference", "rank_a", "rank_b"])
    found = resolve_paths(root, [path for row in rows for path in row[1:3]])
    return table.assign(path_a=found[::2], path_b=found[1::2])
