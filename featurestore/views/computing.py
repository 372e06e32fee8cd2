"""Computing views from a decoded photo, each from what it declares that it needs."""

from dataclasses import replace

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError, UnreadablePhotoError
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.base import Needs, View


def compute_view(view: View, photo: Photo) -> np.ndarray:
    """(width,), or (rows, row width) if the rows vary, or a backbone's input. The photo remembers the result."""
    if view.name not in photo.views:
        for other in view.needs.views:
            compute_view(other, photo)
        photo.views[view.name] = _checked_values(view, as_needed(photo, view.needs))
    return photo.views[view.name]


def as_needed(photo: Photo, needs: Needs) -> Photo:
    sized = photo.at_least(needs.side) if needs.side else photo
    return replace(
        sized,
        exif=photo.exif if needs.metadata else {},
        original_size=photo.original_size if needs.metadata else None,
        load_original=(lambda: photo.original) if needs.original else None,
        views={view.name: photo.views[view.name] for view in needs.views},
    )


def _checked_values(view: View, photo: Photo) -> np.ndarray:
    assert view.compute
    try:
        if view.backbone:
            return np.asarray(view.compute(photo))
        shape = (-1, view.row_width) if view.row_width else (-1,)
        values = np.asarray(view.compute(photo), dtype=np.float32).reshape(shape)
    except PhotoviewsError:
        raise
    except Exception as error:
        raise UnreadablePhotoError(f"the view {view.name} raised {error!r}") from error
    is_empty = not values.size and not view.row_width
    if is_empty or not np.isfinite(values).all():
        raise UnreadablePhotoError(f"the view {view.name} gave no values, or ones that are not finite")
    return values
