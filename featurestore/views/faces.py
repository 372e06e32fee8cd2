"""A row for each face: where it is, what it is doing, how sharp its eyes are, and how the head looks."""

import numpy as np

from photoviews.featurestore.faces.appearance import appearance, eye_sharpness
from photoviews.featurestore.faces.detection import detect
from photoviews.featurestore.faces.landmarks import expression, find_mesh
from photoviews.featurestore.photo import Photo
from photoviews.featurestore.views.columns import FACE_COLUMNS, FACE_WIDTH, HEAD_CELLS, HEAD_DIRECTIONS

_LEAST_CERTAINTY = 2  # a logit; seen closely, most things that were taken for a face fall below it
_AMPLE = 160  # px of face at the working size; the landmarks of a smaller one come from the original


def faces(photo: Photo) -> np.ndarray:  # (faces, FACE_WIDTH), from left to right
    rows = []
    for face in sorted(detect(photo), key=lambda face: face.centre[0]):
        pixels = photo.pixels if face.size >= _AMPLE else photo.original
        zoom = pixels.shape[1] / photo.pixels.shape[1]
        mesh, certainty = find_mesh(pixels, face.centre * zoom, face.size * zoom, face.roll)
        if certainty < _LEAST_CERTAINTY:
            continue
        corners = np.clip(np.quantile(mesh[:, :2], [0, 1], axis=0) / pixels.shape[1::-1], 0, 1)
        measures = dict(zip(("x", "y", "width", "height"), [*corners[0], *corners[1] - corners[0]], strict=True))
        measures |= expression(pixels, mesh) | {"certainty": certainty}
        measures["eye_sharpness"] = eye_sharpness(photo.original, mesh * photo.original.shape[1] / pixels.shape[1])
        rows.append(
            [*(measures[name] for name in FACE_COLUMNS), *appearance(pixels, mesh, HEAD_CELLS, HEAD_DIRECTIONS)]
        )
    return np.array(rows).reshape(-1, FACE_WIDTH)
