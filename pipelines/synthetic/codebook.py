"""`fit codebook`: a SIFT codebook of one's own."""

from pathlib import Path

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import write_whole
from photoviews.featurestore.views import sift
from photoviews.featurestore.views.catalog import make_view
from photoviews.featurestore.views.computing import as_needed
from photoviews.pipelines.outputs import new_file
from photoviews.pipelines.synthetic.sources import good_photos

MOST_PHOTOS = 1000


def fit_codebook(
    dataset: str | Path, out: str | Path, *, dimensions: int = 32, components: int = 16, seed: int = 0
) -> Path:
    """Fits PCA and a Gaussian mixture to the descriptors of `dataset`, which should hold training photos only."""
    if Path(out).suffix != ".safetensors":
        raise PhotoviewsError(f"A codebook is a safetensors file. Name it {Path(out).with_suffix('.safetensors')}.")
    if not (1 <= dimensions <= 128 and components >= 1):
        raise PhotoviewsError("A codebook needs 1 to 128 dimensions, and at least one component.")
    path = new_file(out)
    needs = make_view("sift").needs
    photos = (as_needed(photo, needs) for photo in good_photos(dataset, MOST_PHOTOS, seed))
    samples = np.concatenate([sift.descriptors(photo) for photo in photos])
    if len(samples) < 2 * max(dimensions, components):
        raise PhotoviewsError(f"{dataset} gives only {len(samples)} descriptors. Add photos with some texture.")
    write_whole(path, sift.fit_codebook(samples, dimensions, components, seed).to_bytes())
    return path
