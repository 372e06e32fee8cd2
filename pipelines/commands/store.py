"""`store info`, `store verify` and `store prune`. They give plain records, so that they start without pandas."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from photoviews.featurestore.errors import unknown
from photoviews.featurestore.store.ragged import count_photos
from photoviews.featurestore.store.store import Store


def store_info(store: str | Path | None = None) -> dict[str, Any]:
    """The store's `path`, and for each of its `views` the name, fingerprint, photos, shards and bytes."""
    opened, views = Store(store), []
    for fingerprint, description in opened.views().items():
        table = opened.table(fingerprint)
        photos, shards = count_photos(table.ids()), table.shards()
        views.append(
            {
                "view": description["name"],
                "fingerprint": fingerprint,
                "photos": photos,
                "shards": len(shards),
                "bytes": sum(map(_size, shards)),
            }
        )
    return {"path": str(opened.root), "views": sorted(views, key=lambda view: view["view"])}


def store_verify(store: str | Path | None = None) -> dict[str, Any]:
    """Checks every checksum. A `damaged` shard is set aside, so the next command computes its rows again."""
    tables = Store(store).tables()
    shards = sum(len(table.shards()) for table in tables)
    damaged = [{"shard": str(path), "cause": cause} for table in tables for path, cause in table.verify().items()]
    return {"shards": shards, "damaged": damaged}


def store_prune(
    store: str | Path | None = None, views: tuple[str, ...] = (), *, remove: bool = False
) -> dict[str, Any]:
    """Lists the `files` of damaged shards, killed jobs and the `views` named as in `store_info`.

    Only with `remove` are they deleted.
    """
    opened = Store(store)
    held, files = opened.views(), opened.leftovers()
    for name in views:
        matches = [
            fingerprint for fingerprint, description in held.items() if name in (fingerprint, description["name"])
        ]
        if not matches:
            raise unknown("view in this store,", name, (description["name"] for description in held.values()))
        files += [path for fingerprint in matches for path in opened.files_of(fingerprint)]
    listed = [{"file": str(path), "bytes": _size(path)} for path in dict.fromkeys(files)]
    if remove:
        with opened.writing():
            for path in files:
                path.unlink(missing_ok=True)  # emptied folders stay: a running job may be about to write there
    return {"files": listed, "removed": remove}


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):  # merged away meanwhile
        return path.stat().st_size
    return 0
