"""The last verdicts on a shoot, kept in its folder, so that `pick` again or with another target compares no frames.

They are used only if all that they rest on is the same: the photos, the run, the options, and the rules themselves.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from xxhash import xxh3_128

from photoviews.data import DATA
from photoviews.featurestore.files import write_whole
from photoviews.featurestore.store.revisions import DECODE_REVISION
from photoviews.featurestore.views.catalog import parse_views
from photoviews.pipelines.culling.needs import FITTED_FILE, views_for
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.runs.description import WEIGHTS_FILE, Outline

MEMO_FILE = "verdicts.json"


@dataclass(frozen=True)
class Memo:
    path: Path
    basis: str  # a hash of all that the verdicts rest on

    @classmethod
    def of(cls, album: Album, run: Outline, series: pd.Series | None, keep: int, rejected: list[int]) -> Self:
        views = [view.cache_key for view in parse_views([*views_for(run), "capture", "fine"])]
        given = None if series is None else series.astype("str").to_dict()
        facts = [album.files.to_dict("list"), given, keep, rejected, views, DECODE_REVISION, run.settings]
        digest = xxh3_128(json.dumps(facts, default=str).encode())
        for path in (run.folder / WEIGHTS_FILE, DATA / FITTED_FILE, *sorted(Path(__file__).parent.glob("*.py"))):
            with suppress(FileNotFoundError):  # loading the run says what is wrong with it
                digest.update(path.read_bytes())
        return cls(album.folder / MEMO_FILE, digest.hexdigest())

    def read(self) -> pd.DataFrame | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self.path.read_bytes())
            if saved["basis"] == self.basis:
                return pd.DataFrame(saved["verdicts"], saved["photos"])
        return None

    def write(self, verdicts: pd.DataFrame) -> None:
        saved = {"basis": self.basis, "photos": verdicts.index.tolist(), "verdicts": verdicts.to_dict("list")}
        write_whole(self.path, json.dumps(saved))
