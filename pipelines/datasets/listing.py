"""Just the photos of a dataset. A folder is listed without pandas, which keeps a warm `extract` quick."""

from pathlib import Path

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import PHOTO_SUFFIXES, find_photos


def locate_dataset(dataset: str | Path) -> Path:
    path = Path(dataset).expanduser()
    if not path.exists():
        raise PhotoviewsError(f"{dataset} does not exist. Give a folder of photos, or a CSV or TSV table.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def list_photos(dataset: str | Path) -> tuple[Path, list[str]]:
    """The dataset's folder, and the paths of its photos relative to it."""
    path = locate_dataset(dataset)
    if path.is_dir():
        if not (photos := find_photos(path)):
            raise PhotoviewsError(f"{dataset} holds no photos (JPEG, PNG, TIFF, WebP, HEIC, AVIF, MPO or camera RAW).")
        return path, photos
    if path.suffix.lower() in PHOTO_SUFFIXES:
        return path.parent, [path.name]

    from photoviews.pipelines.datasets.tables import PATH_COLUMNS, read_table

    table = read_table(path)
    return path.parent, list(dict.fromkeys(photo for name in PATH_COLUMNS if name in table for photo in table[name]))
