"""How far the precision that this machine chooses takes a deep view from float32, on real photos."""

import numpy as np
import pandas as pd

from photoviews.featurestore.files import find_photos
from photoviews.pipelines import Compute, read_views

PHOTOS = {("clip", "clip:layer=6", "resnet50"): 1200, ("wide_resnet50", "vgg16"): 150}


def agreement(bench):
    """On a random sample of all the photos in the data folder."""
    paths = [path for path in find_photos(bench.data, quiet=True) if not path.startswith(("metadata", "cases/damaged"))]
    shuffled, compute = np.random.default_rng(0).permutation(paths), Compute(bench.work / "store")
    for names, count in PHOTOS.items():
        pd.DataFrame({"path": shuffled[: bench.count(count)]}).to_csv(table := bench.fresh() / "a.csv", index=False)
        in_float32 = {name: f"{name}:precision=float32" for name in names}
        values = read_views(table, [*names, *in_float32.values()], root=bench.data, compute=compute)
        for name, exact in in_float32.items():
            lengths = np.linalg.norm(values[name], axis=1) * np.linalg.norm(values[exact], axis=1)
            cosines = (values[name] * values[exact]).sum(axis=1) / lengths
            yield {
                "View": name,
                "Photos": len(cosines),
                "Mean": f"{cosines.mean():.4f}",
                "Least": f"{cosines.min():.4f}",
            }


PARTS = [agreement]
