"""A few pixels that tell a re-saved or resized copy of a photo from another photo."""

import numpy as np

from photoviews.featurestore.photo import Photo, resize
from photoviews.featurestore.views.columns import SIGNATURE_SIDE


def signature(photo: Photo) -> np.ndarray:  # (side * side,) grey levels
    return resize(photo.at_least(64).gray.astype(np.float32), SIGNATURE_SIDE, SIGNATURE_SIDE).ravel()
