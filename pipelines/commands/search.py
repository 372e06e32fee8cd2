"""`search`: the photos that best fit some words."""

from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.store.ids import to_hex
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines.datasets.album import PREVIEWS
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.features import HERE, Features, fill_store
from photoviews.pipelines.outputs import check_folder, holding_folder, remove_other_previews, write_csv
from photoviews.pipelines.tagging.similarity import COUNT, cosines_with


def search(
    text: str,
    dataset: str | Path,
    *,
    count: int = COUNT,
    out: str | Path | None = None,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """`path` and `similarity` of the `count` photos whose `clip` view is nearest to `text`, nearest first.

    With `out`, they are also written there, as `search.csv` and a page.
    """
    if not text.strip():
        raise PhotoviewsError('Give some words to search for, as in: search "a dog on a beach" --in photos.')
    if count < 1:
        raise PhotoviewsError(f"--count must be at least 1, not {count}.")
    if out:
        check_folder(out, "search")
    clip = make_view("clip")
    photos, _ = Features.extract(*list_photos(dataset, Layout.of(columns, root)), [clip], compute)
    similarity = cosines_with(embed_texts([text])[0], photos, clip)
    best = np.argsort(-similarity, kind="stable")[:count]
    table = pd.DataFrame({"path": photos.paths[best], "similarity": similarity[best].round(4)})
    if out:
        with holding_folder(out, "search") as folder:
            _write(folder, text, table, photos.take(best))
    return table


def _write(folder: Path, text: str, table: pd.DataFrame, found: Features) -> None:
    from photoviews.pipelines.pages import write_page  # only here, to keep a plain search quick

    fill_store(found.root, found.paths.tolist(), [make_view("clip")], found.compute, folder / PREVIEWS)
    write_csv(table, folder / "search.csv")
    previews = [f"{PREVIEWS}/{photo_id}.jpg" for photo_id in to_hex(found.ids)]
    write_page(folder / "index.html", "search.html", text=text, photos=table.assign(preview=previews).itertuples())
    remove_other_previews(folder / PREVIEWS, to_hex(found.ids))
