"""`extract` and `store export`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from photoviews.featurestore.extraction.extract import Extraction
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import replacing
from photoviews.featurestore.store.ids import to_hex
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.catalog import DEFAULT_VIEWS
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.features import HERE, Features, fill_store
from photoviews.pipelines.outputs import new_file
from photoviews.pipelines.runs.naming import Views, resolve_views

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Extracted:
    """Not a DataFrame itself, because importing pandas would double the time of a warm run."""

    paths: list[str]
    result: Extraction

    @property
    def counts(self) -> dict[str, int]:
        photos, computed, failed = len(self.paths), int(self.result.computed.sum()), len(self.result.failures)
        return {"photos": photos, "computed": computed, "cached": photos - computed - failed, "failed": failed}

    def table(self) -> pd.DataFrame:
        """One row a photo: `path`, `id`, `status`, and the `cause` of a failure."""
        import pandas as pd

        status = np.select([~self.result.usable, self.result.computed], ["failed", "computed"], "cached")
        table = pd.DataFrame({"path": self.paths, "id": to_hex(self.result.ids), "status": status})
        return table.assign(cause=pd.Series(self.result.failures, dtype="str"))


def extract(
    dataset: str | Path,
    views: Views = DEFAULT_VIEWS,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> Extracted:
    """Computes the views that the store lacks."""
    # Splitting by class looks for copies, and their signature costs nothing once the photo is decoded.
    wanted = resolve_views([*resolve_views(views, compute.store), "signature"])
    folder, paths = list_photos(dataset, Layout.of(columns, root))
    return Extracted(paths, fill_store(folder, paths, wanted, compute))


def read_views(
    dataset: str | Path,
    views: Views = DEFAULT_VIEWS,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> dict[str, np.ndarray]:
    """`path` (photos,) and each view (photos, width) by name. Unreadable photos are named and left out.

    A view whose rows vary is (rows, width), and `NAME.photo` (rows,) says which photo each row is of.
    """
    wanted = resolve_views(views, compute.store)
    features, _ = Features.extract(*list_photos(dataset, Layout.of(columns, root)), wanted, compute)
    arrays = {"path": features.paths}
    for view in wanted:
        arrays |= _varying_rows(features, view) if view.row_width else {view.name: features.read(view)}
    return arrays


def export_views(
    dataset: str | Path,
    out: str | Path,
    views: Views = DEFAULT_VIEWS,
    *,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> int:
    """Writes what `read_views` gives to one HDF5 file, a block at a time. Returns the number of photos."""
    wanted, path = resolve_views(views, compute.store), new_file(out)
    features, _ = Features.extract(*list_photos(dataset, Layout.of(columns, root)), wanted, compute)
    with replacing(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        names = [name.encode(errors="surrogateescape") for name in features.paths]
        file.create_dataset("path", data=names, dtype=h5py.string_dtype())
        for view in wanted:
            if view.row_width:
                file.update(_varying_rows(features, view))
                continue
            values = None
            for rows, block in features.pieces(view):
                if values is None:
                    values = file.create_dataset(view.name.replace("/", "_"), (len(names), block.shape[1]), block.dtype)
                    values.attrs["fingerprint"] = view.fingerprint
                order = np.argsort(rows)
                values[rows[order]] = block[order]
    return len(names)


def _varying_rows(features: Features, view: View) -> dict[str, np.ndarray]:
    photos, values = features.read_rows(view)
    return {view.name: values, f"{view.name}.photo": photos}
