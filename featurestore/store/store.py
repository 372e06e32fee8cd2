"""The store's folder: one table of shards for each view, and those that remember files' hashes and revisions."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import TEMPORARY_PATTERN, cache_folder, read_json, write_whole
from photoviews.featurestore.store.revisions import Revisions, ViewTable
from photoviews.featurestore.store.shard import FORMAT, SHARD_PATTERN
from photoviews.featurestore.store.table import DAMAGED_SUFFIX, ShardTable
from photoviews.featurestore.views.base import View

MARKER = "photoviews-store.json"
_VIEW_FILE = "view.json"
_ABANDONED_SECONDS = 3600  # a younger temporary file may belong to a running job


class Store:
    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root or os.environ.get("PHOTOVIEWS_STORE") or cache_folder() / "store").expanduser().absolute()
        self.hashes = ShardTable(self.root / "photo-hashes")
        self.revisions = Revisions(self.root)
        self._tables: dict[str, ShardTable] = {}
        if self.root.is_file():
            raise PhotoviewsError(f"The store {self.root} is a file. Give --store a folder.")
        if (self.root / MARKER).exists() and (found := read_json(self.root / MARKER).get("format")) != FORMAT:
            raise PhotoviewsError(
                f"The store {self.root} has format {found}, and this is {FORMAT}. Upgrade photoviews."
            )

    def table(self, cache_key: str) -> ShardTable:
        return self._tables.setdefault(cache_key, ViewTable(self.root / "views" / cache_key, self.revisions))

    def views(self) -> dict[str, dict[str, Any]]:
        """The description of each view held, by cache key."""
        described = {}
        for folder in sorted(self.root.glob("views/" + "[0-9a-f]" * 16)):
            if not any(folder.iterdir()):
                continue
            described[folder.name] = {"name": "unknown"}
            with suppress(PhotoviewsError):  # the shards are whole without it
                described[folder.name] |= read_json(folder / _VIEW_FILE)
        return described

    def tables(self) -> list[ShardTable]:
        if not (self.root / MARKER).exists():
            return []
        return [self.hashes, self.revisions.same, self.revisions.changed, *map(self.table, self.views())]

    def create(self) -> None:
        if not (self.root / MARKER).exists():
            with self.writing():
                self.root.mkdir(parents=True, exist_ok=True)
                write_whole(self.root / MARKER, json.dumps({"format": FORMAT}))

    def describe(self, view: View, **facts: float) -> None:
        """Notes what a view is, for people. It also shows early that the store takes writes."""
        self.create()
        folder = self.table(view.cache_key).folder
        known = self.views().get(view.cache_key, {})
        with self.writing():
            folder.mkdir(parents=True, exist_ok=True)
            description = known | {"name": view.name, "fingerprint": view.fingerprint, **view.spec, **facts}
            write_whole(folder / _VIEW_FILE, json.dumps(description, indent=1))

    def write(self, view: View, ids: np.ndarray, values: np.ndarray, provenance: str = "cpu") -> None:
        with self.writing():
            self.table(view.cache_key).write(ids, values, provenance)

    def leftovers(self) -> list[Path]:
        """Damaged shards, and the temporary files of killed jobs."""
        pattern = SHARD_PATTERN.replace(".h5", DAMAGED_SUFFIX)
        return [path for table in self.tables() for path in table.folder.glob(pattern)] + self.abandoned()

    def abandoned(self) -> list[Path]:
        found: list[Path] = []
        for table in self.tables():
            for path in table.folder.glob(TEMPORARY_PATTERN):
                with suppress(OSError):  # renamed meanwhile
                    if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        found.append(path)
        return found

    def files_of(self, cache_key: str) -> list[Path]:
        table = self.table(cache_key)
        return [*table.shards(), *table.folder.glob(_VIEW_FILE)]

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PhotoviewsError(
                f"Cannot write to the store {self.root}: {error.strerror}. What is finished is kept. "
                "Make room or grant access and run again, or name another --store."
            ) from error
