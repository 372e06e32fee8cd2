"""A small grey picture of the frame, for telling how two shots of one scene line up."""

import numpy as np

from photoviews.featurestore.photo import Photo, resize
from photoviews.featurestore.views.columns import LAYOUT_SIDE


def layout(photo: Photo) -> np.ndarray:  # (side * side,) grey levels
    return resize(photo.at_least(64).gray.astype(np.float32), LAYOUT_SIDE, LAYOUT_SIDE).ravel()
